"""The functions of NumPy and torch: those of the table, and those that make arrays of Python's own data."""

from dataclasses import replace
from functools import partial

from tritonlint.artifacts.python.library.array_table import FUNCTIONS
from tritonlint.artifacts.python.library.array_types import DEVICE, PRECISION_SET, dtype_of
from tritonlint.artifacts.python.library.arrays import ArrayValue, call_function
from tritonlint.artifacts.python.library.decoders import Stream
from tritonlint.artifacts.python.library.elements import Garbled
from tritonlint.artifacts.python.library.host import Behaviour, Host, behave
from tritonlint.artifacts.python.library.sizes import axis_of
from tritonlint.artifacts.python.machine.containers import Items
from tritonlint.artifacts.python.machine.scalars import NONE, Scalar
from tritonlint.artifacts.python.machine.values import ANY, Arguments, Value, agreed, join, options
from tritonlint.tensors.array import Array
from tritonlint.tensors.dialects import NUMPY, TORCH, Dialect
from tritonlint.tensors.dtypes import BOOL, BYTES, INT64, OBJECT, UNICODE
from tritonlint.wording import quote

_DEEPEST_LITERAL = 6


def _as_array(run: Host, dialect: Dialect, value: Value, depth: int = 0) -> ArrayValue:
    """What an array made of this value would be."""
    run.spend(2)
    if isinstance(value, ArrayValue):
        return replace(value, dialect=dialect)
    if isinstance(value, Stream):
        return ArrayValue(dialect, cargo=value.cargo)
    if not value.mutable:
        run.escape(*(option for option in options(value) if isinstance(option, Garbled)))
    if all(isinstance(option, Scalar) for option in options(value)):
        real = None if dialect is TORCH and PRECISION_SET in run.learned else dialect.real
        types = {bool: BOOL, int: INT64, float: real, str: UNICODE, bytes: BYTES}
        dtype = agreed([types.get(option.type) for option in options(value) if isinstance(option, Scalar)])
        evidence = f"without a dtype, {dialect.name} makes it {dtype.name}" if dtype else ""
        is_scalar = all(option != NONE for option in options(value))
        return ArrayValue(dialect, Array(dtype, (), is_scalar), dtype_evidence=evidence)
    if not isinstance(value, Items) or value.kind is set or not value.contents.items or depth > _DEEPEST_LITERAL:
        return ArrayValue(dialect)
    contents = value.contents
    row = join(*(_as_array(run, dialect, item, depth + 1) for item in contents.items))
    assert isinstance(row, ArrayValue)
    rows = row.tensor.shaped([len(contents.items) if contents.exact else axis_of(contents.count), *row.tensor.axes])
    return replace(row, tensor=rows if rows.ranked else Array(row.dtype), origin=None)


def _convert(dialect: Dialect, run: Host, arguments: Arguments) -> Value:
    array, dtype = _as_array(run, dialect, arguments.need(0)), arguments.get(1, "dtype") or NONE
    if dialect is TORCH and array.dtype == OBJECT and array.typed_by:
        message = f"input {quote(array.typed_by.name)} is TYPE_STRING, for which torch has no type"
        run.value_fault(message, "give it a numeric data_type, or decode it first")
        return ANY
    array = array if dtype == NONE else array.cast(dtype_of(dtype))
    is_ragged = array.dtype == OBJECT and None in (array.shape or ())[1:]
    return (
        replace(array, tensor=Array(array.dtype), origin=None) if "ndmin" in arguments.keywords or is_ragged else array
    )


def _join(dialect: Dialect, name: str, run: Host, arguments: Arguments) -> Value:
    """Of a list of unknown length, what holds for both one part and two holds for any number."""
    given = arguments.need(0)
    if not isinstance(given, Items) or not given.contents.items:
        return ANY
    parts: list[Value] = [_as_array(run, dialect, item) for item in given.members(run).items]
    lists = [parts] if given.contents.exact else [[join(*parts)] * count for count in (1, 2)]
    return join(*(call_function(dialect, name, run, arguments.rest.after(Items(each))) for each in lists))


def _like(dialect: Dialect, name: str, run: Host, arguments: Arguments) -> Value:
    return call_function(dialect, name, run, arguments.rest.after(_as_array(run, dialect, arguments.need(0))))


def _functions(dialect: Dialect) -> dict[str, Behaviour]:
    return {
        name: partial(
            _join if "parts" in parameters else _like if name.endswith("_like") else call_function, dialect, name
        )
        for name, (_, parameters) in FUNCTIONS[dialect].items()
    }


behave({**_functions(NUMPY), "array asarray": partial(_convert, NUMPY)}, "numpy.")
behave({**_functions(TORCH), "tensor as_tensor from_numpy": partial(_convert, TORCH)}, "torch.")
behave(_functions(TORCH), "torch.nn.functional.")
behave({"torch.device": lambda run, arguments: DEVICE})
