"""The bases of a fit. With many rows, a pilot fit on a sample places the basis vectors.

All the rows' coordinates then take one pass, where they would take several for each vector.
"""

import numpy as np

from maxmargin.base.arrays import FloatArray
from maxmargin.kernels.views import View
from maxmargin.optimize.cutting_plane.basis import Basis, make_basis
from maxmargin.optimize.cutting_plane.solver import CuttingPlaneSVR
from maxmargin.rows.sources import ArraySource

_PILOT_ROWS = 20_000  # With fewer, the pilot would spend basis vectors on its own noise.


class Pilot:
    """Its `variances`, one for each kernel, are known before any fit, so they may set C."""

    def __init__(self, views: list[View], source: ArraySource, seed: int) -> None:
        self._views, self._source = views, source
        self._rows = None
        if source.n_rows > _PILOT_ROWS and not all(view.kernel.is_linear for view in views):
            usable, rng = np.flatnonzero(source.rows.weights()), np.random.default_rng([seed, 2])
            self._rows = np.sort(rng.choice(usable, min(len(usable), _PILOT_ROWS), replace=False))
            source = source.subset(self._rows)
        self._bases = [make_basis(view.of(source), view.kernel, seed) for view in views]
        self.variances = np.array([basis.variance for basis in self._bases])

    def make_bases(self, targets: FloatArray, theta: FloatArray, C: float) -> list[Basis]:
        """Return bases over all the rows, for regressions on `targets`, (n_rows, n_fits)."""
        if self._rows is None:
            return self._bases
        weight = self._source.take(self._rows).weights()
        for done, y in enumerate(targets[self._rows].T):
            room = max(basis.room for basis in self._bases)
            solver = CuttingPlaneSVR(self._bases, weight / weight.sum(), C)
            solver.solve(y, theta, 0.0, -(-room // (targets.shape[1] - done)))
        pairs = zip(self._bases, self._views, strict=True)
        return [basis.extend(view.of(self._source)) for basis, view in pairs]
