"""TorchScript's operators: the shared ones on tensors, and its own on numbers, lists, devices and metadata."""

import operator as python
from collections.abc import Callable
from typing import Any

from tritonlint.artifacts.torchscript.values import Device
from tritonlint.tensors import layout, operators, pointwise
from tritonlint.tensors.array import LARGEST, UNKNOWN, Array, Size, ValueList, resolved
from tritonlint.tensors.calls import NOWHERE, Call, Operators, Unfollowed
from tritonlint.tensors.dtypes import BOOL, FP32, INT64

OPERATORS = Operators(
    {
        **operators.OPERATORS,
        "__not__": lambda call: not call.integer(0),
        "bool": lambda call: bool(call.integer(0)),
        "list": lambda call: ValueList(list(call.items(0))),
        "dim": lambda call: len(call.ranked().axes),
        "numel": lambda call: layout.product_of(call.ranked().axes),
        "dtype": lambda call: dtype.scalar_type if (dtype := call.tensor().dtype) else UNKNOWN,
        # Such a string is only ever a message, so its template will do. It is a tuple, so as to equal no string.
        "format": lambda call: (call.get(0),),
    }
)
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


@OPERATORS.define("len")
def _length(call: Call) -> object:
    if isinstance(call.get(0), Array):
        return call.ranked().axes[call.index(call.tensor(), 0)]
    return len(call.items(0))


@OPERATORS.define("__range_length")
def _range_length(call: Call) -> object:
    start, stop, step = map(call.integer, range(3))
    return max(-((start - stop) // step), 0) if step else UNKNOWN


@OPERATORS.define("__derive_index")
def _range_item(call: Call) -> object:
    turn, start, step = map(call.integer, range(3))
    return start + turn * step if abs(start + turn * step) < LARGEST else UNKNOWN


@OPERATORS.define("append")
def _append(call: Call) -> object:
    if not call.certain:
        raise Unfollowed
    call.items(0).append(call.get(1))
    return call.get(0)


@OPERATORS.define("device")
def _device(call: Call) -> object:
    value = call.get(0)
    if isinstance(value, Array):
        return Device(value.device)
    return Device(value if isinstance(value, str) and len(call.arguments) == 1 else None)


@OPERATORS.define("to type_as")
def _convert(call: Call) -> object:
    tensor, target = call.tensor(), call.get(1)
    if isinstance(target, Array):
        return tensor.typed(target.dtype)
    after_device = isinstance(target, Device) or (target is None and len(call.arguments) > 1)
    return tensor.typed(call.dtype(2 if after_device else 1, tensor.dtype))


@OPERATORS.define("clamp clamp_min clamp_max clip")
def _clamp(call: Call) -> object:
    """Whole bounds leave an integer as it is, so it can still be an index."""
    tensor, bounds = call.sure_tensor(), (*call.arguments[1:], *call.keywords.values())
    if tensor.dtype != BOOL and all(bound is None or isinstance(bound, int | Size) for bound in bounds):
        return tensor.typed(tensor.dtype)
    return operators.OPERATORS["clamp"](call)


@OPERATORS.define("tensor")
def _literal(call: Call) -> object:
    data = call.get(0)
    if isinstance(data, ValueList) and data.items and (dtype := call.dialect.of_number(data.items[0])) is not None:
        return Array(call.dtype(NOWHERE, dtype), (len(data.items),), True)
    if isinstance(data, ValueList) and data.item_type in _LIST_DTYPES:
        return Array(call.dtype(NOWHERE, _LIST_DTYPES[data.item_type]), (Size(),), True)
    return Array(call.dtype(NOWHERE, call.dialect.of_number(data)), (), call.dialect.of_number(data) is not None)
