"""`MultipleKernelClustering`."""

from collections.abc import Callable, Sequence
from typing import Any

from maxmargin.base.errors import warn
from maxmargin.base.progress import stage
from maxmargin.cluster.automatic.describe import Space
from maxmargin.cluster.constraints.bounds import Sizes
from maxmargin.cluster.constraints.limits import Loads
from maxmargin.cluster.evidence import chance_level
from maxmargin.cluster.max_margin import MaxMarginClustering
from maxmargin.cluster.sample import drop_wild_rows
from maxmargin.cluster.spectral.embedding import CLUSTER_KERNELS, AutomaticKernel
from maxmargin.cluster.view_weights import describe_joined, join_views, share_out, weigh_views
from maxmargin.kernels.base import Kernel
from maxmargin.kernels.features import KernelFunction
from maxmargin.kernels.views import View, resolve_views
from maxmargin.rows.sampling import Sample
from maxmargin.scoring.nodes import Chain, Node, Normalize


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
        equalize: bool = True,
        min_size: Sizes = None,
        max_size: Sizes = None,
        min_load: Loads = None,
        max_load: Loads = None,
        max_clusters: int | str = "auto",
        outliers: float | str | None = None,
        gamma: Any = "auto",
        degree: int = 3,
        coef0: float = 1.0,
        n_landmarks: int | str = "auto",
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
            max_clusters=max_clusters,
            outliers=outliers,
            gamma=gamma,
            degree=degree,
            coef0=coef0,
            n_landmarks=n_landmarks,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
        )
        self.views = views
        self.kernels = kernels

    def _resolve_views(self) -> list[View]:
        return resolve_views(
            self, self.kernel if self.kernels is None else self.kernels, self.views, CLUSTER_KERNELS
        )

    def _resolve_kernel(self) -> Kernel:
        return AutomaticKernel(n_landmarks=self._resolve_views()[0].kernel.n_landmarks)

    def _prepare(self, sample: Sample, kernel: Kernel, k: int) -> tuple[Sample, Node]:
        """Each view has its own lengths, so the metric is applied when the views are joined."""
        views = [] if isinstance(self._resolve_metric(), Normalize) else self._resolve_views()
        return drop_wild_rows(sample, views, k), Chain()

    def _comparison(self, space: Callable[[], Space]) -> Node:
        """Rows are compared by their weighted views, so that noise makes no outlier."""
        return space().tree

    def _find_space(self, sample: Sample, kernel: Kernel, k: int, seed: int) -> Space:
        views, prepare = self._resolve_views(), self._resolve_metric()
        # A view may tell only some of the clusters apart, so fewer count as evidence too.
        judged = list(range(2, min(k, len(sample)) + 1))
        with stage("Weighing each view"):
            evidence = weigh_views(sample, views, prepare, judged, seed, self.n_jobs).max(
                axis=1, initial=0.0
            )
            self.kernel_weights_ = share_out(evidence, chance_level(sample))
            space = join_views(
                sample, views, prepare, self.kernel_weights_, k, seed, self.n_jobs, self.equalize
            )
        is_unclear = len(views) > 1 and evidence.max() <= chance_level(sample)
        if is_unclear and k > 1 and self.n_clusters != "auto":
            warn("No view shows clusters more clearly than chance, so kernel_weights_ says little.")
        return describe_joined(sample, space, k, seed)
