"""A sample as a kernel sees it: components, their ridge weights, and a cost for any labelling."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from maxmargin.cluster.spectrum import Spectrum, find_spectrum
from maxmargin.core.arrays import (
    FloatArray,
    IntArray,
    Matrix,
    find_origin,
    mean_operator,
    squared_norms,
)
from maxmargin.core.features import FeatureMap, GraphMap, LinearMap, NystroemMap
from maxmargin.core.kernel_spec import KernelSpec, count_neighbors
from maxmargin.core.landmarks import find_neighbors
from maxmargin.core.neighbors import LandmarkSearch, Neighbors
from maxmargin.core.rows import ArraySource
from maxmargin.core.sampling import Sample

_GRAPH_LANDMARKS = 1000
_DENSE_LANDMARKS = 300
_LEAST_RANK = 40
_CUT_FLOOR = 0.03  # Below this, one cut is as clean as another.


@dataclass(frozen=True)
class Embedding:
    """What the starts and the margin step need to know of a kernel."""

    feature_map: FeatureMap
    spectrum: Spectrum
    smoother: FloatArray  # (rank,); the share of each component that the regression keeps
    cost: Callable[[IntArray], float]  # of labels for the sample; lower is better


def embed(sample: Sample, spec: KernelSpec, k: int, seed: int, n_jobs: int | None) -> Embedding:
    """Fit the kernel's features to the sample, for `k` clusters.

    The ridge is set from the (2k + 1)-th eigenvalue, so that the regression has about twice the
    freedom that k clusters need. This takes the place of a searched C.
    """
    if spec.kernel == "graph":
        landmarks = spec.landmarks(sample, max(_GRAPH_LANDMARKS, 3 * k), seed, n_jobs)
        return _embed_graph(sample, LandmarkSearch(landmarks), k, seed, n_jobs)
    if spec.kernel == "linear":
        feature_map: FeatureMap = LinearMap(find_origin(sample.X))
    else:
        landmarks = spec.landmarks(sample, max(_DENSE_LANDMARKS, 3 * k), seed, n_jobs)
        feature_map = NystroemMap.fit(spec.function(sample), landmarks)
    features = ArraySource(sample.X, n_jobs=n_jobs).map_rows(feature_map.transform)
    spectrum = find_spectrum(features, sample.shares, max(_LEAST_RANK, 2 * k + 1), seed)
    ridge = max(spectrum.value(2 * k), 0.01 * spectrum.value(0))
    smoother = spectrum.values / (spectrum.values + ridge)
    smoothed = spectrum.components * np.sqrt(smoother)
    return Embedding(
        feature_map, spectrum, smoother, lambda labels: -_spread(smoothed, sample, labels, k)
    )


def _embed_graph(
    sample: Sample, search: LandmarkSearch, k: int, seed: int, n_jobs: int | None
) -> Embedding:
    n_landmarks = search.landmarks.shape[0]
    count = count_neighbors(n_landmarks, k)
    far = find_neighbors(search, sample.X, max(count, min(4 * count, n_landmarks // k)), n_jobs)
    near = Neighbors(far.indices[:, :count], far.distances[:, :count])
    feature_map = GraphMap.fit(search, near, sample.weight)
    features = feature_map.from_neighbors(near)
    wide = GraphMap.fit(search, far, sample.weight).from_neighbors(far)

    spectrum = find_spectrum(features, sample.shares, max(_LEAST_RANK, 2 * k + 1), seed)
    values = np.minimum(spectrum.values, 1.0)
    smoother = values / (1.0 + (1.0 - values) / max(1.0 - spectrum.value(2 * k), 1e-3))

    def cost(labels: IntArray) -> float:
        # A cut between small islands is perfect up close, so it is judged from further off too.
        cuts = [(k - _spread(P, sample, labels, k)) / max(k - 1, 1) for P in (features, wide)]
        return (cuts[0] + _CUT_FLOOR) * (cuts[1] + _CUT_FLOOR)

    return Embedding(feature_map, spectrum, smoother, cost)


def _spread(features: Matrix, sample: Sample, labels: IntArray, k: int) -> float:
    """Return the mean squared length of the rows' cluster means.

    For graph features it is k less the normalised cut.
    """
    means = mean_operator(labels, sample.weight, k) @ features
    return float(np.bincount(labels, sample.shares, k) @ squared_norms(means))
