"""Operators that work element by element, convert, reduce, or make a tensor from nothing."""

from __future__ import annotations

from itertools import product

from tritonlint.artifacts.torchscript.calls import NOWHERE, Call, Unfollowed, as_axis, as_tensor, operator
from tritonlint.artifacts.torchscript.ops_plain import plain_arithmetic
from tritonlint.artifacts.torchscript.values import (
    BF16,
    BOOL,
    FLOATS,
    FP16,
    FP32,
    FP64,
    INT8,
    INT16,
    INT32,
    INT64,
    UINT8,
    UNKNOWN,
    Array,
    Axis,
    Device,
    Items,
    Size,
)

_WIDENING = (BOOL, UINT8, INT8, INT16, INT32, INT64, FP16, BF16, FP32, FP64)
_NEITHER_HOLDS = {(UINT8, INT8): INT16, (FP16, BF16): FP32}
_LIST_DTYPES = {"int": INT64, "float": FP32, "bool": BOOL}
_NUMBER, _SCALAR, _DIMENSIONED = range(3)

_COMPARISONS = "eq ne lt le gt ge logical_and logical_or logical_xor"
FACTORIES = "zeros ones empty rand randn full arange tensor"


def _category(dtype: int) -> int:
    return 2 if dtype in FLOATS else int(dtype != BOOL)


def _wider(one: int, other: int) -> int:
    narrow, wide = sorted((one, other), key=_WIDENING.index)
    return _NEITHER_HOLDS.get((narrow, wide), wide)


def _readings(value: object) -> list[tuple[int, int | None]]:
    """The standings that an operand may have in type promotion, with its dtype."""
    if isinstance(value, bool | int | float | Size):
        return [(_NUMBER, BOOL if isinstance(value, bool) else FP32 if isinstance(value, float) else INT64)]
    tensor = as_tensor(value)
    if tensor.axes:
        return [(_DIMENSIONED, tensor.dtype)]
    # A scalar constant may be a Python number that tracing wrapped.
    as_number = FP32 if tensor.dtype == FP64 else tensor.dtype
    return [(_SCALAR, tensor.dtype), (_NUMBER, as_number), *([] if tensor.ranked else [(_DIMENSIONED, tensor.dtype)])]


def promoted(one: object, other: object) -> int | None:
    """torch's result type: an operand of lower standing counts only if it is of a higher category."""
    results = set()
    for pair in product(_readings(one), _readings(other)):
        (low_standing, low), (high_standing, high) = sorted(pair, key=lambda reading: reading[0])
        if low is None or high is None:
            return None
        if low_standing == high_standing:
            results.add(_wider(low, high))
        else:
            results.add(low if _category(low) > _category(high) else high)
    return results.pop() if len(results) == 1 else None


def _floating(dtype: int | None) -> int | None:
    return dtype if dtype is None or dtype in FLOATS else FP32


def _refuse_bool(call: Call, *operands: object) -> None:
    if any(isinstance(operand, Array) and operand.dtype == BOOL for operand in operands):
        raise call.fail("does not take bool", "dtype")


def _operand(value: object) -> Array:
    return Array(None, (), True) if isinstance(value, int | float | Size) else as_tensor(value)


@operator(
    "add sub rsub mul div true_divide floor_divide remainder fmod pow maximum minimum __and__ __or__ __xor__ "
    f"bitwise_and bitwise_or bitwise_xor {_COMPARISONS}"
)
def _binary(call: Call) -> object:
    left, right = call.get(0), call.get(1)
    if not (isinstance(left, Array) or isinstance(right, Array)):
        return plain_arithmetic(call)
    if call.name.rstrip("_") in ("sub", "rsub"):
        _refuse_bool(call, left, right)
    shape, dtype = call.broadcast(_operand(left), _operand(right)), promoted(left, right)
    if call.name.endswith("_") and not call.name.endswith("__"):
        target = as_tensor(left)
        return target.typed(target.dtype) if target.ranked else shape.typed(target.dtype)
    if call.name in _COMPARISONS.split():
        return shape.typed(BOOL)
    if call.name in ("div", "true_divide"):
        mode = call.get(2, "rounding_mode")
        dtype = _floating(dtype) if mode is None else dtype if isinstance(mode, str) else None
    return shape.typed(dtype)


@operator("where")
def _where(call: Call) -> object:
    shape = call.broadcast(*(_operand(call.get(position)) for position in range(3)))
    return shape.typed(promoted(call.get(1), call.get(2)))


@operator("masked_fill")
def _masked_fill(call: Call) -> object:
    return call.broadcast(call.tensor(), call.tensor(1)).typed(call.tensor().dtype)


@operator(
    "relu relu6 hardtanh threshold contiguous clone detach dropout feature_dropout alpha_dropout flip roll tril triu "
    "cpu cuda zero fill copy bitwise_not prelu"
)
def _unchanged(call: Call) -> object:
    tensor = call.tensor()
    if call.get(0) is UNKNOWN and call.name == "copy":  # a list has this method too
        raise Unfollowed
    return tensor.typed(tensor.dtype)


@operator("gelu silu mish elu selu celu leaky_relu hardswish hardsigmoid softplus log_sigmoid")
def _activation(call: Call) -> object:
    tensor = call.tensor()
    return tensor.typed(tensor.dtype if tensor.dtype in FLOATS else None)


@operator("neg abs sign floor ceil round clamp clamp_min clamp_max clip square nan_to_num")
def _same_if_float(call: Call) -> object:
    """An integer may be promoted by a bound, and a bound that is a tensor may stretch the result."""
    tensor = call.get(0)
    if not isinstance(tensor, Array):
        raise Unfollowed
    if call.name == "neg":
        _refuse_bool(call, tensor)
    bounds = [*call.arguments[1:], *call.keywords.values()]
    if not all(bound is None or isinstance(bound, int | float | Size) for bound in bounds):
        raise Unfollowed
    return tensor.typed(tensor.dtype if tensor.dtype in FLOATS or not bounds else None)


@operator("sigmoid tanh exp log log2 log10 log1p sqrt rsqrt sin cos erf reciprocal")
def _to_float(call: Call) -> object:
    tensor = call.get(0)
    if not isinstance(tensor, Array):
        raise Unfollowed
    return tensor.typed(_floating(tensor.dtype))


@operator("logical_not isnan isinf isfinite")
def _to_bool(call: Call) -> object:
    return call.tensor().typed(BOOL)


@operator("softmax log_softmax")
def _softmax(call: Call) -> object:
    tensor = call.tensor()
    result = tensor.typed(call.dtype(2, tensor.dtype))
    call.need_dtype(result, FLOATS)
    if tensor.ranked and tensor.axes and isinstance(call.get(1), int):
        call.index(tensor, call.integer(1))
    return result


@operator("cumsum cumprod")
def _cumulative(call: Call) -> object:
    tensor = call.tensor()
    return tensor.typed(call.dtype(2, _accumulated(tensor.dtype)))


@operator("to type_as")
def _convert(call: Call) -> object:
    tensor, target = call.tensor(), call.get(1)
    if isinstance(target, Array):
        return tensor.typed(target.dtype)
    after_device = isinstance(target, Device) or (target is None and len(call.arguments) > 1)
    return tensor.typed(call.dtype(2 if after_device else 1, tensor.dtype))


def _accumulated(dtype: int | None) -> int | None:
    return dtype if dtype is None or dtype in FLOATS else INT64


def _reduced(call: Call, dtype: int | None, position: int = 1) -> Array:
    """For an operator whose arguments from `position` on are the axes to reduce, and whether to keep them."""
    tensor = call.tensor()
    try:
        axes, keep = call.integers(position, "dim"), call.integer(position + 1, "keepdim", False)
        if not axes and not keep:
            return Array(dtype, (), True)
        gone = {call.index(tensor, axis) for axis in axes or range(len(call.ranked().axes))}
    except Unfollowed:
        return Array(dtype)
    kept = [1 if index in gone else axis for index, axis in enumerate(tensor.axes) if keep or index not in gone]
    return tensor.shaped(kept).typed(dtype)


@operator("sum mean")
def _sum(call: Call) -> object:
    tensor = call.tensor()
    dtype = call.dtype(NOWHERE, _accumulated(tensor.dtype) if call.name == "sum" else tensor.dtype)
    if call.name == "mean":
        call.need_dtype(Array(dtype), FLOATS)
    return _reduced(call, dtype)


@operator("amax amin argmax argmin")
def _extreme(call: Call) -> object:
    return _reduced(call, INT64 if call.name.startswith("arg") else call.tensor().dtype)


@operator("max min")
def _extreme_and_index(call: Call) -> object:
    if not isinstance(call.get(0), Array) or call.get(1) is UNKNOWN:
        raise Unfollowed
    if isinstance(call.get(1), Array):
        return _binary(call)
    values = _reduced(call, call.tensor().dtype)
    return values if call.get(1, "dim") is None else (values, values.typed(INT64))


@operator("norm linalg_vector_norm linalg_norm")
def _norm(call: Call) -> object:
    dtype = call.tensor().dtype
    return _reduced(call, call.dtype(NOWHERE, dtype if dtype in FLOATS else None), 2)


@operator("topk sort")
def _ordered(call: Call) -> object:
    tensor = call.tensor()
    axes = list(tensor.axes)
    if call.name == "topk":
        try:
            axes[call.index(tensor, call.integer(2, "dim", -1))] = as_axis(call.get(1, "k"))
        except Unfollowed:
            return Array(tensor.dtype), Array(INT64)
    elif not isinstance(call.get(0), Array):
        raise Unfollowed
    return tensor.shaped(axes), tensor.shaped(axes).typed(INT64)


def _made(call: Call, position: int, default: int | None) -> Array:
    dtype = call.dtype(NOWHERE, default)
    try:
        return Array(dtype, (), True).shaped(call.sizes(position))
    except Unfollowed:
        return Array(dtype)


def _dtype_of_number(value: object) -> int | None:
    return _readings(value)[0][1] if isinstance(value, int | float | Size) else None


@operator("zeros ones empty rand randn full")
def _filled(call: Call) -> object:
    return _made(call, 0, _dtype_of_number(call.get(1)) if call.name == "full" else FP32)


@operator("new_zeros new_ones new_empty new_full")
def _filled_as(call: Call) -> object:
    return _made(call, 1, call.tensor().dtype)


@operator("zeros_like ones_like empty_like full_like rand_like randn_like")
def _filled_like(call: Call) -> object:
    return call.tensor().typed(call.dtype(NOWHERE, call.tensor().dtype))


@operator("arange")
def _arange(call: Call) -> object:
    dtypes = set(map(_dtype_of_number, call.arguments))
    whole = dtypes == {INT64}
    length: Axis = as_axis(call.get(0)) if whole and len(call.arguments) == 1 else Size()
    return Array(call.dtype(NOWHERE, INT64 if whole else FP32 if FP32 in dtypes else None), (length,), True)


@operator("tensor")
def _literal(call: Call) -> object:
    data = call.get(0)
    if isinstance(data, Items) and data.items and (dtype := _dtype_of_number(data.items[0])) is not None:
        return Array(call.dtype(NOWHERE, dtype), (len(data.items),), True)
    if isinstance(data, Items) and data.item_type in _LIST_DTYPES:
        return Array(call.dtype(NOWHERE, _LIST_DTYPES[data.item_type]), (Size(),), True)
    return Array(call.dtype(NOWHERE, _dtype_of_number(data)), (), _dtype_of_number(data) is not None)
