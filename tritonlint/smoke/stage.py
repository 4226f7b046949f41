"""Lays models out in a scratch repository, so that a server never touches the user's files."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress

from tritonlint import limits
from tritonlint.errors import Unreadable
from tritonlint.pbtxt.templates import fill
from tritonlint.pbtxt.tokens import scan
from tritonlint.repository.model import Model
from tritonlint.repository.recognition import CONFIG_NAME, TEXT_SUFFIXES, is_model, names_in
from tritonlint.smoke.verdicts import Untried
from tritonlint.storage.files import File, is_under

_SMALL = 4 * limits.MIB


def config_text(model: Model) -> str | None:
    """The selected config with its placeholders filled, or None if the model has none."""
    if not model.config_file.is_file:
        return None
    text, defines = model.document.source.text, model.settings.define
    for token in reversed([*scan(text)] if defines else []):
        text = text[: token.start] + fill(token.text, defines, token.kind != "placeholder") + text[token.end :]
    return text


def surroundings(model: Model) -> list[File]:
    """The repository's other entries that a model may reach by a relative path: those that its files name."""
    home = model.repository
    if home.directory.real == os.path.realpath(os.path.expanduser("~")) or model.is_clone:
        return []
    entries = [each for each in home.directory.children() if not each.name.startswith(".") and each != model.directory]
    candidates = {each.name.removesuffix(".py"): each for each in entries if each.kind in ("file", "directory")}
    reached = [each for each in entries if home.strict and each.is_file and each.size <= _SMALL]
    pending = [model.directory]
    while pending:
        origin = pending.pop()
        for file in (origin, *origin.walk()):
            found = [candidates.pop(word) for word in names_in(file) if word in candidates]
            reached += found
            pending += [each for each in found if not is_model(each)]
    return list(dict.fromkeys(reached))


class Stage:
    """A model's code may write beside itself, so it gets copies. Large files are copied only while they are needed.

    With `links`, for a container that gets them read-only, large files are linked, and `linked` has what to mount.
    """

    def __init__(self, root: str, links: bool) -> None:
        self.root = root
        self.links = links
        self.linked: set[str] = set()
        self._large: dict[str, list[tuple[File, str]]] = {}  # by the entry of the stage in which they lie
        self._entries: dict[Model, list[str]] = {}
        os.makedirs(root)

    def add(self, model: Model, config: str | None) -> None:
        self._add_entry(model.directory, model.name)
        self._entries[model] = [model.name]
        target = os.path.join(self.root, model.name, CONFIG_NAME)
        with suppress(FileNotFoundError, IsADirectoryError):
            os.unlink(target)
        if config is not None:
            with open(target, "wb") as stream:
                stream.write(config.encode("utf-8", "surrogateescape"))

    def add_surroundings(self) -> None:
        for model, names in self._entries.items():
            for entry in surroundings(model):
                names.append(entry.name)
                if not os.path.lexists(os.path.join(self.root, entry.name)):
                    self._add_entry(entry, entry.name)

    def _add_entry(self, entry: File, name: str) -> None:
        large = self._large[name] = []
        for file in (entry, *entry.walk()):
            target = os.path.normpath(os.path.join(self.root, name, file.relative_to(entry)))
            if file.is_directory:
                os.mkdir(target)
            elif file.kind == "dangling":
                os.symlink(os.path.join(self.root, ".absent"), target)
            elif file.is_file:
                with suppress(Unreadable):  # the server then reports it as missing
                    if self.links and (file.size > _SMALL or _lies_with_large_onnx(file)):
                        os.symlink(file.real, target)
                        self.linked.add(entry.real if is_under(file.real, entry.real) else file.real)
                    elif file.size > _SMALL:
                        large.append((file, target))
                    else:
                        _copy(file, target)

    def _large_files(self, models: Iterable[Model]) -> Iterator[tuple[File, str]]:
        for name in {name for model in models for name in self._entries.get(model, ())}:
            yield from self._large.get(name, ())

    def complete(self, models: Iterable[Model]) -> None:
        for file, target in self._large_files(models):
            try:
                _copy(file, target)
            except (OSError, Unreadable) as error:
                help = "set TMPDIR to a directory with room for the model, or use --image"
                raise Untried(f"{file.name} could not be copied for the server: {error}", help) from error

    def thin(self, models: Iterable[Model]) -> None:
        for _, target in self._large_files(models):
            with suppress(OSError):
                os.unlink(target)


def _copy(file: File, target: str) -> None:
    with file.open() as source, open(target, "wb") as copy:
        shutil.copyfileobj(source, copy, limits.MIB)
    with suppress(OSError):  # a fix may have made the file
        os.chmod(target, os.stat(file.real).st_mode & 0o111 | 0o644)


def _lies_with_large_onnx(file: File) -> bool:
    """ONNX Runtime wants external data in the graph's real directory, so such files are linked all together."""
    files = (
        [child for child in file.parent.children() if child.is_file] if not file.name.endswith(TEXT_SUFFIXES) else []
    )
    return any(each.name.endswith(".onnx") for each in files) and any(each.size > _SMALL for each in files)
