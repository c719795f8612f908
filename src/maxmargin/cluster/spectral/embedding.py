"""A sample as a kernel sees it: components, their ridge weights, and a cost for any labelling."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from maxmargin.base.arrays import (
    FloatArray,
    IntArray,
    Matrix,
    mean_operator,
    squared_norms,
)
from maxmargin.cluster.automatic.spectrum import Spectrum, find_spectrum
from maxmargin.kernels.base import GraphKernel, Kernel, count_neighbors
from maxmargin.kernels.features import FeatureMap, GraphMap
from maxmargin.kernels.landmarks import find_neighbors
from maxmargin.kernels.names import KERNELS
from maxmargin.kernels.neighbors import LandmarkSearch, Neighbors
from maxmargin.rows.sampling import Sample
from maxmargin.rows.sources import ArraySource

_GRAPH_LANDMARKS = 384
_DENSE_LANDMARKS = 300
_CUT_FLOOR = 0.03  # Below this, one cut is as clean as another.


class AutomaticKernel(GraphKernel):
    """`kernel="auto"`. The evidence for a count of clusters treats it as the graph kernel."""


CLUSTER_KERNELS: Mapping[str, type[Kernel]] = {"auto": AutomaticKernel, **KERNELS}


def count_components(k: int) -> int:
    """Return how many principal components are kept for k clusters."""
    return max(40, 2 * k + 1)


@dataclass(frozen=True)
class Embedding:
    """What the starts and the margin step need to know of a kernel."""

    feature_map: FeatureMap
    spectrum: Spectrum
    smoother: FloatArray  # (rank,); the share of each component that the regression keeps
    shares: FloatArray  # (n_rows,)
    # The sample's features at each scale, such that a row's kernel values sum to 1.
    scales: list[Matrix]
    is_graph: bool

    def leaks(self, labels: IntArray, k: int, scale: int = 0) -> FloatArray:
        """Return the share of each cluster's similarity that goes to other clusters."""
        means = mean_operator(labels, self.shares, k) @ self.scales[scale]
        return np.asarray(1.0 - np.bincount(labels, self.shares, k) * squared_norms(means))

    def cut(self, labels: IntArray, k: int, scale: int = 0) -> float:
        """Return the normalised cut, from 0 for clean clusters to 1 for arbitrary ones."""
        return float(self.leaks(labels, k, scale).sum()) / max(k - 1, 1)

    def cost(self, labels: IntArray, k: int) -> float:
        """Return ∏ₛ (cutₛ + floor) over the neighbourhood sizes s.

        One size alone would favour cutting off small components.
        """
        return float(
            np.prod([self.cut(labels, k, s) + _CUT_FLOOR for s in range(len(self.scales))])
        )


def embed(sample: Sample, kernel: Kernel, k: int, seed: int, n_jobs: int | None) -> Embedding:
    """Fit the kernel's features to the sample, for `k` clusters.

    The ridge is set from the (2k + 1)-th eigenvalue, so that the regression has about twice the
    freedom that k clusters need. This takes the place of a searched C.
    """
    if isinstance(kernel, GraphKernel):
        landmarks = kernel.landmarks(sample, max(_GRAPH_LANDMARKS, 3 * k), seed, n_jobs)
        return _embed_graph(sample, LandmarkSearch(landmarks), k, seed, n_jobs)
    n_landmarks = max(_DENSE_LANDMARKS, 3 * k)
    feature_map = kernel.adapt(sample).fit_features(sample, n_landmarks, seed, n_jobs)
    features = ArraySource(sample.X, n_jobs=n_jobs).map_rows(feature_map.transform)
    spectrum = find_spectrum(features, sample.shares, count_components(k), seed)
    ridge = max(spectrum.value(2 * k), 0.01 * spectrum.value(0))
    smoother = spectrum.values / (spectrum.values + ridge)
    smoothed = np.column_stack([spectrum.components * np.sqrt(smoother), np.ones(len(sample))])
    return Embedding(feature_map, spectrum, smoother, sample.shares, [smoothed], False)


def _embed_graph(
    sample: Sample, search: LandmarkSearch, k: int, seed: int, n_jobs: int | None
) -> Embedding:
    n_landmarks = search.landmarks.shape[0]
    # A landmark that stands for many rows is steadier than a row, so fewer of them suffice.
    count = count_neighbors(n_landmarks, k, thinning=(len(sample) / n_landmarks) ** 0.4)
    far = find_neighbors(search, sample.X, max(count, min(4 * count, n_landmarks // k)), n_jobs)
    near = Neighbors(far.indices[:, :count], far.distances[:, :count])
    feature_map = GraphMap.fit(search, near, sample.weight)
    scales = [
        feature_map.from_neighbors(near),
        GraphMap.fit(search, far, sample.weight).from_neighbors(far),
    ]
    spectrum = find_spectrum(scales[0], sample.shares, count_components(k), seed)
    values = np.minimum(spectrum.values, 1.0)
    smoother = values / (1.0 + (1.0 - values) / max(1.0 - spectrum.value(2 * k), 1e-3))
    return Embedding(feature_map, spectrum, smoother, sample.shares, scales, True)
