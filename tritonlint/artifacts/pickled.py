"""Reads a pickle, or joblib's variant of one, as inert records. Nothing is imported or called, and arrays are skipped.

Source: pickletools, and numpy_pickle.py of joblib 1.5.
"""

import bz2
import gzip
import io
import lzma
import pickletools
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from lzma import LZMAError
from math import prod
from typing import Any, BinaryIO, cast

from tritonlint import limits
from tritonlint.errors import NotChecked
from tritonlint.storage.files import File

_DEEPEST = 3
_COMPRESSED: dict[bytes, Callable[[BinaryIO], Any]] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}
_DAMAGE = (ValueError, LookupError, TypeError, OverflowError, EOFError, OSError, MemoryError, zlib.error, LZMAError)
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_TUPLES = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
_VALUES = ("INT", "LONG", "LONG1", "LONG4", "FLOAT", "STRING", "UNICODE", "BYTEARRAY8", "BINFLOAT")
_VALUE_PREFIXES = ("BININT", "SHORT_BIN", "BINUNICODE", "BINBYTES", "BINSTRING")


@dataclass(eq=False, slots=True)
class Record:
    """An object: the dotted name of what would make it, with the arguments and state that it would get."""

    maker: str
    arguments: Any = ()
    state: Any = None

    def get(self, name: str) -> Any:
        return self.state.get(name) if isinstance(self.state, dict) else None


def read_pickle(file: File) -> Any:
    """Raises Unreadable if the file cannot be opened, and NotChecked for whatever is not understood."""
    try:
        with file.open() as raw:
            magic = raw.read(2)
            raw.seek(0)
            return _Machine(_inflated(raw, magic)).run()
    except _DAMAGE as fault:
        raise NotChecked(f"{file.name} is not a pickle that tritonlint can follow") from fault


def _inflated(raw: BinaryIO, magic: bytes) -> BinaryIO:
    if opener := _COMPRESSED.get(magic):
        return io.BytesIO(opener(raw).read(limits.INFLATED_BYTES))
    if magic.startswith(b"x"):
        return io.BytesIO(zlib.decompressobj().decompress(raw.read(limits.INFLATED_BYTES), limits.INFLATED_BYTES))
    return raw


def array_of(value: object) -> tuple[str, tuple[int, ...]] | None:
    """The type code, such as f8, and the shape of a NumPy array."""
    match value:
        case Record(state={"shape": tuple(shape), "dtype": Record(arguments=(str(code), *_))}):
            pass
        case Record(state=(_, tuple(shape), Record(arguments=(str(code), *_)), *_)):
            pass
        case Record(arguments=(_, Record(arguments=(str(code), *_)), tuple(shape), *_)):
            pass
        case _:
            return None
    return (code, shape) if len(shape) <= limits.AXES and all(type(n) is int and n >= 0 for n in shape) else None


class _Skipping:
    """A stream whose long reads give nothing but their length."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    def read(self, count: int) -> bytes | range:
        if count <= limits.MIB:
            return self._stream.read(count)
        self._stream.seek(count, io.SEEK_CUR)
        return range(count)

    def readline(self) -> bytes:
        return self._stream.readline(limits.MIB)


class _Machine:
    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._steps = 0

    def run(self, depth: int = 0) -> Any:
        stack: list[Any] = []
        marks: list[int] = []
        memo: dict[int, Any] = {}

        def take(start: int) -> list[Any]:
            items = stack[start:]
            del stack[start:]
            return items

        for opcode, argument, _ in pickletools.genops(cast(BinaryIO, _Skipping(self._stream))):
            name, self._steps = opcode.name, self._steps + 1
            if self._steps > limits.ESTIMATOR_OPCODES or depth > _DEEPEST:
                raise OverflowError
            if name in ("MEMOIZE", "PUT", "BINPUT", "LONG_BINPUT"):
                memo[len(memo) if argument is None else argument] = stack[-1]
            elif name in ("GET", "BINGET", "LONG_BINGET"):
                stack.append(memo[cast(int, argument)])
            elif name in _VALUES or name.startswith(_VALUE_PREFIXES):
                stack.append(argument)
            elif name in _CONSTANTS:
                stack.append(_CONSTANTS[name])
            elif name in ("EMPTY_LIST", "EMPTY_SET", "EMPTY_DICT"):
                stack.append({} if name == "EMPTY_DICT" else [])
            elif name == "MARK":
                marks.append(len(stack))
            elif name in ("TUPLE", "FROZENSET", *_TUPLES):
                stack.append(tuple(take(-_TUPLES[name] if name in _TUPLES else marks.pop())))
            elif name in ("APPEND", "APPENDS", "ADDITEMS", "SETITEM", "SETITEMS"):
                items = take(marks.pop() if name.endswith("S") else -1 if name == "APPEND" else -2)
                _fill(stack[-1], items)
            elif name in ("GLOBAL", "STACK_GLOBAL"):
                stack.append(Record(".".join(str(argument).split() if name == "GLOBAL" else take(-2))))
            elif name in ("REDUCE", "NEWOBJ"):
                maker, arguments = take(-2)
                stack.append(Record(maker.maker if isinstance(maker, Record) else "", arguments))
            elif name == "BUILD":
                state = stack.pop()
                if isinstance(stack[-1], Record):
                    stack[-1].state = state
                    self._skip_elements(stack[-1], depth)
            elif name not in ("PROTO", "FRAME", "STOP", "READONLY_BUFFER"):
                raise ValueError(name)
        return stack.pop()

    def _skip_elements(self, record: Record, depth: int) -> None:
        """joblib writes an array's elements into the stream, right behind the record that describes them."""
        if not record.maker.endswith("numpy_pickle.NumpyArrayWrapper"):
            return
        code, shape = array_of(record) or ("", ())
        if code.startswith("O"):
            self.run(depth + 1)
            return
        size = int(code[1:]) * (4 if code.startswith("U") else 1)
        if record.get("numpy_array_alignment_bytes") is not None:
            self._stream.read(self._stream.read(1)[0])
        self._stream.seek(abs(size) * prod(shape), io.SEEK_CUR)


def _fill(container: object, items: list[Any]) -> None:
    if isinstance(container, list):
        container += items
    elif isinstance(container, dict):
        container.update(pair for pair in zip(items[::2], items[1::2], strict=True) if isinstance(pair[0], str))
