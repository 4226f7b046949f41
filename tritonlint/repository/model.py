"""A model and the repository that holds it. Everything is read on first use."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar

from tritonlint import limits
from tritonlint.artifacts.pointers import Pointer, find_pointer, lfs_pointer
from tritonlint.backends import adapter_for
from tritonlint.backends.base import Deployment
from tritonlint.errors import Unknown, Unreadable
from tritonlint.files import File
from tritonlint.pbtxt.parser import parse
from tritonlint.pbtxt.tree import Document, Node
from tritonlint.places import Source
from tritonlint.repository.lock import LOCK_NAME, Locked, read_lock
from tritonlint.repository.version import Version
from tritonlint.settings import Settings, settings_for_model
from tritonlint.triton.backends import BACKEND_OF_FILE, Choice, choose_backend
from tritonlint.triton.releases import find_release
from tritonlint.triton.schema import config_schema
from tritonlint.triton.versions import is_version_name, served_versions

CONFIG_NAME = "config.pbtxt"
T = TypeVar("T")


class Model:
    """Properties raise Unknown where the files do not give an answer."""

    def __init__(self, directory: File, repository: Repository) -> None:
        self.directory = directory
        self.name = directory.name
        self.repository = repository
        self.settings = settings_for_model(repository.settings, self.name)
        self.release = find_release(self.settings.triton_version)
        self._derived: dict[Any, Any] = {}

    def derived(self, compute: Callable[[Model], T]) -> T:
        """`compute(self)`, worked out once for all the rules that ask."""
        if compute not in self._derived:
            self._derived[compute] = compute(self)
        result: T = self._derived[compute]
        return result

    @property
    def is_checkout(self) -> bool:
        """Whether a build will still complete this directory."""
        return self.settings.artifacts == "optional"

    @property
    def auto_complete(self) -> bool:
        return not self.settings.disable_auto_complete_config and self.release.tag >= "22.07"

    @cached_property
    def config_file(self) -> File:
        if name := self.settings.model_config_name:
            named = self.directory / f"configs/{name}.pbtxt"
            if named.exists and self.release.tag >= "24.05":
                return named
        return self.directory / CONFIG_NAME

    @cached_property
    def _config_content(self) -> bytes | Pointer | Unreadable:
        if not self.config_file.is_file and (pointer := find_pointer(self.config_file)):
            return pointer
        try:
            data = self.config_file.read(limits.CONFIG_BYTES) if self.config_file.exists else b""
        except Unreadable as damage:
            return damage
        return lfs_pointer(data) or data

    @property
    def config_obstacle(self) -> Pointer | Unreadable | None:
        return None if isinstance(self._config_content, bytes) else self._config_content

    @cached_property
    def document(self) -> Document:
        content = self._config_content
        source = Source(self.config_file, content if isinstance(content, bytes) else b"")
        document = parse(source, config_schema(), self.settings.define)
        document.root.hidden |= self.config_obstacle is not None
        return document

    @cached_property
    def config(self) -> Node:
        """The config as written; an empty one if there is no file."""
        return self.document.root

    @cached_property
    def server_choice(self) -> Choice:
        stated = [self.config.fields.get(name) for name in ("backend", "platform", "default_model_filename")]
        if self.config.hidden and not (stated[0] or stated[1]):
            raise Unknown
        backend, platform, filename = ("" if node is None else node.text for node in stated)
        choice = choose_backend(backend, platform, filename, self.directory)
        if not any(choice) and self.is_checkout and isinstance(self.lock, dict) and self.lock:
            return choose_backend(self.lock[min(self.lock)].backend, "", "", self.directory)  # as the files would tell
        return choice

    @cached_property
    def choice(self) -> Choice:
        """The server's choice, unless the files show a Python model under another backend's name.

        That mistake gets one finding, and the model is otherwise checked as what it is.
        """
        choice = self.server_choice
        if choice.backend == "python" or choice.filename not in BACKEND_OF_FILE or "runtime" in self.config.fields:
            return choice
        if self.is_checkout and choice.backend != "pytorch":  # a build may still add the real artifact
            return choice
        directories = [self.directory / str(number) for number in self.served_numbers]
        if (
            directories
            and all(_holds_only_python_model(directory, choice.filename) for directory in directories)
            and not self.lock
        ):
            return Choice("python", "", "model.py")
        return choice

    @property
    def is_ensemble(self) -> bool:
        """Whether the author meant an ensemble, however the config says so."""
        return "ensemble_scheduling" in self.config.fields or "ensemble" in (
            self.config["platform"].value,
            self.config["backend"].value,
        )

    @cached_property
    def backend(self) -> str:
        """The backend's name, or "ensemble"."""
        if self.is_ensemble:
            return "ensemble"
        if not self.choice.backend:
            raise Unknown
        return self.choice.backend

    @cached_property
    def lock(self) -> dict[int, Locked] | Unreadable:
        file = self.directory / LOCK_NAME
        try:
            return read_lock(file) if LOCK_NAME in (child.name for child in self.children) else {}
        except Unreadable as damage:
            return damage

    @cached_property
    def children(self) -> list[File]:
        return self.directory.children()

    @cached_property
    def version_numbers(self) -> list[int]:
        """Every version that has a directory, served or not."""
        return sorted(int(child.name) for child in self.children if is_version_name(child.name) and child.is_directory)

    @cached_property
    def served_numbers(self) -> list[int]:
        """In a checkout, a version that only the lock file records counts too: git keeps no empty directory."""
        locked = self.lock if isinstance(self.lock, dict) and self.is_checkout else {}
        return served_versions(self.config, {*self.version_numbers, *locked})

    @cached_property
    def versions(self) -> list[Version]:
        """The served versions, oldest first. None for an ensemble, which has no artifact."""
        return [] if self.is_ensemble else [self._version(number) for number in self.served_numbers]

    def _version(self, number: int) -> Version:
        directory = self.directory / str(number)
        deployment = Deployment(directory, self.config, self.choice, self.release, self.settings.path_map)
        locked = self.lock.get(number) if isinstance(self.lock, dict) else None
        return Version(number, deployment, adapter_for(self.backend), self.auto_complete, locked)

    @cached_property
    def latest(self) -> Version:
        """The newest served version; if there is none, the version 1 that a build would add."""
        return self.versions[-1] if self.versions else self._version(1)

    @cached_property
    def effective(self) -> Node:
        """The config after auto-complete, as other models and clients see it."""
        if self.is_ensemble:
            return self.config
        try:
            return self.latest.config
        except Unknown:
            absent = [name for name in ("input", "output", "max_batch_size") if name not in self.config.fields]
            return self.config.filled(dict.fromkeys(absent))

    @property
    def cross_checked(self) -> bool:
        """Whether the config was compared with every served artifact; for an ensemble, with steps that were."""
        try:
            if self.is_ensemble:
                names = [step["model_name"].text for step in self.config["ensemble_scheduling"]["step"].complete]
                steps = [self.repository.find(name) for name in names]
                return bool(steps) and all(step and (step.is_ensemble or step.cross_checked) for step in steps)
            return bool(self.versions) and not self.config.hidden and all(v.pairing.pairs for v in self.versions)
        except Unknown:
            return False


class Repository:
    """A directory of models.

    `strict` means that the user named it, so every subdirectory must be a model.
    `peers` are the repositories of the same server; `neighbours` were merely found by the same search.
    """

    def __init__(self, directory: File, settings: Settings, strict: bool = False) -> None:
        self.directory = directory
        self.settings = settings
        self.strict = strict
        self.peers: Sequence[Repository] = ()
        self.neighbours: Sequence[Repository] = ()
        self._models: dict[str, Model] = {}

    def model(self, name: str) -> Model:
        if name not in self._models:
            self._models[name] = Model(self.directory / name, self)
        return self._models[name]

    def release_model(self, name: str) -> None:
        """Free what was read of a model, so that memory does not grow with the repository."""
        self._models.pop(name, None)

    def holds(self, name: str) -> bool:
        return name not in ("", ".", "..") and "/" not in name and (self.directory / name).is_directory

    def find(self, name: str) -> Model | None:
        """The model that the server would know by this name."""
        return next((home.model(name) for home in (self, *self.peers) if home.holds(name)), None)

    @cached_property
    def names(self) -> list[str]:
        """The names of all models on the server."""
        return [child.name for home in dict.fromkeys((self, *self.peers)) for child in home.directory.subdirectories()]

    @cached_property
    def quoted_names(self) -> dict[str, set[str]]:
        """Each string in the models' configs and Python files, with the models in which it stands."""
        mentions: dict[str, set[str]] = {}
        for home in dict.fromkeys((self, *self.peers, *self.neighbours)):
            for directory in home.directory.subdirectories():
                scripts = [file for version in directory.subdirectories() for file in version.children()]
                for file in (directory / CONFIG_NAME, *(file for file in scripts if file.name.endswith(".py"))):
                    try:
                        text = file.read(limits.CONFIG_BYTES).decode("utf-8", "surrogateescape")
                    except Unreadable:
                        continue
                    called = re.sub(r"(?m)^name\s*:.*", "", text)
                    for name in re.findall(r"""(?=["']([^"'\n]{1,255})["'])""", called):
                        mentions.setdefault(name, set()).add(directory.name)
        return mentions


def holds_artifact(directory: File) -> bool:
    return any(child.name in BACKEND_OF_FILE for child in directory.children())


def _holds_only_python_model(directory: File, expected: str) -> bool:
    artifact = directory / expected
    return not artifact.exists and is_python_model(directory / "model.py") and find_pointer(artifact) is None


def is_python_model(file: File) -> bool:
    try:
        return file.is_file and b"class TritonPythonModel" in file.head(limits.PYTHON_BYTES)
    except Unreadable:
        return False
