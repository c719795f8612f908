"""The `MaxMarginClustering` estimator."""

from typing import Any, Self

from numpy.typing import ArrayLike

from maxmargin.cluster.base import ScoringClusterer
from maxmargin.cluster.solve import cluster_rows
from maxmargin.core.arrays import Matrix
from maxmargin.core.bounds import Sizes, resolve_bounds
from maxmargin.core.kernel_spec import KernelSpec
from maxmargin.core.kernels import Kernel
from maxmargin.core.progress import show_progress
from maxmargin.core.threads import serial_libraries
from maxmargin.core.validation import (
    check_number,
    draw_seed,
)


class MaxMarginClustering(ScoringClusterer):
    """Clusters of any shape in linear time, with size bounds and `predict`.

    It looks for labels that a kernel regression fits well, so that the boundaries pass where
    rows are few. Distances use the columns as given, so scale them first if their units differ.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters. None of them is left empty.
    kernel : {"auto", "graph", "rbf", "poly", "linear"} or callable, default="auto"
        "auto" is the graph kernel, which follows the shape of the data and has no width.
        A callable takes two matrices of rows and returns the matrix of their similarities.
    min_size, max_size : int, float or sequence of them, default=None
        Hard bounds on the sizes in `labels_`: a count of rows (int) or a share of them (float),
        whatever their weights. With a value for each cluster, cluster i meets the i-th, and the
        larger bounds go to the clusters that are larger without them.
    gamma : "auto" or float, default="auto"
        The scale of exp(-gamma |a - b|²) and (gamma <a, b> + coef0) ** degree. "auto" is
        1 / the total variance of the rows, and also centres them.
    degree : int, default=3
        The degree of the polynomial kernel.
    coef0 : float, default=1.0
        The constant of the polynomial kernel.
    n_landmarks : "auto" or int, default="auto"
        The number of points on which the kernel is built. "auto" is 1000 for the graph kernel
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
        The cluster of each training row.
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

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        kernel: str | Kernel = "auto",
        min_size: Sizes = None,
        max_size: Sizes = None,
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
        self.min_size = min_size
        self.max_size = max_size
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.n_landmarks = n_landmarks
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Matrix, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster the rows of an array, a sparse matrix or a data frame. `y` is ignored.

        A row of weight 0 gets a label and counts towards the sizes, but shapes no cluster.
        """
        k = check_number("n_clusters", self.n_clusters, least=1, whole=True)
        spec = KernelSpec.of(self, auto="graph")
        source = self._check_source(X, sample_weight, k)
        bounds = resolve_bounds(self.min_size, self.max_size, source.n_rows, k)
        with serial_libraries(), show_progress(self.verbose):
            result = cluster_rows(source, spec, bounds, draw_seed(self.random_state))
        self._scorer = result.scorer
        self._store_labels(result.assignment)
        return self
