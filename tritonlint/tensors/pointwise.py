"""Operators that work element by element, convert, reduce, or make a tensor from nothing."""

from __future__ import annotations

from tritonlint.tensors.array import UNKNOWN, Array, Axis, Size
from tritonlint.tensors.calls import NOWHERE, Call, Operators, Unfollowed, as_axis, as_tensor
from tritonlint.tensors.dtypes import BOOL, FLOATS, INT64, DType

OPERATORS = Operators()
_COMPARISONS = "eq ne lt le gt ge logical_and logical_or logical_xor"
BINARY = (
    "add sub rsub mul div true_divide floor_divide remainder fmod pow maximum minimum __and__ __or__ __xor__ "
    f"bitwise_and bitwise_or bitwise_xor {_COMPARISONS}"
)


def _refuse_bool(call: Call, *operands: object) -> None:
    flags = [isinstance(operand, Array) and operand.dtype == BOOL for operand in operands]
    if all(flags) if call.dialect.mixes_types else any(flags):
        raise call.fail("does not take bool", "dtype")


def _operand(value: object) -> Array:
    return Array(None, (), True) if isinstance(value, int | float | Size) else as_tensor(value)


@OPERATORS.define(BINARY)
def binary(call: Call) -> object:
    left, right = call.get(0), call.get(1)
    if call.name.rstrip("_") in ("sub", "rsub"):
        _refuse_bool(call, left, right)
    shape, dtype = call.broadcast(_operand(left), _operand(right)), call.dialect.promote(left, right)
    if call.name.endswith("_") and not call.name.endswith("__"):
        target = as_tensor(left)
        return target.typed(target.dtype) if target.ranked else shape.typed(target.dtype)
    if call.name in _COMPARISONS.split():
        return shape.typed(BOOL)
    if call.name in ("div", "true_divide"):
        mode = call.get(2, "rounding_mode")
        if mode is None:  # a whole number then acts as a float does
            reals = (1.0 if isinstance(each, int | Size) else each for each in (left, right))
            return shape.typed(call.dialect.quotient(call.dialect.promote(*reals)))
        dtype = dtype if isinstance(mode, str) else None
    return shape.typed(None if dtype == BOOL and call.name in ("pow", "floor_divide", "remainder") else dtype)


@OPERATORS.define("where")
def _where(call: Call) -> object:
    shape = call.broadcast(*(_operand(call.get(position)) for position in range(3)))
    return shape.typed(call.dialect.promote(call.get(1), call.get(2)))


@OPERATORS.define("masked_fill")
def _masked_fill(call: Call) -> object:
    return call.broadcast(call.tensor(), call.tensor(1)).typed(call.tensor().dtype)


@OPERATORS.define(
    "relu relu6 hardtanh threshold contiguous clone detach dropout feature_dropout alpha_dropout flip roll tril triu "
    "cpu cuda zero fill copy bitwise_not prelu"
)
def _unchanged(call: Call) -> object:
    tensor = call.tensor()
    if call.get(0) is UNKNOWN and call.name == "copy":  # a list has this method too
        raise Unfollowed
    return tensor.typed(tensor.dtype)


@OPERATORS.define("gelu silu mish elu selu celu leaky_relu hardswish hardsigmoid softplus log_sigmoid normalize rint")
def _activation(call: Call) -> object:
    tensor = call.tensor()
    return tensor.typed(tensor.dtype if tensor.dtype in FLOATS else None)


@OPERATORS.define("neg abs sign floor ceil round clamp clamp_min clamp_max clip square nan_to_num")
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


@OPERATORS.define("sigmoid tanh exp log log2 log10 log1p sqrt rsqrt sin cos erf reciprocal")
def _to_float(call: Call) -> object:
    tensor = call.get(0)
    if not isinstance(tensor, Array):
        raise Unfollowed
    return tensor.typed(call.dialect.floating(tensor.dtype))


@OPERATORS.define("logical_not isnan isinf isfinite")
def _to_bool(call: Call) -> object:
    return call.tensor().typed(BOOL)


@OPERATORS.define("softmax log_softmax")
def _softmax(call: Call) -> object:
    tensor = call.tensor()
    result = tensor.typed(call.dtype(2, tensor.dtype))
    call.need_dtype(result, FLOATS)
    if tensor.ranked and tensor.axes and isinstance(call.get(1), int):
        call.index(tensor, call.integer(1))
    return result


@OPERATORS.define("cumsum cumprod")
def _cumulative(call: Call) -> object:
    tensor = call.tensor()
    return tensor.typed(call.dtype(2, call.dialect.accumulated(tensor.dtype)))


def _reduced(call: Call, dtype: DType | None, position: int = 1) -> Array:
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


@OPERATORS.define("sum mean")
def _sum(call: Call) -> object:
    tensor = call.tensor()
    dtype = call.dtype(NOWHERE, call.dialect.accumulated(tensor.dtype) if call.name == "sum" else tensor.dtype)
    if call.name == "mean" and call.dialect.mixes_types:
        dtype = call.dialect.quotient(dtype)
    elif call.name == "mean":
        call.need_dtype(Array(dtype), FLOATS)
    return _reduced(call, dtype)


@OPERATORS.define("amax amin argmax argmin")
def _extreme(call: Call) -> object:
    return _reduced(call, INT64 if call.name.startswith("arg") else call.tensor().dtype)


@OPERATORS.define("max min")
def _extreme_and_index(call: Call) -> object:
    if not isinstance(call.get(0), Array) or call.get(1) is UNKNOWN:
        raise Unfollowed
    if isinstance(call.get(1), Array):
        return binary(call)
    values = _reduced(call, call.tensor().dtype)
    return values if call.get(1, "dim") is None else (values, values.typed(INT64))


@OPERATORS.define("norm linalg_vector_norm linalg_norm")
def _norm(call: Call) -> object:
    dtype = call.tensor().dtype
    return _reduced(call, call.dtype(NOWHERE, dtype if dtype in FLOATS else None), 2)


@OPERATORS.define("topk sort")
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


def _made(call: Call, position: int, default: DType | None) -> Array:
    dtype = call.dtype(NOWHERE, default)
    try:
        return Array(dtype, (), True).shaped(call.sizes(position))
    except Unfollowed:
        return Array(dtype)


@OPERATORS.define("zeros ones empty rand randn full")
def _filled(call: Call) -> object:
    return _made(call, 0, call.dialect.of_number(call.get(1)) if call.name == "full" else call.dialect.real)


@OPERATORS.define("new_zeros new_ones new_empty new_full")
def _filled_as(call: Call) -> object:
    return _made(call, 1, call.tensor().dtype)


@OPERATORS.define("zeros_like ones_like empty_like full_like rand_like randn_like")
def _filled_like(call: Call) -> object:
    return call.tensor().typed(call.dtype(NOWHERE, call.tensor().dtype))


@OPERATORS.define("arange")
def _arange(call: Call) -> object:
    dtypes = set(map(call.dialect.of_number, call.arguments))
    whole = dtypes == {INT64}
    length: Axis = as_axis(call.get(0)) if whole and len(call.arguments) == 1 else Size()
    default = INT64 if whole else call.dialect.real if call.dialect.real in dtypes else None
    return Array(call.dtype(NOWHERE, default), (), True).shaped([length])
