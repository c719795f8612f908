"""An ONNX graph that is written as arithmetic on its values, in float64."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from maxmargin.base.errors import require

OPSET, IR_VERSION = 18, 8
_MOST_BYTES = 2**31 - 2**24  # Protocol Buffers hold 2 GB.


class Graph:
    """The operators and the constants so far."""

    def __init__(self) -> None:
        self.onnx = require("onnx", extra="onnx")
        self.operators: list[Any] = []
        self.constants: list[Any] = []
        self._n_bytes = 0

    def check_room(self, n_bytes: int) -> None:
        """Refuse a constant that the file has no room for."""
        if self._n_bytes + n_bytes > _MOST_BYTES:
            raise ValueError("This model would take over 2 GB as ONNX, whose matrices are dense.")

    def name_of(self, value: Any) -> str:
        """Return a value's name. An array or a number becomes a constant."""
        if isinstance(value, Value):
            return value.name
        array = np.asarray(value)
        wider = {"f": np.float64, "i": np.int64, "u": np.int64, "U": object}
        array = array.astype(wider.get(array.dtype.kind, array.dtype), copy=False)
        self.check_room(array.nbytes)
        self._n_bytes += array.nbytes
        self.constants.append(self.onnx.numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return str(self.constants[-1].name)

    def add(self, kind: str, inputs: list[Any], names: list[str], **attributes: Any) -> None:
        """Add an operator whose outputs have these names."""
        given = list(map(self.name_of, inputs))
        title = f"{kind}{len(self.operators)}"  # ONNX Runtime 1.19 fails to fuse unnamed ones.
        self.operators.append(self.onnx.helper.make_node(kind, given, names, title, **attributes))

    def apply(self, kind: str, *inputs: Any, **attributes: Any) -> "Value":
        """Add an operator of one output."""
        self.add(kind, list(inputs), [name := f"v{len(self.operators)}"], **attributes)
        return Value(self, name)


@dataclass(frozen=True)
class Value:
    """A tensor whose first axis is the rows. In arithmetic with it, write 1.0 and not 1."""

    graph: Graph
    name: str

    def apply(self, kind: str, *others: Any, **attributes: Any) -> "Value":
        return self.graph.apply(kind, self, *others, **attributes)

    def __add__(self, other: Any) -> "Value":
        return self.apply("Add", other)

    def __sub__(self, other: Any) -> "Value":
        return self.apply("Sub", other)

    def __mul__(self, other: Any) -> "Value":
        return self.apply("Mul", other)

    def __truediv__(self, other: Any) -> "Value":
        return self.apply("Div", other)

    def __matmul__(self, other: Any) -> "Value":
        return self.apply("MatMul", other)

    def __neg__(self) -> "Value":
        return self.apply("Neg")

    def columns(self, places: Any) -> "Value":
        return self.apply("Gather", places, axis=1)

    def span(self, start: int, stop: int = 2**62) -> "Value":
        return self.apply("Slice", [start], [stop], [1])

    def beside(self, *others: "Value") -> "Value":
        return self.apply("Concat", *others, axis=1)

    def reduce(self, how: str, *, keep: bool = True) -> "Value":
        """Take the "Sum", "Mean", "Max" or "Min" along the last axis."""
        return self.apply(f"Reduce{how}", [-1], keepdims=int(keep))

    def argmax(self, *, keep: bool = False) -> "Value":
        return self.apply("ArgMax", axis=1, keepdims=int(keep))

    def look_up(self, table: Any) -> "Value":
        """Return the table's entries at these places."""
        return self.graph.apply("Gather", table, self)

    def clip(self, low: Any, high: Any = np.inf) -> "Value":
        return self.apply("Max", low).apply("Min", high)

    def cast(self, dtype: Any) -> "Value":
        to = self.graph.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return self.apply("Cast", to=to)

    def least(self, count: int) -> tuple["Value", "Value"]:
        """Return each row's least values in rising order, and their places."""
        names = [f"v{len(self.graph.operators)}{end}" for end in "ab"]
        self.graph.add("TopK", [self, [count]], names, largest=0)
        return Value(self.graph, names[0]), Value(self.graph, names[1])

    def for_each_row(self, row: Any) -> "Value":
        """Return a constant row, once for each of these rows."""
        shape = self.apply("Shape", end=1).apply("Concat", [len(row)], axis=0)
        return self.graph.apply("Expand", row, shape)
