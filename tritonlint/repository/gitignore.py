"""Which directories git ignores, worked out without running git."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from tritonlint import limits
from tritonlint.errors import Unreadable
from tritonlint.files import File

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


class IgnoreRules(NamedTuple):
    """The ignore files in force, each with the directory that its patterns start from, innermost first."""

    specs: tuple[tuple[File, GitIgnoreSpec], ...] = ()

    @staticmethod
    def above(directory: File) -> IgnoreRules:
        chain = [directory]
        while not (chain[-1] / ".git").exists:
            if chain[-1].parent == chain[-1]:
                return IgnoreRules()
            chain.append(chain[-1].parent)
        rules = IgnoreRules()._with(chain[-1], ".git/info/exclude")
        for ancestor in reversed(chain[1:]):
            rules = rules.inside(ancestor)
        # A user who names an ignored directory wants it searched.
        return IgnoreRules() if rules.ignores(directory) else rules

    def inside(self, directory: File) -> IgnoreRules:
        return self._with(directory, ".gitignore")

    def _with(self, directory: File, name: str) -> IgnoreRules:
        try:
            lines = (directory / name).read(limits.CONFIG_BYTES).decode("utf-8-sig", "replace").splitlines()
        except Unreadable:
            return self
        from pathspec import GitIgnoreSpec

        spec = GitIgnoreSpec.from_lines([])
        for line in lines:
            with suppress(ValueError):  # git passes over a pattern that it cannot read
                spec += GitIgnoreSpec.from_lines([line])
        return IgnoreRules(((directory, spec), *self.specs))

    def ignores(self, directory: File) -> bool:
        for base, spec in self.specs:
            verdict = spec.check_file(directory.relative_to(base) + "/").include
            if verdict is not None:
                return verdict
        return False
