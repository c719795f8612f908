"""Between views and the cutting-plane SVR: bases going in, and a predictor coming out."""

import numpy as np

from maxmargin.base.arrays import FloatArray
from maxmargin.kernels.features import FeatureMap
from maxmargin.kernels.formulas import Kernel
from maxmargin.kernels.views import JoinedMap, View, ViewMap
from maxmargin.optimize.cutting_plane.basis import Basis, KernelBasis, LinearBasis
from maxmargin.optimize.cutting_plane.solver import SVRFit
from maxmargin.rows.sources import ArraySource

_BASIS_VECTORS = 100


def make_basis(source: ArraySource, view: View, kernel: Kernel | None, seed: int) -> Basis:
    """Return the basis for a view's own source. `kernel` is None for the linear one."""
    if kernel is None:
        return LinearBasis(source.rows.X, source.rows.weights())
    return KernelBasis(source, kernel, view.spec.n_landmarks or _BASIS_VECTORS, seed)


def refuse_graph(views: list[View]) -> None:
    """Basis vectors move freely, and the graph kernel has no gradient to move them by."""
    if any(view.spec.kernel == "graph" for view in views):
        raise ValueError(
            "The cutting-plane SVR needs a differentiable kernel: 'linear', 'rbf', 'poly' or a "
            "function, not 'graph'."
        )


def export_fits(
    views: list[View], bases: list[Basis], fits: list[SVRFit]
) -> tuple[FeatureMap, FloatArray, FloatArray]:
    """Return a map, coefficients and intercepts that predict a column for each fit."""
    maps, coefs, intercept = [], [], np.array([fit.intercept for fit in fits])
    for q, (view, basis) in enumerate(zip(views, bases, strict=True)):
        rank = max(len(fit.coefs[q]) for fit in fits)
        padded = [np.pad(fit.coefs[q], (0, rank - len(fit.coefs[q]))) for fit in fits]
        feature_map, coef, constant = basis.export(np.column_stack(padded))
        maps.append(feature_map if view.columns is None else ViewMap(feature_map, view.columns))
        coefs.append(coef)
        intercept += constant
    joined = maps[0] if len(maps) == 1 else JoinedMap(tuple(maps), np.array(list(map(len, coefs))))
    return joined, np.vstack(coefs), intercept
