"""Reads a protobuf file's structure and seeks past its bulk."""

import os
from collections.abc import Callable
from typing import Any, BinaryIO

from tritonlint import limits
from tritonlint.errors import OverLimit

_SMALL = 1024  # a field up to this size is copied without a look inside
_WINDOW = 4096
_FIXED_WIDTHS = {1: 8, 5: 4}


class Malformed(Exception):
    """The bytes are not protobuf, or end too early."""

    def __init__(self, truncated: bool = False) -> None:
        self.truncated = truncated


def skim(stream: BinaryIO, descriptor: Any, is_bulk: Callable[[Any], bool]) -> bytes:
    """The message in `stream`, without the large values of the fields for which `is_bulk` holds."""
    return _Skimmer(stream, is_bulk).message(descriptor, 0, stream.seek(0, os.SEEK_END), 0)


class _Skimmer:
    def __init__(self, stream: BinaryIO, is_bulk: Callable[[Any], bool]) -> None:
        self.stream = stream
        self.is_bulk = is_bulk
        self.window = b""
        self.window_start = 0
        self.kept = 0
        self.fields = 0

    def varint(self, position: int) -> tuple[int, int]:
        """The number at a position, and the position after it."""
        offset = position - self.window_start
        if not 0 <= offset <= len(self.window) - 10:
            self.stream.seek(position)
            self.window, self.window_start, offset = self.stream.read(_WINDOW), position, 0
        value = 0
        for index, byte in enumerate(self.window[offset : offset + 10]):
            value |= (byte & 0x7F) << (7 * index)
            if byte < 0x80:
                return value, position + index + 1
        raise Malformed

    def copy(self, start: int, end: int) -> bytes:
        self.kept += end - start
        if self.kept > limits.GRAPH_BYTES:
            raise OverLimit(
                f"without its weights, the graph is over the limit of {limits.GRAPH_BYTES // limits.MIB} MiB"
            )
        self.stream.seek(start)
        return self.stream.read(end - start)

    def message(self, descriptor: Any, start: int, end: int, depth: int) -> bytes:
        if depth > limits.GRAPH_NESTING:
            raise OverLimit(f"the graph is nested deeper than the limit of {limits.GRAPH_NESTING} levels")
        parts = []
        position = uncopied = start
        while position < end:
            self.fields += 1
            if self.fields > limits.GRAPH_FIELDS:
                raise OverLimit(f"the graph is over the limit of {limits.GRAPH_FIELDS:,} fields")
            field_start = position
            tag, position = self.varint(position)
            if tag < 8 or tag & 7 not in (0, 1, 2, 5):
                raise Malformed
            if tag & 7 != 2:
                position = self.varint(position)[1] if tag & 7 == 0 else position + _FIXED_WIDTHS[tag & 7]
                continue
            length, body = self.varint(position)
            position = body + length
            field = descriptor.fields_by_number.get(tag >> 3) if length > _SMALL or position > end else None
            if position > end:
                raise Malformed(truncated=depth == 0 and field is not None and field.message_type is not None)
            if length <= _SMALL:
                continue
            if field is None or self.is_bulk(field):
                parts.append(self.copy(uncopied, field_start))
                uncopied = position
            elif field.message_type is not None:
                parts.append(self.copy(uncopied, field_start))
                inner = self.message(field.message_type, body, position, depth + 1)
                parts += [_varint_bytes(tag), _varint_bytes(len(inner)), inner]
                uncopied = position
        if position > end:
            raise Malformed
        return b"".join([*parts, self.copy(uncopied, end)])


def _varint_bytes(value: int) -> bytes:
    groups = [(value >> shift) & 0x7F for shift in range(0, max(value.bit_length(), 1), 7)]
    return bytes([*(group | 0x80 for group in groups[:-1]), groups[-1]])
