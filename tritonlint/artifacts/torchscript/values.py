"""What stands for TorchScript's values while its code is followed. Numbers, strings, None and tuples are themselves."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

LARGEST = 1 << 63
MOST_AXES = 64
MOST_ITEMS = 1024
LONGEST_TEXT = 1000


class Dtype(NamedTuple):
    storage: str
    torch: str
    triton: str


# The numbers are those of c10::ScalarType, which is how the code names a dtype.
UINT8, INT8, INT16, INT32, INT64, FP16, FP32, FP64, BOOL, BF16 = 0, 1, 2, 3, 4, 5, 6, 7, 11, 15
DTYPES = {
    FP32: Dtype("Float", "float32", "TYPE_FP32"),
    INT64: Dtype("Long", "int64", "TYPE_INT64"),
    FP16: Dtype("Half", "float16", "TYPE_FP16"),
    INT32: Dtype("Int", "int32", "TYPE_INT32"),
    FP64: Dtype("Double", "float64", "TYPE_FP64"),
    UINT8: Dtype("Byte", "uint8", "TYPE_UINT8"),
    INT16: Dtype("Short", "int16", "TYPE_INT16"),
    INT8: Dtype("Char", "int8", "TYPE_INT8"),
    BOOL: Dtype("Bool", "bool", "TYPE_BOOL"),
    BF16: Dtype("BFloat16", "bfloat16", "TYPE_BF16"),
}
FLOATS = (FP32, FP16, FP64, BF16)

INSTANCE = "instance"  # the device of the model instance, where the inputs and all weights are


class Opaque:
    """A value of which nothing is known, not even its type."""


UNKNOWN = Opaque()


def plain(value: object) -> object:
    """A literal as it is, if it is of a kind and size that can be computed with."""
    if isinstance(value, int):
        return value if abs(value) <= LARGEST else UNKNOWN
    if isinstance(value, str):
        return value if len(value) < LONGEST_TEXT else UNKNOWN
    return value if isinstance(value, float | None) else UNKNOWN


class Size:
    """A whole number that is not known yet. An operation that works with only one value pins it."""

    __slots__ = ("reason", "value")

    def __init__(self) -> None:
        self.value: int | None = None
        self.reason = ""


Axis = int | Size


def resolved(axis: Axis) -> Axis:
    return axis.value if isinstance(axis, Size) and axis.value is not None else axis


def fixed(axis: Axis) -> int | None:
    return axis.value if isinstance(axis, Size) else axis


class Array(NamedTuple):
    """A tensor.

    Attributes:
        axes: Its last axes; all of them if `ranked`.
        label: The name of a weight.
        origin: The weight that last shaped it, as evidence.
        probed: Whether it derives from the input that is being probed.
        number: The value of a tensor that only wraps a size.
    """

    dtype: int | None = None
    axes: tuple[Axis, ...] = ()
    ranked: bool = False
    device: str | None = None
    label: str = ""
    origin: str = ""
    probed: bool = False
    number: Axis | None = None

    def shaped(self, axes: Sequence[Axis]) -> Array:
        return Array(self.dtype, tuple(axes), self.ranked) if len(axes) <= MOST_AXES else Array(self.dtype)

    def typed(self, dtype: int | None) -> Array:
        return Array(dtype, self.axes, self.ranked)


@dataclass(frozen=True, slots=True)
class Device:
    name: str | None


@dataclass(eq=False, slots=True)
class Items:
    """A list. Its items become None once it may have changed in a way that was not followed."""

    items: list[object] | None
    item_type: str = ""


@dataclass(eq=False, slots=True)
class InputDict:
    """A dict of inputs. `reads` collects the keys that are asked for, and whether each always is."""

    items: dict[str, object] | None
    reads: dict[str, bool]
