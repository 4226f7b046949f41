"""Declares rules and finds them again."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple, TypeVar

from tritonlint.problems import Problem, Problems
from tritonlint.repository.model import Model

Function = TypeVar("Function", bound=Callable[..., Problems])
Each = Callable[[Model], Iterable[Any]]
INTERNAL_ERROR = "internal-error"
OVER_LIMIT = "over-limit"
_BACKEND_PREFIX = "backend_"


class Check(NamedTuple):
    rule: str
    function: Callable[..., Problems]
    each: Each | None
    backends: tuple[str, ...]


class Rule(NamedTuple):
    name: str
    function: Callable[..., Problems]

    @property
    def documentation(self) -> str:
        return self.function.__doc__ or ""

    @property
    def summary(self) -> str:
        return " ".join(self.documentation.partition("\n\n")[0].split())


_RULES: dict[str, Rule] = {}
_CHECKS: list[Check] = []


def rule(name: str, *, each: Each | None = None, backends: tuple[str, ...] = ()) -> Callable[[Function], Function]:
    """Declare a rule: a generator over a model, whose docstring is its documentation.

    With `each`, it is called as `function(model, item)` for every item of `each(model)`, so that an unknown
    value in one item does not keep the others from being checked. With `backends`, only their models are checked.
    """

    def register(function: Function) -> Function:
        _document(name, function)
        return extend(name, each=each, backends=backends)(function)

    return register


def extend(name: str, *, each: Each | None = None, backends: tuple[str, ...] = ()) -> Callable[[Function], Function]:
    """Add another check to a rule that is declared elsewhere."""

    def register(function: Function) -> Function:
        _CHECKS.append(Check(name, function, each, backends))
        return function

    return register


def special_rule(name: str) -> Callable[[Function], Function]:
    """Declare a rule that is not about one model's files, and that runs through `run_special`."""

    def register(function: Function) -> Function:
        _document(name, function)
        return function

    return register


def run_special(name: str, *arguments: object) -> list[tuple[str, Problem]]:
    checks_for(None)
    return [(name, problem) for problem in _RULES[name].function(*arguments)]


def _document(name: str, function: Callable[..., Any]) -> None:
    assert name not in _RULES, name
    _RULES[name] = Rule(name, function)


def _import_rules(wanted: Callable[[str], bool]) -> None:
    package = import_module("tritonlint.rules")
    for filename in sorted(os.listdir(package.__path__[0])):
        if filename.endswith(".py") and not filename.startswith("_") and wanted(filename[:-3]):
            import_module(f"{package.__name__}.{filename[:-3]}")


@cache
def checks_for(backend: str | None) -> list[Check]:
    """The checks for a model. A module named backend_NAME or backend_NAME_TOPIC is imported only for that backend."""
    own = f"{_BACKEND_PREFIX}{backend}_"
    _import_rules(lambda module: not module.startswith(_BACKEND_PREFIX) or f"{module}_".startswith(own))
    return [check for check in _CHECKS if not check.backends or backend in check.backends]


@cache
def all_rules() -> dict[str, Rule]:
    _import_rules(lambda module: True)
    return dict(sorted(_RULES.items()))


def is_rule(name: str) -> bool:
    """The backends' rules are slow to import, so they are looked at only for a name that the others lack."""
    checks_for(None)
    return name in _RULES or name in all_rules()
