"""A repository with changes laid over it, so that fixes can be linted, shown and tried before anything is written."""

from __future__ import annotations

import io
import os
from typing import BinaryIO, NamedTuple

from tritonlint.files import Kind, Storage, is_under
from tritonlint.git import ancestors


class Rewrite(NamedTuple):
    """`path` is where the file stood when it was read."""

    path: str
    before: bytes
    after: bytes


class Overlay(Storage):
    def __init__(self) -> None:
        super().__init__()
        self.rewrites: dict[str, Rewrite] = {}  # by real path, since links may lead to one file
        self.moves: list[tuple[str, str]] = []
        self.directories: list[str] = []
        self.files: list[str] = []  # new and empty

    def locate(self, path: str) -> str:
        """The empty string for a path that has been moved away."""
        for origin, target in reversed(self.moves):
            if is_under(path, target):
                path = origin + path[len(target) :]
            elif is_under(path, origin):
                return ""
        return path

    def kind(self, path: str) -> Kind:
        return (
            "directory"
            if path in self.directories
            else "file"
            if path in self.files
            else super().kind(self.locate(path))
        )

    def names(self, path: str) -> list[str]:
        if not (self.moves or self.directories or self.files):
            return super().names(path)
        on_disk = [] if path in self.directories else super().names(self.locate(path))
        added = [*self.directories, *self.files, *(target for _, target in self.moves)]
        names = {*on_disk, *(os.path.basename(new) for new in added if os.path.dirname(new) == path)}
        return sorted((name for name in names if self.kind(os.path.join(path, name)) != "absent"), key=os.fsencode)

    def open(self, path: str) -> BinaryIO:
        if path in self.files:
            return io.BytesIO()
        rewrite = self.rewrites.get(os.path.realpath(self.locate(path))) if self.rewrites else None
        return io.BytesIO(rewrite.after) if rewrite else super().open(path)

    def rewrite(self, path: str, before: bytes, after: bytes) -> None:
        real = os.path.realpath(self.locate(path))
        self.rewrites[real] = self.rewrites.get(real, Rewrite(self.locate(path), before, after))._replace(after=after)

    def within(self, paths: set[str]) -> Overlay:
        """Only the changes at or under one of `paths`."""

        def kept(path: str) -> bool:
            return not paths.isdisjoint([path, *ancestors([path])])

        part = Overlay()
        part.rewrites = {real: rewrite for real, rewrite in self.rewrites.items() if kept(rewrite.path) or kept(real)}
        part.moves = [move for move in self.moves if kept(move[0])]
        part.directories = [path for path in self.directories if kept(path)]
        part.files = [path for path in self.files if kept(path)]
        return part
