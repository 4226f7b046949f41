"""From the paths that a user names to the models to lint."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from tritonlint import limits
from tritonlint.errors import Unreadable, UsageError
from tritonlint.files import File, Storage, relative_path
from tritonlint.pbtxt.tokens import scan
from tritonlint.repository.gitignore import IgnoreRules
from tritonlint.repository.lock import LOCK_NAME
from tritonlint.repository.model import CONFIG_NAME, Repository, holds_artifact
from tritonlint.settings import Settings
from tritonlint.triton.backends import SUFFIXES
from tritonlint.triton.schema import config_schema
from tritonlint.triton.versions import intended_version, is_version_name

_ARTIFACT_SUFFIXES = tuple(suffix for backend in SUFFIXES if backend != "python" for suffix in SUFFIXES[backend])
_DEEPEST_FILE = 8  # how far above a named file its model may lie


class Target(NamedTuple):
    """A repository, with the names of the models to lint in it and its entries that are not models."""

    repository: Repository
    models: list[str]
    strays: list[File]


def is_model(directory: File) -> bool:
    """Whether a directory holds a config, a lock, or a version with a known artifact."""
    children = directory.children()
    versions = [child for child in children if is_version_name(child.name) and child.is_directory]
    if any(child.name == CONFIG_NAME for child in children):
        if versions:
            return True
        # A config also strays into a version directory, and into the repository itself.
        in_version = is_version_name(directory.name) and directory.parent.name not in ("", "models", "model_repository")
        return not in_version and not any((child / CONFIG_NAME).exists and _has_versions(child) for child in children)
    if any(child.name == LOCK_NAME for child in children):
        return True
    return any(holds_artifact(version) or _holds_misplaced_config(version) for version in versions)


def _has_versions(directory: File) -> bool:
    return any(is_version_name(child.name) for child in directory.subdirectories())


def _holds_misplaced_config(version: File) -> bool:
    return (version / CONFIG_NAME).exists and not _has_versions(version)


def is_meant_as_model(directory: File) -> bool:
    """Whether a directory that is not a model was plainly meant to be one."""
    return any(
        child.name.lower().startswith("config.pb")
        or (child.name.endswith(_ARTIFACT_SUFFIXES) and child.name.startswith("model."))
        or (child.name == "configs" and any(file.name.endswith(".pbtxt") for file in child.children()))
        or (is_version_name(child.name) and child.is_directory and not child.children())
        or (intended_version(child.name) is not None and _holds_weights(child))
        for child in directory.children()
    )


def _holds_weights(directory: File) -> bool:
    return holds_artifact(directory) or any(file.name.endswith(_ARTIFACT_SUFFIXES) for file in directory.children())


def _is_foreign_config(file: File) -> bool:
    """Whether a config.pbtxt belongs to another program, such as TensorFlow Serving."""
    try:
        text = file.read(limits.CONFIG_BYTES).decode("utf-8", "replace")
    except Unreadable:
        return False
    depth, foreign = 0, False
    for token in scan(text):
        depth += (token.text in ("{", "[")) - (token.text in ("}", "]"))
        if token.kind == "word" and depth == 0:
            if token.text in config_schema().fields:
                return False
            foreign = True
    return foreign and "\0" not in text


def discover(paths: Sequence[str], settings: Settings, storage: Storage) -> list[Target]:
    """With no paths, search the current directory; finding nothing is then no error."""
    finder = _Finder(settings)
    for path in paths:
        finder.add_path(path, File(os.path.abspath(path), storage))
    if not paths:
        here = File(os.getcwd(), storage)
        finder.add_search([here] if _has_versions(here) and is_model(here) else list(finder.search(here)))
    targets = sorted(finder.targets.values(), key=lambda target: target.repository.directory.path)
    named = [target.repository for target in targets if target.repository.strict]
    for repository in named:
        repository.peers = named
    return [target._replace(models=sorted(set(target.models))) for target in targets]


class _Finder:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.targets: dict[File, Target] = {}

    def target(self, directory: File) -> Target:
        if directory not in self.targets:
            self.targets[directory] = Target(Repository(directory, self.settings), [], [])
        return self.targets[directory]

    def excluded(self, file: File) -> bool:
        if not self.settings.exclude:
            return False
        relative = relative_path(file.path, os.getcwd())
        names = [relative, file.path, *relative.split("/")]
        globs = [glob.removeprefix("./").removesuffix("/**").rstrip("/") for glob in self.settings.exclude]
        globs += [glob.removeprefix("**/") for glob in globs]
        return any(fnmatchcase(name, glob) or fnmatchcase(name, glob + "/*") for glob in globs for name in names)

    def add_model(self, directory: File) -> None:
        if not self.excluded(directory):
            self.target(directory.parent).models.append(directory.name)

    def add_path(self, path: str, file: File) -> None:
        if not file.exists:
            raise UsageError(f"{path} does not exist")
        if file.kind == "forbidden" or (file.is_directory and file.listing_error()):
            raise UsageError(f"{path} cannot be read: {file.listing_error()}")
        children = file.subdirectories()
        if is_model(file):
            self.add_model(file)
        elif any(map(is_model, children)):
            self.add_repository(file)
        elif owner := self.owner(file):
            self.add_model(owner)
        elif found := list(self.search(file)):
            self.add_search(found)
        elif any(is_meant_as_model(child) for child in children if intended_version(child.name) is None):
            self.add_repository(file)
        elif is_meant_as_model(file):
            self.add_model(file)
        elif not self.settings.exclude or not any(_Finder(Settings()).search(file)):
            raise UsageError(
                f"no model in {path}: a model is a directory with a {CONFIG_NAME}, or with a file such as 1/model.onnx"
            )

    def owner(self, file: File) -> File | None:
        """The model in which a file or directory lies."""
        for _ in range(_DEEPEST_FILE):
            if (file / ".git").exists or file.parent == file:
                break
            file = file.parent
            if is_model(file):
                return file
        return None

    def add_repository(self, directory: File) -> None:
        target = self.target(directory)
        if target.repository.strict:
            return
        target.repository.strict = True
        for child in directory.children():
            if self.excluded(child) or child.kind in ("file", "special"):
                continue
            if is_model(child) or is_meant_as_model(child):
                target.models.append(child.name)
            else:
                target.strays.append(child)

    def add_search(self, models: list[File]) -> None:
        for model in models:
            self.add_model(model)
        found = [
            self.targets[parent].repository
            for parent in dict.fromkeys(m.parent for m in models)
            if parent in self.targets
        ]
        for repository in found:
            repository.neighbours = found

    def search(self, root: File) -> Iterator[File]:
        pending = [(root, IgnoreRules.above(root))]
        while pending:
            directory, rules = pending.pop()
            rules = rules.inside(directory)
            for child in directory.subdirectories():
                if child.name.startswith(".") or self.excluded(child) or rules.ignores(child):
                    continue
                if child.listing_error():
                    self.target(directory).strays.append(child)
                elif is_model(child) and not _is_foreign_config(child / CONFIG_NAME):
                    yield child
                elif not child.is_link and not (child / "pyvenv.cfg").exists:
                    pending.append((child, rules))
