"""Several kernels, each of which may read its own columns."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, join_columns
from maxmargin.kernels.features import FeatureMap
from maxmargin.kernels.kernel_spec import KernelSpec
from maxmargin.rows.sources import ArraySource


@dataclass(frozen=True)
class View:
    """A kernel, and the columns that it reads. None is all of them."""

    spec: KernelSpec
    columns: IntArray | None = None

    def of(self, source: ArraySource) -> ArraySource:
        """Return the source of this view's columns."""
        rows = source.rows
        return ArraySource(_pick(rows.X, self.columns), rows.weight, rows.y, n_jobs=source.n_jobs)


@dataclass(frozen=True)
class ViewMap(FeatureMap):
    """A feature map of some of the columns."""

    inner: FeatureMap
    columns: IntArray | None

    def transform(self, X: Matrix) -> Matrix:
        return self.inner.transform(_pick(X, self.columns))

    def apply(self, X: Matrix, coef: FloatArray) -> FloatArray:
        return self.inner.apply(_pick(X, self.columns), coef)


@dataclass(frozen=True)
class JoinedMap(FeatureMap):
    """The features of several maps, side by side."""

    parts: tuple[FeatureMap, ...]
    widths: IntArray

    def transform(self, X: Matrix) -> Matrix:
        return join_columns([part.transform(X) for part in self.parts])

    def apply(self, X: Matrix, coef: FloatArray) -> FloatArray:
        pieces = zip(self.parts, np.split(coef, np.cumsum(self.widths)[:-1]), strict=True)
        return np.asarray(sum(part.apply(X, piece) for part, piece in pieces))


def resolve_views(estimator: Any, kernels: Any, views: Any, auto: bool = False) -> list[View]:
    """Pair kernels with views and widths. A single one of any of the three serves for all."""
    if views is not None and (not isinstance(views, list | tuple) or len(views) == 0):
        raise ValueError(f"views must be a list with the columns of each view, not {views!r}.")
    lists = {
        "kernels": _as_list(kernels),
        "views": [None] if views is None else list(views),
        "gamma": _as_list(estimator.gamma),
    }
    count = max(map(len, lists.values()))
    if any(len(values) not in (1, count) for values in lists.values()):
        given = ", ".join(f"{len(values)} for {name}" for name, values in lists.items())
        raise ValueError(f"Give one value, or one for each kernel, but there are {given}.")
    shared = {name: getattr(estimator, name) for name in ("degree", "coef0", "n_landmarks")}
    return [
        View(
            KernelSpec.of(SimpleNamespace(kernel=kernel, gamma=gamma, **shared), auto),
            _resolve_columns(estimator, columns),
        )
        for kernel, columns, gamma in zip(
            *(v * (count // len(v)) for v in lists.values()), strict=True
        )
    ]


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | np.ndarray) else [value]


def _resolve_columns(estimator: Any, columns: Any) -> IntArray | None:
    """Take a position, a name, a list of either, a slice or a mask."""
    if columns is None:
        return None
    every = np.arange(estimator.n_features_in_)
    names = list(getattr(estimator, "feature_names_in_", []))
    try:
        if not isinstance(columns, slice):
            listed = [columns] if np.ndim(columns) == 0 else list(columns)
            columns = [names.index(c) if isinstance(c, str) else c for c in listed]
        chosen: IntArray = every[columns]
    except (ValueError, IndexError, TypeError):
        chosen = every[:0]
    if chosen.ndim != 1 or len(chosen) == 0:
        raise ValueError(
            f"The view {columns!r} must list columns of X, by position (0 to {len(every) - 1}) or, "
            "for a data frame, by name."
        )
    return chosen


def _pick(X: Matrix, columns: IntArray | None) -> Matrix:
    return X if columns is None else X[:, columns]
