"""Between a model's objects and JSON with numbered arrays. Only registered classes pass."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from maxmargin.io.models.schema import ESTIMATORS, PARTS
from maxmargin.rows.partitioned import is_lazy

_DTYPES = {"|b1", "|i1", "|u1", "<f2", *(f"<{k}{n}" for k in "iu" for n in (2, 4, 8)), "<f4", "<f8"}
_TYPE_NAMES = {kind: name for name, (kind, _) in (PARTS | ESTIMATORS).items()}


def encode(value: Any, arrays: list[bytes]) -> Any:
    """Return JSON for a value, and append the bytes of its numeric arrays."""

    def each(values: Any) -> list[Any]:
        return [encode(item, arrays) for item in values]

    def named(names: Any) -> dict[str, Any]:
        return {name: encode(getattr(value, name), arrays) for name in names if name in vars(value)}

    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "float", "value": repr(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | range):
        return each(value)
    if isinstance(value, tuple):
        return {"type": "tuple", "items": each(value)}
    if isinstance(value, slice):
        return {"type": "slice", "items": each((value.start, value.stop, value.step))}
    if isinstance(value, dict):
        return {"type": "dict", "keys": each(value), "values": each(value.values())}
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return None  # It has done its work, and predictions use no chance.
    if sparse.issparse(value):
        return {
            "type": "csr",
            "shape": each(value.shape),
            "items": each((value.data, value.indices, value.indptr)),
        }
    if (name := _TYPE_NAMES.get(type(value))) in PARTS:
        return {"type": name, "fields": named(PARTS[name][1])}
    if name in ESTIMATORS:
        return {
            "type": name,
            "parameters": named(value.get_params(deep=False)),
            # Labels that are worked out on demand belong to rows that are not in the file.
            "state": named(n for n in ESTIMATORS[name][1] if not is_lazy(vars(value).get(n))),
        }
    if hasattr(value, "__array__"):
        return _encode_array(np.asarray(value), arrays)
    if callable(value):
        raise ValueError(
            "A model with a callable kernel cannot be saved, because a model file holds no code. "
            "Use a built-in kernel, or pickle the model."
        )
    raise ValueError(f"A {type(value).__name__} cannot be saved: it is not one of maxmargin's.")


def _encode_array(array: Any, arrays: list[bytes]) -> dict[str, Any]:
    if array.dtype.kind in "UO":
        kind = "text" if array.dtype.kind == "U" else "objects"
        return {
            "type": kind,
            "shape": list(array.shape),
            "items": encode(array.ravel().tolist(), arrays),
        }
    dtype = array.dtype.newbyteorder("<")
    if dtype.str not in _DTYPES:
        raise ValueError(f"An array of {array.dtype} cannot be saved. Use numbers or text.")
    order = "F" if array.flags.f_contiguous and not array.flags.c_contiguous else "C"
    arrays.append(array.astype(dtype, copy=False).tobytes(order))
    return {
        "type": "array",
        "dtype": dtype.str,
        "shape": list(array.shape),
        "order": order,
        "index": len(arrays) - 1,
    }


def decode(node: Any, read_array: Callable[[int], bytes]) -> Any:
    """Rebuild a value. Anything unexpected raises an error."""

    def inner(child: Any) -> Any:
        return decode(child, read_array)

    def named(children: dict[str, Any]) -> dict[str, Any]:
        return {name: inner(child) for name, child in children.items()}

    if isinstance(node, list):
        return list(map(inner, node))
    if not isinstance(node, dict):
        return node
    match kind := node["type"]:
        case "float":
            return float(node["value"])
        case "tuple":
            return tuple(inner(node["items"]))
        case "slice":
            return slice(*inner(node["items"]))
        case "dict":
            return dict(zip(inner(node["keys"]), inner(node["values"]), strict=True))
        case "text" | "objects":
            return np.array(inner(node["items"]), str if kind == "text" else object).reshape(
                node["shape"]
            )
        case "array" if node["dtype"] in _DTYPES:
            flat = np.frombuffer(bytearray(read_array(node["index"])), node["dtype"])
            return flat.reshape(node["shape"], order=node["order"])
        case "csr":
            matrix = sparse.csr_array(tuple(inner(node["items"])), shape=tuple(node["shape"]))
            matrix.check_format(full_check=True)
            return matrix
        case _ if kind in PARTS:
            return PARTS[kind][0](**named(node["fields"]))
        case _ if kind in ESTIMATORS and set(node["state"]) <= set(ESTIMATORS[kind][1]):
            estimator = ESTIMATORS[kind][0](**named(node["parameters"]))
            vars(estimator).update(named(node["state"]))
            return estimator
    raise ValueError(f"it holds an unknown kind of entry, {str(kind)[:40]!r}")
