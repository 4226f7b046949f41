"""Runs the checks on one model, behind a barrier for unknown values, crashes and floods."""

from contextlib import suppress
from typing import Any

from tritonlint import limits
from tritonlint.engine.outcome import MEND_THESE
from tritonlint.errors import Unknown
from tritonlint.repository.model import Model
from tritonlint.ruleset.problems import Problem
from tritonlint.ruleset.registry import OVER_LIMIT, Each, Found, Occasion, RuleSet
from tritonlint.storage.files import SourceFailure


class _Flood(Exception):
    """A check has reached its limit of findings."""


def run_checks(model: Model, rules: RuleSet, switched_on: bool) -> Found:
    """Those of the rules that the model's settings switch on, or those of the others."""
    found: Found = []
    backend, settings = None, model.settings
    try:
        with suppress(Unknown):
            backend = model.backend
    except SourceFailure:
        raise
    except Exception as crash:
        return rules.on(Occasion.CRASH, model, "the parser", crash)
    calls: dict[Each | None, list[Any]] = {None: [(model,)]}
    crashes: set[str] = set()
    checks = rules.checks(backend)
    if settings.ignore or settings.select:
        checks = [check for check in checks if check.rule.is_on(settings) == switched_on]
    for rule, function, each, _ in checks:
        most = len(found) + limits.FINDINGS_PER_CHECK
        try:
            if each and each not in calls:
                calls[each] = _known(each, model)
            for arguments in calls[each]:
                try:
                    for problem in function(*arguments):
                        found.append((rule, problem))
                        if len(found) == most:
                            raise _Flood
                except Unknown:
                    continue
        except _Flood:
            message = f"{rule.name} stopped at the limit of {limits.FINDINGS_PER_CHECK} findings"
            found.append((rules[OVER_LIMIT], Problem(found[-1][1].severity, model.directory, message, MEND_THESE)))
        except SourceFailure:
            raise
        except Exception as crash:
            if repr(crash) not in crashes:
                crashes.add(repr(crash))
                found += rules.on(Occasion.CRASH, model, rule.name, crash)
    return found


def _known(each: Each, model: Model) -> list[Any]:
    """The arguments for each item, up to the first that is unknown."""
    calls: list[Any] = []
    try:
        for item in each(model):
            calls.append((model, item))
    except Unknown:
        pass
    return calls
