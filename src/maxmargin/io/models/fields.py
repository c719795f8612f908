"""What a field of a model file may hold. Each check says whether a value that was read is such."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from maxmargin.scoring.nodes import Node

Check: TypeAlias = Callable[[Any], bool]
Checks: TypeAlias = dict[str, Check]  # by each field's name


@dataclass(frozen=True)
class Omissible:
    """The check of a field that a file may leave out."""

    check: Check

    def __call__(self, value: Any) -> bool:
        return self.check(value)


def instance(*kinds: Any) -> Check:
    """Any of these types."""
    return lambda value: isinstance(value, kinds)


def or_none(check: Check) -> Check:
    """None too."""
    return lambda value: value is None or check(value)


def whole(least: int) -> Check:
    """An integer from `least` up."""
    return lambda value: type(value) is int and value >= least


def array(kinds: str, n_dimensions: int) -> Check:
    """An array of one of these NumPy kinds, such as "f" for floats."""
    return lambda value: (
        isinstance(value, np.ndarray) and value.dtype.kind in kinds and value.ndim == n_dimensions
    )


def list_of(check: Check, least: int = 0) -> Check:
    """A list of `least` such values or more."""
    return lambda value: isinstance(value, list) and len(value) >= least and all(map(check, value))


def dict_of(keys: Check, values: Check) -> Check:
    """A mapping from such keys to such values."""
    return lambda value: (
        isinstance(value, dict) and all(map(keys, value)) and all(map(values, value.values()))
    )


def is_number(value: Any) -> bool:
    """Any integer or float."""
    return type(value) in (int, float)


def is_scale(value: Any) -> bool:
    """A finite number of at least 0."""
    return is_number(value) and 0 <= value < math.inf


def is_finite(value: Any) -> bool:
    """A finite number."""
    return is_number(value) and math.isfinite(value)


def is_landmarks(value: Any) -> bool:
    """A dense or sparse matrix of finite floats. The compiled search relies on that."""
    cells = value.data if sparse.issparse(value) else value
    return bool(
        isinstance(cells, np.ndarray)
        and value.ndim == 2
        and cells.dtype.kind == "f"
        and np.isfinite(cells).all()
    )


TEXT, FLAG, COUNT = instance(str), instance(bool), whole(0)
VECTOR, MATRIX, INTEGERS = array("f", 1), array("f", 2), array("iu", 1)
NODE = instance(Node)
