"""Holds today's models against an old side, and lets the rules judge what changed."""

import os
from collections.abc import Iterator
from contextlib import suppress

from tritonlint.engine.checks import run_checks
from tritonlint.engine.findings import Against
from tritonlint.errors import Unknown
from tritonlint.repository.change import Change
from tritonlint.repository.comparison import Comparison
from tritonlint.repository.contract import contract_of
from tritonlint.repository.discovery import Discovery
from tritonlint.repository.former import Former, OldSide, name_of, paired
from tritonlint.repository.model import Model
from tritonlint.ruleset.problems import Problem, place_of
from tritonlint.ruleset.registry import INTERNAL_ERROR, Found, Occasion, Rule, RuleSet
from tritonlint.settings import Scopes
from tritonlint.storage.files import relative_path

_Errors = dict[tuple[str, str], Problem]  # by rule and route


class Review:
    def __init__(self, old: OldSide, today: Discovery, scopes: Scopes) -> None:
        self.old = old
        self.pairs = list(paired(old, today, scopes))
        self.comparisons: list[Comparison] = []
        self._formers = {model.directory: former for former, model in self.pairs if model}
        self._homes = {model.directory.parent for model in today.models}
        for repository, _, _ in today.targets:
            repository.had = old.deletion

    def compare(self, former: Former | None, model: Model | None) -> Comparison:
        comparison = Comparison(name_of(model) if model else former.name if former else "")
        if former and former.state:
            comparison.add("ready", former.state, "in the files" if model else None)
        elif former and model:
            old = contract_of(former.model) if former.model else former.contract
            comparison.contracts(old or contract_of(model), contract_of(model), self.old.is_server)
            home, left = model.directory.parent, former.place.parent
            if self.old.deletion and home != left and left in self._homes and not model.repository.strict:
                was, now = (relative_path(each.path, os.getcwd()) for each in (left, home))
                comparison.add("repository", was, now, "pinned")
        else:
            comparison.add(
                "model", former and former.name, model and name_of(model), "breaks" if former else "compatible"
            )
        self.comparisons.append(comparison)
        return comparison

    def of_model(self, model: Model, rules: RuleSet) -> Found:
        former = self._formers.get(model.directory)
        try:
            comparison = self.compare(former, model)
            felt = [change for change in comparison.changes if change.impact != "compatible"]
            old = former.model if former else None
            mended = _errors(old, rules) if old and felt else {}
            mended = {key: mended[key] for key in mended.keys() - _errors(model, rules).keys()} if mended else {}
            found = rules.on(Occasion.CHANGED, model, self.old.label, comparison.changes, _excuses(felt, mended))
            found += rules.on(Occasion.UNCOMPARED, model, self.old.label, comparison.unknown)
            return found + (list(_rollbacks(old, model, rules)) if old else [])
        except Exception as crash:
            return rules.on(Occasion.CRASH, model, "the comparison", crash)

    def removals(self, rules: RuleSet) -> Iterator[tuple[Former, Found]]:
        for former, model in self.pairs:
            if former and not model and self.compare(former, None).changes[0].impact == "breaks":
                faults = _errors(former.model, rules) if former.model else {}
                excuse = next((problem.message for (_, route), problem in faults.items() if route == "name"), None)
                yield former, rules.on(Occasion.REMOVED, former.name, former.place, self.old.label, excuse)

    @property
    def summary(self) -> Against:
        changes = tuple(change for each in self.comparisons for change in each.changes)
        compared = sum(bool(former and model and not former.state) for former, model in self.pairs)
        return Against(self.old.label, compared, sum(len(each.unknown) for each in self.comparisons), changes)


def _errors(model: Model, rules: RuleSet) -> _Errors:
    return {
        (rule.name, place_of(problem.at).route): problem
        for rule, problem in run_checks(model, rules, True)
        if problem.severity == "error"
        and not problem.gap
        and rule.name != INTERNAL_ERROR
        and rule.is_on(model.settings)
    }


def _excuses(changes: list[Change], mended: _Errors) -> dict[str, str]:
    """For each change that mends an error, that error: no client relied on what never worked."""
    return {change.field: fault.message for change in changes for fault in mended.values() if _mends(change, fault)}


def _mends(change: Change, fault: Problem) -> bool:
    """A model may have served in spite of an error in one tensor, so that excuses only its own cure."""
    routes = (place_of(where).route for where in (fault.at, *(where for where, _ in fault.related)))
    if (route := next((each for each in routes if each.startswith(("input[", "output["))), None)) is None:
        return True
    tensor, _, key = route.rpartition("].")
    is_of_a_shape = key.startswith(("dims", "reshape"))
    if not change.side:
        return is_of_a_shape and change.key == "max_batch_size" and change.shapes is not None
    if f"{change.side}[{change.name}]" not in (route, f"{tensor}]"):
        return False
    return change.key == "dims" if is_of_a_shape else change.key == key if key == "data_type" else True


def _rollbacks(old: Model, model: Model, rules: RuleSet) -> Iterator[tuple[Rule, Problem]]:
    """An older version that fitted the old config, and does not fit the new one."""
    if old.document.source.text == model.document.source.text:
        return
    with suppress(Unknown):
        served = model.served_numbers
        for number in (n for n in model.version_numbers if n not in served and n < max(served, default=0)):
            if faults := _errors(model.serving(number), rules):
                settled = _errors(model, rules).keys() | _errors(model.serving(number, old.document), rules).keys()
                if fresh := [problem for key, problem in faults.items() if key not in settled]:
                    yield from rules.on(Occasion.ROLLBACK, model, number, fresh[0])
