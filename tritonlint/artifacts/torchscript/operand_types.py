"""The dtypes that torch demands of masks, indices and other operands, where no weight decides.

Each set has whatever any release of torch takes, on a CPU or a GPU.
"""

from collections.abc import Collection

from tritonlint.tensors.array import Array, ValueList
from tritonlint.tensors.calls import Call
from tritonlint.tensors.dtypes import BOOL, DTYPES, FLOATS, INT32, INT64, UINT8, DType

_MASKS, _INDICES = (BOOL, UINT8), (INT64, INT32)
_WHOLE = tuple(dtype for dtype in DTYPES if dtype not in FLOATS)
_ACTIVATIONS = "gelu silu mish elu selu celu leaky_relu hardswish hardsigmoid softplus log_sigmoid glu"
# The position of an operand, and what it may be. A name also covers its in-place form.
_BY_NAMES: dict[str, tuple[tuple[int, ...], Collection[DType]]] = {
    "masked_fill masked_select masked_scatter": ((1,), _MASKS),
    "where": ((0,), _MASKS),
    "gather scatter scatter_add scatter_reduce index_select index_add index_copy index_fill": ((2,), _INDICES),
    "index index_put": ((1,), (*_INDICES, *_MASKS)),
    "take take_along_dim": ((1,), _INDICES),
    "one_hot": ((0,), (INT64,)),
    "bitwise_not bitwise_and bitwise_or bitwise_xor __and__ __or__ __xor__": ((0, 1), _WHOLE),
    "linalg_vector_norm std var": ((0,), FLOATS),
    _ACTIVATIONS: ((0,), FLOATS),
    "upsample_bilinear2d upsample_bicubic2d upsample_nearest2d": ((0,), (*FLOATS, UINT8)),
}
_DEMANDS = {name: demand for names, demand in _BY_NAMES.items() for name in names.split()}
_IN_PLACE = frozenset("add_ sub_ mul_ div_".split())


def check_operand_types(call: Call) -> None:
    """Raises Refusal where torch would."""
    if call.name in _IN_PLACE:
        _check_result_fits(call)
    demand = _DEMANDS.get(call.name) or _DEMANDS.get(call.name.removesuffix("_"))
    # A list has an index() too, and where() with one argument finds the nonzero items.
    if demand is None or isinstance(call.get(0), ValueList) or (call.name == "where" and len(call.arguments) == 1):
        return
    positions, allowed = demand
    for value in map(call.get, positions):
        for operand in (value.items or ()) if isinstance(value, ValueList) else (value,):
            if isinstance(operand, Array):
                call.need_dtype(operand, allowed)


def _check_result_fits(call: Call) -> None:
    target, other = call.get(0), call.get(1)
    is_quotient = call.name == "div_" and call.get(2, "rounding_mode") is None
    is_real = isinstance(other, float) or (isinstance(other, Array) and other.dtype in FLOATS)
    if isinstance(target, Array) and target.number is None and (is_quotient or is_real):
        call.need_dtype(target, FLOATS)
