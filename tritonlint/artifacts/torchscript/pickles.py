"""Reads the pickles of a TorchScript archive as plain data. A global is only ever a name: nothing is imported."""

from __future__ import annotations

import pickletools
import warnings
from dataclasses import dataclass
from typing import Any

from tritonlint.artifacts.torchscript.archive import Archive
from tritonlint.artifacts.torchscript.values import DTYPES, LONGEST_TEXT, MOST_AXES, UNKNOWN, plain
from tritonlint.errors import NotChecked, OverLimit, Unreadable

PICKLE_OPCODES = 2_000_000

_STORAGES = {f"torch.{dtype.storage}Storage": code for code, dtype in DTYPES.items()}
_LITERALS = frozenset(
    "BININT BININT1 BININT2 LONG1 BINFLOAT BINUNICODE SHORT_BINUNICODE BINSTRING SHORT_BINSTRING".split()
)
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_TUPLE_SIZES = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
_WRAPPERS = ("torch.jit._pickle.restore_type_tag", "torch.jit._pickle.build_", "torch._utils._rebuild_parameter")


@dataclass(eq=False, slots=True)
class Global:
    name: str


@dataclass(eq=False, slots=True)
class Storage:
    dtype: int | None


@dataclass(eq=False, slots=True)
class Stored:
    """A tensor in the archive, of which only the metadata is read."""

    dtype: int | None
    shape: tuple[int, ...]


@dataclass(eq=False, slots=True)
class Object:
    """An instance of a class in the archive's code."""

    class_name: str
    state: object = None


def load(archive: Archive, stem: str) -> object:
    """The content of STEM.pkl, whose tensors lie in the directory STEM."""
    machine = _Machine(archive, stem)
    try:
        with warnings.catch_warnings(action="ignore"):  # pickletools warns of odd escapes in names
            for count, (opcode, argument, _) in enumerate(pickletools.genops(archive.read(f"{stem}.pkl"))):
                if count > PICKLE_OPCODES:
                    raise OverLimit(f"{stem}.pkl in {archive.name} has over {PICKLE_OPCODES:,} instructions")
                machine.step(opcode.name, argument)
        return machine.stack.pop()
    except (ValueError, LookupError) as fault:
        raise Unreadable(f"{archive.name} is damaged: its member {stem}.pkl is not a whole pickle") from fault


class _Machine:
    def __init__(self, archive: Archive, stem: str) -> None:
        self.archive = archive
        self.stem = stem
        self.stack: list[Any] = []
        self.marks: list[int] = []
        self.memo: dict[int, Any] = {}

    def step(self, opcode: str, argument: Any) -> None:
        stack = self.stack
        if opcode in _LITERALS:
            stack.append(plain(argument))
        elif opcode in ("BINGET", "LONG_BINGET"):
            stack.append(self.memo[argument])
        elif opcode in ("BINPUT", "LONG_BINPUT"):
            self.memo[argument] = stack[-1]
        elif opcode in _CONSTANTS:
            stack.append(_CONSTANTS[opcode])
        elif opcode == "MARK":
            self.marks.append(len(stack))
        elif opcode == "TUPLE":
            stack.append(tuple(self._marked()))
        elif opcode in _TUPLE_SIZES:
            stack.append(tuple(reversed([stack.pop() for _ in range(_TUPLE_SIZES[opcode])])))
        elif opcode in ("EMPTY_LIST", "EMPTY_DICT"):
            stack.append([] if opcode == "EMPTY_LIST" else {})
        elif opcode == "GLOBAL":
            stack.append(Global(argument[:LONGEST_TEXT].replace(" ", ".")))
        elif opcode == "BINPERSID":
            stack.append(self._storage(stack.pop()))
        elif opcode in ("REDUCE", "NEWOBJ"):
            arguments, function = stack.pop(), stack.pop()
            name = function.name if isinstance(function, Global) else ""
            stack.append(Object(name) if opcode == "NEWOBJ" else _reduced(name, arguments))
        elif opcode in ("APPENDS", "SETITEMS"):
            self._fill(self._marked())
        elif opcode == "BUILD":
            state = stack.pop()
            if isinstance(stack[-1], Object):
                stack[-1].state = state
        elif opcode not in ("PROTO", "STOP"):
            raise NotChecked(f"{self.stem}.pkl has the instruction {opcode}, which torch.jit.save does not write")

    def _marked(self) -> list[Any]:
        start = self.marks.pop()
        items = self.stack[start:]
        del self.stack[start:]
        return items

    def _fill(self, items: list[Any]) -> None:
        container = self.stack[-1]
        if isinstance(container, list):
            container += items
        elif isinstance(container, dict):
            pairs = zip(items[::2], items[1::2], strict=True)
            container.update((key, value) for key, value in pairs if isinstance(key, str))

    def _storage(self, identity: object) -> object:
        match identity:
            case ("storage", Global(name), str(key), *_):
                if f"{self.stem}/{key}" not in self.archive.members:
                    raise Unreadable(f"{self.archive.name} is damaged: it lacks the tensor {self.stem}/{key[:40]}")
                return Storage(_STORAGES.get(name))
        return UNKNOWN


def _reduced(function: str, arguments: object) -> object:
    match arguments:
        case (Storage(dtype), _, tuple(shape), *_) if function == "torch._utils._rebuild_tensor_v2":
            if len(shape) <= MOST_AXES and all(type(size) is int and size >= 0 for size in shape):
                return Stored(dtype, shape)
        case (content, *_) if function.startswith(_WRAPPERS):
            return content
    return UNKNOWN
