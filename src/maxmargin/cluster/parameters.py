"""The checks that turn the parameters of a `MaxMarginClustering` into a `Request`."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.base.validation import check_choice, check_flag, check_number, is_dask
from maxmargin.cluster.constraints.record import Limits
from maxmargin.cluster.count.choice import Counts
from maxmargin.cluster.embedder import Embedder
from maxmargin.cluster.geometry.kernel_space import CLUSTER_KERNELS, AutomaticKernel
from maxmargin.cluster.geometry.projection import Equalize
from maxmargin.cluster.request import Request
from maxmargin.cluster.update import Earlier
from maxmargin.kernels.base import Kernel
from maxmargin.kernels.names import kernel_of
from maxmargin.rows.sources import RowSource

_NO_COUNT = (2, "auto", None)  # values of `n_clusters` that let other input give the count


def check_parameters(model: Any) -> Counts:
    """Check the parameters that do not depend on the rows, and return the counts they allow."""
    counts = _check_counts(model)
    check_flag("warm_start", model.warm_start)
    check_flag("connected", model.connected)
    _check_outliers(model.outliers)
    check_choice("metric", model.metric, ("euclidean", "cosine", "precomputed"))
    return counts


def make_request(
    model: Any,
    source: RowSource,
    counts: Counts,
    embedder: Embedder,
    load: ArrayLike | None,
    earlier: Earlier | None,
) -> Request:
    """Check the other parameters, and refuse those that cannot be used together."""
    depots = check_centers(model)
    given_count = earlier.k if earlier else None if depots is None else len(depots)
    if given_count and counts.threshold is None:
        counts = Counts(given_count, given_count, is_automatic=False)
    bounds = model.min_size, model.max_size, model.min_load, model.max_load
    if counts.is_automatic and not given_count and any(map(np.ndim, bounds)):
        raise ValueError(
            'With n_clusters="auto", the limits on sizes and loads must be single values.'
        )
    embedder = replace(embedder, sample_size=_check_sample_size(model, source.n_rows, counts))
    if model.connected and (precomputed_entries(model) or not embedder.is_euclidean):
        raise ValueError("Connected groups need plain distances, and no kernel or other metric.")
    limits = Limits(*bounds, load, allows_empty=given_count is not None)
    request = Request(counts, embedder, limits, model.outliers, earlier, model.connected, depots)
    if counts.threshold is not None and (str(model.kernel) != "auto" or request.is_guided(source)):
        raise ValueError(
            "distance_threshold alone decides the clusters, so it cannot be used with a "
            "kernel, with known_labels, with limits, with places or in an update."
        )
    return request


def precomputed_entries(model: Any) -> str | None:
    """Return what a square input holds: "distances" or "similarities". For rows, return None."""
    if str(model.metric) == "precomputed":
        return "distances"
    return "similarities" if str(model.kernel) == "precomputed" else None


def check_kernel(model: Any) -> Kernel:
    """Return the kernel. A precomputed matrix takes the automatic one."""
    if not (entries := precomputed_entries(model)):
        return kernel_of(model, CLUSTER_KERNELS)
    if (model.kernel, model.metric) not in (("auto", "precomputed"), ("precomputed", "euclidean")):
        raise ValueError(
            f"Precomputed {entries} give the rows no coordinates, so kernel={model.kernel!r} and "
            f"metric={model.metric!r} cannot be used together."
        )
    return AutomaticKernel()


def check_equalize(model: Any) -> Equalize:
    """Return a flag, or a weight for each column."""
    if np.ndim(model.equalize) == 0:
        check_flag("equalize", model.equalize)
        return bool(model.equalize)
    weights = np.asarray(model.equalize, float)
    if weights.shape != (model.n_features_in_,) or not np.all(np.isfinite(weights) & (weights > 0)):
        raise ValueError("equalize must be True, False or a positive weight for each column.")
    return weights


def check_centers(model: Any) -> FloatArray | None:
    """Return a copy of the fixed centres, if there are any."""
    if model.centers is None:
        return None
    if precomputed_entries(model) or str(model.kernel) not in ("auto", "linear"):
        raise ValueError("centers are points in the rows' own columns, so they take no kernel.")
    centres = check_array(model.centers, dtype=np.float64, copy=True, input_name="centers")
    k = len(centres) if model.n_clusters in _NO_COUNT else model.n_clusters
    if centres.shape != (k, model.n_features_in_):
        raise ValueError(
            f"centers must have a row for each cluster and a column for each feature, "
            f"{(k, model.n_features_in_)}, but its shape is {centres.shape}."
        )
    return np.asarray(centres)


def check_warm_start(model: Any, X: Any) -> None:
    """Refuse columns other than the fitted model's, before a fit overwrites its record of them."""
    if entries := precomputed_entries(model):
        raise ValueError(
            f"A model of precomputed {entries} cannot read a new square matrix, so "
            "warm_start does not apply. Pass previous_labels in its place."
        )
    if is_dask(X):
        from maxmargin.rows.dask_source import check_columns

        check_columns(model, X, reset=False)
    elif not isinstance(X, RowSource):
        validate_data(model, X, reset=False, skip_check_array=True)


def check_update_count(model: Any, labels: IntArray, n_fitted: int = 0) -> int:
    """Return the count that an update keeps. `n_fitted` is that of the model in a warm start."""
    n_labelled = int(labels.max()) + 1
    asked = None if model.n_clusters in _NO_COUNT else int(model.n_clusters)
    if (centres := check_centers(model)) is not None:
        asked = len(centres)
    if not (n_labelled or n_fitted):
        raise ValueError("previous_labels has no cluster, but only -1. Leave it out.")
    k = n_fitted or asked or n_labelled
    if n_labelled > k or asked not in (None, k):
        raise ValueError(
            f"An update keeps the count of clusters, and there were {max(n_labelled, n_fitted)}, "
            f"not {asked or k}. For another count, fit afresh."
        )
    return k


def _check_counts(model: Any) -> Counts:
    if model.distance_threshold is not None:
        threshold = check_number("distance_threshold", model.distance_threshold, least=0)
        has_range = model.min_clusters != 1 or model.max_clusters != "auto"
        if has_range or model.n_clusters not in _NO_COUNT:
            raise ValueError(
                "distance_threshold decides the number of clusters. Leave n_clusters, "
                "min_clusters and max_clusters at their defaults."
            )
        return Counts(1, None, is_automatic=True, threshold=threshold)
    if k := check_number("n_clusters", model.n_clusters, least=1, whole=True, auto=True):
        return Counts(k, k, is_automatic=False)
    least = check_number("min_clusters", model.min_clusters, least=1, whole=True)
    most = check_number("max_clusters", model.max_clusters, least=2, whole=True, auto=True)
    if most is not None and least > most:
        raise ValueError(f"min_clusters ({least}) is above max_clusters ({most}).")
    return Counts(least, most, is_automatic=True)


def _check_outliers(value: Any) -> None:
    is_share = isinstance(value, int | float | np.floating) and not isinstance(value, bool)
    if not (0 <= value < 1 if is_share else value is None or str(value) == "auto"):
        raise ValueError(
            f'outliers must be None, "auto" or a share below 1, such as 0.05, not {value!r}.'
        )


def _check_sample_size(model: Any, n_rows: int, counts: Counts) -> int | None:
    """Return the count of rows to learn from, or None if the recipe decides it."""
    size = model.sample_size
    if isinstance(size, str):
        check_choice("sample_size", size, ("auto", "all"), other="a count of rows")
        return n_rows if size == "all" or counts.threshold is not None else None
    return int(check_number("sample_size", size, least=counts.least, whole=True))
