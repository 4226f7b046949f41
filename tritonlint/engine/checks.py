"""Runs the checks on one model, behind a barrier for unknown values, crashes and floods."""

from contextlib import suppress
from typing import Any

from tritonlint import limits
from tritonlint.engine.outcome import MEND_THESE
from tritonlint.errors import Unknown
from tritonlint.repository.model import Model
from tritonlint.ruleset.problems import Problem
from tritonlint.ruleset.registry import OVER_LIMIT, Check, Each, Found, Occasion, RuleSet
from tritonlint.storage.files import SourceFailure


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
    subjects: dict[Each, list[Any]] = {}
    crashes: set[str] = set()
    checks = rules.checks(backend)
    for check in (
        [c for c in checks if c.rule.is_on(settings) == switched_on] if settings.ignore or settings.select else checks
    ):
        try:
            if check.each is None:
                _run(check, model, [(model,)], found, rules)
                continue
            if check.each not in subjects:
                subjects[check.each] = _known(check.each, model)
            if subjects[check.each]:
                _run(check, model, subjects[check.each], found, rules)
        except SourceFailure:
            raise
        except Exception as crash:
            if repr(crash) not in crashes:
                crashes.add(repr(crash))
                found += rules.on(Occasion.CRASH, model, check.rule.name, crash)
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


def _run(check: Check, model: Model, calls: list[Any], found: Found, rules: RuleSet) -> None:
    most = len(found) + limits.FINDINGS_PER_CHECK
    for arguments in calls:
        try:
            for problem in check.function(*arguments):
                found.append((check.rule, problem))
                if len(found) == most:
                    message = f"{check.rule.name} stopped at the limit of {limits.FINDINGS_PER_CHECK} findings"
                    found.append((rules[OVER_LIMIT], Problem(problem.severity, model.directory, message, MEND_THESE)))
                    return
        except Unknown:
            continue
