"""Runs the rules over the models, and turns what they yield into findings."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from tritonlint import limits
from tritonlint.errors import Unknown, UsageError
from tritonlint.files import Storage, relative_path
from tritonlint.findings import Finding, Fix, Related, Report, Summary, reaches
from tritonlint.places import Edit, Splice
from tritonlint.problems import Problem, note, place_of
from tritonlint.registry import INTERNAL_ERROR, Check, all_rules, checks_for, is_rule, run_special
from tritonlint.repository.discovery import discover
from tritonlint.repository.model import Model
from tritonlint.settings import SEVERITIES, Override, Settings
from tritonlint.suppressions import Suppressions
from tritonlint.triton.releases import find_release
from tritonlint.wording import nearest

Progress = Callable[[str], None]
Found = list[tuple[str, Problem]]  # each with the name of its rule
_MEND_THESE = "mend these, and run again"
_UNCHECKED = "not-cross-checked"


class Outcome(NamedTuple):
    """The findings of a lint before any baseline, and how many models it covered."""

    findings: list[Finding]
    models: int
    cross_checked: int


def validate(settings: Settings) -> None:
    owners: list[Settings | Override] = [settings, *settings.overrides]
    for owner in owners:
        for name in ("paths", "select", "ignore", "exclude", "models"):
            if isinstance(getattr(owner, name, None), str):
                raise UsageError(f"{name} takes a list of strings, not one string")
        if not isinstance(owner.triton_version, str | None):
            raise UsageError('triton_version takes a string, such as "25.10"')
    find_release(settings.triton_version)
    names = [*settings.select, *settings.ignore, *settings.severity]
    severities = [settings.fail_on, *settings.severity.values()]
    for override in settings.overrides:
        find_release(override.triton_version)
        names += [*override.ignore, *override.severity]
        severities += override.severity.values()
    for name in names:
        check_rule_name(name)
    if wrong := [severity for severity in severities if severity not in SEVERITIES]:
        raise UsageError(f"{wrong[0]!r} is not a severity: write error, warning or note")
    for mode in (settings.artifacts, *(override.artifacts or "required" for override in settings.overrides)):
        if mode not in ("required", "optional"):
            raise UsageError(f"artifacts is required or optional, not {mode!r}")


def check_rule_name(name: str) -> None:
    if not is_rule(name):
        meant = nearest(name, all_rules(), 0.5)
        raise UsageError(f"unknown rule {name!r}: " + (f"did you mean {meant}?" if meant else "see tritonlint rules"))


def examine(paths: Sequence[str], settings: Settings, storage: Storage, progress: Progress | None = None) -> Outcome:
    validate(settings)
    targets = discover(paths or settings.paths, settings, storage)
    total = sum(len(target.models) for target in targets)
    findings: list[Finding] = []
    done = cross_checked = 0
    for repository, names, strays in targets:
        found = [pair for stray in strays for pair in run_special("not-a-model", repository, stray)]
        findings += to_findings(found, settings, None)
        for name in names:
            model = repository.model(name)
            found = _problems(model)
            cross_checked += _confirm_cross_check(model, found)
            findings += to_findings(_unsuppressed(found, model), model.settings, model)
            repository.release_model(name)
            done += 1
            if progress:
                progress(f"Checked {done:,} of {total:,} models")
    if settings.define or any(override.define for override in settings.overrides):
        findings = _without_fixes_from_defines(findings, paths, settings, storage)
    return Outcome(findings, total, cross_checked)


def _confirm_cross_check(model: Model, found: Found) -> bool:
    """Whether a model counts as cross-checked. If not, and nothing in `found` says why, a note is added."""
    if any(name == INTERNAL_ERROR for name, _ in found):
        return False
    if all(name != _UNCHECKED for name, _ in found) and model.cross_checked:
        return True
    if not (model.is_ensemble or any(problem.gap or problem.severity == "error" for _, problem in found)):
        message = "none of the config's tensors could be compared with the artifact"
        found.append((_UNCHECKED, note(model.directory, message, "tritonlint smoke tries it on a server")))
    return False


def _without_fixes_from_defines(
    findings: list[Finding], paths: Sequence[str], settings: Settings, storage: Storage
) -> list[Finding]:
    """Keep the fixes that hold whatever the placeholders stand for, so that none writes a defined value."""
    if not any(finding.fix for finding in findings):
        return findings
    undefined = replace(settings, define={}, overrides=[replace(item, define={}) for item in settings.overrides])
    plain = {(f.rule, f.path, f.line, f.column): f.fix for f in examine(paths, undefined, storage).findings}
    return [replace(f, fix=plain.get((f.rule, f.path, f.line, f.column))) for f in findings]


def lint_model(model: Model) -> list[Finding]:
    return to_findings(_unsuppressed(_problems(model), model), model.settings, model)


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


def _unsuppressed(found: Found, model: Model) -> Found:
    if any(name == INTERNAL_ERROR for name, _ in found) or not (suppressions := Suppressions(model.document)).comments:
        return found
    left = [(name, problem) for name, problem in found if not suppressions.covers(name, place_of(problem.at))]
    return left + run_special("unused-suppression", model, suppressions)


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
                    found.append(("over-limit", Problem(problem.severity, model.directory, message, _MEND_THESE)))
                    return
        except Unknown:
            continue


def to_findings(found: Found, settings: Settings, model: Model | None) -> list[Finding]:
    """The findings that the settings leave switched on, each once, the most severe first up to a file's limit."""
    if not found:
        return []
    findings: dict[tuple[object, ...], Finding] = {}
    for name, problem in found:
        selected = name not in settings.ignore and (not settings.select or name in settings.select)
        if selected or name == INTERNAL_ERROR:
            place = place_of(problem.at)
            key = (name, place.file, place.start, problem.message)
            if key not in findings:
                findings[key] = _finding(name, problem, settings, model)
    return list(_within_limit(list(findings.values()), settings, model))


def _within_limit(findings: list[Finding], settings: Settings, model: Model | None) -> Iterator[Finding]:
    counts: Counter[str] = Counter()
    for finding in sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity)):
        counts[finding.path] += 1
        if counts[finding.path] <= limits.FINDINGS_PER_FILE:
            yield finding
        elif counts[finding.path] == limits.FINDINGS_PER_FILE + 1 and finding._place:
            message = f"this file has more than {limits.FINDINGS_PER_FILE} findings; the rest are left out"
            problem = Problem(finding.severity, finding._place.file, message, _MEND_THESE)
            yield _finding("over-limit", problem, settings, model)


def _finding(name: str, problem: Problem, settings: Settings, model: Model | None) -> Finding:
    here = os.getcwd()
    place = place_of(problem.at)
    start, end = (
        place.source.position(offset) if place.source else (None, None) for offset in (place.start, place.end)
    )
    related = []
    for where, message in problem.related:
        other = place_of(where)
        line, column = other.source.position(other.start) if other.source else (None, None)
        related.append(Related(relative_path(other.file.path, here), line, column, message, other))
    gap = problem.gap if settings.artifacts == "optional" or problem.severity == "note" else None
    remedy = problem.fix if problem.fix and not gap and all(map(_may_be_made, problem.fix.edits)) else None
    return Finding(
        name,
        "note" if gap else settings.severity.get(name, problem.severity),
        problem.message,
        problem.help,
        model.name if model else None,
        relative_path(place.file.path, here),
        line=start[0],
        column=start[1],
        end_line=end[0],
        end_column=end[1],
        related=tuple(related),
        fix=remedy and Fix("safe" if remedy.safe else "unsafe", remedy.description, remedy.edits),
        _place=place,
        _gap=gap,
        _config_path=relative_path(model.config_file.path, here) if model and model.config_file.is_file else None,
    )


def _may_be_made(edit: Edit) -> bool:
    """Text is changed only in a file that exists, and through a link only in a file of the same kind."""
    if not isinstance(edit, Splice):
        return True
    file = edit.source.file
    return file.is_file and os.path.splitext(os.path.realpath(file.local))[1] == os.path.splitext(file.local)[1]


def conclude(outcome: Outcome, settings: Settings) -> Report:
    """Put the findings in order, leave out those of the baseline, and count the rest."""
    findings = sorted(outcome.findings, key=lambda f: (f.path, f.line or 0, f.column or 0, f.rule, f.message))
    everything = len(findings)
    if settings.baseline is not None:
        from tritonlint.baseline import beyond_baseline

        findings = beyond_baseline(findings, settings.baseline)
    counts = Counter(finding.severity for finding in findings)
    summary = Summary(outcome.models, outcome.cross_checked, counts["error"], counts["warning"], counts["note"])
    if any(finding.rule == INTERNAL_ERROR for finding in findings):
        status = 2
    else:
        status = int(any(reaches(finding.severity, settings.fail_on) for finding in findings))
    tag = find_release(settings.triton_version).tag
    return Report(tuple(findings), summary, status, tag, _baselined=everything - len(findings))
