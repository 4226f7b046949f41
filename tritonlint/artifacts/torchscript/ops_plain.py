"""Operators on numbers, lists and a tensor's metadata: what conditions and sizes are computed from."""

from __future__ import annotations

import operator as python
from collections.abc import Callable
from math import prod
from typing import Any

from tritonlint.artifacts.torchscript.calls import Call, Unfollowed, operator
from tritonlint.artifacts.torchscript.values import (
    INT64,
    LARGEST,
    UNKNOWN,
    Array,
    Device,
    Items,
    Size,
    fixed,
    resolved,
)

_ARITHMETIC: dict[str, Callable[[Any, Any], object]] = {
    **{name: getattr(python, name) for name in "add sub mul eq ne lt le gt ge __and__ __or__".split()},
    "floordiv": python.floordiv,
    "remainder": python.mod,
}


def plain_arithmetic(call: Call) -> object:
    """An operator of two arguments, neither of which is known to be a tensor."""
    left, right = (resolved(value) if isinstance(value, Size) else value for value in (call.get(0), call.get(1)))
    if call.name == "add" and isinstance(left, Items):
        return Items(call.items(0) + call.items(1))
    if isinstance(left, str) and isinstance(right, str) and call.name in ("eq", "ne"):
        return _ARITHMETIC[call.name](left, right)
    if call.name not in _ARITHMETIC or not (isinstance(left, int) and isinstance(right, int)):
        raise Unfollowed
    if right == 0 and call.name in ("floordiv", "remainder"):
        raise Unfollowed
    result = _ARITHMETIC[call.name](left, right)
    return result if isinstance(result, int) and abs(result) < LARGEST else UNKNOWN


operator("floordiv")(plain_arithmetic)


@operator("__not__")
def _not(call: Call) -> object:
    return not call.integer(0)


@operator("__is__ __isnot__")
def _is(call: Call) -> object:
    left, right = call.get(0), call.get(1)
    if left is UNKNOWN or right is not None:
        raise Unfollowed
    return (left is None) == (call.name == "__is__")


@operator("__contains__")
def _contains(call: Call) -> object:
    call.items(0)
    return call.integer(1) in call.integers(0)


@operator("int Int ScalarImplicit IntImplicit")
def _integer(call: Call) -> object:
    value = call.get(0)
    if isinstance(value, Array):
        return UNKNOWN if value.number is None else value.number
    return value if isinstance(value, Size) else int(call.integer(0))


@operator("bool")
def _boolean(call: Call) -> object:
    return bool(call.integer(0))


@operator("NumToTensor")
def _wrapped(call: Call) -> object:
    value = call.get(0)
    if isinstance(value, Size) or type(value) is int:
        return Array(INT64, (), True, number=value)
    return Array(None, (), True)


@operator("size")
def _size(call: Call) -> object:
    if len(call.arguments) == 1:
        return Items(list(call.ranked().axes))
    tensor, axis = call.tensor(), call.integer(1)
    if not tensor.ranked and not -len(tensor.axes) <= axis < 0:
        return Size()
    return tensor.axes[call.index(tensor, axis)]


@operator("dim")
def _rank(call: Call) -> object:
    return len(call.ranked().axes)


@operator("numel")
def _elements(call: Call) -> object:
    sizes = [fixed(axis) for axis in call.ranked().axes]
    count = prod(size for size in sizes if size is not None)
    return Size() if None in sizes or count >= LARGEST else count


@operator("len")
def _length(call: Call) -> object:
    if isinstance(call.get(0), Array):
        tensor = call.ranked()
        return tensor.axes[call.index(tensor, 0)]
    return len(call.items(0))


@operator("__range_length")
def _range_length(call: Call) -> object:
    start, stop, step = map(call.integer, range(3))
    return max(-((start - stop) // step), 0) if step else UNKNOWN


@operator("__derive_index")
def _range_item(call: Call) -> object:
    turn, start, step = map(call.integer, range(3))
    return start + turn * step if abs(start + turn * step) < LARGEST else UNKNOWN


@operator("list")
def _copy(call: Call) -> object:
    return Items(list(call.items(0)))


@operator("append")
def _append(call: Call) -> object:
    if not call.certain:
        raise Unfollowed
    call.items(0).append(call.get(1))
    return call.get(0)


@operator("dtype")
def _dtype(call: Call) -> object:
    dtype = call.tensor().dtype
    return UNKNOWN if dtype is None else dtype


@operator("device")
def _device(call: Call) -> object:
    value = call.get(0)
    if isinstance(value, Array):
        return Device(value.device)
    return Device(value if isinstance(value, str) and len(call.arguments) == 1 else None)


@operator("format")
def _format(call: Call) -> object:
    """Such a string is only ever a message, so its template will do. It is a tuple, so as to equal no string."""
    return (call.get(0),)
