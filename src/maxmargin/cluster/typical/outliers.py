"""Which rows are outliers: those whose outlier score is above a limit."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from maxmargin.base.arrays import BoolArray, FloatArray, IntArray, Matrix
from maxmargin.base.errors import warn
from maxmargin.cluster.embedder import Embedder
from maxmargin.cluster.tuning import TUNING
from maxmargin.cluster.typical.background import find_background
from maxmargin.cluster.typical.references import (
    allow_for_sparse_regions,
    keep_references,
    spare_diffuse_clusters,
)
from maxmargin.rows.blocks import Block
from maxmargin.rows.sampling import Sample
from maxmargin.rows.sources import ArraySource, RowSource
from maxmargin.scoring.build import chain
from maxmargin.scoring.certainty import OutlierScore
from maxmargin.scoring.nodes import Node

_TAILS = np.array([0.7, 0.5, 0.3])  # shares of the rows, from which the tail's fall is measured


@dataclass(frozen=True)
class Inliers:
    """The rows that are clustered: a source, its sample and its loads."""

    source: RowSource
    drawn: Sample
    load: FloatArray | None
    rare: Sample | None = None  # some rows of each rare group; only an update's `drawn` has them
    # The rest is set only if outliers were left out.
    omitted: IntArray = field(default_factory=lambda: np.empty(0, np.intp))  # sorted positions
    before: Sample | None = None  # the prepared sample with its outliers; None for a background
    score: Node | None = None
    limit: float | None = None  # An outlier scores higher.

    @property
    def positions(self) -> IntArray:
        """The position of each of the source's rows, among all the rows that were given."""
        return np.delete(np.arange(self.source.n_rows + len(self.omitted)), self.omitted)

    def rare_rows(self, embedder: Embedder) -> Matrix | None:
        """Return the rare rows, through the metric."""
        return None if self.rare is None else embedder.metric(self.rare.X)

    def restore(self, labels: IntArray) -> IntArray:
        """Insert -1 for each outlier. The labels of rows that are not in memory have it already."""
        if not (len(self.omitted) and isinstance(self.source, ArraySource)):
            return labels
        return np.insert(labels, self.omitted - np.arange(len(self.omitted)), -1)

    @contextmanager
    def mentioning_outliers(self) -> Iterator[None]:
        """Add the count of outliers to an error, whose own count of rows leaves them out."""
        try:
            yield
        except ValueError as error:
            if len(self.omitted) == 0:
                raise
            raise ValueError(
                f"{error} {len(self.omitted)} outlier(s) were left out first."
            ) from None


def leave_out_outliers(rows: Inliers, share: float | str, embedder: Embedder, k: int) -> Inliers:
    """Set a limit on the outlier score from the sample, and apply it. A known row always stays."""
    drawn, n_jobs = rows.drawn, embedder.n_jobs
    sample = embedder.prepare(drawn, k)
    compare = embedder.comparison(lambda: embedder.embed(sample, k))
    references = keep_references(sample, compare, embedder.seed, rows.rare_rows(embedder))

    def score_drawn(references: OutlierScore) -> FloatArray:
        score = chain(embedder.metric, compare, references)
        return np.asarray(ArraySource(drawn.X, n_jobs=n_jobs).map_rows(score)[:, 0])

    values = score_drawn(references)
    background = find_background(references, values, drawn.shares, embedder.seed)
    if background is None:  # Sparse regions are then clusters, and not noise.
        references = allow_for_sparse_regions(references, n_jobs)
        values = score_drawn(references) if np.ptp(references.scales) else values
    limit = _find_limit(values, drawn, share, background)
    if background is None and isinstance(share, str):
        spared = spare_diffuse_clusters(references, limit, n_jobs)
        references, values = spared, values if spared is references else score_drawn(spared)
    score = chain(embedder.metric, compare, references)
    find = partial(_find_in, score, limit)
    omitted = np.concatenate(list(rows.source.map(find, "Finding outliers")))
    kept = drawn.select(np.flatnonzero(~_are_out(values, limit, drawn.y)))
    load = None if rows.load is None else np.delete(rows.load, omitted)
    before = sample if background is None else None
    return Inliers(rows.source.omit(omitted), kept, load, rows.rare, omitted, before, score, limit)


def _find_in(score: Node, limit: float, block: Block) -> IntArray:
    return block.start + np.flatnonzero(_are_out(score(block.X)[:, 0], limit, block.y))


def _are_out(values: FloatArray, limit: float, fixed_labels: IntArray | None) -> BoolArray:
    return np.asarray((values > limit) & (True if fixed_labels is None else fixed_labels < 0))


def _find_limit(
    values: FloatArray, sample: Sample, share: float | str, background: float | None
) -> float:
    order = np.argsort(values, kind="stable")
    scores = _Distribution(values[order], sample.shares[order].cumsum())
    if isinstance(share, str):
        return scores.between_rows(background or _automatic_limit(scores, sample.X.shape[1]))
    limit = scores.between_rows(float(scores.quantile(1 - share)))
    _check_share(float(sample.shares @ (values > limit)), share, sample)
    return limit


def _check_share(found: float, wanted: float, sample: Sample) -> None:
    """Rows that score alike stay or go together, since `predict` could not tell them apart."""
    if wanted - found > max(wanted / 5, float((sample.shares / sample.counts).max())):
        warn(
            f"Only {found:.1%} of the rows are left out as outliers, not {wanted:.1%}, because "
            "many rows repeat and are equally typical."
        )


@dataclass(frozen=True)
class _Distribution:
    """The empirical distribution of some weighted values."""

    values: FloatArray  # sorted
    totals: FloatArray  # the share of the weight up to and including each

    def quantile(self, shares: Any) -> FloatArray:
        places = np.searchsorted(self.totals, shares - 1e-9)
        return np.asarray(self.values.take(places, mode="clip"))

    def share_below(self, values: FloatArray) -> FloatArray:
        return np.append(0.0, self.totals)[np.searchsorted(self.values, values)]

    def between_rows(self, limit: float) -> float:
        """Move a limit off any row that lies on it, which rounding could put on either side."""
        after = self.values[self.values > limit * (1 + 1e-9)]
        return float(min(limit * 1.001, (limit + after.min(initial=np.inf)) / 2))


def _automatic_limit(scores: _Distribution, n_columns: int) -> float:
    """Return where the tail of the log outlier score would have ended, or a valley before that.

    The tail is extrapolated from the distance over which the share of the rows beyond a value
    halves. A light tail falls at least that quickly, so it loses few rows, in any dimension.
    """
    values = scores.values
    if not values.any():
        return 0.0
    if scores.quantile(0.5) == 0:  # Most rows have many copies, so their spacing says nothing.
        return float(values[values > 0][0] * TUNING.outlier_among_copies)
    logs = _Distribution(np.log(values.clip(1e-6 * scores.quantile(0.5))), scores.totals)
    starts, halves = logs.quantile(1 - _TAILS), logs.quantile(1 - _TAILS / 2)
    ends = starts + (halves - starts) * np.log2(_TAILS / TUNING.clean_outlier_share)
    low, middle, high = logs.quantile(np.array([0.25, 0.5, 0.75]))
    least = max(middle + np.log(TUNING.least_outlier_ratio), high)
    # Much noise slows the halving. But a Gaussian's tail is longest in the fewest dimensions.
    most = middle + np.log(0.5 / TUNING.clean_outlier_share) / min(n_columns, 2)
    end = max(min(ends[halves > starts + 1e-6].min(initial=ends.max()), most), least)
    return float(np.exp(_find_valley(logs, least, end, (high - low) * TUNING.valley_width)))


def _find_valley(logs: _Distribution, least: float, end: float, width: float) -> float:
    """Return the most significant dip in the density before a second peak, or else `end`."""
    places = np.linspace(least, end + 10 * width, 100)
    shares = logs.share_below(places + width) - logs.share_below(places - width)
    counts = len(logs.values) * shares
    peaks = np.maximum.accumulate(counts[::-1])[::-1]
    z_scores = (peaks - counts) / np.sqrt(peaks + counts + 1e-9) * (places <= end)
    return float(places[z_scores.argmax()] if z_scores.max() > TUNING.sure_valleys else end)
