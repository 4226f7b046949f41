"""The functions of NumPy and torch: those of the table, and those that make arrays of Python's own data."""

from dataclasses import replace
from functools import partial

from tritonlint.artifacts.python.library.array_table import FUNCTIONS
from tritonlint.artifacts.python.library.array_types import CASTS, DEVICE, PRECISION_SET, dtype_of
from tritonlint.artifacts.python.library.arrays import ArrayValue, Convertible, call_function, dot
from tritonlint.artifacts.python.library.demands import NUMERIC
from tritonlint.artifacts.python.library.elements import Garbled
from tritonlint.artifacts.python.library.host import Behaviour, Host, behave
from tritonlint.artifacts.python.library.sizes import axis_of
from tritonlint.artifacts.python.machine.containers import Items
from tritonlint.artifacts.python.machine.scalars import NONE, Scalar, const
from tritonlint.artifacts.python.machine.values import ANY, Arguments, Value, agreed, join, options
from tritonlint.tensors.array import Array
from tritonlint.tensors.dialects import EITHER, NUMPY, TORCH, Dialect
from tritonlint.tensors.dtypes import BOOL, BYTES, INT64, OBJECT, UNICODE, DType
from tritonlint.wording import quote

_DEEPEST_LITERAL = 6


def as_array(run: Host, dialect: Dialect, value: Value, depth: int = 0) -> ArrayValue:
    """What an array made of this value would be."""
    run.spend(2)
    if isinstance(value, ArrayValue):
        return replace(value, dialect=dialect)
    if isinstance(value, Convertible):
        return replace(value.as_array(), dialect=dialect)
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
    rows = [as_array(run, dialect, item, depth + 1) for item in contents.items]
    row, length = join(*rows), len(rows) if contents.exact else axis_of(contents.count)
    assert isinstance(row, ArrayValue)
    dtypes = {each.dtype for each in rows}
    dtype = dialect.wider(*dtypes) if dialect is NUMPY and contents.exact and len(dtypes) == 2 else row.dtype
    if not row.tensor.ranked:
        return replace(row, tensor=Array(dtype), origin=None, leading=(length, *row.leading))
    return replace(row, tensor=row.tensor.shaped([length, *row.tensor.axes]).typed(dtype), origin=None)


def _convert(dialect: Dialect, run: Host, arguments: Arguments) -> Value:
    array, dtype = as_array(run, dialect, arguments.need(0)), arguments.get(1, "dtype") or NONE
    if dialect is TORCH and array.dtype == OBJECT and array.typed_by:
        message = f"input {quote(array.typed_by.name)} is TYPE_STRING, for which torch has no type"
        run.value_fault(message, "give it a numeric data_type, or decode it first")
        return ANY
    array = array if dtype == NONE else array.cast(dtype_of(dtype))
    if "ndmin" in arguments.keywords:
        return replace(array, tensor=Array(array.dtype), origin=None, leading=())
    if array.dtype == OBJECT and isinstance(arguments.get(0), Items):  # its rows may differ in length
        leading = (array.tensor.axes or array.leading)[:1]
        is_ragged = array.shape is None or None in array.shape[1:]
        return replace(array, tensor=Array(OBJECT), origin=None, leading=leading) if is_ragged else array
    return array


def _contiguous(run: Host, arguments: Arguments) -> Value:
    array = _convert(NUMPY, run, arguments)
    return array.item(run, NONE) if isinstance(array, ArrayValue) and array.shape == () else array


def _typed(dialect: Dialect, dtype: DType | None, run: Host, arguments: Arguments) -> Value:
    """A call of a type, such as np.float32(x). torch's take a number for a size."""
    given = arguments.need(0)
    if dialect is TORCH and not isinstance(given, Items | ArrayValue):
        return ArrayValue(TORCH).cast(dtype)
    return as_array(run, dialect, given).cast(dtype)


def _join(dialect: Dialect, name: str, run: Host, arguments: Arguments) -> Value:
    """Of a list of unknown length, what holds for both one part and two holds for any number."""
    given = arguments.need(0)
    if not isinstance(given, Items) or not given.contents.items:
        return ANY
    contents = given.members(run)
    parts: list[Value] = [as_array(run, dialect, item) for item in contents.items]
    lists = [parts] if contents.exact else [[join(*parts)] * count for count in (1, 2)]
    results = [call_function(dialect, name, run, arguments.rest.after(Items(each))) for each in lists]
    result, (one, two) = join(*results), (results * 2)[:2]
    if (
        contents.count
        and isinstance(result, ArrayValue)
        and isinstance(one, ArrayValue)
        and isinstance(two, ArrayValue)
    ):
        sizes = zip(result.tensor.axes, one.tensor.axes, two.tensor.axes, strict=False)
        axes = [axis_of(contents.count) if pair == [1, 2] else axis for axis, *pair in sizes]
        return replace(result, tensor=result.tensor.shaped(axes)) if result.tensor.ranked else result
    return result


def _append(run: Host, arguments: Arguments) -> Value:
    parts, axis = [as_array(run, NUMPY, arguments.need(index)) for index in (0, 1)], arguments.get(2, "axis") or NONE
    flat = [part.method(run, "ravel", Arguments()) for part in parts] if axis == NONE else parts
    return _join(NUMPY, "concatenate", run, Arguments([Items(flat), const(0) if axis == NONE else axis]))


def _on_array(dialect: Dialect, name: str, run: Host, arguments: Arguments) -> Value:
    """NumPy converts its operand, or else leaves the work to that operand's own method."""
    given = arguments.get(0)
    if given is None or (isinstance(given, ArrayValue) and given.dialect is dialect):
        return call_function(dialect, name, run, arguments)
    result = call_function(dialect, name, run, arguments.rest.after(as_array(run, dialect, given)))
    if dialect is TORCH or name.endswith("_like") or isinstance(given, Items | Scalar | Convertible):
        return result
    return replace(result, dialect=EITHER, rank_assumed=True) if isinstance(result, ArrayValue) else ANY


def _recode(dtype: DType, run: Host, arguments: Arguments) -> Value:
    return as_array(run, NUMPY, arguments.need(0)).cast(dtype)


def _random(run: Host, arguments: Arguments) -> Value:
    sizes = Items(arguments.positional)
    return (
        call_function(NUMPY, "zeros", run, Arguments([sizes])) if arguments.positional and not arguments.open else ANY
    )


def _functions(dialect: Dialect) -> dict[str, Behaviour]:
    return {
        name: partial({"parts": _join, "x": _on_array}.get(parameters[0], call_function), dialect, name)
        for name, (_, parameters) in FUNCTIONS[dialect].items()
    }


behave(
    {
        **_functions(NUMPY),
        **{dtype.name: partial(_typed, NUMPY, dtype) for dtype in NUMERIC},
        "array asarray asanyarray copy": partial(_convert, NUMPY),
        "ascontiguousarray": _contiguous,
        "append": _append,
        "dot": dot,
        "char.decode strings.decode": partial(_recode, UNICODE),
        "char.encode strings.encode": partial(_recode, BYTES),
        "random.rand random.randn": _random,
    },
    "numpy.",
)
behave(
    {
        **_functions(TORCH),
        **{f"{name.title()}Tensor": partial(_typed, TORCH, dtype) for name, dtype in CASTS.items()},
        "tensor as_tensor from_numpy": partial(_convert, TORCH),
    },
    "torch.",
)
behave(_functions(TORCH), "torch.nn.functional.")
behave({"torch.device": lambda run, arguments: DEVICE})
