"""`MaxMarginClustering`: it checks its parameters, calls the pipeline and stores the result."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.utils import ClassifierTags
from sklearn.utils.validation import check_is_fitted

from maxmargin.base.arrays import FloatArray, IntArray, Matrix
from maxmargin.base.progress import show_progress
from maxmargin.base.threads import serial_libraries
from maxmargin.base.validation import check_number, draw_seed
from maxmargin.cluster.base import ScoringClusterer
from maxmargin.cluster.constraints.bounds import Sizes
from maxmargin.cluster.constraints.limits import Loads
from maxmargin.cluster.constraints.previous import check_previous
from maxmargin.cluster.embedder import Embedder
from maxmargin.cluster.levels import Levels
from maxmargin.cluster.parameters import (
    check_centers,
    check_equalize,
    check_kernel,
    check_parameters,
    check_update_count,
    check_warm_start,
    make_request,
    precomputed_entries,
)
from maxmargin.cluster.pipeline import find_clusters
from maxmargin.cluster.precomputed import check_entries, find_clusters_in_matrix
from maxmargin.cluster.result import Clusters
from maxmargin.cluster.update import Earlier
from maxmargin.kernels.features import KernelFunction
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
        cluster. "all" holds every row in memory. Neighbours are found approximately among over
        about 2000 dense rows of more than four dimensions, or over 40,000 sparse ones.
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
        counts = check_parameters(self)
        is_warm = self.warm_start and hasattr(self, "scoring_tree_")
        with serial_libraries(), show_progress(self.verbose):
            if is_warm:
                check_warm_start(self, X)
            source = open_rows(self, X, sample_weight, known_labels, "known_labels")
            earlier = self._earlier(source, previous_labels, is_warm)
            metric = Normalize() if self.metric == "cosine" else Chain()
            embedder = self._embedder(metric, draw_seed(self.random_state))
            request = make_request(self, source, counts, embedder, load, earlier)
            self._require_rows(source.n_rows, request.counts.least)
            if entries := precomputed_entries(self):
                self._store(find_clusters_in_matrix(source, request, entries))
            else:
                self._store(find_clusters(source, request))
        return self

    def _earlier(self, source: RowSource, previous_labels: Any, is_warm: bool) -> Earlier | None:
        """Return what an update starts from, or None for a fresh fit."""
        if is_given := previous_labels is not None:
            labels = check_previous(previous_labels, source.n_rows)
        elif is_warm:
            labels = source.map_rows(self._labeller(), "Placing the rows")
        else:
            return None
        if not is_warm:
            return Earlier(labels, check_update_count(self, labels), is_given)
        k, shares = check_update_count(self, labels, self.n_clusters_), None
        if hasattr(self, "_levels"):
            levels = levels_of(self)
            shares = np.bincount(levels.clusters, levels.shares).astype(float)
        outlier_score = getattr(self, "outlier_score_", None)
        return Earlier(labels, k, is_given, self.scoring_tree_, outlier_score, shares)

    def _embedder(self, metric: Node, seed: int) -> Embedder:
        return Embedder(check_kernel(self), metric, check_equalize(self), seed, self.n_jobs)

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
            if value is not None:
                setattr(self, name, value)
        if (centres := check_centers(self)) is not None:
            self.cluster_centers_ = centres
        self._store_labels(found.assignment)

    def _map(self, X: Matrix, function: Callable[[Matrix], Matrix]) -> Matrix:
        if not (entries := precomputed_entries(self)):
            return super()._map(X, function)
        is_full = isinstance(steps_of(self.scoring_tree_)[0], Select)
        if is_full and sparse.issparse(X) and entries == "distances":
            raise ValueError(
                "This model was fitted to a full matrix, so it needs each new row's distance to "
                "every training row. Pass a dense array."
            )
        return super()._map(X, partial(_checked, entries, function))

    def __getattr__(self, name: str) -> Any:
        """Say why a result is missing."""
        if name in ("cluster_centers_", "exemplars_") and (entries := precomputed_entries(self)):
            raise AttributeError(f"{name} needs coordinates, not precomputed {entries}.")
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
        """Find the levels first, so that a pickle holds them and not the sample they need."""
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
        if hasattr(self, "outlier_score_"):
            return self.outlier_score_
        if precomputed_entries(self):
            raise ValueError(
                "Probabilities and outlier scores need coordinates or a full matrix. They do not "
                "apply to a graph, nor to small groups of precomputed rows. Use decision_function."
            )
        raise NotFittedError(
            "This model was saved by a release that kept no training rows, so it cannot say "
            "how sure it is. Fit it again."
        )

    def __sklearn_tags__(self) -> Any:
        """scikit-learn's checks take the width of any `predict_proba` from these tags."""
        tags = super().__sklearn_tags__()
        tags.classifier_tags = ClassifierTags(multi_class=self.n_clusters != 2)
        tags.input_tags.pairwise = tags.input_tags.positive_only = bool(precomputed_entries(self))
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


def _checked(entries: str, function: Callable[[Matrix], Matrix], X: Matrix) -> Matrix:
    check_entries(X, entries)
    return function(X)


def _label(winners: Winners, outlier_score: Node, limit: float, X: Matrix) -> IntArray:
    return np.where(outlier_score(X)[:, 0] > limit, np.int32(-1), winners(X))


def _cut(label: Callable[[Matrix], IntArray], levels: Levels, count: int, X: Matrix) -> IntArray:
    return levels.label(X, label(X), count)


def _score(outlier_score: Node, X: Matrix) -> FloatArray:
    return np.asarray(-outlier_score(X)[:, 0])
