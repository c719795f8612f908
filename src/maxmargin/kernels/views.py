"""Several kernels, each of which may read its own columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from maxmargin.base.arrays import IntArray, Matrix
from maxmargin.kernels.base import Kernel
from maxmargin.kernels.names import KERNELS, make_kernel
from maxmargin.rows.sources import ArraySource


@dataclass(frozen=True)
class View:
    """A kernel, and the columns that it reads. None is all of them."""

    kernel: Kernel
    columns: IntArray | None = None

    def read(self, X: Matrix) -> Matrix:
        """Return this view's columns."""
        return X if self.columns is None else X[:, self.columns]

    def of(self, source: ArraySource) -> ArraySource:
        """Return the source of this view's columns."""
        rows = source.rows
        return ArraySource(self.read(rows.X), rows.weight, rows.y, n_jobs=source.n_jobs)


def resolve_views(
    estimator: Any, kernels: Any, views: Any, choices: Mapping[str, type[Kernel]] = KERNELS
) -> list[View]:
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
    return [
        View(make_kernel(kernel, gamma, estimator, choices), _resolve_columns(estimator, columns))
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
