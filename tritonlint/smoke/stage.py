"""Lays models out in a scratch repository, so that a server never touches the user's files."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress

from tritonlint import limits
from tritonlint.errors import Unreadable
from tritonlint.files import File
from tritonlint.pbtxt.tokens import fill, scan
from tritonlint.repository.model import CONFIG_NAME, Model

_LARGEST_COPY = 4 * limits.MIB
_SKIPPED = ("__pycache__",)


def walk(directory: File, ancestors: tuple[str, ...] = ()) -> Iterator[File]:
    """Everything under a directory, parents first, following links but not loops."""
    real = os.path.realpath(directory.local)
    for child in directory.children() if real not in ancestors else ():
        if child.name not in _SKIPPED:
            yield child
            if child.is_directory:
                yield from walk(child, (*ancestors, real))


def config_text(model: Model) -> str | None:
    """The selected config with its placeholders filled, or None if the model has none."""
    if not model.config_file.is_file:
        return None
    text, defines = model.document.source.text, model.settings.define
    return (
        "".join(fill(token.text, defines, quoted=token.kind != "placeholder") for token in scan(text))
        if defines
        else text
    )


class Stage:
    """Small files are copied and weights are linked. `linked` collects what the links lead to."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.linked: set[str] = set()
        os.makedirs(root)

    def add(self, model: Model, config: str | None) -> None:
        home = os.path.join(self.root, model.name)
        os.mkdir(home)
        for file in walk(model.directory):
            target = os.path.join(home, file.relative_to(model.directory))
            if file.is_directory:
                os.mkdir(target)
            elif file.kind == "dangling":
                os.symlink(os.path.join(self.root, ".absent"), target)
            elif file.is_file and file != model.directory / CONFIG_NAME:
                with suppress(Unreadable):  # the server then reports it as missing
                    self._place(file, target)
        if config is not None:
            with open(os.path.join(home, CONFIG_NAME), "wb") as stream:
                stream.write(config.encode("utf-8", "surrogateescape"))

    def add_surroundings(self, repository: File) -> None:
        """Link the repository's other entries, which a model may reach by a relative path."""
        for entry in repository.children():
            target = os.path.join(self.root, entry.name)
            if entry.kind in ("file", "directory") and not os.path.lexists(target):
                self._link(entry, target)

    def _place(self, file: File, target: str) -> None:
        if file.size > _LARGEST_COPY or (not file.name.endswith(".py") and _has_large_onnx(file.parent)):
            self._link(file, target)
        else:
            with open(target, "wb") as stream:
                stream.write(file.read(_LARGEST_COPY))

    def _link(self, file: File, target: str) -> None:
        real = os.path.realpath(file.local)
        os.symlink(real, target)
        self.linked.add(real)


def _has_large_onnx(directory: File) -> bool:
    """ONNX Runtime wants external data in the graph's real directory, so such files are linked all together."""
    files = [child for child in directory.children() if child.is_file]
    return any(file.name.endswith(".onnx") for file in files) and any(file.size > _LARGEST_COPY for file in files)
