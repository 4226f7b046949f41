"""The types and shapes of numpy arrays and torch tensors, through their methods and operators."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from math import prod
from typing import Literal, NamedTuple

from tritonlint.artifacts.python.machine.containers import Items
from tritonlint.artifacts.python.machine.objects import External
from tritonlint.artifacts.python.machine.scalars import FALSE, NONE, Scalar, Slice, const, literal
from tritonlint.artifacts.python.machine.values import ANY, Arguments, Context, Known, Member, Value, agreed
from tritonlint.artifacts.signature import NO_EVIDENCE, Dim, Evidence
from tritonlint.triton.python import TRITON_TYPES

Shape = tuple[Dim, ...]
Library = Literal["numpy", "torch"]
BATCH = "batch"
MOST_AXES = 32
FLOATS = ("float16", "bfloat16", "float32", "float64")

_COMMON_ALIASES = {"half": "float16", "double": "float64", "long": "int64", "short": "int16"}
_ALIASES = {
    "torch": _COMMON_ALIASES | {"float": "float32", "int": "int32"},
    "numpy": _COMMON_ALIASES
    | {"float": "float64", "int": "int64", "int_": "int64", "single": "float32", "intc": "int32", "bool_": "bool"}
    | {"object_": "object", "O": "object", "bytes_": "bytes", "S": "bytes", "str": "str", "str_": "str", "U": "str"}
    | {f"{kind[0]}{size}": f"{kind}{size * 8}" for kind in ("int", "uint", "float") for size in (2, 4, 8)},
}
_TORCH_CASTS = ("half", "bfloat16", "float", "double", "short", "int", "long", "bool")
_COPIES = ("cpu", "cuda", "detach", "contiguous", "clone", "copy")
_KEEP_FLOATS = frozenset("softmax log_softmax sigmoid tanh exp log sqrt abs relu clip clamp round normalize".split())
_REDUCTIONS = ("mean", "std", "sum", "max", "min", "amax", "argmax", "argmin")
_RESHAPINGS = ("reshape", "view", "flatten", "ravel", "squeeze", "unsqueeze", "expand_dims")
_PERMUTATIONS = ("transpose", "permute", "swapaxes")
_RESHAPE_IN_PLACE = ("resize", "resize_", "squeeze_", "unsqueeze_", "transpose_", "t_", "set_")
_COMPARISONS = ("Eq", "NotEq", "Lt", "LtE", "Gt", "GtE")
FUNCTION_METHODS = (*_KEEP_FLOATS, *_REDUCTIONS, *_RESHAPINGS, *_PERMUTATIONS)


class Origin(NamedTuple):
    """The model input whose axes, in this order, an array still has."""

    name: str
    axes: tuple[int, ...]


@dataclass(eq=False)
class Array(Known):
    """What is None is unknown.

    Attributes:
        typed_by: The model input whose type this still has.
        rank_assumed: Whether the shape rests on an unknown input's having its usual rank.
    """

    library: Library
    dtype: str | None = None
    shape: Shape | None = None
    origin: Origin | None = None
    typed_by: str | None = None
    dtype_evidence: str = ""
    shape_evidence: Evidence = NO_EVIDENCE
    rank_assumed: bool = False

    def computed(self, dtype: str | None) -> Array:
        """The result of an operation on each element."""
        return replace(self, dtype=dtype, typed_by=None, dtype_evidence=self.dtype_evidence * (dtype == self.dtype))

    def cast(self, dtype: str | None) -> Array:
        return replace(self, dtype=dtype, typed_by=None, dtype_evidence=f"it is cast to {dtype}" if dtype else "")

    def shaped(self, shape: Sequence[Dim] | None) -> Array:
        return replace(self, shape=None if shape is None or len(shape) > MOST_AXES else tuple(shape), origin=None)

    def size(self, axis: int) -> Value:
        size = self.shape[axis] if self.shape and -len(self.shape) <= axis < len(self.shape) else None
        return (
            const(size)
            if isinstance(size, int) and not self.rank_assumed
            else BATCH_SIZE
            if size == BATCH
            else Scalar(int)
        )

    def merged(self, other: Value) -> Value | None:
        if not isinstance(other, Array) or other.library != self.library:
            return None
        same_rank = self.shape is not None and other.shape is not None and len(self.shape) == len(other.shape)
        return Array(
            self.library,
            agreed([self.dtype, other.dtype]),
            tuple(map(agreed, zip(self.shape or (), other.shape or (), strict=True))) if same_rank else None,
            agreed([self.origin, other.origin]),
            agreed([self.typed_by, other.typed_by]),
            self.dtype_evidence,
            self.shape_evidence,
            self.rank_assumed or other.rank_assumed,
        )

    def attribute(self, run: Context, name: str) -> Value:
        if name == "device":
            return DEVICE
        if name == "dtype":
            return External(f"{self.library}.{self.dtype}") if self.dtype else ANY
        if name in ("shape", "ndim") and self.shape is not None and not self.rank_assumed:
            sizes = [self.size(axis) for axis in range(len(self.shape))]
            return Items(sizes, kind=tuple) if name == "shape" else const(len(sizes))
        return self._permuted("transpose", Arguments()) if name == "T" else Member(self, name)

    def set_attribute(self, run: Context, name: str, value: Value) -> None:
        self.dtype = self.shape = self.origin = self.typed_by = None

    def set_item(self, run: Context, key: Value, value: Value) -> None:
        """Neither type nor shape changes."""

    def method(self, run: Context, name: str, arguments: Arguments) -> Value:
        is_torch = self.library == "torch"
        if name in _RESHAPE_IN_PLACE:
            self.set_attribute(run, "shape", ANY)
        elif name in _COPIES:
            return replace(self)
        elif name == "numpy":
            return self.to_numpy(run)
        elif name in ("astype", "type"):
            return self.cast(dtype_of(arguments.get(0, "dtype")))
        elif name == "to":
            return self.cast(dtype_of(target)) if (target := conversion(arguments)) else self
        elif name in _TORCH_CASTS and is_torch:
            return self.cast(_ALIASES["torch"].get(name, name))
        elif "out" in arguments.keywords or "dtype" in arguments.keywords or arguments.open:
            return ANY
        elif name in _KEEP_FLOATS:
            plain = all(isinstance(value, Scalar) for value in arguments)
            return self.computed(self.dtype if self.dtype in FLOATS else None) if plain else ANY
        elif name in _REDUCTIONS:
            return self._reduced(name, arguments)
        elif name in _RESHAPINGS and (is_torch or name != "view"):
            return self._reshaped(name, arguments)
        elif name in _PERMUTATIONS:
            return self._permuted(name, arguments)
        return ANY

    def operate(self, run: Context, operator: str, operands: Sequence[Value], in_place: bool = False) -> Value:
        if len(operands) == 1 or (in_place and self.shape and operator != "MatMult"):
            return self.computed(self.dtype)
        return array_operation(operator, *operands)

    def to_numpy(self, run: Context) -> Array:
        if self.dtype != "bfloat16":
            return replace(self, library="numpy")
        reason = f" ({self.dtype_evidence})" if self.dtype_evidence else ""
        run.value_fault(f"this tensor is bfloat16{reason}, which numpy lacks", "call .float() first")
        return replace(self.computed(None), library="numpy")

    def _axes(self, value: Value | None, extra: int = 0) -> list[int] | None:
        """Axis numbers, counted from the front."""
        rank, numbers = len(self.shape or ()) + extra, integers([value] if value else [])
        if self.shape is None or not numbers or not all(isinstance(n, int) and -rank <= n < rank for n in numbers):
            return None
        return [number % rank for number in numbers if isinstance(number, int)]

    def _reduced(self, name: str, arguments: Arguments) -> Value:
        if self.library == "torch" and name in ("max", "min", "std"):  # their results and arguments differ
            return ANY
        dtype = "int64" if name.startswith("arg") else self.dtype if self.dtype in FLOATS else None
        axes = self._axes(arguments.get(0, "axis", "dim"))
        keep = literal(arguments.get(None, "keepdims", "keepdim") or FALSE, bool)
        if len(arguments.positional) > 1:
            return ANY
        if axes is None or keep is None or self.shape is None:
            return self.computed(dtype).shaped(None)
        sizes = [1 if axis in axes else size for axis, size in enumerate(self.shape) if keep or axis not in axes]
        return self.computed(dtype).shaped(sizes)

    def _reshaped(self, name: str, arguments: Arguments) -> Value:
        shape, axis = self.shape, arguments.get(0, "axis", "dim")
        if name in ("reshape", "view"):
            if name == "view" and len(arguments.positional) == 1 and not isinstance(axis, Items | Scalar):
                return ANY  # perhaps a dtype
            sizes = integers(arguments.positional)
            return replace(self.shaped(sizes and _resolved(sizes, shape)), rank_assumed=False)
        if name in ("flatten", "ravel"):
            return self.shaped(None if list(arguments) else _resolved([-1], shape))
        if name != "squeeze":
            axes = self._axes(axis, 1)
            return self.shaped([*shape[: axes[0]], 1, *shape[axes[0] :]] if shape and axes and len(axes) == 1 else None)
        axes = self._axes(axis) if axis else list(range(len(shape or ())))
        if shape is None or axes is None or not all(isinstance(shape[each], int) for each in axes):
            return self.shaped(None)
        return self.shaped([size for each, size in enumerate(shape) if each not in axes or size != 1])

    def _permuted(self, name: str, arguments: Arguments) -> Value:
        values = list(arguments)
        axes = self._axes(values[0] if len(values) == 1 else Items(values))
        order = list(range(len(self.shape or ())))
        if name == "swapaxes" or (name == "transpose" and self.library == "torch"):
            if axes is None or len(axes) != 2:
                return self.shaped(None)
            order[axes[0]], order[axes[1]] = order[axes[1]], order[axes[0]]
        elif not values:
            order.reverse()
        elif axes is not None and sorted(axes) == order:
            order = axes
        else:
            return self.shaped(None)
        origin = self.origin and Origin(self.origin.name, tuple(self.origin.axes[axis] for axis in order))
        return replace(self, shape=self.shape and tuple(self.shape[axis] for axis in order), origin=origin)

    def item(self, run: Context, key: Value) -> Value:
        is_tuple = isinstance(key, Items) and key.kind is tuple and key.contents.exact
        keys = list(key.members(run).items) if is_tuple else [key]
        shape = None if self.shape is None else _indexed(self.shape, keys)
        # An element of an array of objects or strings is no array.
        may_be_element = not shape and not all(isinstance(each, Slice) for each in keys)
        is_numeric = self.library == "torch" or self.dtype not in (None, "object", "bytes", "str")
        return ANY if may_be_element and not is_numeric else self.shaped(shape)


class _BatchSize(Scalar):
    """The size of the batch axis, which keeps its meaning when it is used in a shape."""


BATCH_SIZE = _BatchSize(int)


def dtype_of(value: Value | None) -> str | None:
    """The type that an argument names, by numpy's and torch's common name for it."""
    text = value.name if isinstance(value, External) else literal(value, str) or ""
    library, _, name = text.rpartition(".")
    aliases = _ALIASES.get(library or "numpy")
    return None if aliases is None else name if name in TRITON_TYPES else aliases.get(name)


DEVICE = Known()


def conversion(arguments: Arguments) -> Value | None:
    """What may be a dtype among the arguments of torch's `to`."""
    first = arguments.get(0)
    is_device = first is None or all(o is DEVICE or isinstance(o, Scalar) for o in getattr(first, "options", [first]))
    return arguments.get(1, "dtype") or (None if is_device else first)


def integers(values: Sequence[Value]) -> list[Dim] | None:
    """Sizes that are given one by one or in one sequence."""
    if len(values) == 1 and isinstance(values[0], Items):
        if not values[0].contents.exact:
            return None
        values = values[0].contents.items
    elif not values or (len(values) == 1 and not (isinstance(values[0], Scalar) and values[0].type is int)):
        return None
    if any(isinstance(value, Items) for value in values):
        return None
    return [BATCH if value is BATCH_SIZE else literal(value, int) for value in values]


def _resolved(sizes: Sequence[Dim], old: Shape | None) -> list[Dim]:
    """`sizes` with its -1 worked out, where that can be done."""
    rest = [size for size in sizes if size != -1]
    free: Dim = None
    if old is not None and None not in (*old, *rest):
        total, used = (prod(size for size in shape if isinstance(size, int)) for shape in (old, rest))
        if old.count(BATCH) == rest.count(BATCH) and used:
            free = total // used
        elif old.count(BATCH) == rest.count(BATCH) + 1 and total == used:
            free = BATCH
    return [free if size == -1 else size for size in sizes]


def _indexed(shape: Shape, keys: Sequence[Value]) -> list[Dim] | None:
    ellipsis = const(...)
    spare = len(shape) - sum(key not in (NONE, ellipsis) for key in keys)
    if spare < 0 or keys.count(ellipsis) > 1:
        return None
    remaining, result = list(shape), list[Dim]()
    for key in keys:
        if key == NONE:
            result.append(1)
        elif key == ellipsis:
            result += [remaining.pop(0) for _ in range(spare)]
        elif isinstance(key, Slice):
            size, bounds = remaining.pop(0), key.plain
            if bounds is not None and isinstance(size, int) and size < 1 << 62:
                result.append(len(range(size)[bounds]))
            else:
                result.append(size if bounds == slice(None) else None)
        elif isinstance(key, Scalar) and key.type is int:
            remaining.pop(0)
        else:
            return None
    return result + remaining


def array_operation(name: str, left: Value, right: Value) -> Value:
    """A binary operator, by the name of its ast class. At least one side is an array."""
    array, other = (left, right) if isinstance(left, Array) else (right, left)
    assert isinstance(array, Array)
    if name not in (*_COMPARISONS, "Add", "Sub", "Mult", "Div", "Pow"):
        return ANY
    if isinstance(other, Scalar) and other.type in (int, float):
        return array.computed("bool" if name in _COMPARISONS else _with_number(name, array, other))
    if not isinstance(other, Array) or other.library != array.library:
        return ANY
    dtype = "bool" if name in _COMPARISONS else None
    if dtype is None and array.shape and other.shape:
        dtype = _promoted(name, array.library, {array.dtype, other.dtype})
    if array.shape is None or other.shape is None:
        return array.computed(dtype).shaped(None)
    pairs = zip_longest(reversed(array.shape), reversed(other.shape), fillvalue=1)
    sizes = [
        b if a == 1 else a if b in (1, a) or isinstance(a, int) else b if isinstance(b, int) else None for a, b in pairs
    ]
    result = array.computed(dtype).shaped(sizes[::-1])
    return replace(
        result,
        rank_assumed=array.rank_assumed or other.rank_assumed,
        shape_evidence=array.shape_evidence or other.shape_evidence,
    )


def _with_number(name: str, array: Array, number: Scalar) -> str | None:
    if array.library == "numpy" and not array.shape:  # numpy 1 and 2 differ on scalars
        return None
    if array.dtype in FLOATS:
        return array.dtype
    if "int" not in (array.dtype or ""):
        return None
    if name == "Div" or number.type is float:
        return "float64" if array.library == "numpy" else None
    small = literal(number, int)
    return array.dtype if small is not None and 0 <= small < 128 else None


def _promoted(name: str, library: Library, dtypes: set[str | None]) -> str | None:
    if len(dtypes) == 1:
        dtype = dtypes.pop()
        if name == "Div" and "int" in (dtype or ""):
            return "float64" if library == "numpy" else None
        return dtype if dtype in FLOATS or "int" in (dtype or "") else None
    floats = [dtype for dtype in dtypes if dtype in FLOATS]
    if library == "torch" and len(floats) == 1 and None not in dtypes:
        return floats[0]
    if library == "numpy" and dtypes <= {"float32", "float64", "int32", "int64"}:
        return "int64" if dtypes == {"int32", "int64"} and name != "Div" else "float64"
    return None
