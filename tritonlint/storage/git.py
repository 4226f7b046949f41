"""What git knows of a work tree. Only plumbing is used that runs no hook or filter, and fetches nothing."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import takewhile
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from subprocess import Popen

_SAFE = ("-c", "core.fsmonitor=false", "-c", "protocol.allow=never", "--no-optional-locks")
_OF_ONE_TREE = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
_PATIENCE_SECONDS = 120


class WorkTree:
    """All paths are absolute. Where git is absent or refuses the tree, `obstacle` says so and every answer is empty."""

    def __init__(self, root: str) -> None:
        self.root = root
        self._complaint = ""
        self._ignored: dict[str, bool] = {}

    @property
    def _environment(self) -> dict[str, str]:
        # A hook's variables describe the commit being made, in the tree where the hook was started.
        own = os.path.realpath(os.getcwd()) == os.path.realpath(self.root)
        environment = {name: value for name, value in os.environ.items() if own or name not in _OF_ONE_TREE}
        return environment | {"GIT_CEILING_DIRECTORIES": os.path.dirname(os.path.realpath(self.root))}

    def start(self, *arguments: str) -> "Popen[bytes]":
        """A command that goes on answering."""
        from subprocess import DEVNULL, PIPE, Popen

        words = ["git", *_SAFE, *arguments]
        return Popen(words, cwd=self.root, env=self._environment, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)

    def ask(self, *arguments: str, given: bytes = b"") -> bytes | None:
        import subprocess

        try:
            done = subprocess.run(
                ["git", *_SAFE, *arguments],
                cwd=self.root,
                env=self._environment,
                input=given,
                capture_output=True,
                timeout=_PATIENCE_SECONDS,
                check=False,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            self._complaint = "git is not installed" if isinstance(error, FileNotFoundError) else str(error)
            return None
        self._complaint = os.fsdecode(done.stderr).partition("\n")[0].removeprefix("fatal: ")
        return done.stdout if done.returncode in (0, 1) else None

    def _paths(self, output: bytes | None) -> list[str]:
        return [os.path.normpath(os.path.join(self.root, name)) for name in os.fsdecode(output or b"").split("\0")[:-1]]

    @cached_property
    def _index(self) -> list[str] | str:
        """Each entry is a tag, a space and a path; the tag R marks one that is gone from the disk."""
        output = self.ask("ls-files", "-z", "-t", "--cached", "--deleted")
        return self._complaint if output is None else os.fsdecode(output).split("\0")[:-1]

    @property
    def obstacle(self) -> str | None:
        return self._index if isinstance(self._index, str) else None

    def _tagged(self, tag: str) -> set[str]:
        entries = () if isinstance(self._index, str) else self._index
        return {os.path.join(self.root, entry[2:].replace("/", os.sep)) for entry in entries if entry.startswith(tag)}

    @cached_property
    def files(self) -> set[str]:
        """The files that the next commit will have."""
        return self._tagged("") - self._tagged("R")

    @cached_property
    def directories(self) -> set[str]:
        return ancestors(self.files)

    def tracks(self, path: str) -> bool:
        return path in self.files or path in self.directories

    @cached_property
    def deleted(self) -> set[str]:
        """The files that the last commit had, and that are gone from the index or from the disk."""
        if self.obstacle is not None:
            return set()
        staged = self.ask(
            "diff-index", "--cached", "--no-renames", "--diff-filter=D", "--name-only", "-z", "HEAD", "--"
        )
        return {*self._paths(staged), *self._tagged("R")}

    def ignored(self, paths: Iterable[str]) -> set[str]:
        """Those of the paths, present or not, that an ignore pattern covers. A directory that is absent ends in /."""
        paths = list(paths)
        if new := [path for path in paths if path not in self._ignored]:
            given = os.fsencode("".join(f".{path[len(self.root.rstrip(os.sep)) :]}\0" for path in new))
            found = set(self._paths(self.ask("check-ignore", "--no-index", "-z", "--stdin", given=given)))
            self._ignored |= {path: os.path.normpath(path) in found for path in new}
        return {path for path in paths if self._ignored[path]}

    def committed(self, path: str) -> bytes:
        """A file as the last commit had it."""
        return self.ask("cat-file", "blob", f"HEAD:{os.path.relpath(path, self.root).replace(os.sep, '/')}") or b""


def lineage(path: str) -> Iterator[str]:
    """A path, and the directories above it from the nearest on."""
    yield path
    while path != (path := os.path.dirname(path)):
        yield path


def ancestors(paths: Iterable[str]) -> set[str]:
    """Every directory above one of the paths."""
    found: set[str] = set()
    for path in paths:
        found.update(takewhile(lambda above: above not in found, lineage(os.path.dirname(path))))
    return found
