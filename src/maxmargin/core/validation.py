"""Checks of what users pass to estimators. Each error names the cause and the remedy."""

from collections.abc import Callable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array, check_random_state, column_or_1d
from sklearn.utils.validation import validate_data

from maxmargin.core.arrays import FloatArray, Matrix
from maxmargin.core.rows import ArraySource
from maxmargin.core.threads import serial_libraries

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


def check_rows(estimator: Any, X: Any, *, reset: bool) -> Matrix:
    """Return finite float rows, dense or CSR, with no copy where `X` is that already."""
    X = validate_data(
        estimator,
        X,
        reset=reset,
        accept_sparse="csr",
        dtype=[np.float64, np.float32],
        ensure_all_finite=False,
    )
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    values = X.data if sparse.issparse(X) else X
    if not (float(values.min(initial=0)) > -_LARGEST and float(values.max(initial=0)) < _LARGEST):
        raise ValueError(_describe_bad_cell(X, getattr(estimator, "feature_names_in_", None)))
    return X


def map_new_rows(estimator: Any, X: Any, function: Callable[[Matrix], Matrix]) -> Matrix:
    """Check rows against a fitted estimator, and apply a row-by-row function in blocks."""
    source = ArraySource(check_rows(estimator, X, reset=False), n_jobs=check_jobs(estimator.n_jobs))
    with serial_libraries():
        return source.map_rows(function)


def _describe_bad_cell(X: Matrix, names: Any) -> str:
    values = X.data if sparse.issparse(X) else X
    first = int(np.argmin(np.abs(values) < np.float64(_LARGEST)))
    if sparse.issparse(X):
        row, column = int(np.searchsorted(X.indptr, first, side="right")) - 1, X.indices[first]
    else:
        row, column = divmod(first, X.shape[1])
    value = X[row, column]
    place = f"in row {row}, column {column if names is None else repr(names[column])}"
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


def check_weights(sample_weight: Any, n_rows: int) -> FloatArray | None:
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
    if weight.max() == 0:
        raise ValueError("Every sample_weight is zero. At least one weight must be above zero.")
    return np.asarray(weight)
