"""Whole runs, as the commands and the public API offer them: lint, fix and smoke, alone or together."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from tritonlint.baseline import may_be_accepted, write_baseline
from tritonlint.disk import Disk
from tritonlint.engine import Progress, examine
from tritonlint.files import File, Storage, is_under
from tritonlint.findings import Report
from tritonlint.git import lineage
from tritonlint.outcome import Outcome
from tritonlint.registry import INTERNAL_ERROR
from tritonlint.settings import Scopes, is_switched_on

if TYPE_CHECKING:
    from tritonlint.smoke.options import SmokeOptions
    from tritonlint.smoke.runner import Trials


def check(paths: Sequence[str], scopes: Scopes, options: SmokeOptions | None, progress: Progress | None) -> Report:
    outcome = examine(paths, scopes, Disk(), progress)
    if options is None:
        return outcome.report()
    return _with_trials(outcome, _try(paths, scopes, options, Disk(), progress), options)


def smoke(paths: Sequence[str], scopes: Scopes, options: SmokeOptions, progress: Progress | None) -> Report:
    trials = _try(paths, scopes, options, Disk(), progress)
    return _with_trials(trials.outcome, trials, options)


def accept(paths: Sequence[str], scopes: Scopes, baseline: str, progress: Progress | None) -> tuple[int, Report]:
    """Write a baseline. Returns how many findings it accepts, and the report of those that it cannot."""
    outcome = examine(paths, scopes, Disk(), progress)
    outcome.obeys_baselines = False
    findings = [each.finding for each in outcome.diagnostics if may_be_accepted(each.finding)]
    outcome.diagnostics = [each for each in outcome.diagnostics if not may_be_accepted(each.finding)]
    if any(each.finding.rule == INTERNAL_ERROR for each in outcome.diagnostics):
        return 0, outcome.report()
    unfinished = {
        directory for each in outcome.diagnostics for directory in lineage(os.path.abspath(each.finding.path))
    }

    def was_checked(file: File, rule: str) -> bool:
        for directory in filter(outcome.linted.__contains__, lineage(file.path)):
            settings = outcome.linted[directory]
            other_config = settings.model_config_name and file.name.endswith(".pbtxt")
            is_read = not other_config or file.name == f"{settings.model_config_name}.pbtxt"
            return is_read and is_switched_on(rule, settings) and directory not in unfinished
        return not file.exists and any(is_under(file.path, root.path) for root in outcome.roots)

    write_baseline(findings, baseline, was_checked)
    return len(findings), outcome.report()


def fix(
    paths: Sequence[str],
    scopes: Scopes,
    unsafe: bool,
    write: bool,
    options: SmokeOptions | None,
    progress: Progress | None,
) -> Report:
    """The report describes the files as they are on disk afterwards."""
    from tritonlint.fixer import plan_fixes, unified_diff, write_fixes

    overlay, fixed, before, after, paths_after = plan_fixes(paths, scopes, unsafe, progress)
    if options is not None:
        trials = _try(paths_after, scopes, options, overlay, progress)
        overlay, proposed = overlay.within(trials.confirmed), len(fixed)
        fixed = [f for f in fixed if not trials.confirmed.isdisjoint(lineage(os.path.abspath(f.path)))]
        storage = overlay if write else Disk()
        outcome = examine(paths_after if write and fixed else paths, scopes, storage, progress)
        before = after = replace(_with_trials(outcome, trials, options), withheld=proposed - len(fixed))
    diff = unified_diff(overlay)
    if not write:
        return replace(before, diff=diff, exit_status=before.exit_status or int(bool(diff)))
    write_fixes(overlay)
    return replace(after, fixed=tuple(fixed), diff=diff)


def _try(
    paths: Sequence[str], scopes: Scopes, options: SmokeOptions, storage: Storage, progress: Progress | None
) -> Trials:
    from tritonlint.smoke.runner import try_models

    return try_models(paths, scopes, options, storage, progress or (lambda text: None))


def _with_trials(outcome: Outcome, trials: Trials, options: SmokeOptions) -> Report:
    known = {each.finding for each in outcome.diagnostics}
    added = [each for each in trials.diagnostics if each.finding not in known]
    report = replace(outcome, diagnostics=[*outcome.diagnostics, *added]).report()
    verdicts = {result.verdict for result in trials.results}
    status = report.exit_status
    if "failed" in verdicts:
        status = max(status, 1)
    elif "untried" in verdicts and not options.allow_untried:
        status = 2
    return replace(report, smoke=tuple(trials.results), exit_status=status)
