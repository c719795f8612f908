"""Checks of what users pass to estimators. Each error names the cause and the remedy."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array, check_random_state, column_or_1d
from sklearn.utils.validation import validate_data

from maxmargin.base.arrays import FloatArray, Matrix, tiles
from maxmargin.base.errors import CellError, warn
from maxmargin.base.threads import map_tiles

_COPIED_UP_TO = 2**26  # bytes of a memory map; a copy is faster to pass over, and takes memory
_AS_FLOATS = {"accept_sparse": "csr", "dtype": [np.float64, np.float32], "ensure_all_finite": False}
_CHECKED_CELLS = 2**22  # by one thread at a time
_LARGEST = 1e100  # Squares and their sums stay far from overflow.


def check_number(
    name: str,
    value: Any,
    *,
    above: float | None = None,
    least: float | None = None,
    below: float = np.inf,
    most: float | None = None,
    whole: bool = False,
    auto: bool = False,
) -> Any:
    """Return the value as an int or float, or None for an allowed "auto"."""
    if auto and isinstance(value, str) and value == "auto":
        return None
    if isinstance(value, Integral if whole else Real) and not isinstance(value, bool):
        number = int(value) if isinstance(value, Integral) and whole else float(value)
        if (
            (above is None or number > above)
            and (least is None or number >= least)
            and (number < below if most is None else number <= most)
        ):
            return number
    limits = {"above": above, "of at least": least, "below": below, "at most": most}
    wanted = " and ".join(f"{w} {v:g}" for w, v in limits.items() if v is not None and v < np.inf)
    kind = ('"auto" or ' if auto else "") + ("a whole number" if whole else "a number")
    raise ValueError(f"{name} must be {kind} {wanted}, not {value!r}.")


def check_choice(name: str, value: Any, choices: Sequence[str], other: str | None = None) -> None:
    """Check that the value is one of some strings. `other` describes what else is allowed."""
    if not (isinstance(value, str) and value in choices):
        options = [*map(repr, choices), *([other] if other else [])]
        raise ValueError(
            f"{name} must be {', '.join(options[:-1])} or {options[-1]}, not {value!r}."
        )


def check_flag(name: str, value: Any) -> None:
    """Check that the value is True or False."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}.")


def forget_fit(estimator: Any, *private: str) -> None:
    """Drop the last fit, so that a failed one cannot leave a mix of the two."""
    for name in [n for n in vars(estimator) if n.endswith("_") or n in private]:
        delattr(estimator, name)


def check_jobs(n_jobs: Any) -> int | None:
    """Check `n_jobs`."""
    if n_jobs is None:
        return None
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}.")
    return int(n_jobs)


def draw_seed(random_state: Any) -> int:
    """Turn any `random_state` into one integer."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31 - 1))
    return int(check_random_state(random_state).randint(2**31 - 1))


def is_dask(X: Any) -> bool:
    """Say whether this is a Dask collection, without importing Dask."""
    return hasattr(X, "__dask_graph__")


def is_on_disk(X: Any) -> bool:
    """Say whether this is a memory-mapped matrix that is too large to copy without a word."""
    return (
        isinstance(X, np.memmap)
        and X.filename is not None
        and X.ndim == 2
        and X.nbytes > _COPIED_UP_TO
    )


def check_rows(estimator: Any, X: Any, *, reset: bool) -> Matrix:
    """Return finite float rows in memory, dense or CSR, with no copy where `X` is that already."""
    name = type(estimator).__name__
    if is_dask(X):
        raise ValueError(
            f"{name} needs all these rows in one process, and does not gather them unasked. "
            "Pass X.compute() if they fit in memory, or a sample of them."
        )
    if is_on_disk(X):
        warn(f"{name} may copy these memory-mapped rows. If they are too many, pass a sample.")
    # On one plain row, scikit-learn's checks would take most of the time of `predict`.
    is_plain = type(X) is np.ndarray and X.dtype in (np.float32, np.float64)
    if (
        reset
        or hasattr(estimator, "feature_names_in_")
        or not (is_plain and X.shape == (1, estimator.n_features_in_))
    ):
        X = validate_data(estimator, X, reset=reset, **_AS_FLOATS)
    n_jobs = check_jobs(getattr(estimator, "n_jobs", 1))
    return _check_values(X, getattr(estimator, "feature_names_in_", None), 0, n_jobs)


def check_block(X: Any, names: Any, start: int) -> Matrix:
    """Check some rows of a larger input, the first of which is row `start`."""
    return _check_values(check_array(X, ensure_min_samples=0, **_AS_FLOATS), names, start, 1)


def _check_values(X: Matrix, names: Any, start: int, n_jobs: int | None) -> Matrix:
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    values = X.data if sparse.issparse(X) else X
    if not (_has_small_norm(values, n_jobs) or np.all(np.abs(values) < np.float64(_LARGEST))):
        raise _find_bad_cell(X, names, start)
    return X


def _has_small_norm(values: FloatArray, n_jobs: int | None) -> bool:
    """Say, in one quick pass, whether all the values together are far from too large."""
    if not (values.flags.c_contiguous or values.flags.f_contiguous):
        return float(values.min(initial=0)) > -_LARGEST and float(values.max(initial=0)) < _LARGEST
    cells = values.ravel(order="K")
    parts = [cells[tile] for tile in tiles(len(cells), 1, _CHECKED_CELLS)]
    return all(map_tiles(lambda part: float(np.vdot(part, part)) < _LARGEST, parts, n_jobs))


def _find_bad_cell(X: Matrix, names: Any, start: int) -> CellError:
    values = X.data if sparse.issparse(X) else X
    first = int(np.argmin(np.abs(values) < np.float64(_LARGEST)))
    if sparse.issparse(X):
        row, column = int(np.searchsorted(X.indptr, first, side="right")) - 1, X.indices[first]
    else:
        row, column = divmod(first, X.shape[1])
    name = int(column) if names is None else names[column]
    problem = _describe_value(X[row, column], f"in row {start + row}, column {name!r}")
    return CellError(problem, column=name, row=start + row)


def _describe_value(value: float, place: str) -> str:
    if np.isnan(value):
        return (
            f"X contains NaN, first {place}. Fill the missing values, for example with "
            "sklearn.impute.SimpleImputer, or drop those rows."
        )
    if np.isinf(value):
        return f"X contains infinity, first {place}. Replace those values, or drop those rows."
    return f"X contains {value:g} {place}, which is too large to square. Scale the columns."


def check_target(estimator: Any, y: Any, n_rows: int, dtype: Any = None) -> NDArray[Any]:
    """Return one finite target for each row."""
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    y = column_or_1d(check_array(y, ensure_2d=False, dtype=dtype, input_name="y"), warn=True)
    if len(y) != n_rows:
        raise ValueError(f"y has {len(y)} values, but X has {n_rows} rows. Give one for each row.")
    return np.asarray(y)


def check_weights(sample_weight: Any, n_rows: int, is_block: bool = False) -> FloatArray | None:
    """Return one finite, non-negative weight for each row, or None."""
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    weight = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weight.shape != (n_rows,):
        raise ValueError(
            f"sample_weight has shape {weight.shape}, but there are {n_rows} rows. "
            "Give one weight for each row."
        )
    if weight.min() < 0:
        raise ValueError("sample_weight has negative values. Weights must be zero or more.")
    if weight.max() == 0 and not is_block:
        raise ValueError("Every sample_weight is zero. At least one weight must be above zero.")
    return np.asarray(weight)
