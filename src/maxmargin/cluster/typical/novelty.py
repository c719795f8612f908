"""Whether an update's rows lie where the earlier ones did."""

from dataclasses import replace

import numpy as np
from scipy import stats

from maxmargin.base.errors import warn
from maxmargin.cluster.embedder import Embedder
from maxmargin.cluster.recipes import Embedding
from maxmargin.cluster.tuning import TUNING
from maxmargin.cluster.typical.references import keep_references
from maxmargin.cluster.update import Earlier
from maxmargin.rows.sampling import Sample, thin
from maxmargin.rows.sources import ArraySource
from maxmargin.scoring.build import chain, steps_of
from maxmargin.scoring.certainty import OutlierScore
from maxmargin.scoring.nodes import Node

_USUAL = 0.99  # of the earlier rows, whose outlier scores set the limit
_CHANCE = 1e-3


def warn_of_novelty(
    earlier: Earlier, drawn: Sample, embedder: Embedder, embedding: Embedding
) -> None:
    """Compare all the rows with those that a model kept, or else the new rows with the old."""
    is_new = np.asarray(drawn.y) == -1
    if earlier.outlier_score is not None:
        _compare(earlier.outlier_score, drawn, 1.0, embedder.n_jobs)
    elif embedder.has_coordinates and 0 < is_new.sum() < len(drawn) - 2:
        compare = chain(embedder.metric, embedder.comparison(lambda: embedding))
        old, new = (drawn.select(np.flatnonzero(each)) for each in (~is_new, is_new))
        score = chain(compare, keep_references(old, compare, embedder.seed))
        _compare(score, new, float(drawn.shares @ is_new), embedder.n_jobs)


def _compare(outlier_score: Node, rows: Sample, part: float, n_jobs: int | None) -> None:
    """Warn if many rows pass an outlier score that few of its own rows pass, by Fisher's test.

    `rows` stand for this `part` of the table.
    """
    references = steps_of(outlier_score)[-1]
    assert isinstance(references, OutlierScore)
    own = Sample(references.rows, references.masses, np.ones(len(references.masses), np.intp))
    own, rows = (thin(replace(each, y=None), TUNING.least_rows, 0) for each in (own, rows))
    old, new = (
        ArraySource(each.X, n_jobs=n_jobs).map_rows(node)[:, 0]
        for each, node in ((own, references), (rows, outlier_score))
    )
    limit = np.quantile(old, _USUAL) * (1 + 1e-9)
    table = [[np.sum(scores > limit), np.sum(scores <= limit)] for scores in (new, old)]
    share, usual = rows.shares @ (new > limit), own.shares @ (old > limit)
    is_sure = stats.fisher_exact(table, alternative="greater").pvalue < _CHANCE
    if is_sure and part * (share - usual) >= TUNING.novel_share:
        warn(
            f"About {part * share:.0%} of the rows fit none of the earlier clusters: they lie far "
            "from all the earlier rows. They may be a new group, and then a fresh fit is due."
        )
