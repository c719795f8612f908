"""`Clusters`: all that a fit found."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from maxmargin.cluster.constraints.prices import Assignment
from maxmargin.cluster.levels import Levels
from maxmargin.cluster.recipes import Embedding
from maxmargin.cluster.typical.summary import Summary
from maxmargin.scoring.build import chain
from maxmargin.scoring.nodes import Node


@dataclass(frozen=True)
class Clusters:
    """The result of a fit. A part that does not apply to its rows or its request is None."""

    k: int
    method: str
    tree: Node  # scores a row for each cluster
    assignment: Assignment
    embedding: Embedding | None
    evidence_by_count: dict[int, float] | None
    outlier_limit: float | None
    summary: Summary | None
    find_levels: Callable[[], Levels]

    def with_reader(self, reader: Node) -> "Clusters":
        """Put `reader`, which turned the user's rows into those clustered, before every tree.

        Centres and exemplars are dropped, since they are not in the user's columns.
        """
        summary = self.summary and replace(
            self.summary,
            centres=None,
            exemplars=None,
            outlier_score=chain(reader, self.summary.outlier_score),
        )
        find_levels = partial(_levels_with_reader, reader, self.find_levels)
        return replace(
            self, tree=chain(reader, self.tree), summary=summary, find_levels=find_levels
        )


def _levels_with_reader(reader: Node, find_levels: Callable[[], Levels]) -> Levels:
    levels = find_levels()
    return replace(levels, leaves=levels.leaves and chain(reader, levels.leaves))
