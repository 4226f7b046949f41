"""What stands for TorchScript's values, beside tensors and lists. Numbers, strings, None and tuples are themselves."""

from dataclasses import dataclass

from tritonlint.tensors.array import LARGEST, UNKNOWN

LONGEST_TEXT = 1000
INSTANCE = "instance"  # the device of the model instance, where the inputs and all weights are


def plain(value: object) -> object:
    """A literal as it is, if it is of a kind and size that can be computed with."""
    if isinstance(value, int):
        return value if abs(value) <= LARGEST else UNKNOWN
    if isinstance(value, str):
        return value if len(value) < LONGEST_TEXT else UNKNOWN
    return value if isinstance(value, float | None) else UNKNOWN


@dataclass(frozen=True, slots=True)
class Device:
    name: str | None


@dataclass(eq=False, slots=True)
class InputDict:
    """A dict of inputs. `reads` collects the keys that are asked for, and whether each always is."""

    items: dict[str, object] | None
    reads: dict[str, bool]
