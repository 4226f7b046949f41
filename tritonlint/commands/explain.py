"""Names the rule behind each of a server's failures, and finds it in the models under the current directory."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from tritonlint.commands import runs
from tritonlint.engine.examine import Job
from tritonlint.engine.findings import Finding, Report
from tritonlint.report.failures import Explanation
from tritonlint.repository.discovery import discover
from tritonlint.ruleset.messages import MessageTable
from tritonlint.ruleset.registry import Rule, RuleSet
from tritonlint.storage.files import is_under
from tritonlint.storage.sources import mount_of, storage_for
from tritonlint.triton.failures import Failure

_MOST_SUSPECTS = 5


def explain(failures: Sequence[Failure], table: MessageTable, job: Job) -> list[Explanation]:
    reports = _lint({name for failure in failures for name in failure.models}, job)
    every_finding = cache(lambda: runs.check(job, None).findings)
    explanations = []
    for failure in failures:
        rows = table.matches(failure.whole)
        if failure.models or not rows:
            own = {directory: report for name in failure.models for directory, report in reports[name].items()}
            explanations.append(_explanation(failure, rows, own, job.rules))
        else:  # a reply to a client seldom names its model
            suspects = [each for each in _of(rows[0], every_finding()) if each.severity == "error"]
            explanations.append(Explanation(failure, rows[0], [], suspects[:_MOST_SUSPECTS], False, 0))
    return explanations


def _of(rules: list[Rule], findings: Sequence[Finding]) -> list[Finding]:
    return [finding for finding in findings if any(rule.name == finding.rule for rule in rules)]


def _lint(names: set[str], job: Job) -> defaultdict[str, dict[str, Report]]:
    """For each name, the report on every directory that has it. A name from a log is never used as a path."""
    reports: defaultdict[str, dict[str, Report]] = defaultdict(dict)
    check = cache(lambda path: runs.check(job._replace(paths=[path]), None))
    for repository, models, _ in discover(job.paths, job.scopes, storage_for(job.named)).targets if names else ():
        home = repository.directory
        # The server takes every directory of a repository for a model, and a search does not.
        strays = home.subdirectories() if models and is_under(home.path, os.getcwd()) else ()
        source = mount_of(home / models[0]) if models else None
        for name in sorted(names.intersection([*models, *(stray.name for stray in strays)])):
            path = (home / name).path
            if name in models and not source:
                reports[name][os.path.relpath(path)] = check(path)
                continue
            report = check(source.path if source else home.path)
            own = tuple(each for each in report.findings if is_under(os.path.abspath(each.path), path))
            if own or name in models:
                reports[name][os.path.relpath(path)] = replace(report, findings=own)
    return reports


def _explanation(failure: Failure, rows: list[list[Rule]], reports: dict[str, Report], known: RuleSet) -> Explanation:
    """An error on a line of the traceback is the cause. Else the files choose a row, or the best one stands."""
    findings = [finding for report in reports.values() for finding in report.findings if finding.severity != "note"]
    hidden = sum(report.summary.silenced + report.summary.baselined for report in reports.values())
    errors = [finding for finding in findings if finding.severity == "error"]
    if raising := [finding for finding in errors if _is_in_traceback(finding, failure)]:
        rules = [known[name] for name in dict.fromkeys(finding.rule for finding in raising)]
        return Explanation(failure, rules, list(reports), raising, True, hidden)
    for row in rows:
        if shown := _of(row, findings):
            rules = [rule for rule in row if _of([rule], shown)]
            return Explanation(failure, rules, list(reports), shown, True, hidden)
    return Explanation(failure, rows[0] if rows else [], list(reports), errors, False, hidden)


def _is_in_traceback(finding: Finding, failure: Failure) -> bool:
    places = [(finding.path, finding.line), *((each.path, each.line) for each in finding.related)]
    return any(f"/{path}".endswith(script) and at == line for script, line in failure.frames for path, at in places)
