"""NumPy's forms of other operators, such as vstack and tile: the same work, with the arguments adjusted."""

from dataclasses import replace
from functools import partial

from tritonlint.tensors import layout, pointwise
from tritonlint.tensors.array import Array, Size, ValueList
from tritonlint.tensors.calls import Call, Operators, as_tensor
from tritonlint.tensors.dtypes import INT64

OPERATORS = Operators({})


def _as(name: str, call: Call, *arguments: object) -> Array:
    return as_tensor(layout.OPERATORS[name](replace(call, name=name, arguments=list(arguments), keywords={})))


def _at_least(rank: int, tensor: Array) -> Array:
    """A vector becomes a row, and the third axis is added behind."""
    if not tensor.ranked or len(tensor.axes) >= rank:
        return tensor.typed(tensor.dtype)
    axes = (1,) * (min(rank, 2) - len(tensor.axes)) + tensor.axes
    return tensor.shaped(axes + (1,) * (rank - len(axes)))


for _rank in (1, 2, 3):
    OPERATORS[f"atleast_{_rank}d"] = partial(lambda rank, call: _at_least(rank, call.sure_tensor()), _rank)


@OPERATORS.define("hstack vstack dstack column_stack")
def _stack(call: Call) -> object:
    rank = {"vstack": 2, "dstack": 3}.get(call.name, 1)
    parts = [_at_least(rank, as_tensor(item)) for item in call.items(0)]
    if call.name == "column_stack":
        parts = [part.shaped([*part.axes, 1]) if part.ranked and len(part.axes) == 1 else part for part in parts]
    axis = {"vstack": 0, "dstack": 2}.get(call.name, int(any(len(part.axes) > 1 for part in parts[:1])))
    return _as("cat", call, ValueList([*parts]), axis)


@OPERATORS.define("tile")
def _tile(call: Call) -> object:
    tensor, counts = call.tensor(), call.get(1)
    if not isinstance(counts, ValueList) or counts.items is None:
        return Array(tensor.dtype)
    return _as("repeat", call, tensor, ValueList([*[1] * (len(tensor.axes) - len(counts.items)), *counts.items]))


@OPERATORS.define("sorted_along argsort")
def _sorted(call: Call) -> object:
    """NumPy sorts all elements as one vector if the axis is None."""
    tensor = call.tensor()
    shape = tensor if isinstance(call.get(1, "dim", -1), int) else Array()
    return shape.typed(INT64 if call.name == "argsort" else tensor.dtype)


@OPERATORS.define("running_sum")
def _running_sum(call: Call) -> object:
    tensor, axis = call.tensor(), call.get(1)
    shape = _as("flatten", call, tensor) if axis is None else tensor if isinstance(axis, int) else Array()
    return shape.typed(call.dialect.accumulated(tensor.dtype))


@OPERATORS.define("bounded")
def _bounded(call: Call) -> object:
    """A clip, whose bounds may be arrays."""
    result = call.tensor()
    for bound in (bound for bound in call.arguments[1:] if bound is not None):
        result = as_tensor(pointwise.binary(replace(call, name="maximum", arguments=[result, bound])))
    return result


@OPERATORS.define("pad_each")
def _pad_each(call: Call) -> object:
    """NumPy's pad, with one amount for all sides or a pair for each axis."""
    tensor, widths = call.tensor(), call.get(1)
    pairs = widths.items or [] if isinstance(widths, ValueList) else [ValueList([widths] * 2)] * len(tensor.axes)
    if len(tensor.axes) == 1 and len(pairs) == 2 and not any(isinstance(pair, ValueList) for pair in pairs):
        pairs = [widths]
    amounts = [pair.items for pair in pairs if isinstance(pair, ValueList) and pair.items and len(pair.items) == 2]
    if not tensor.ranked or not len(amounts) == len(pairs) == len(tensor.axes):
        return tensor.shaped([Size() for _ in tensor.axes])
    return _as("pad", call, tensor, ValueList([amount for pair in amounts[::-1] for amount in pair]))


@OPERATORS.define("take_rows")
def _take_rows(call: Call) -> object:
    """Brackets around one array: of positions along the first axis, or a mask over the first axes."""
    tensor, key = call.tensor(), call.tensor(1)
    if not (tensor.ranked and key.ranked and key.axes and key.dtype and len(key.axes) <= len(tensor.axes)):
        return Array(tensor.dtype)
    if key.dtype.kind == "bool":
        return tensor.shaped([Size(), *tensor.axes[len(key.axes) :]])
    is_position = key.dtype.kind == "int"  # torch takes uint8 for a mask
    return tensor.shaped([*key.axes, *tensor.axes[1:]]) if is_position else Array(tensor.dtype)
