"""A git revision, seen at the paths of its work tree. Neither that tree nor the index is touched."""

import io
import os
import re
import subprocess
import tempfile
import weakref
from collections import defaultdict
from contextlib import suppress
from typing import IO, BinaryIO, NamedTuple, cast

from tritonlint import limits
from tritonlint.errors import UsageError
from tritonlint.storage.disk import Disk
from tritonlint.storage.files import MOST_LINKS, Kind, is_under
from tritonlint.storage.git import WorkTree
from tritonlint.storage.ranges import stream_over

_LINK_MODE = "120000"
_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\s+oid sha256:(([0-9a-f]{2})([0-9a-f]{2})[0-9a-f]{60})\s")


class _Entry(NamedTuple):
    mode: str
    type: str
    id: str


def _window(file: IO[bytes]) -> BinaryIO:
    """A position of its own in a file that others read too."""

    def read_range(start: int, end: int) -> bytes:
        file.seek(start)
        return file.read(end - start)

    return stream_over(read_range, file.seek(0, os.SEEK_END))


def resolve(tree: WorkTree, name: str) -> str | None:
    """The commit that a name such as origin/main or HEAD~1 stands for."""
    found = tree.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    return found.decode().strip() if found else None


class Revision:
    """What lies outside the work tree is the disk's. A submodule is an empty directory."""

    def __init__(self, tree: WorkTree, commit: str) -> None:
        self._tree = tree
        self._disk = Disk()
        self._root = os.path.realpath(tree.root)
        self._entries = {self._root: _Entry("", "tree", "")}
        self._names: dict[str, list[str]] = defaultdict(list)
        self._contents: dict[str, bytes | IO[bytes]] = {}
        self._reader: subprocess.Popen[bytes] | None = None
        if (listing := tree.ask("ls-tree", "-r", "-t", "-z", "--full-tree", commit)) is None:
            raise UsageError(f"git cannot list the files of {commit}")
        for line in os.fsdecode(listing).split("\0")[:-1]:
            about, _, name = line.partition("\t")
            path = os.path.join(self._root, name)
            self._entries[path] = _Entry(*about.split())
            self._names[os.path.dirname(path)].append(os.path.basename(path))

    def real(self, path: str) -> str:
        if path in self._entries and self._entries[path].mode != _LINK_MODE:
            return path
        found, parts, links = os.sep, path.split(os.sep)[::-1], 0
        while parts:
            below = os.path.normpath(os.path.join(found, parts.pop()))
            if links < MOST_LINKS and (target := self._target(below)):
                found, links = os.sep if os.path.isabs(target) else found, links + 1
                parts += target.split(os.sep)[::-1]
            else:
                found = below
        return found

    def _target(self, path: str) -> str | None:
        with suppress(OSError):
            if not is_under(path, self._root):
                return os.readlink(path)
            if (entry := self._entries.get(path)) and entry.mode == _LINK_MODE:
                with self._blob(entry.id) as stream:
                    return os.fsdecode(stream.read())
        return None

    def is_link(self, path: str) -> bool:
        return self._target(os.path.join(self.real(os.path.dirname(path)), os.path.basename(path))) is not None

    def kind(self, path: str) -> Kind:
        real = self.real(path)
        if not is_under(real, self._root):
            kind = self._disk.kind(real)
        elif (entry := self._entries.get(real)) is None or entry.mode == _LINK_MODE:
            kind = "absent"
        else:
            kind = "file" if entry.type == "blob" else "directory"
        return "dangling" if kind == "absent" and self.is_link(path) else kind

    def names(self, path: str) -> list[str]:
        if not is_under(real := self.real(path), self._root):
            return self._disk.names(real)
        if self.kind(real) != "directory":
            raise NotADirectoryError(0, "the revision has no such directory")
        return sorted(self._names[real], key=os.fsencode)

    def open(self, path: str) -> BinaryIO:
        if not is_under(real := self.real(path), self._root):
            return self._disk.open(real)
        if self.kind(real) != "file":
            raise FileNotFoundError(0, "the revision has no such file")
        stream = self._blob(self._entries[real].id)
        if pointer := _LFS_POINTER.match(stream.read(200)):  # Git LFS keeps what it once pulled
            with suppress(OSError):
                kept = os.path.join(self._root, ".git/lfs/objects", *map(bytes.decode, pointer.group(2, 3, 1)))
                return self._disk.open(kept)
        stream.seek(0)
        return stream

    def work_tree(self, path: str) -> WorkTree | None:
        return None

    def _blob(self, id: str) -> BinaryIO:
        if id not in self._contents:
            self._contents[id] = self._fetch(id)
        content = self._contents[id]
        return io.BytesIO(content) if isinstance(content, bytes) else _window(content)

    def _fetch(self, id: str) -> bytes | IO[bytes]:
        """Git gives a blob only from its start, so a large one waits in a temporary file that has no name."""
        if self._reader is None or self._reader.poll() is not None:
            self._reader = self._tree.start("cat-file", "--batch")
            weakref.finalize(self, self._reader.communicate)
        questions, answers = cast("IO[bytes]", self._reader.stdin), cast("IO[bytes]", self._reader.stdout)
        questions.write(f"{id}\n".encode())
        questions.flush()
        header = answers.readline().split()
        if len(header) != 3:
            raise FileNotFoundError(0, "this clone lacks its content")
        left = int(header[2])
        if left <= limits.MIB:
            return answers.read(left + 1)[:-1]
        spool = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, spool.close)
        while left and (block := answers.read(min(left, limits.MIB))):
            left -= spool.write(block)
        answers.read(1)
        spool.flush()
        return spool
