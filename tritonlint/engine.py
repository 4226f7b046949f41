"""Runs the rules over the models."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from tritonlint import limits
from tritonlint.diagnostics import Diagnostic, diagnose
from tritonlint.errors import Unknown
from tritonlint.files import Storage
from tritonlint.findings import Finding
from tritonlint.outcome import MEND_THESE, Outcome
from tritonlint.problems import Problem, note, place_of
from tritonlint.registry import INTERNAL_ERROR, OVER_LIMIT, Check, checks_for, run_special
from tritonlint.repository.checkout import is_ignored
from tritonlint.repository.coverage import compared, is_cross_checked
from tritonlint.repository.discovery import Discovery, discover
from tritonlint.repository.model import Lens, Model, Repository
from tritonlint.repository.pipeline import dependencies
from tritonlint.repository.recognition import CONFIG_NAME, named_configs
from tritonlint.settings import Scopes, Settings, is_switched_on
from tritonlint.suppressions import Suppressions

Progress = Callable[[str], None]
Found = list[tuple[str, Problem]]  # each with the name of its rule
_UNCHECKED = "not-cross-checked"


class Verdict(NamedTuple):
    diagnostics: list[Diagnostic]
    silenced: int
    cross_checked: bool = False


def examine(
    paths: Sequence[str],
    scopes: Scopes,
    storage: Storage,
    progress: Progress | None = None,
    only: set[str] | None = None,
) -> Outcome:
    """`only` has the directories of the models to lint, if not all of them."""
    discovery = discover(paths, scopes, storage)
    outcome = Outcome(scopes, discovery.roots, discovery.excluded)
    total = sum(len(target.models) for target in discovery.targets)
    for verdict in judge_surroundings(discovery):
        _record(verdict, outcome)
    for repository, names, _ in discovery.targets:
        for name in (name for name in names if only is None or (repository.directory / name).path in only):
            model = repository.model(name)
            verdict = judge(model)
            _record(verdict, outcome)
            count_model(model, verdict.cross_checked, outcome)
            repository.release_model(name)
            if progress:
                progress(f"Checked {len(outcome.linted):,} of {total:,} models")
    return outcome


def _record(verdict: Verdict, outcome: Outcome) -> None:
    outcome.diagnostics += verdict.diagnostics
    outcome.silenced += verdict.silenced


def count_model(model: Model, cross_checked: bool, outcome: Outcome) -> None:
    outcome.linted[model.directory.path] = model.settings
    outcome.cross_checked += cross_checked
    with suppress(Exception):  # a crash here is a rule's crash too, and is reported as that
        outcome.compared.update(compared(model))


def judge_surroundings(discovery: Discovery) -> Iterator[Verdict]:
    """What is about no single model."""
    for repository, _, strays in discovery.targets:
        found = [pair for stray in strays for pair in run_special("not-a-model", repository, stray)]
        yield _verdict(found, repository.scopes.at(repository.directory), repository, None)
    for repository, _, _ in discovery.targets[:1]:
        found = run_special("unknown-config-name", discovery) + run_special("git-unavailable", discovery)
        yield _verdict(found, repository.scopes.main, repository, None)


def lint_model(model: Model) -> list[Finding]:
    """The findings on the config that a server would load."""
    return [each.finding for each in _judge_one(model).diagnostics]


def judge(model: Model) -> Verdict:
    """A model under each of its configs."""
    diagnostics, silenced, cross_checked = _judge_one(model)
    seen = {_identity(each.finding) for each in diagnostics}
    for lens in _other_lenses(model) if all(each.finding.rule != INTERNAL_ERROR for each in diagnostics) else ():
        verdict = _judge_one(variant := model.through(lens))
        silenced += verdict.silenced
        for each in verdict.diagnostics:
            if _identity(each.finding) not in seen:
                seen.add(_identity(each.finding))
                diagnostics.append(_of_other_config(each, variant))
    return Verdict(diagnostics, silenced, cross_checked)


def _identity(finding: Finding) -> tuple[object, ...]:
    return finding.rule, finding.path, finding.line, finding.column, finding.message


def _other_lenses(model: Model) -> Iterator[Lens]:
    if not model.settings.model_config_name:
        files = [file for each in (model, *dependencies(model)) for file in named_configs(each.directory)]
        yield from (Lens(config_name=name) for name in sorted({file.name.removesuffix(".pbtxt") for file in files}))
    rendered = model.config_file
    if model.template not in (None, rendered) and (
        model.template_is_named or not rendered.exists or is_ignored(rendered)
    ):
        yield Lens(templates=True)


def _of_other_config(diagnostic: Diagnostic, model: Model) -> Diagnostic:
    """A fault in that config's own text is certain. What it asks of other files may be for another deployment."""
    finding, name = diagnostic.finding, model.repository.lens.config_name
    if os.path.basename(finding.path) == model.config_file.name != CONFIG_NAME:
        return diagnostic
    severity = "warning" if finding.severity == "error" and not model.is_checkout else finding.severity
    cause = f"with --model-config-name {name}" if name else "with the templates rendered"
    return Diagnostic(
        replace(finding, severity=severity, message=f"{cause}, {finding.message}", fix=None), diagnostic.settings
    )


def _judge_one(model: Model) -> Verdict:
    found = _problems(model)
    if any(name == INTERNAL_ERROR for name, _ in found):
        return _verdict(found, model.settings, model.repository, model)
    cross_checked = all(name != _UNCHECKED for name, _ in found) and is_cross_checked(model)
    if not (cross_checked or model.is_ensemble or any(p.gap or p.severity == "error" for _, p in found)):
        message = "no type or shape of the config could be compared with the artifact"
        help, gap = "tritonlint smoke tries it on a server", "models that were not cross-checked"
        found.append((_UNCHECKED, note(model.directory, message, help, gap=gap)))
    suppressions = Suppressions(model.document)
    left = [(name, problem) for name, problem in found if not suppressions.covers(name, place_of(problem.at))]
    unused = run_special("unused-suppression", model, suppressions) if suppressions.comments else []
    diagnostics, silenced, _ = _verdict(left + unused, model.settings, model.repository, model)
    return Verdict(_without_filled_values(diagnostics, model), silenced + len(found) - len(left), cross_checked)


def _without_filled_values(diagnostics: list[Diagnostic], model: Model) -> list[Diagnostic]:
    """Keep the fixes that hold whatever the placeholders stand for, so that none writes a defined or default value."""
    if not any(each.edits for each in diagnostics) or not model.repository.lens.filled:
        return diagnostics
    if not (model.settings.define or any(each.document.is_filled for each in (model, *dependencies(model)))):
        return diagnostics
    unfilled = _judge_one(model.through(model.repository.lens._replace(filled=False))).diagnostics
    plain = {_identity(each.finding)[:-1]: each for each in unfilled}
    twins = [(each, plain.get(_identity(each.finding)[:-1])) for each in diagnostics]
    return [
        each._replace(finding=replace(each.finding, fix=twin and twin.finding.fix), edits=twin.edits if twin else ())
        for each, twin in twins
    ]


def _verdict(found: Found, settings: Settings, repository: Repository, model: Model | None) -> Verdict:
    """The problems that the settings leave switched on, each once."""
    distinct = {
        (name, *place_of(problem.at)[:3:2], problem.message): (name, problem) for name, problem in reversed(found)
    }
    kept = [
        (name, problem)
        for name, problem in reversed(distinct.values())
        if name == INTERNAL_ERROR or is_switched_on(name, settings)
    ]
    return Verdict([diagnose(*pair, settings, repository.boundary, model) for pair in kept], len(distinct) - len(kept))


def _problems(model: Model) -> Found:
    found: Found = []
    backend = None
    try:
        backend = model.backend
    except Unknown:
        pass
    except Exception as crash:
        return run_special(INTERNAL_ERROR, model, "the parser", crash)
    subjects: dict[Any, list[Any]] = {}
    crashes: set[str] = set()
    for check in checks_for(backend):
        try:
            if check.each is not None and check.each not in subjects:
                subjects[check.each] = _known(check.each, model)
            if check.each is None or subjects[check.each]:
                _run(check, model, subjects.get(check.each), found)
        except Exception as crash:
            if repr(crash) not in crashes:
                crashes.add(repr(crash))
                found += run_special(INTERNAL_ERROR, model, check.rule, crash)
    return found


def _known(each: Callable[[Model], Iterable[Any]], model: Model) -> list[Any]:
    """The items up to the first that is unknown."""
    items: list[Any] = []
    with suppress(Unknown):
        items.extend(each(model))
    return items


def _run(check: Check, model: Model, subjects: list[Any] | None, found: Found) -> None:
    most = len(found) + limits.FINDINGS_PER_CHECK
    for arguments in [(model,)] if subjects is None else [(model, subject) for subject in subjects]:
        try:
            for problem in check.function(*arguments):
                found.append((check.rule, problem))
                if len(found) == most:
                    message = f"{check.rule} stopped at the limit of {limits.FINDINGS_PER_CHECK} findings"
                    found.append((OVER_LIMIT, Problem(problem.severity, model.directory, message, MEND_THESE)))
                    return
        except Unknown:
            continue
