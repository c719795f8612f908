"""`MaxMarginClustering`."""

from bisect import bisect
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from maxmargin.base.arrays import Matrix
from maxmargin.base.errors import warn
from maxmargin.base.progress import show_progress, stage
from maxmargin.base.threads import serial_libraries
from maxmargin.base.validation import check_choice, check_flag, check_number, draw_seed
from maxmargin.cluster.automatic.describe import Description, Kind, Space
from maxmargin.cluster.certain import CertainClusterer
from maxmargin.cluster.constraints.bounds import Sizes, resolve_bounds
from maxmargin.cluster.constraints.demands import Demands
from maxmargin.cluster.constraints.known import Known, check_known, check_room
from maxmargin.cluster.constraints.limits import (
    Loads,
    check_load,
    check_pinned_loads,
    resolve_loads,
)
from maxmargin.cluster.count.choice import CHANCE, MOST_COUNTED, weigh_levels
from maxmargin.cluster.sample import drop_wild_rows, require_distinct, sample_rows
from maxmargin.cluster.solve import cluster_rows, find_coordinates
from maxmargin.cluster.spectral.embedding import CLUSTER_KERNELS, AutomaticKernel
from maxmargin.cluster.typical.inliers import Inliers
from maxmargin.cluster.typical.outliers import Outliers, check_outliers
from maxmargin.cluster.typical.references import allow_for_sparse_regions, keep_references
from maxmargin.kernels.base import Kernel
from maxmargin.kernels.features import KernelFunction
from maxmargin.kernels.names import kernel_of
from maxmargin.kernels.views import View
from maxmargin.rows.inputs import open_rows
from maxmargin.rows.sampling import Sample
from maxmargin.rows.sources import ArraySource, RowSource
from maxmargin.scoring.build import chain
from maxmargin.scoring.nodes import Chain, Node, Normalize

_FEW = 12  # stands for the count of clusters, until that is known


class MaxMarginClustering(CertainClusterer):
    """Clusters of any shape in linear time, with size bounds and `predict`.

    It looks for boundaries that pass where rows are few. Distances use the columns as given, so
    scale them first if their units differ.

    Parameters
    ----------
    n_clusters : int or "auto", default=2
        The number of clusters. None of them is left empty. "auto" takes the count with the best
        evidence, or 1, with a warning, if the rows show no clusters.
    max_clusters : int or "auto", default="auto"
        The most clusters that `n_clusters="auto"` considers. By default it is as many as the rows
        can show, up to 500.
    outliers : None, "auto" or float, default=None
        Leave out the rows that `score_samples` finds least typical: those that stand out, or a
        share of the rows, up to 0.5. They get the label -1, shape no cluster and count towards no
        limit. With None, every row gets a cluster.
    kernel : {"auto", "graph", "rbf", "poly", "linear"} or callable, default="auto"
        "auto" uses no kernel function. It tries the ways that suit the rows, such as k-means, a
        Gaussian mixture or dense regions, and keeps the one whose boundaries pass fewest rows.
        A callable takes two matrices of rows and returns the matrix of their similarities.
    metric : {"euclidean", "cosine"}, default="euclidean"
        "cosine" compares the rows' directions, and ignores their lengths.
    equalize : bool, default=True
        Where two-valued columns prevail, `kernel="auto"` brings all the columns to one spread.
        False keeps the spreads that you gave them.
    min_size, max_size : int, float or sequence of them, default=None
        Hard bounds on the sizes in `labels_`: a count of rows (int) or a share of them (float),
        whatever their weights. With a value for each cluster, cluster i meets the i-th, and the
        larger bounds go to the clusters that are larger without them. Bounds that must move many
        rows give compact groups, unless the kernel is a curved one.
    min_load, max_load : float or sequence of floats, default=None
        Hard limits on each cluster's sum of `load`, in its own units. `fit` takes the loads.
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
        Each cluster's weighted mean. If the rows are not in memory, it is that of a sample.
    exemplars_ : list of matrices
        For each cluster, up to five training rows that typify it, the best first.
    n_clusters_ : int
        The number of clusters.
    method_ : str
        The way that was taken, in words for people to read. A later release may reword it.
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

    def __init__(
        self,
        n_clusters: int | str = 2,
        *,
        kernel: str | KernelFunction = "auto",
        metric: str = "euclidean",
        equalize: bool = True,
        min_size: Sizes = None,
        max_size: Sizes = None,
        min_load: Loads = None,
        max_load: Loads = None,
        max_clusters: int | str = "auto",
        outliers: float | str | None = None,
        gamma: float | str = "auto",
        degree: int = 3,
        coef0: float = 1.0,
        n_landmarks: int | str = "auto",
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
        self.max_clusters = max_clusters
        self.outliers = outliers
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.n_landmarks = n_landmarks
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
    ) -> Self:
        """Cluster an array, a sparse matrix or a data frame, Dask's too. `y` is ignored.

        A row of weight 0 gets a label and counts towards the sizes, but shapes no cluster.
        `known_labels` has a cluster's number for each row that must be in it, and -1 for the rest.
        Those rows steer the others, and clusters without any are still found.
        `load` is what each row adds to its cluster's load. It needs the rows in memory.
        """
        k = check_number("n_clusters", self.n_clusters, least=1, whole=True, auto=True)
        most = k or check_number("max_clusters", self.max_clusters, least=2, whole=True, auto=True)
        check_outliers(self.outliers)
        check_flag("equalize", self.equalize)
        for name in ("evidence_", "remoteness_", "outlier_limit_"):
            self.__dict__.pop(name, None)
        with serial_libraries(), show_progress(self.verbose):
            source = open_rows(self, X, sample_weight, known_labels, "known_labels")
            self._require_rows(source.n_rows, k or 1)
            kernel, seed = self._resolve_kernel(), draw_seed(self.random_state)
            source, known = check_known(source, most := most or MOST_COUNTED)
            wanted = range(k or (1 if known is None else len(known.counts)), most + 1)
            if load is not None and not isinstance(source, ArraySource):
                raise ValueError(
                    "Loads need all the rows in memory. Pass an array or a data frame."
                )
            drawn = sample_rows(source, most, seed, kernel.n_landmarks or 0, known)
            inliers = Inliers(
                source, drawn, None if load is None else check_load(load, source.n_rows)
            )
            if self.outliers:
                inliers = self._leave_outliers(inliers, kernel, k or _FEW, seed)
            with inliers.explaining():
                counts = self._possible_counts(wanted, inliers.source, known, inliers.load)
            self._fit_inliers(inliers, kernel, known, counts, seed)
        return self

    def _leave_outliers(self, rows: Inliers, kernel: Kernel, k: int, seed: int) -> Inliers:
        assert self.outliers is not None
        sample, prepare = self._prepare(rows.drawn, kernel, k)
        compare = self._comparison(lambda: self._find_space(sample, kernel, k, seed))
        self.remoteness_ = chain(
            prepare,
            compare,
            allow_for_sparse_regions(keep_references(sample, compare, seed), self.n_jobs),
        )
        outliers, drawn = Outliers.among(rows.drawn, self.remoteness_, self.outliers, self.n_jobs)
        self.outlier_limit_ = outliers.limit
        return rows.without(outliers.find(rows.source), drawn, sample)

    def _fit_inliers(
        self, inliers: Inliers, kernel: Kernel, known: Known | None, counts: list[int], seed: int
    ) -> None:
        """Cluster the rows that are not outliers, in one of the possible counts."""
        is_counted, k = self.n_clusters == "auto", counts[0]
        sample, prepare = self._prepare(inliers.drawn, kernel, max(k, _FEW) if is_counted else k)
        with inliers.explaining():
            require_distinct(sample, k)
        if is_counted:
            counts = [count for count in counts if count <= len(sample)]
            k, space, rows = self._count(sample, inliers.before, kernel, counts, seed)
        else:
            space, rows = self._find_space(sample, kernel, k, seed), None
        demands = self._demands(k, inliers.source, known, inliers.load)
        result = cluster_rows(inliers.source, sample, kernel, space, demands, seed, prepare, rows)
        self.scoring_tree_, self.n_clusters_, self.method_ = result.tree, k, result.method
        compare = self._comparison(lambda: space)
        if not self.outliers:
            self.remoteness_ = chain(prepare, compare, keep_references(sample, compare, seed))
        # Wild rows are to describe no cluster. Directions have none, but have lost their units.
        tame = inliers if isinstance(prepare, Normalize) else replace(inliers, drawn=sample)
        self._describe_clusters(tame, result.assignment.labels, chain(prepare, compare))
        self._store_labels(
            replace(result.assignment, labels=inliers.restore(result.assignment.labels))
        )

    def _resolve_kernel(self) -> Kernel:
        return kernel_of(self, CLUSTER_KERNELS)

    def _resolve_metric(self) -> Node:
        """Return what is done to the rows so that Euclidean distances serve the metric."""
        check_choice("metric", self.metric, ("euclidean", "cosine"))
        return Normalize() if self.metric == "cosine" else Chain()

    def _comparison(self, space: Callable[[], Space]) -> Node:
        """Return the coordinates in which a row's remoteness is measured.

        They are not the space's, whose few components drop what sets an outlier apart.
        """
        return Chain()

    def _prepare(self, sample: Sample, kernel: Kernel, k: int) -> tuple[Sample, Node]:
        """Return the rows to learn from, and what has been done to them."""
        if isinstance(prepare := self._resolve_metric(), Normalize):
            return sample.transformed(prepare), prepare
        return drop_wild_rows(sample, [View(kernel)], k), prepare

    def _possible_counts(
        self, wanted: range, source: RowSource, known: Known | None, load: Any
    ) -> list[int]:
        """Return the counts of clusters that can meet the limits, or say why none can."""
        limits: list[Any] = [self.min_size, self.max_size, self.min_load, self.max_load]
        if self.n_clusters == "auto" and any(map(np.ndim, limits)):
            raise ValueError(
                'With n_clusters="auto", the limits on sizes and loads must be single values.'
            )

        def refusal(count: int) -> ValueError | None:
            try:
                self._demands(count, source, known, load)
            except ValueError as error:
                return error
            return None

        # Upper limits need enough clusters, and lower ones few enough, so the counts form one run.
        first = next((count for count in wanted if refusal(count) is None), None)
        if first is None:
            raise cast(ValueError, refusal(wanted[0]))
        later = range(first, wanted.stop)
        return list(
            later[: bisect(later, False, lo=1, key=lambda count: refusal(count) is not None)]
        )

    def _demands(self, k: int, source: RowSource, known: Known | None, load: Any) -> Demands:
        bounds = resolve_bounds(self.min_size, self.max_size, n_rows := source.n_rows, k)
        check_room(known, bounds, n_rows)
        loads = resolve_loads(load, self.min_load, self.max_load, n_rows, k)
        if loads is not None and known is not None:
            check_pinned_loads(loads, np.asarray(source.targets.y))
        return Demands(bounds, n_rows, loads)

    def _find_space(self, sample: Sample, kernel: Kernel, k: int, seed: int) -> Space:
        """Return the coordinates in which to find k clusters."""
        return find_coordinates(sample, kernel, k, seed, self.equalize)

    def _count(
        self, sample: Sample, before: Sample | None, kernel: Kernel, counts: list[int], seed: int
    ) -> tuple[int, Space, Description]:
        """Choose among the counts, in the automatic space whatever kernel draws the boundaries."""
        is_automatic = isinstance(kernel, AutomaticKernel)
        space = self._find_space(sample, kernel if is_automatic else AutomaticKernel(), _FEW, seed)
        with stage("Counting the clusters"):
            counted = rows = Description.of(sample, space, 2, seed, self.n_jobs)
            # Without the noise between them, a few wide gaps would outlast all the narrow ones.
            if before is not None and space.kind is Kind.SHAPE:
                counted = Description.of(before, space, 2, seed, self.n_jobs)
            curve = weigh_levels(
                counted, space, None if self.max_clusters == "auto" else counts[-1]
            )
        self.evidence_ = {k: float(curve[k]) for k in counts if 1 < k < len(curve)}
        k = self._settle_count(counts, curve.max() > CHANCE)
        return k, space if is_automatic else self._find_space(sample, kernel, k, seed), rows

    def _settle_count(self, counts: list[int], has_clusters: bool) -> int:
        if has_clusters and self.evidence_:
            return max(reversed(self.evidence_), key=self.evidence_.__getitem__)
        if counts == [1] and self.min_size is not None:
            warn("One cluster was made, because min_size leaves no room for more.")
        elif not has_clusters:
            warn(
                "The data shows no clusters: it cuts no more cleanly than data without any. The "
                f"least allowed, {counts[0]}, were made. To divide the rows anyway, name a number."
            )
        return counts[0]
