"""Streams over whatever can be read a range at a time, and a cache for ranges that are dear."""

import io
import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from itertools import groupby
from typing import Any, BinaryIO, cast

from tritonlint import limits

ReadRange = Callable[[int, int], bytes]  # from a start to an end; fewer bytes only where the data ends

_CACHE_BYTES = 32 * limits.MIB


class _Stream(io.RawIOBase):
    def __init__(self, read_range: ReadRange, size: int) -> None:
        self._read_range = read_range
        self._size = size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if (position := offset + (0, self._position, self._size)[whence]) < 0:
            raise OSError("a position before the start of the file")
        self._position = position
        return position

    def read(self, size: int | None = -1) -> bytes:
        end = self._size if size is None or size < 0 else min(self._position + size, self._size)
        data = self._read_range(self._position, end) if end > self._position else b""
        self._position += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def stream_over(read_range: ReadRange, size: int) -> BinaryIO:
    return cast(BinaryIO, _Stream(read_range, size))


class BlockCache:
    """Keeps the blocks that were used last, of any number of files. Threads may share it."""

    def __init__(self, block_bytes: int) -> None:
        self._block_bytes = block_bytes
        self._blocks: OrderedDict[tuple[Hashable, int], bytes] = OrderedDict()
        self._lock = threading.Lock()

    def over(self, key: Hashable, fetch: ReadRange, most_ahead: int = 0) -> ReadRange:
        """`fetch` through the cache. While reads follow on each other, it reads further ahead, up to `most_ahead`."""
        width, streak_start, streak_end = self._block_bytes, 0, 0

        def fetch_blocks(first: int, last: int) -> dict[int, bytes]:
            nonlocal streak_start, streak_end
            streak_start = streak_start if first == streak_end else first
            streak_end = last + 1 + min((first - streak_start) // 2, most_ahead // width)
            data = fetch(first * width, streak_end * width)
            return {first + at // width: data[at : at + width] for at in range(0, len(data), width)}

        def read_range(start: int, end: int) -> bytes:
            wanted = range(start // width, (end - 1) // width + 1)
            with self._lock:
                found = {number: self._blocks[key, number] for number in wanted if (key, number) in self._blocks}
            for is_found, run in groupby(wanted, set(found).__contains__):
                if not is_found and (numbers := [number for number in run if number not in found]):
                    found |= fetch_blocks(numbers[0], numbers[-1])
            self._keep(key, found)
            return b"".join(found.get(number, b"") for number in wanted)[start % width :][: end - start]

        return read_range

    def _keep(self, key: Hashable, blocks: dict[int, bytes]) -> None:
        with self._lock:
            for number, block in blocks.items():
                self._blocks[key, number] = block
                self._blocks.move_to_end((key, number))
            while len(self._blocks) * self._block_bytes > _CACHE_BYTES:
                self._blocks.popitem(last=False)
