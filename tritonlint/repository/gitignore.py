"""Which directories .gitignore files cover, for a tree in which git cannot be asked."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from tritonlint import limits
from tritonlint.errors import Unreadable
from tritonlint.storage.files import File

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


class IgnoreRules:
    def __init__(self) -> None:
        self._specs: dict[File, GitIgnoreSpec | None] = {}

    def ignores(self, directory: File, root: File) -> bool:
        """By the ignore files up to the top of the work tree, or else up to `root`. The innermost decides."""
        top = tree.root if (tree := root.work_tree) else root.path
        base = directory
        while base.path != top:
            base = base.parent
            if base not in self._specs:
                self._specs[base] = read_patterns(base / ".git/info/exclude", base / ".gitignore")
            spec = self._specs[base]
            if spec and (verdict := spec.check_file(directory.relative_to(base) + "/").include) is not None:
                return verdict
        return False


def read_patterns(*files: File) -> GitIgnoreSpec | None:
    lines = []
    for file in files:
        with suppress(Unreadable):
            lines += file.read(limits.CONFIG_BYTES).decode("utf-8-sig", "replace").splitlines() if file.is_file else []
    if not lines:
        return None
    from pathspec import GitIgnoreSpec

    patterns: list[Any] = []
    for line in lines:
        with suppress(ValueError):  # git passes over a pattern that it cannot read
            patterns += GitIgnoreSpec.from_lines([line]).patterns
    return GitIgnoreSpec(patterns)
