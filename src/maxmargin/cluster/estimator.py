"""`MaxMarginClustering`: it checks its parameters, calls the pipeline and stores the result."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.utils import ClassifierTags, check_array
from sklearn.utils.validation import check_is_fitted

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, squared_norms
from maxmargin.base.progress import show_progress
from maxmargin.base.threads import serial_libraries
from maxmargin.base.validation import check_choice, check_flag, check_number, draw_seed
from maxmargin.cluster.base import ScoringClusterer
from maxmargin.cluster.constraints.bounds import Sizes
from maxmargin.cluster.constraints.limits import Loads
from maxmargin.cluster.constraints.previous import check_previous
from maxmargin.cluster.constraints.record import Limits
from maxmargin.cluster.count.choice import Counts
from maxmargin.cluster.embedder import Embedder
from maxmargin.cluster.geometry.kernel_space import CLUSTER_KERNELS, AutomaticKernel
from maxmargin.cluster.geometry.projection import Equalize
from maxmargin.cluster.levels import Levels
from maxmargin.cluster.pipeline import find_clusters
from maxmargin.cluster.precomputed import check_entries, find_clusters_in_matrix
from maxmargin.cluster.request import Request
from maxmargin.cluster.result import Clusters
from maxmargin.cluster.typical.outliers import check_outliers
from maxmargin.cluster.update import Earlier
from maxmargin.kernels.features import KernelFunction
from maxmargin.kernels.names import kernel_of
from maxmargin.rows.inputs import open_rows
from maxmargin.rows.sources import RowSource
from maxmargin.scoring.build import chain, steps_of
from maxmargin.scoring.nodes import Chain, Concatenate, Node, Normalize, Select
from maxmargin.scoring.winners import Winners


class MaxMarginClustering(ScoringClusterer):
    """Clusters of any shape in linear time, with size bounds and `predict`.

    It looks for boundaries that pass where rows are few. Distances use the columns as given, so
    scale them first if their units differ.

    Parameters
    ----------
    n_clusters : int or "auto", default=2
        The number of clusters. None of them is left empty. "auto" takes the finest level whose
        clusters are real, or 1, with a warning, if the rows show no clusters. With limits, it
        splits those clusters into as few as can meet them.
    min_clusters : int, default=1
        The fewest clusters that `n_clusters="auto"` may make.
    max_clusters : int or "auto", default="auto"
        The most clusters that `n_clusters="auto"` may make. By default it is as many as the rows
        can show, up to about 300. The fit warns if the best count lies outside these two.
    distance_threshold : float, default=None
        Find the count by average linkage, as `AgglomerativeClustering` does: two clusters stay
        apart if the mean distance between their rows is at least this. A cluster may be one row.
        Leave `n_clusters` as it is, or pass "auto" or None.
    sample_size : "auto", "all" or int, default="auto"
        How many rows the clusters are learned from. "auto" is 4000 to 20,000, or 30 for each
        cluster. "all" holds every row in memory, and above 40,000 finds their neighbours
        approximately.
    outliers : None, "auto" or float, default=None
        Leave out the rows that `score_samples` finds least typical: those that stand out, or a
        share of the rows below 1. They get the label -1, shape no cluster and count towards no
        limit. With None, every row gets a cluster.
    kernel : {"auto", "graph", "rbf", "poly", "linear", "precomputed"} or callable, default="auto"
        "auto" uses no kernel function. It tries the methods that suit the rows, such as k-means, a
        Gaussian mixture or dense regions, and keeps the one whose boundaries pass fewest rows.
        A callable takes two matrices of rows and returns the matrix of their similarities.
        With "precomputed", `X` is a square matrix of similarities, or a sparse adjacency matrix.
    metric : {"euclidean", "cosine", "precomputed"}, default="euclidean"
        "cosine" compares the rows' directions, and ignores their lengths. With "precomputed", `X`
        is a square matrix of distances, or a sparse one of the distances to neighbours.
    equalize : bool or sequence of floats, default=True
        Where two-valued columns prevail, `kernel="auto"` brings all the columns to one spread.
        False keeps the spreads that you gave them. If you have multiplied the columns by weights,
        pass those, and the columns keep them after they are brought to one spread.
    min_size, max_size : int, float or sequence of them, default=None
        Hard bounds on the sizes in `labels_`: a count of rows (int) or a share of them (float),
        whatever their weights. With a value for each cluster, cluster i meets the i-th, and the
        larger bounds go to the clusters that are larger without them. Bounds that must move many
        rows give compact groups, unless the kernel is a curved one.
    min_load, max_load : float or sequence of floats, default=None
        Hard limits on each cluster's sum of `load`, in its own units. `fit` takes the loads.
    connected : bool, default=False
        Make each group one piece on the graph of adjacent places, and count distances by load. The
        rows must be places: two columns for a plane, or three for points on a globe. Limits stay
        hard. If they leave no such plan, the fit warns, with the detached rows.
    centers : array of shape (n_clusters, n_features), default=None
        Fix the groups' centres, such as depots. They give the count and the numbers. A centre that
        no row needs gets none. In a `TableModel` they are in the table's own units.
    gamma : "auto" or float, default="auto"
        The scale of exp(-gamma |a - b|²) and (gamma <a, b> + coef0) ** degree. "auto" is
        1 / the total variance of the rows, and also centres them.
    degree : int, default=3
        The degree of the polynomial kernel.
    coef0 : float, default=1.0
        The constant of the polynomial kernel.
    n_landmarks : "auto" or int, default="auto"
        The number of points on which the kernel is built. "auto" is 384 for the graph kernel
        and 300 for the others. With one for every row, the kernel is exact.
    warm_start : bool, default=False
        Make a later `fit` an update, which starts from this model's own predictions. It keeps the
        count, the clusters' numbers and, unless the new rows call for others, the boundaries.
    n_jobs : int, default=None
        The number of threads. None is every core. It never changes the result.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the sample, the landmarks and the starts.
    verbose : bool, default=False
        Show progress on standard error.

    Attributes
    ----------
    labels_ : ndarray of shape (n_rows,)
        The cluster of each training row, or -1 for an outlier. For Dask rows it is a Dask array,
        and is not saved.
    cluster_centers_ : ndarray of shape (n_clusters, n_features_in_)
        Each cluster's weighted mean. If the rows are not in memory, it is that of a sample. For
        very many clusters of sparse rows, it is sparse.
    exemplars_ : sequence of matrices
        For each cluster, up to five training rows that typify it, the best first.
    n_clusters_ : int
        The number of clusters.
    levels_ : list of int
        Up to four counts that suit the rows, from coarse to fine. One is `n_clusters_`. Pass any
        of them to `cut`.
    linkage_ : ndarray of shape (n_leaves - 1, 4)
        The hierarchy, in SciPy's format. Its leaves are small groups of rows, about 200 in all. A
        height is the share of the variance that lies within the groups after that join.
    method_ : str
        The method that was taken, in words for people to read. A later release may reword it.
    evidence_ : dict of int to float
        With `n_clusters="auto"`, a figure for each count considered. The highest says how clear
        the clusters are, and up to 0.5 may be chance. The others are in proportion to how
        well their counts suit the rows, so a second peak is a coarser or a finer choice.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of the columns, if `X` had names.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_moons
    >>> from maxmargin import MaxMarginClustering
    >>> X, _ = make_moons(400, noise=0.05, random_state=0)
    >>> model = MaxMarginClustering(2, min_size=0.4, random_state=0).fit(X)
    >>> np.bincount(model.labels_).tolist()
    [200, 200]
    >>> bool(model.predict(X[:1])[0] == model.labels_[0])
    True
    """

    evidence_: dict[int, float]
    outlier_score_: Node
    outlier_limit_: float  # of that score, if outliers are left out
    link_: Node  # from the clusters' scores and the outlier score to probabilities
    _levels: Levels | Callable[[], Levels]  # They are found on first need.

    def __init__(
        self,
        n_clusters: int | str | None = 2,
        *,
        kernel: str | KernelFunction = "auto",
        metric: str = "euclidean",
        equalize: bool | Sequence[float] = True,
        min_size: Sizes = None,
        max_size: Sizes = None,
        min_load: Loads = None,
        max_load: Loads = None,
        connected: bool = False,
        centers: ArrayLike | None = None,
        min_clusters: int = 1,
        max_clusters: int | str = "auto",
        distance_threshold: float | None = None,
        sample_size: int | str = "auto",
        outliers: float | str | None = None,
        gamma: float | str = "auto",
        degree: int = 3,
        coef0: float = 1.0,
        n_landmarks: int | str = "auto",
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.kernel = kernel
        self.metric = metric
        self.equalize = equalize
        self.min_size = min_size
        self.max_size = max_size
        self.min_load = min_load
        self.max_load = max_load
        self.connected = connected
        self.centers = centers
        self.min_clusters = min_clusters
        self.max_clusters = max_clusters
        self.distance_threshold = distance_threshold
        self.sample_size = sample_size
        self.outliers = outliers
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.n_landmarks = n_landmarks
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Matrix,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
        known_labels: ArrayLike | None = None,
        *,
        load: ArrayLike | None = None,
        previous_labels: ArrayLike | None = None,
    ) -> Self:
        """Cluster an array, a sparse matrix or a data frame, Dask's too. `y` is ignored.

        A row of weight 0 gets a label and counts towards the sizes, but shapes no cluster.
        `known_labels` has a cluster's number for each row that must be in it, and -1 for the rest.
        Those rows steer the others, and clusters without any are still found.
        `load` is what each row adds to its cluster's load. It needs the rows in memory.
        `previous_labels` has each row's earlier cluster, or -1 for a new row, and makes the fit an
        update. It keeps their count, and a row moves only if the data or a limit calls for it.
        """
        counts = self._check_counts()
        check_flag("warm_start", self.warm_start)
        check_flag("connected", self.connected)
        is_warm = self.warm_start and hasattr(self, "scoring_tree_")
        limits: list[Any] = [self.min_size, self.max_size, self.min_load, self.max_load]
        is_update = is_warm or previous_labels is not None
        is_counted = is_update or self.centers is not None
        if counts.is_automatic and not is_counted and any(map(np.ndim, limits)):
            raise ValueError(
                'With n_clusters="auto", the limits on sizes and loads must be single values.'
            )
        check_outliers(self.outliers)
        check_choice("metric", self.metric, ("euclidean", "cosine", "precomputed"))
        with serial_libraries(), show_progress(self.verbose):
            if is_warm:
                self._check_columns(X)
            source = open_rows(self, X, sample_weight, known_labels, "known_labels")
            depots: Any = None if self.centers is None else self._check_centers()
            earlier = self._earlier(source, previous_labels, is_warm) if is_update else None
            if is_counted and counts.threshold is None:
                k = earlier.k if earlier else len(depots)
                counts = Counts(k, k, is_automatic=False)
            self._require_rows(source.n_rows, counts.least)
            metric = Normalize() if self.metric == "cosine" else Chain()
            embedder = self._embedder(metric, draw_seed(self.random_state))
            embedder = replace(embedder, sample_size=self._check_sample_size(source, counts))
            given = Limits(
                self.min_size, self.max_size, self.min_load, self.max_load, load, is_counted
            )
            request = Request(
                counts, embedder, given, self.outliers, earlier, self.connected, depots
            )
            if self.connected and (self._precomputed or not embedder.is_euclidean):
                raise ValueError(
                    "Connected groups need plain distances, and no kernel or other metric."
                )
            if counts.threshold is not None and (
                str(self.kernel) != "auto" or request.is_guided(source)
            ):
                raise ValueError(
                    "distance_threshold alone decides the clusters, so it cannot be used with a "
                    "kernel, with known_labels, with limits, with places or in an update."
                )
            if self._precomputed is None:
                self._store(find_clusters(source, request))
            else:
                self._store(find_clusters_in_matrix(source, request, self.metric == "precomputed"))
        return self

    @property
    def _precomputed(self) -> str | None:
        """What the entries of a square input are."""
        if str(self.metric) == "precomputed":
            return "distances"
        return "similarities" if str(self.kernel) == "precomputed" else None

    @property
    def _asked_count(self) -> Any:
        """Where other input gives the count, the default of 2 asks nothing."""
        return None if self.n_clusters in (2, "auto", None) else self.n_clusters

    def _check_centers(self) -> FloatArray:
        if self._precomputed or str(self.kernel) not in ("auto", "linear"):
            raise ValueError("centers are points in the rows' own columns, so they take no kernel.")
        centres: FloatArray = check_array(self.centers, dtype=np.float64, input_name="centers")
        wanted = self._asked_count or len(centres), self.n_features_in_
        if centres.shape != wanted:
            raise ValueError(
                f"centers must have a row for each cluster and a column for each feature, "
                f"{wanted}, but its shape is {centres.shape}."
            )
        return centres

    def _check_columns(self, X: Any) -> None:
        """Refuse rows that the fitted model cannot read, before anything of it is lost."""
        if self._precomputed:
            raise ValueError(
                f"A model of precomputed {self._precomputed} cannot read a new square matrix, so "
                "warm_start does not apply. Pass previous_labels in its place."
            )
        if not isinstance(X, RowSource):
            self._map(X, squared_norms)

    def _earlier(self, source: RowSource, previous_labels: Any, is_warm: bool) -> Earlier:
        """Return what an update starts from."""
        is_given = previous_labels is not None
        if is_given:
            labels = check_previous(previous_labels, source.n_rows)
        else:
            labels = source.map_rows(self._labeller(), "Placing the rows")
        asked = self._asked_count if self.centers is None else np.shape(self.centers)[0]
        k = self.n_clusters_ if is_warm else int(asked or labels.max() + 1)
        if labels.max() < 0 and not is_warm:
            raise ValueError("previous_labels has no cluster, but only -1. Leave it out.")
        if labels.max() >= k or asked not in (None, k):
            raise ValueError(
                f"An update keeps the count of clusters, and there were "
                f"{max(labels.max() + 1, k if is_warm else 0)}, not {asked or k}. "
                "For another count, fit afresh."
            )
        if not is_warm:
            return Earlier(labels, k, is_given)
        shares = None
        if hasattr(self, "_levels"):
            shares = np.bincount(levels_of(self).clusters, levels_of(self).shares).astype(float)
        outlier_score = getattr(self, "outlier_score_", None)
        return Earlier(labels, k, is_given, self.scoring_tree_, outlier_score, shares)

    def _check_counts(self) -> Counts:
        if self.distance_threshold is not None:
            threshold = check_number("distance_threshold", self.distance_threshold, least=0)
            is_counted = self.min_clusters != 1 or self.max_clusters != "auto"
            if is_counted or self.n_clusters not in (2, "auto", None):
                raise ValueError(
                    "distance_threshold decides the number of clusters. Leave n_clusters, "
                    "min_clusters and max_clusters at their defaults."
                )
            return Counts(1, None, is_automatic=True, threshold=threshold)
        if k := check_number("n_clusters", self.n_clusters, least=1, whole=True, auto=True):
            return Counts(k, k, is_automatic=False)
        least = check_number("min_clusters", self.min_clusters, least=1, whole=True)
        most = check_number("max_clusters", self.max_clusters, least=2, whole=True, auto=True)
        if most is not None and least > most:
            raise ValueError(f"min_clusters ({least}) is above max_clusters ({most}).")
        return Counts(least, most, is_automatic=True)

    def _check_sample_size(self, source: RowSource, counts: Counts) -> int | None:
        size = self.sample_size
        if isinstance(size, str):
            check_choice("sample_size", size, ("auto", "all"), other="a count of rows")
            return source.n_rows if size == "all" or counts.threshold is not None else None
        return int(check_number("sample_size", size, least=counts.least, whole=True))

    def _embedder(self, metric: Node, seed: int) -> Embedder:
        if self._precomputed is None:
            kernel = kernel_of(self, CLUSTER_KERNELS)
        elif (self.kernel, self.metric) in (("auto", "precomputed"), ("precomputed", "euclidean")):
            kernel = AutomaticKernel()
        else:
            raise ValueError(
                f"Precomputed {self._precomputed} give the rows no coordinates, so kernel="
                f"{self.kernel!r} and metric={self.metric!r} cannot be used together."
            )
        return Embedder(kernel, metric, self._check_equalize(), seed, self.n_jobs)

    def _check_equalize(self) -> Equalize:
        if np.ndim(self.equalize) == 0:
            check_flag("equalize", self.equalize)
            return bool(self.equalize)
        weights = np.asarray(self.equalize, float)
        if (
            weights.shape != (self.n_features_in_,)
            or not (np.isfinite(weights) & (weights > 0)).all()
        ):
            raise ValueError("equalize must be True, False or a positive weight for each column.")
        return weights

    def _store(self, found: Clusters) -> None:
        self.scoring_tree_, self.n_clusters_, self.method_ = found.tree, found.k, found.method
        self._levels, summary = found.find_levels, found.summary
        for name, value in {
            "outlier_score_": summary and summary.outlier_score,
            "link_": summary and summary.link,
            "cluster_centers_": summary and summary.centres,
            "exemplars_": summary and summary.exemplars,
            "evidence_": found.evidence_by_count,
            "outlier_limit_": found.outlier_limit,
        }.items():
            self.__dict__.pop(name, None)
            self.__dict__.update({} if value is None else {name: value})
        if self.centers is not None:
            self.cluster_centers_ = self._check_centers()
        self._store_labels(found.assignment)

    def _map(self, X: Matrix, function: Callable[[Matrix], Matrix]) -> Matrix:
        if self._precomputed is None:
            return super()._map(X, function)
        is_full = isinstance(steps_of(self.scoring_tree_)[0], Select)
        if is_full and sparse.issparse(X) and self._precomputed == "distances":
            raise ValueError(
                "This model was fitted to a full matrix, so it needs each new row's distance to "
                "every training row. Pass a dense array."
            )
        return super()._map(X, partial(_checked, self._precomputed, function))

    def __getattr__(self, name: str) -> Any:
        """Say why a result is missing."""
        if name in ("cluster_centers_", "exemplars_") and self._precomputed:
            raise AttributeError(f"{name} needs coordinates, not precomputed {self._precomputed}.")
        return object.__getattribute__(self, name)

    def _labeller(self) -> Callable[[Matrix], IntArray]:
        winners = Winners(self.scoring_tree_)
        if not hasattr(self, "outlier_limit_"):
            return winners
        return partial(_label, winners, self.outlier_score_, self.outlier_limit_)

    def cut(self, X: Matrix, n_clusters: int) -> IntArray:
        """Return each row's cluster at a coarser or finer level, or -1 for an outlier.

        The levels nest exactly, and `cut(X, n_clusters_)` is `predict(X)`. `n_clusters` is any
        count from 1 to `len(linkage_) + 1`. Limits on sizes and loads do not bind other levels.
        """
        levels = levels_of(self)
        count = check_number("n_clusters", n_clusters, least=1, whole=True)
        if count > len(levels.clusters):
            raise ValueError(
                f"The hierarchy has at most {len(levels.clusters)} clusters, so it cannot be cut "
                f"into {count}. For more, fit again with that count."
            )
        return cast(IntArray, self._map(X, partial(_cut, self._labeller(), levels, count)))

    @property
    def levels_(self) -> list[int]:
        """Up to four counts that suit the rows, from coarse to fine."""
        return list(levels_of(self).suggested)

    @property
    def linkage_(self) -> FloatArray:
        """The hierarchy of the clusters, in SciPy's format."""
        return levels_of(self).linkage.copy()

    def __getstate__(self) -> dict[str, Any]:
        """A copy holds the levels, in place of the rows from which they are found."""
        if hasattr(self, "_levels"):
            levels_of(self)
        return super().__getstate__()

    def predict_proba(self, X: Matrix) -> FloatArray:
        """Return each row's chance of being in each cluster. The predicted one has the largest.

        The chances even out near a boundary, and far from all the training rows.
        """
        outlier_score = self._fitted_outlier_score()
        both = [self.scoring_tree_, outlier_score]
        return cast(FloatArray, self._map(X, chain(Concatenate(both), self.link_)))

    def score_samples(self, X: Matrix) -> FloatArray:
        """Return how typical each row is: minus its mean distance to ten near training rows."""
        return cast(FloatArray, self._map(X, partial(_score, self._fitted_outlier_score())))

    def _fitted_outlier_score(self) -> Node:
        check_is_fitted(self, "scoring_tree_")
        if not hasattr(self, "outlier_score_") and self._precomputed:
            raise ValueError(
                "Probabilities and outlier scores need coordinates or a full matrix. They do not "
                "apply to a graph, nor to small groups of precomputed rows. Use decision_function."
            )
        if not hasattr(self, "outlier_score_"):
            raise NotFittedError(
                "This model was saved by a release that kept no training rows, so it cannot say "
                "how sure it is. Fit it again."
            )
        return self.outlier_score_

    def __sklearn_tags__(self) -> Any:
        """scikit-learn's checks take the width of any `predict_proba` from these tags."""
        tags = super().__sklearn_tags__()
        tags.classifier_tags = ClassifierTags(multi_class=self.n_clusters != 2)
        tags.input_tags.pairwise = tags.input_tags.positive_only = self._precomputed is not None
        return tags


def levels_of(model: Any) -> Levels:
    """Return a fitted clusterer's hierarchy, which is found on first need."""
    if not isinstance(model, MaxMarginClustering):
        raise ValueError(f"{type(model).__name__} has no levels. Use MaxMarginClustering.")
    check_is_fitted(model, "scoring_tree_")
    if not hasattr(model, "_levels"):
        raise NotFittedError(
            "This model was saved by a release that kept no hierarchy, so it has no levels. "
            "Fit it again."
        )
    state = model.__dict__
    if callable(find := state["_levels"]):
        state["_levels"] = find()
    return cast(Levels, state["_levels"])


def _checked(noun: str, function: Callable[[Matrix], Matrix], X: Matrix) -> Matrix:
    check_entries(X, noun)
    return function(X)


def _label(winners: Winners, outlier_score: Node, limit: float, X: Matrix) -> IntArray:
    return np.where(outlier_score(X)[:, 0] > limit, np.int32(-1), winners(X))


def _cut(label: Callable[[Matrix], IntArray], levels: Levels, count: int, X: Matrix) -> IntArray:
    return levels.label(X, label(X), count)


def _score(outlier_score: Node, X: Matrix) -> FloatArray:
    return np.asarray(-outlier_score(X)[:, 0])
