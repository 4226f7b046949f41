"""Names the rule behind each of a server's failures, and finds it in the models under the current directory."""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from tritonlint.commands import runs
from tritonlint.engine.examine import Job
from tritonlint.engine.findings import Report
from tritonlint.errors import UsageError
from tritonlint.report.failures import Explanation
from tritonlint.repository.discovery import discover
from tritonlint.ruleset.messages import MessageTable
from tritonlint.ruleset.registry import Rule
from tritonlint.storage.disk import Disk
from tritonlint.storage.files import is_under
from tritonlint.triton.failures import Failure


def explain(failures: Sequence[Failure], job: Job) -> list[Explanation]:
    table = MessageTable(job.rules)
    reports = _lint({name for failure in failures for name in failure.models}, job)
    return [
        _explanation(
            failure,
            table.matches(failure.whole),
            {directory: report for name in failure.models for directory, report in reports[name].items()},
        )
        for failure in failures
    ]


def _lint(names: set[str], job: Job) -> defaultdict[str, dict[str, Report]]:
    """For each name, the report on every directory that has it. A name from a log is never used as a path."""
    reports: defaultdict[str, dict[str, Report]] = defaultdict(dict)
    for repository, models, _ in discover(job.paths, job.scopes, Disk()).targets if names else ():
        home = repository.directory
        # A search passes over a directory that has lost its config, but the server does not.
        siblings = [child.name for child in home.subdirectories()] if is_under(home.path, os.getcwd()) else []
        for name in sorted(names.intersection([*models, *siblings])):
            path = os.path.relpath((home / name).path)
            with suppress(UsageError):  # it is excluded, or nothing like a model
                reports[name][path] = runs.check(job._replace(paths=[(home / name).path]), None)
    return reports


def _explanation(failure: Failure, rows: list[list[Rule]], reports: dict[str, Report]) -> Explanation:
    """The files choose among the rules that fit the message. Without their word, the best row stands."""
    findings = [finding for report in reports.values() for finding in report.findings if finding.severity != "note"]
    hidden = sum(report.summary.silenced + report.summary.baselined for report in reports.values())
    for row in rows:
        if shown := [finding for finding in findings if any(rule.name == finding.rule for rule in row)]:
            rules = [rule for rule in row if any(rule.name == finding.rule for finding in shown)]
            return Explanation(failure, rules, list(reports), shown, True, hidden)
    errors = [finding for finding in findings if finding.severity == "error"]
    return Explanation(failure, rows[0] if rows else [], list(reports), errors, False, hidden)
