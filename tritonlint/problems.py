"""What a rule yields."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from tritonlint.files import File
from tritonlint.pbtxt.tree import Node
from tritonlint.places import Edit, Place
from tritonlint.settings import Severity

Where = Node | File | Place


class Remedy(NamedTuple):
    safe: bool
    description: str
    edits: tuple[Edit, ...]


class Problem(NamedTuple):
    """`gap` marks what a build may still supply. In a checkout it is a note, and notes of one gap share a line."""

    severity: Severity
    at: Where
    message: str
    help: str
    related: Sequence[tuple[Where, str]] = ()
    fix: Remedy | None = None
    gap: str | None = None


Problems = Iterator[Problem]


error = partial(Problem, "error")  # the server refuses the model, requests fail, or the reply contradicts the config
warning = partial(Problem, "warning")  # the model serves, but not as its author meant
note = partial(Problem, "note")  # advice, or something that could not be checked


def safe(description: str, edits: Sequence[Edit]) -> Remedy | None:
    """A fix that the files prove, and after which clients send and get what the author meant."""
    return Remedy(True, description, tuple(edits)) if edits else None


def unsafe(description: str, edits: Sequence[Edit]) -> Remedy | None:
    """A fix that guesses, changes a tensor or a model that serves today, or moves or creates files."""
    return Remedy(False, description, tuple(edits)) if edits else None


def place_of(where: Where) -> Place:
    if isinstance(where, Node):
        return where.place
    return Place(where) if isinstance(where, File) else where
