"""`MultipleKernelClustering`."""

from collections.abc import Sequence
from typing import Any

from maxmargin.base.errors import warn
from maxmargin.cluster.constraints.bounds import Sizes
from maxmargin.cluster.constraints.limits import Loads
from maxmargin.cluster.estimator import MaxMarginClustering
from maxmargin.cluster.geometry.kernel_space import CLUSTER_KERNELS, AutomaticKernel
from maxmargin.cluster.parameters import check_equalize, precomputed_entries
from maxmargin.cluster.result import Clusters
from maxmargin.cluster.views import JoinedViews, ViewEmbedder
from maxmargin.kernels.features import KernelFunction
from maxmargin.kernels.views import resolve_views
from maxmargin.scoring.nodes import Chain, Node


class MultipleKernelClustering(MaxMarginClustering):
    """`MaxMarginClustering` of several views of the same rows, or several kernels, weighted.

    Each is scaled to one size and weighted by its own evidence of clusters, so that a view of
    noise gets no weight however large it is. The other parameters, and the attributes, are those
    of `MaxMarginClustering`.

    Parameters
    ----------
    views : list, default=None
        For each view, its columns: positions, names or a slice. None is all the columns.
    kernels : list of kernels, default=None
        One for each view, or several for one view. None is `kernel` for every view.
        `gamma` may be a list too.

    Attributes
    ----------
    kernel_weights_ : ndarray of shape (n_kernels,)
        Each view's share of the variance in which the clusters are found. They sum to 1.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_moons
    >>> from maxmargin import MultipleKernelClustering
    >>> moons, _ = make_moons(400, noise=0.05, random_state=0)
    >>> X = np.c_[moons, 10 * np.random.default_rng(0).normal(size=(400, 3))]
    >>> model = MultipleKernelClustering(views=[[0, 1], [2, 3, 4]], random_state=0).fit(X)
    >>> model.kernel_weights_.tolist()
    [1.0, 0.0]
    """

    def __init__(
        self,
        n_clusters: int | str = 2,
        *,
        views: Sequence[Any] | None = None,
        kernels: Sequence[str | KernelFunction] | None = None,
        kernel: str | KernelFunction = "auto",
        metric: str = "euclidean",
        equalize: bool | Sequence[float] = True,
        min_size: Sizes = None,
        max_size: Sizes = None,
        min_load: Loads = None,
        max_load: Loads = None,
        min_clusters: int = 1,
        max_clusters: int | str = "auto",
        sample_size: int | str = "auto",
        outliers: float | str | None = None,
        gamma: Any = "auto",
        degree: int = 3,
        coef0: float = 1.0,
        n_landmarks: int | str = "auto",
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            n_clusters,
            kernel=kernel,
            metric=metric,
            equalize=equalize,
            min_size=min_size,
            max_size=max_size,
            min_load=min_load,
            max_load=max_load,
            min_clusters=min_clusters,
            max_clusters=max_clusters,
            sample_size=sample_size,
            outliers=outliers,
            gamma=gamma,
            degree=degree,
            coef0=coef0,
            n_landmarks=n_landmarks,
            warm_start=warm_start,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
        )
        self.views = views
        self.kernels = kernels

    def _embedder(self, metric: Node, seed: int) -> ViewEmbedder:
        if entries := precomputed_entries(self):
            raise ValueError(
                f"Views are sets of columns, so they cannot be of precomputed {entries}."
            )
        kernels = self.kernel if self.kernels is None else self.kernels
        views = resolve_views(self, kernels, self.views, CLUSTER_KERNELS)
        kernel = AutomaticKernel(n_landmarks=views[0].kernel.n_landmarks)
        return ViewEmbedder(kernel, Chain(), check_equalize(self), seed, self.n_jobs, views, metric)

    def _store(self, found: Clusters) -> None:
        assert isinstance(found.embedding, JoinedViews)
        self.kernel_weights_ = found.embedding.weights
        if not found.embedding.is_clear and found.k > 1 and self.n_clusters != "auto":
            warn("No view shows clusters more clearly than chance, so kernel_weights_ says little.")
        super()._store(found)
