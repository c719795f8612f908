"""Whether an update's rows lie where the earlier ones did."""

from dataclasses import replace

import numpy as np
from scipy import stats

from maxmargin.base.arrays import like, stack
from maxmargin.base.errors import warn
from maxmargin.cluster.embedder import Embedder
from maxmargin.cluster.recipes import Embedding
from maxmargin.cluster.tuning import TUNING
from maxmargin.cluster.typical.references import keep_references
from maxmargin.cluster.update import Earlier
from maxmargin.kernels.row_search import TREE_COLUMNS, nearest_others
from maxmargin.rows.sampling import Sample, thin
from maxmargin.rows.sources import ArraySource
from maxmargin.scoring.build import chain, steps_of
from maxmargin.scoring.certainty import OutlierScore
from maxmargin.scoring.nodes import Chain, Node

_FAR_QUANTILE = 0.99  # of the earlier rows' outlier scores, beyond which a row is far
_SIGNIFICANCE = 1e-3


def warn_of_novelty(
    earlier: Earlier, drawn: Sample, embedder: Embedder, embedding: Embedding
) -> None:
    """Compare all the rows with those that a model kept, or else the new rows with the old."""
    is_new = np.asarray(drawn.y) == -1
    if earlier.outlier_score is not None:
        _warn_if_novel(earlier.outlier_score, drawn, 1.0, embedder.n_jobs)
    elif embedder.has_coordinates and 0 < is_new.sum() < len(drawn) - 2:
        compare = chain(embedder.metric, embedder.comparison(lambda: embedding))
        old, new = (drawn.select(np.flatnonzero(each)) for each in (~is_new, is_new))
        score = chain(compare, keep_references(old, compare, embedder.seed))
        _warn_if_novel(score, new, float(drawn.shares @ is_new), embedder.n_jobs)


def _warn_if_novel(outlier_score: Node, rows: Sample, part: float, n_jobs: int | None) -> None:
    """Warn if many rows are novel. `rows` stand for this `part` of the table."""
    *compare, references = steps_of(outlier_score)
    assert isinstance(references, OutlierScore)
    old = Sample(references.rows, references.masses, np.ones(len(references.masses), np.intp))
    old, rows = (thin(replace(each, y=None), TUNING.least_rows, 0) for each in (old, rows))
    new = replace(rows, X=like(Chain(compare)(rows.X), old.X))
    share = _share_far(references, old, new, n_jobs)
    if old.X.shape[1] > TREE_COLUMNS:
        share = max(share, _share_apart(old, new, n_jobs))
    if part * share >= TUNING.novel_share:
        warn(
            f"About {part * share:.0%} of the rows fit none of the earlier clusters: they lie "
            "apart from all the earlier rows. If they are a new group, a fresh fit is due."
        )


def _share_far(references: OutlierScore, old: Sample, new: Sample, n_jobs: int | None) -> float:
    """Return the rise in the share of far rows, or 0 if Fisher's test does not confirm it."""
    before, now = (ArraySource(s.X, n_jobs=n_jobs).map_rows(references)[:, 0] for s in (old, new))
    limit = np.quantile(before, _FAR_QUANTILE) * (1 + 1e-9)
    table = [[np.sum(scores > limit), np.sum(scores <= limit)] for scores in (now, before)]
    if stats.fisher_exact(table, alternative="greater").pvalue >= _SIGNIFICANCE:
        return 0.0
    return float(new.shares @ (now > limit) - old.shares @ (before > limit))


def _share_apart(old: Sample, new: Sample, n_jobs: int | None) -> float:
    """Return the share whose neighbours are nearly all new, far beyond chance.

    In many columns, a new group is hardly further from the old rows than those are from each other.
    """
    near = nearest_others(stack([old.X, new.X]), TUNING.neighbors, n_jobs).indices[len(old) :]
    counts = np.sum(near < len(old), axis=1)
    chances = stats.binom.cdf(counts, near.shape[1], len(old) / (len(old) + len(new)))
    return float(new.shares @ ((chances < _SIGNIFICANCE) & (counts <= near.shape[1] // 3)))
