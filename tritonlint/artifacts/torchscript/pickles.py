"""Reads the pickles of a TorchScript archive as plain data. A global is only ever a name: nothing is imported."""

import pickle
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tritonlint import limits
from tritonlint.artifacts.torchscript.archive import Archive
from tritonlint.artifacts.torchscript.values import LONGEST_TEXT, plain
from tritonlint.errors import NotChecked, OverLimit, Unreadable
from tritonlint.tensors.array import MOST_AXES, UNKNOWN, Array
from tritonlint.tensors.dtypes import DTYPES, DType

_STORAGES = {f"torch.{dtype.storage}": dtype for dtype in DTYPES if dtype.storage}
# The struct format of the number that follows an opcode: a value, a place in the memo, or a length.
_NUMBERS = {pickle.BININT1: "B", pickle.BININT2: "<H", pickle.BININT: "<i", pickle.BINFLOAT: ">d"}
_GETS = {pickle.BINGET: "B", pickle.LONG_BINGET: "<I"}
_PUTS = {pickle.BINPUT: "B", pickle.LONG_BINPUT: "<I"}
_LENGTHS = {pickle.BINUNICODE: "<I", pickle.BINUNICODE8: "<Q", pickle.LONG1: "B"}
_FORMATS = {**_NUMBERS, **_GETS, **_PUTS, **_LENGTHS, pickle.PROTO: "B"}
_CONSTANTS = {pickle.NONE: None, pickle.NEWTRUE: True, pickle.NEWFALSE: False, pickle.EMPTY_TUPLE: ()}
_TUPLE_SIZES = {pickle.TUPLE1: 1, pickle.TUPLE2: 2, pickle.TUPLE3: 3}
_WRAPPERS = ("torch.jit._pickle.restore_type_tag", "torch.jit._pickle.build_", "torch._utils._rebuild_parameter")


@dataclass(eq=False, slots=True)
class Global:
    name: str


@dataclass(eq=False, slots=True)
class Buffer:
    dtype: DType | None


@dataclass(eq=False, slots=True)
class Object:
    """An instance of a class in the archive's code."""

    class_name: str
    state: object = None


def load(archive: Archive, stem: str) -> object:
    """The content of STEM.pkl. Of its tensors, which lie in the directory STEM, only the metadata is read."""
    machine = _Machine(archive, stem)
    try:
        for count, (opcode, argument) in enumerate(_instructions(archive.read(f"{stem}.pkl"))):
            if count > limits.PICKLE_OPCODES:
                raise OverLimit(f"{stem}.pkl in {archive.name} has over {limits.PICKLE_OPCODES:,} instructions")
            machine.step(opcode, argument)
        return machine.stack.pop()
    except (ValueError, LookupError, OverflowError, struct.error) as fault:
        raise Unreadable(f"{archive.name} is damaged: its member {stem}.pkl is not a whole pickle") from fault


def _instructions(data: bytes) -> Iterator[tuple[bytes, Any]]:
    """Not pickletools, which refuses the binary strings that libtorch writes as text."""
    position = 0
    while (opcode := data[position : position + 1]) != pickle.STOP:
        if not opcode:
            raise ValueError
        position += 1
        argument: Any = None
        if layout := _FORMATS.get(opcode):
            (argument,) = struct.unpack_from(layout, data, position)
            position += struct.calcsize(layout)
        if opcode in _LENGTHS or opcode == pickle.GLOBAL:
            end = position + argument if layout else data.index(b"\n", data.index(b"\n", position) + 1) + 1
            content, position = data[position : min(end, position + 4 * LONGEST_TEXT)], end
            is_number = opcode == pickle.LONG1
            argument = int.from_bytes(content, "little", signed=True) if is_number else content.decode(errors="replace")
        yield opcode, argument


class _Machine:
    def __init__(self, archive: Archive, stem: str) -> None:
        self.archive = archive
        self.stem = stem
        self.stack: list[Any] = []
        self.marks: list[int] = []
        self.memo: dict[int, Any] = {}

    def step(self, opcode: bytes, argument: Any) -> None:
        stack = self.stack
        if opcode in _NUMBERS or opcode in _LENGTHS:
            stack.append(plain(argument))
        elif opcode in _GETS:
            stack.append(self.memo[argument])
        elif opcode in _PUTS:
            self.memo[argument] = stack[-1]
        elif opcode in _CONSTANTS:
            stack.append(_CONSTANTS[opcode])
        elif opcode == pickle.MARK:
            self.marks.append(len(stack))
        elif opcode == pickle.TUPLE:
            stack.append(tuple(self._marked()))
        elif opcode in _TUPLE_SIZES:
            stack.append(tuple(reversed([stack.pop() for _ in range(_TUPLE_SIZES[opcode])])))
        elif opcode in (pickle.EMPTY_LIST, pickle.EMPTY_DICT):
            stack.append([] if opcode == pickle.EMPTY_LIST else {})
        elif opcode == pickle.GLOBAL:
            stack.append(Global(".".join(argument.split())))
        elif opcode == pickle.BINPERSID:
            stack.append(self._storage(stack.pop()))
        elif opcode in (pickle.REDUCE, pickle.NEWOBJ):
            arguments, function = stack.pop(), stack.pop()
            name = function.name if isinstance(function, Global) else ""
            stack.append(Object(name) if opcode == pickle.NEWOBJ else _reduced(name, arguments))
        elif opcode in (pickle.APPENDS, pickle.SETITEMS):
            self._fill(self._marked())
        elif opcode == pickle.BUILD:
            state = stack.pop()
            if isinstance(stack[-1], Object):
                stack[-1].state = state
        elif opcode != pickle.PROTO:
            raise NotChecked(f"{self.stem}.pkl has an instruction that torch.jit.save does not write")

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
                return Buffer(_STORAGES.get(name))
        return UNKNOWN


def _reduced(function: str, arguments: object) -> object:
    match arguments:
        case (Buffer(dtype), _, tuple(shape), *_) if function == "torch._utils._rebuild_tensor_v2":
            if len(shape) <= MOST_AXES and all(type(size) is int and size >= 0 for size in shape):
                return Array(dtype, shape, True)
        case (content, *_) if function.startswith(_WRAPPERS):
            return content
    return UNKNOWN
