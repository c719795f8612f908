"""What a recording teaches: the boundary between its speech and its noise."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import pdist

from maxmargin.base.arrays import BoolArray, FloatArray, IntArray, Matrix
from maxmargin.cluster.automatic.view_weights import cluster_views_from
from maxmargin.cluster.zhang_wu.estimators import SVRMKC, SVRMMC
from maxmargin.kernels.kernel_spec import KernelSpec
from maxmargin.kernels.views import View
from maxmargin.speech.features import IS_SOUND, LEVEL, MODULATION, PAPER_VIEWS, VIEWS, VOICING
from maxmargin.speech.guard import find_voice, near

METHODS = ("maxmargin", "svrmmc", "svrmkc")
_FRAMES, _PAPER_FRAMES, _FEWEST_FRAMES = 3000, 1000, 50
_AROUND_VOICE = 300  # frames
_KERNEL = KernelSpec("rbf", gamma=0.1, n_landmarks=24)  # on views of total variance 1
_LEAN = 0.3  # Speech spreads more widely than noise, so the boundary lies nearer to the noise.
_CROWD_VOICING = 0.15
_BUSY_MODULATION = 0.0
_AUDIBLE = 0.5  # the log level, 2 dB, above which a frame counts where there are no clusters


@dataclass(frozen=True)
class Boundary:
    """Scores frames: about 1 for typical speech, and -1 for typical noise."""

    columns: IntArray
    low: FloatArray  # Features are clipped to the training range, beyond which kernels fade.
    high: FloatArray
    unit: FloatArray
    clusters: Callable[[Matrix], FloatArray]
    gain: float = 1.0
    offset: float = 0.0

    def __call__(self, features: FloatArray) -> FloatArray:
        rows = np.clip(features[:, self.columns], self.low, self.high) / self.unit
        return np.asarray(np.diff(self.clusters(rows))[:, 0] * self.gain + self.offset)


@dataclass(frozen=True)
class Lesson:
    """A boundary, or None if the recording did not have both speech and noise."""

    boundary: Boundary | None = None
    is_crowd: bool = False  # The noise has voices in it.
    is_all_speech: bool = False

    def __call__(self, features: FloatArray) -> FloatArray:
        if self.boundary is None:
            return np.asarray(np.tanh(features[:, LEVEL].astype(np.float64) - _AUDIBLE))
        return self.boundary(features)


def learn(features: FloatArray, method: str, seed: int) -> Lesson:
    """Cluster the frames around any voice, where speech is not too rare to make a cluster."""
    is_used = near(find_voice(features), _AROUND_VOICE) & (features[:, IS_SOUND] > 0)
    used = np.flatnonzero(is_used)
    if len(used) < _FEWEST_FRAMES:
        return Lesson()
    size = min(len(used), _FRAMES if method == "maxmargin" else _PAPER_FRAMES)
    frames = features[np.random.default_rng(seed).choice(used, size, replace=False)].astype(float)
    views = VIEWS if method == "maxmargin" else PAPER_VIEWS
    boundary = fit_boundary(frames, views, method, seed)
    if boundary is None:
        return Lesson()
    noise = frames[boundary(frames) < 0]
    if np.quantile(noise[:, MODULATION], 0.2) > _BUSY_MODULATION:  # It is only softer speech.
        return Lesson(is_all_speech=True)
    is_crowd = bool(np.median(noise[:, VOICING]) > _CROWD_VOICING)
    return Lesson(replace(boundary, offset=boundary.offset + _LEAN), is_crowd)


def fit_boundary(
    frames: FloatArray, views: tuple[slice, ...], method: str, seed: int
) -> Boundary | None:
    """Return the boundary midway between two clusters, or None if there is only one."""
    columns, widths = np.r_[views], np.array([view.stop - view.start for view in views])
    rows = frames[:, columns]
    unit = (rows.std(axis=0) + 1e-6) * np.sqrt(widths).repeat(widths)
    places = np.split(np.arange(len(columns)), np.cumsum(widths)[:-1])
    loudness = frames[:, LEVEL] if method == "maxmargin" else rows[:, -1]
    start = split_in_two(loudness)
    if not start.any():
        return None
    clusters: Callable[[Matrix], FloatArray]
    if method == "maxmargin":
        kernels = [View(_KERNEL, place) for place in places]
        clusters = cluster_views_from(rows / unit, kernels, start.astype(int), seed)
    else:
        clusters = _cluster_as_published(rows / unit, places, method, start, seed)
    boundary = Boundary(columns, rows.min(axis=0), rows.max(axis=0), unit, clusters)
    scores = boundary(frames)
    sides = sorted([scores > 0, scores <= 0], key=lambda side: side @ loudness / max(side.sum(), 1))
    if not all(side.any() for side in sides):
        return None
    noise, speech = (float(scores[side].mean()) for side in sides)
    return replace(boundary, gain=2 / (speech - noise), offset=(speech + noise) / (noise - speech))


def split_in_two(values: FloatArray) -> BoolArray:
    """Say which values are in the higher of the two clusters of least variance."""
    ordered = np.sort(values)
    counts = np.arange(1, len(values))
    gains = np.cumsum(ordered - ordered.mean())[:-1] ** 2 / (counts * counts[::-1])
    return np.asarray(values > ordered[gains.argmax()])


def paper_gamma(rows: FloatArray) -> float:
    """Return the paper's RBF kernel, whose width is half the mean distance between frames."""
    return 2.0 / (float(pdist(rows).mean()) ** 2 or 1.0)


def _cluster_as_published(
    rows: FloatArray, places: Sequence[IntArray], method: str, start: BoolArray, seed: int
) -> Callable[[Matrix], FloatArray]:
    if method == "svrmmc":
        return SVRMMC(gamma=paper_gamma(rows), init=start, random_state=seed).fit(rows)._scorer
    gammas = [paper_gamma(rows[:, place]) for place in places]
    return SVRMKC(views=places, gamma=gammas, init=start, random_state=seed).fit(rows)._scorer
