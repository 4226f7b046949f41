"""The side that a change starts from, and which of its models each of today's follows."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from tritonlint.errors import Unknown, UsageError
from tritonlint.repository.checkout import Deletion
from tritonlint.repository.contract import Contract
from tritonlint.repository.discovery import Discovery, discover
from tritonlint.repository.model import Model, Repository
from tritonlint.repository.recognition import is_model
from tritonlint.repository.search import is_excluded
from tritonlint.settings import Scopes, Settings
from tritonlint.storage.boundary import Boundary
from tritonlint.storage.disk import on_disk
from tritonlint.storage.files import File, Storage, is_under


class Former(NamedTuple):
    """A model of the old side.

    Attributes:
        place: Where it lay, or would lie, among today's.
        model: Its files. A server gives only a `contract`, or else the `state` of a model that is not ready.
    """

    name: str
    place: File
    model: Model | None = None
    contract: Contract | None = None
    state: str = ""


class OldSide(NamedTuple):
    """`deletion` tells, of a repository and a name, what the revision had there."""

    label: str
    models: list[Former]
    deletion: Callable[[File, str], Deletion | None] | None = None
    is_server: bool = False
    is_remote: bool = False


class _OldScopes(Scopes):
    """Today's settings. What an old side lacks is not known, so it is read as a checkout."""

    def __init__(self, today: Scopes, in_place: bool) -> None:
        super().__init__(replace(today.main, artifacts="optional", exclude=()))
        self.named = today.named
        self._today = today if in_place else None
        self._disk = on_disk(os.sep)

    def at(self, directory: File) -> Settings:
        if self._today is None:
            return self.main
        return replace(self._today.at(self._disk / directory.path), artifacts="optional", exclude=())


def name_of(model: Model) -> str:
    with suppress(Unknown):
        return model.name
    return model.directory.name


def searched_roots(today: Discovery) -> list[File]:
    """The linted paths that stand for whole repositories or trees. Only there can a model be missed."""
    models = [model.directory for model in today.models] + list(today.excluded)
    return [root for root in today.roots if not any(is_under(root.path, each.path) for each in models)]


def in_revision(label: str, storage: Storage, top: str, today: Discovery, scopes: Scopes) -> OldSide:
    old_scopes, here = _OldScopes(scopes, True), today.roots[0]
    found: dict[str, Model] = {}

    def models_under(path: str) -> list[Model]:
        with suppress(UsageError):  # the revision had no model there
            old = discover([path], old_scopes, storage)
            old.boundary.roots |= today.boundary.roots
            return old.models
        return []

    for root in searched_roots(today):
        found |= {model.directory.path: model for model in models_under(root.path)}
    boundary = Boundary()
    boundary.roots |= today.boundary.roots
    repositories: dict[str, Repository] = {}

    def repository(directory: File) -> Repository:
        if directory.path not in repositories:
            repositories[directory.path] = Repository(File(directory.path, storage), old_scopes, boundary)
        return repositories[directory.path]

    unfound = [model for model in today.models if model.directory.path not in found]
    for model in unfound:
        if is_model(File(model.directory.path, storage)):
            found[model.directory.path] = repository(model.directory.parent).model(model.directory.name)
    if any(not File(root.path, storage).exists for root in today.roots):  # it may have moved
        names = {name_of(model) for model in unfound if model.directory.path not in found}
        elsewhere = (model for model in models_under(top) if name_of(model) in names)
        found |= {model.directory.path: model for model in elsewhere if not (here / model.directory.path).exists}

    def deletion(directory: File, name: str) -> Deletion | None:
        old = repository(directory).own(name)
        is_gone = old and is_model(old.directory) and not _is_sparse(here / old.directory.path)
        return Deletion(old.directory.path, label) if old and is_gone else None

    return OldSide(label, [Former(name_of(model), here / path, model) for path, model in found.items()], deletion)


def in_source(paths: list[str], storage: Storage, today: Discovery, scopes: Scopes) -> OldSide:
    old = discover(paths, _OldScopes(scopes, False), storage)
    is_whole, models = bool(searched_roots(old)), old.models

    def place(model: Model) -> File:
        below = model.directory.relative_to(old.roots[0]) if is_whole else model.directory.name
        return home_of(today) / below

    formers = [Former(name_of(model), place(model), model) for model in models]
    if not is_whole and len(today.models) == len(formers) == 1 and not searched_roots(today):
        formers = [formers[0]._replace(name=name_of(today.models[0]), place=today.models[0].directory)]
    return OldSide(paths[0], formers, is_remote="://" in paths[0])


def home_of(today: Discovery) -> File:
    """Where the models of another source would lie."""
    return next(iter(searched_roots(today)), None) or today.targets[0].repository.directory


def paired(old: OldSide, today: Discovery, scopes: Scopes) -> Iterator[tuple[Former | None, Model | None]]:
    """By place and name, or else by a name that is left only once on each side."""
    formers = {former.place.path: former for former in old.models}
    unpaired = []
    for model in today.models:
        former = formers.get(model.directory.path)
        if former and (former.name == name_of(model) or (former.model and _states_the_same(former.model, model))):
            yield formers.pop(model.directory.path), model
        else:
            unpaired.append(model)
    single = _once(former.name for former in formers.values()) & _once(map(name_of, unpaired))
    moved = {former.name: former for former in formers.values() if former.name in single}
    yield from ((moved.get(name_of(model)), model) for model in unpaired)
    left_out = {directory.name for directory in today.excluded} if old.deletion is None else ()
    arrived = set(map(name_of, unpaired))
    for former in formers.values() if searched_roots(today) else ():
        if former.name not in (*arrived, *left_out) and not _is_passed_over(former.place, today, scopes):
            yield former, None


def _once(names: Iterable[str]) -> set[str]:
    return {name for name, number in Counter(names).items() if number == 1}


def _states_the_same(old: Model, new: Model) -> bool:
    """One side's evidence that a build renames the directory may be missing on the other."""
    return old.stated_name == new.stated_name


def _is_passed_over(place: File, today: Discovery, scopes: Scopes) -> bool:
    """Whether a model is excluded, outside a sparse checkout, or there but not searched."""
    is_linted = any(place.name in names and home.directory == place.parent for home, names, _ in today.targets)
    return _is_sparse(place) or is_excluded(place, scopes) or (not is_linted and is_model(place))


def _is_sparse(place: File) -> bool:
    return not place.exists and (tree := place.work_tree) is not None and tree.tracks(place.path)
