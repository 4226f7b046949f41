"""Lays models out in a scratch repository, so that a server never touches the user's files."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from tritonlint import limits
from tritonlint.errors import Unreadable
from tritonlint.pbtxt.templates import fill
from tritonlint.pbtxt.tokens import scan
from tritonlint.repository.model import Model
from tritonlint.repository.recognition import CONFIG_NAME
from tritonlint.smoke.surroundings import surroundings
from tritonlint.smoke.verdicts import Untried
from tritonlint.storage.files import File, is_under
from tritonlint.storage.places import Splice

_SMALL = 4 * limits.MIB


def config_text(model: Model, edits: Sequence[Splice] = ()) -> str | None:
    """The selected config with these edits and its placeholders filled, or None if the model has none."""
    if not model.config_file.is_file:
        return None
    text, defines = model.document.source.text, model.settings.define
    for _, start, end, new in edits:
        text = text[:start] + new + text[end:]
    for token in reversed([*scan(text)] if defines else []):
        text = text[: token.start] + fill(token.text, defines, token.kind != "placeholder") + text[token.end :]
    return text


class Stage:
    """A model's code may write beside itself, and newer servers refuse links, so a server gets copies.

    Large files are there only while they are needed. `root` is the repository, which lies as deep below `top` as the
    user's does below the file system's root, so that relative paths lead to the same files.
    """

    def __init__(self, top: str, repository: File) -> None:
        self.top = top
        self.root = top + repository.path.rstrip(os.sep)
        self._large: dict[str, list[tuple[File, str]]] = {}  # by the entry of the stage in which they lie
        self._entries: dict[Model, list[str]] = {}
        os.makedirs(self.root)

    def add(self, model: Model, config: str | None) -> None:
        home = os.path.join(self.root, model.name)
        self._add_entry(model.directory, home)
        self._entries[model] = [home]
        with suppress(FileNotFoundError, IsADirectoryError):
            os.unlink(os.path.join(home, CONFIG_NAME))
        if config is not None:
            with open(os.path.join(home, CONFIG_NAME), "wb") as stream:
                stream.write(config.encode("utf-8", "surrogateescape"))

    def add_surroundings(self) -> None:
        for model, homes in self._entries.items():
            for entry in surroundings(model):
                homes.append(os.path.normpath(os.path.join(self.root, entry.relative_to(model.directory.parent))))
                if is_under(homes[-1], self.top) and not os.path.lexists(homes[-1]):
                    self._add_entry(entry, homes[-1])

    def _add_entry(self, entry: File, home: str) -> None:
        large = self._large[home] = []
        for file in (entry, *entry.walk()):
            target = os.path.normpath(os.path.join(home, file.relative_to(entry)))
            if file.is_directory:
                os.mkdir(target)
            elif file.kind == "dangling":
                os.symlink(os.path.join(self.top, ".absent"), target)
            elif file.is_file:
                with suppress(Unreadable):  # the server then reports it as missing
                    large.append((file, target)) if file.size > _SMALL else _copy(file, target)

    def _large_files(self, models: Iterable[Model]) -> Iterator[tuple[File, str]]:
        for home in {home for model in models for home in self._entries.get(model, ())}:
            yield from self._large.get(home, ())

    def complete(self, models: Iterable[Model]) -> None:
        for file, target in self._large_files(models):
            try:
                _copy(file, target)
            except (OSError, Unreadable) as error:
                help = "set TMPDIR to a directory with room for the model"
                raise Untried(f"{file.name} could not be copied for the server: {error}", help) from error

    def thin(self, models: Iterable[Model]) -> None:
        for _, target in self._large_files(models):
            with suppress(OSError):
                os.unlink(target)


def _copy(file: File, target: str) -> None:
    with file.open() as source, open(target, "wb") as copy:
        shutil.copyfileobj(source, copy, limits.MIB)
    with suppress(OSError):  # a fix may have made the file
        os.chmod(target, 0o755 if os.stat(file.real).st_mode & 0o111 else 0o644)
