"""The functions of numpy and torch that make arrays, or do what a method does."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from tritonlint.artifacts.python.library.arrays import DEVICE, FUNCTION_METHODS, Array, Library, dtype_of, integers
from tritonlint.artifacts.python.library.host import BEHAVIOURS, Host, behaviour
from tritonlint.artifacts.python.machine.containers import Items
from tritonlint.artifacts.python.machine.scalars import NONE, Scalar, const, literal
from tritonlint.artifacts.python.machine.values import ANY, Arguments, Value, agreed, join, options
from tritonlint.wording import quote

_DEEPEST_LITERAL = 6
_DEFAULT_TYPES: dict[Library, dict[type, str]] = {
    "numpy": {bool: "bool", int: "int64", float: "float64", str: "str", bytes: "bytes"},
    "torch": {bool: "bool", int: "int64"},
}


def _as_array(run: Host, library: Library, value: Value, depth: int = 0) -> Array:
    """What an array made of this value would be."""
    run.spend()
    if isinstance(value, Array):
        return replace(value, library=library)
    if all(isinstance(option, Scalar) for option in options(value)):
        dtype = agreed([_DEFAULT_TYPES[library].get(o.type) for o in options(value) if isinstance(o, Scalar)])
        return Array(library, dtype, (), dtype_evidence=f"without a dtype, {library} makes it {dtype}")
    if not isinstance(value, Items) or value.kind is set or not value.contents.items or depth > _DEEPEST_LITERAL:
        return Array(library)
    contents = value.contents
    row = join(*(_as_array(run, library, item, depth + 1) for item in contents.items))
    assert isinstance(row, Array)
    return row.shaped(None if row.shape is None else [len(contents.items) if contents.exact else None, *row.shape])


def _typed(array: Array, dtype: Value | None) -> Array:
    return array if dtype in (None, NONE) else array.cast(dtype_of(dtype))


def _convert(library: Library, run: Host, arguments: Arguments) -> Value:
    source = _as_array(run, library, arguments.need(0))
    if library == "torch" and source.dtype == "object" and source.typed_by:
        message = f"input {quote(source.typed_by)} is TYPE_STRING, for which torch has no type"
        run.value_fault(message, "give it a numeric data_type, or decode it first")
        return ANY
    array = _typed(source, arguments.get(1, "dtype"))
    is_ragged = array.dtype == "object" and array.shape is not None and None in array.shape[1:]
    return array.shaped(None) if "ndmin" in arguments.keywords or is_ragged else array


def _filled(library: Library, dtype_index: int, run: Host, arguments: Arguments) -> Value:
    """zeros, ones and empty; and full, whose dtype comes after its fill value."""
    is_numpy, is_full = library == "numpy", dtype_index == 2
    shape = integers([arguments.need(0, "shape", "size")] if is_numpy or is_full else arguments.positional)
    default = _as_array(run, library, arguments.need(1, "fill_value") if is_full else const(0.0))
    array = default.shaped(None if arguments.open or any(isinstance(n, int) and n < 0 for n in shape or ()) else shape)
    return _typed(array, arguments.get(dtype_index if is_numpy else None, "dtype"))


def _like(library: Library, run: Host, arguments: Arguments) -> Value:
    array = _typed(_as_array(run, library, arguments.need(0)), arguments.get(1, "dtype"))
    return array.computed(array.dtype).shaped(None if "shape" in arguments.keywords else array.shape)


def _combined(library: Library, stacks: bool, run: Host, arguments: Arguments) -> Value:
    parts, axis = arguments.need(0), literal(arguments.get(1, "axis", "dim") or const(0), int)
    if not isinstance(parts, Items) or not parts.contents.items or {"out", "dtype"} & arguments.keywords.keys():
        return ANY
    contents = parts.members(run)
    common = join(*(_as_array(run, library, item) for item in contents.items))
    assert isinstance(common, Array)
    if common.shape is None or axis is None or not -len(common.shape) - stacks <= axis < len(common.shape) + stacks:
        return common.shaped(None)
    axis %= len(common.shape) + stacks
    if stacks:
        size = len(contents.items) if contents.exact else None
        return common.shaped([*common.shape[:axis], size, *common.shape[axis:]])
    if contents.exact and len(contents.items) == 1:
        return common
    return common.shaped([None if index == axis else size for index, size in enumerate(common.shape)])


def _as_method(library: Library, name: str, run: Host, arguments: Arguments) -> Value:
    array = arguments.need(0)
    return array.method(run, name, arguments.rest) if isinstance(array, Array) and array.library == library else ANY


@behaviour("torch.device")
def _device(run: Host, arguments: Arguments) -> Value:
    return DEVICE


def _register(library: Library, converters: str, joiner: str) -> None:
    table = (
        {name: partial(_as_method, library, name) for name in FUNCTION_METHODS}
        | dict.fromkeys(converters.split(), partial(_convert, library))
        | dict.fromkeys(("zeros", "ones", "empty"), partial(_filled, library, 1))
        | dict.fromkeys(("zeros_like", "ones_like", "empty_like"), partial(_like, library))
        | {"full": partial(_filled, library, 2)}
        | {joiner: partial(_combined, library, False), "stack": partial(_combined, library, True)}
    )
    BEHAVIOURS.update({f"{library}.{name}": function for name, function in table.items()})


_register("numpy", "array asarray", "concatenate")
_register("torch", "tensor as_tensor from_numpy", "cat")
BEHAVIOURS.update(
    {
        f"torch.nn.functional.{name}": partial(_as_method, "torch", name)
        for name in ("softmax", "log_softmax", "normalize")
    }
)
