"""A base for the frozen dataclasses that every run imports."""

from dataclasses import Field
from typing import Any, ClassVar


class PlainData:
    """Stands in for `eq` and `repr` of `dataclass`, which compiles them anew for each class on every start."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    def _compared(self) -> tuple[object, ...]:
        return tuple(getattr(self, name) for name, field in self.__dataclass_fields__.items() if field.compare)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, PlainData) or type(other) is not type(self):
            return NotImplemented
        return self._compared() == other._compared()

    def __hash__(self) -> int:
        return hash(self._compared())

    def __repr__(self) -> str:
        shown = (f"{name}={getattr(self, name)!r}" for name, field in self.__dataclass_fields__.items() if field.repr)
        return f"{type(self).__qualname__}({', '.join(shown)})"
