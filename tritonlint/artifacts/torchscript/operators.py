"""TorchScript's operators: the shared ones on tensors, and its own on numbers, lists, devices and metadata."""

from __future__ import annotations

import operator as python
from collections.abc import Callable
from math import prod
from typing import Any

from tritonlint.artifacts.torchscript.values import Device
from tritonlint.tensors import layout, operators, pointwise
from tritonlint.tensors.array import LARGEST, UNKNOWN, Array, Size, ValueList, fixed, resolved
from tritonlint.tensors.calls import NOWHERE, Call, Operators, Unfollowed
from tritonlint.tensors.dtypes import BOOL, FP32, INT64

OPERATORS = Operators(operators.OPERATORS)
_LIST_DTYPES = {"int": INT64, "float": FP32, "bool": BOOL}
_ARITHMETIC: dict[str, Callable[[Any, Any], object]] = {
    **{name: getattr(python, name) for name in "add sub mul eq ne lt le gt ge __and__ __or__".split()},
    "floordiv": python.floordiv,
    "remainder": python.mod,
}


@OPERATORS.define(f"floordiv {pointwise.BINARY}")
def _arithmetic(call: Call) -> object:
    if call.name != "floordiv" and any(isinstance(value, Array) for value in call.arguments[:2]):
        return pointwise.binary(call)
    left, right = (resolved(value) if isinstance(value, Size) else value for value in (call.get(0), call.get(1)))
    if call.name == "add" and isinstance(left, ValueList):
        return ValueList(call.items(0) + call.items(1))
    if isinstance(left, str) and isinstance(right, str) and call.name in ("eq", "ne"):
        return _ARITHMETIC[call.name](left, right)
    if call.name not in _ARITHMETIC or not (isinstance(left, int) and isinstance(right, int)):
        raise Unfollowed
    if right == 0 and call.name in ("floordiv", "remainder"):
        raise Unfollowed
    result = _ARITHMETIC[call.name](left, right)
    return result if isinstance(result, int) and abs(result) < LARGEST else UNKNOWN


@OPERATORS.define("slice")
def _slice(call: Call) -> object:
    if isinstance(call.get(0), ValueList):
        return ValueList(call.items(0)[layout.slice_at(call, 1)])
    return UNKNOWN if call.get(0) is UNKNOWN else layout.OPERATORS["slice"](call)


@OPERATORS.define("__not__")
def _not(call: Call) -> object:
    return not call.integer(0)


@OPERATORS.define("__is__ __isnot__")
def _is(call: Call) -> object:
    left, right = call.get(0), call.get(1)
    if left is UNKNOWN or right is not None:
        raise Unfollowed
    return (left is None) == (call.name == "__is__")


@OPERATORS.define("__contains__")
def _contains(call: Call) -> object:
    call.items(0)
    return call.integer(1) in call.integers(0)


@OPERATORS.define("int Int ScalarImplicit IntImplicit")
def _integer(call: Call) -> object:
    value = call.get(0)
    if isinstance(value, Array):
        return UNKNOWN if value.number is None else value.number
    return value if isinstance(value, Size) else int(call.integer(0))


@OPERATORS.define("bool")
def _boolean(call: Call) -> object:
    return bool(call.integer(0))


@OPERATORS.define("NumToTensor")
def _wrapped(call: Call) -> object:
    value = call.get(0)
    if isinstance(value, Size) or type(value) is int:
        return Array(INT64, (), True, number=value)
    return Array(None, (), True)


@OPERATORS.define("size")
def _size(call: Call) -> object:
    if len(call.arguments) == 1:
        return ValueList(list(call.ranked().axes))
    tensor, axis = call.tensor(), call.integer(1)
    if not tensor.ranked and not -len(tensor.axes) <= axis < 0:
        return Size()
    return tensor.axes[call.index(tensor, axis)]


@OPERATORS.define("dim")
def _rank(call: Call) -> object:
    return len(call.ranked().axes)


@OPERATORS.define("numel")
def _elements(call: Call) -> object:
    sizes = [fixed(axis) for axis in call.ranked().axes]
    count = prod(size for size in sizes if size is not None)
    return Size() if None in sizes or count >= LARGEST else count


@OPERATORS.define("len")
def _length(call: Call) -> object:
    if isinstance(call.get(0), Array):
        tensor = call.ranked()
        return tensor.axes[call.index(tensor, 0)]
    return len(call.items(0))


@OPERATORS.define("__range_length")
def _range_length(call: Call) -> object:
    start, stop, step = map(call.integer, range(3))
    return max(-((start - stop) // step), 0) if step else UNKNOWN


@OPERATORS.define("__derive_index")
def _range_item(call: Call) -> object:
    turn, start, step = map(call.integer, range(3))
    return start + turn * step if abs(start + turn * step) < LARGEST else UNKNOWN


@OPERATORS.define("list")
def _copy(call: Call) -> object:
    return ValueList(list(call.items(0)))


@OPERATORS.define("append")
def _append(call: Call) -> object:
    if not call.certain:
        raise Unfollowed
    call.items(0).append(call.get(1))
    return call.get(0)


@OPERATORS.define("dtype")
def _dtype(call: Call) -> object:
    dtype = call.tensor().dtype
    return UNKNOWN if dtype is None else dtype.scalar_type


@OPERATORS.define("device")
def _device(call: Call) -> object:
    value = call.get(0)
    if isinstance(value, Array):
        return Device(value.device)
    return Device(value if isinstance(value, str) and len(call.arguments) == 1 else None)


@OPERATORS.define("format")
def _format(call: Call) -> object:
    """Such a string is only ever a message, so its template will do. It is a tuple, so as to equal no string."""
    return (call.get(0),)


@OPERATORS.define("to type_as")
def _convert(call: Call) -> object:
    tensor, target = call.tensor(), call.get(1)
    if isinstance(target, Array):
        return tensor.typed(target.dtype)
    after_device = isinstance(target, Device) or (target is None and len(call.arguments) > 1)
    return tensor.typed(call.dtype(2 if after_device else 1, tensor.dtype))


@OPERATORS.define("tensor")
def _literal(call: Call) -> object:
    data = call.get(0)
    if isinstance(data, ValueList) and data.items and (dtype := call.dialect.of_number(data.items[0])) is not None:
        return Array(call.dtype(NOWHERE, dtype), (len(data.items),), True)
    if isinstance(data, ValueList) and data.item_type in _LIST_DTYPES:
        return Array(call.dtype(NOWHERE, _LIST_DTYPES[data.item_type]), (Size(),), True)
    return Array(call.dtype(NOWHERE, call.dialect.of_number(data)), (), call.dialect.of_number(data) is not None)
