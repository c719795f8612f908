"""Every pair of classes under M4, with the work that they can share done once."""

from dataclasses import replace
from operator import itemgetter

import numpy as np

from maxmargin.classify.m4.hinge import InseparableError
from maxmargin.classify.m4.pair_features import CommonFeatures, OwnFeatures, PairFeatures
from maxmargin.classify.m4.small_pairs import ClassRows, fit_small_pair
from maxmargin.classify.m4.two_classes import M4Settings, MarginRule, Pair, fit_pair
from maxmargin.classify.pairwise import map_pairs
from maxmargin.kernels.features import LinearMap
from maxmargin.rows.moments import ClassMoments, class_moments
from maxmargin.rows.sources import ArraySource, RowSource

_COMPILED_FROM = 40  # classes; with fewer, the seconds that Numba takes once are not won back
_SMALL_ROWS, _SMALL_FEATURES = 2500, 150  # of a pair; beyond them, screening and BLAS are quicker
_THREADS_FROM_CELLS = 2_000_000  # A pass over fewer takes less time than starting threads.


def solve_pairs(
    source: RowSource, features: CommonFeatures | PairFeatures, settings: M4Settings, n_classes: int
) -> list[MarginRule]:
    """Return each pair's rule on the shared features. An `InseparableError` holds its pair."""
    y, weight = np.asarray(source.targets.y), source.targets.weights()
    members = [np.flatnonzero((y == c) & (weight > 0)) for c in range(n_classes)]
    # The threads go to the pairs, unless each pair must read the rows for itself.
    by_pair = isinstance(source, ArraySource) and n_classes > 2
    small: list[ClassRows] = []
    if isinstance(features, CommonFeatures):
        if not isinstance(features.shared, LinearMap):
            source = source.transform(features.shared.transform)
        common = _summarise(source, features.has_matrices)
        if _are_small(source, common, settings):
            small = [ClassRows.of(source, members[c], common[c]) for c in range(n_classes)]

    def solve(p: int, q: int) -> MarginRule:
        is_small = small and len(members[p]) + len(members[q]) <= _SMALL_ROWS
        rule = fit_small_pair(small[p], small[q], settings) if is_small else None
        return rule or solve_any(p, q)

    def solve_any(p: int, q: int) -> MarginRule:
        mine = np.sort(np.concatenate([members[p], members[q]]))
        side = (y[mine] == q).astype(np.intp)
        rows = source.subset(mine).attach(y=side)
        rows.n_jobs = 1 if by_pair else source.n_jobs
        if isinstance(features, CommonFeatures):
            own, moments = OwnFeatures(rows, np.asarray), (common[p], common[q])
        else:
            own = features.of((p, q), rows)
            moments = itemgetter(0, 1)(_summarise(own.rows, True))
        try:
            rule = fit_pair(Pair(_with_threads(own.rows), side, weight[mine], *moments), settings)
        except InseparableError:
            raise InseparableError((p, q)) from None
        coef = own.widen(rule.coef)
        intercept = rule.intercept - (0.0 if own.origin is None else float(own.origin @ coef))
        return replace(rule, coef=coef, intercept=intercept, support=mine[rule.support])

    return map_pairs(solve, n_classes, source.n_jobs if by_pair else 1)


def _are_small(source: RowSource, moments: ClassMoments, settings: M4Settings) -> bool:
    """Say whether the pairs suit `fit_small_pair`."""
    return (
        len(moments) >= _COMPILED_FROM
        and isinstance(source, ArraySource)
        and isinstance(source.rows.X, np.ndarray)
        and source.n_columns <= _SMALL_FEATURES
        and np.inf != settings.regularisation.C
    )


def _summarise(rows: RowSource, is_full: bool) -> ClassMoments:
    return class_moments(_with_threads(rows), LinearMap().transform, full=is_full)


def _with_threads(rows: RowSource) -> RowSource:
    """Return rows that are few enough with one thread, and any others as they are."""
    if isinstance(rows, ArraySource) and rows.rows.X.size < _THREADS_FROM_CELLS:
        return ArraySource(rows.rows.X, rows.rows.weight, rows.rows.y, n_jobs=1)
    return rows
