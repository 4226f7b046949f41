"""Works out the small integer tensors from which exporters build pads, repeats and shapes."""

import operator
import struct
from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple

_MOST_VALUES = 64
_MOST_DEPTH = 24
_INT32, _INT64 = 6, 7
_PAIRWISE: dict[str, Callable[..., int]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Equal": operator.eq,
    "Where": lambda condition, yes, no: yes if condition else no,
}
_FOLLOWED = frozenset(
    "Cast Concat Constant ConstantOfShape Gather Identity Reshape Shape Slice Transpose Unsqueeze".split()
).union(_PAIRWISE)


class Integers(NamedTuple):
    dims: tuple[int, ...]
    values: Sequence[int]


class Constants:
    def __init__(self, graph: Any) -> None:
        fed = {value.name for value in graph.input}
        self._initializers = {tensor.name: tensor for tensor in graph.initializer if tensor.name not in fed}
        followed = (node for node in graph.node if node.op_type in _FOLLOWED and node.domain in ("", "ai.onnx"))
        self._writers = {node.output[0]: node for node in followed if node.output}
        self._known: dict[str, Integers | None] = {}

    def of(self, name: str, depth: int = 0) -> Integers | None:
        """None if the tensor depends on an input, or on an operator that is not followed."""
        if name not in self._known and depth < _MOST_DEPTH:
            self._known[name] = None  # which also ends a cycle
            found = _stored(self._initializers[name]) if name in self._initializers else self._computed(name, depth)
            if found and len(found.values) == prod(found.dims) <= _MOST_VALUES and min(found.dims, default=0) >= 0:
                self._known[name] = found if all(-(2**63) <= value < 2**63 for value in found.values) else None
        return self._known.get(name)

    def alias(self, name: str, value: Integers) -> None:
        """Take note of a tensor that was added to the graph."""
        self._known[name] = value

    def _computed(self, name: str, depth: int) -> Integers | None:
        node = self._writers.get(name)
        if node is None:
            return None
        operands = []
        for source in node.input:
            if (operand := self.of(source, depth + 1)) is None:
                return None
            operands.append(operand)
        try:
            return _applied(node.op_type, {each.name: each for each in node.attribute}, operands)
        except (IndexError, KeyError, ValueError, TypeError, ZeroDivisionError):  # the node is malformed
            return None


def _stored(tensor: Any) -> Integers | None:
    if tensor.data_type not in (_INT32, _INT64):
        return None
    code, data = "<i" if tensor.data_type == _INT32 else "<q", tensor.raw_data
    whole = data[: min(len(data) - len(data) % struct.calcsize(code), 16 * _MOST_VALUES)]
    values = [value for (value,) in struct.iter_unpack(code, whole)]
    return Integers(tuple(tensor.dims), values or list(tensor.int64_data or tensor.int32_data))


def _vector(values: Sequence[int]) -> Integers:
    return Integers((len(values),), values)


def _applied(kind: str, attributes: dict[str, Any], operands: list[Integers]) -> Integers | None:
    if kind == "Constant":
        return _vector(attributes["value_ints"].ints) if "value_ints" in attributes else _stored(attributes["value"].t)
    dims, values = operands[0]
    if kind == "Identity" or (kind == "Cast" and attributes["to"].i in (_INT32, _INT64)):
        return operands[0]
    if kind == "Shape" and not attributes:
        return _vector(dims)
    if kind == "ConstantOfShape" and (fill := _stored(attributes["value"].t)) and 0 <= prod(values) <= _MOST_VALUES:
        return Integers(tuple(values), [fill.values[0]] * prod(values))
    if kind in _PAIRWISE:
        widest = max((each.dims for each in operands), key=lambda dims: (len(dims), prod(dims)))
        if all(each.dims == widest or len(each.values) == 1 for each in operands):
            columns = ([*each.values] * (1 if each.dims == widest else prod(widest)) for each in operands)
            return Integers(widest, list(map(_PAIRWISE[kind], *columns)))
    if kind == "Reshape" and 0 not in (target := operands[1].values):
        return Integers(tuple(len(values) // -prod(target) if size == -1 else size for size in target), values)
    if kind == "Unsqueeze" and not dims:
        return _vector(values)
    if kind == "Concat" and all(len(each.dims) == 1 for each in operands):
        return _vector([value for each in operands for value in each.values])
    if kind == "Gather" and len(dims) == 1:
        return Integers(operands[1].dims, [values[index] for index in operands[1].values])
    if kind == "Transpose" and len(dims) == 2 and list(attributes["perm"].ints) == [1, 0]:
        return Integers(dims[::-1], [value for column in range(dims[1]) for value in values[column :: dims[1]]])
    if kind == "Slice":
        bounds = [each.values for each in operands[1:]]
        [start], [end], [axis], [step] = bounds + [[0], [1]][len(bounds) - 2 :]
        rows, width = range(dims[0])[start:end:step], prod(dims[1:])
        chosen = [value for row in rows for value in values[row * width : (row + 1) * width]]
        return Integers((len(rows), *dims[1:]), chosen) if axis == 0 else None
    return None
