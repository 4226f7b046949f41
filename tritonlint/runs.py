"""Whole runs, as the commands and the public API offer them: lint, fix and smoke, alone or together."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from tritonlint.engine import Outcome, Progress, conclude, examine, validate
from tritonlint.files import Storage, is_under
from tritonlint.findings import Report
from tritonlint.settings import Settings

if TYPE_CHECKING:
    from tritonlint.smoke.options import SmokeOptions
    from tritonlint.smoke.runner import Trials


def check(paths: Sequence[str], settings: Settings, options: SmokeOptions | None, progress: Progress | None) -> Report:
    outcome = examine(paths, settings, Storage(), progress)
    if options is None:
        return conclude(outcome, settings)
    return _with_trials(outcome, _try(paths, settings, options, Storage(), progress), settings, options)


def smoke(paths: Sequence[str], settings: Settings, options: SmokeOptions, progress: Progress | None) -> Report:
    validate(settings)
    trials = _try(paths, settings, options, Storage(), progress)
    outcome = Outcome([], len(trials.passed), sum(model.cross_checked for model in trials.passed))
    return _with_trials(outcome, trials, replace(settings, baseline=None), options)


def fix(
    paths: Sequence[str],
    settings: Settings,
    unsafe: bool,
    write: bool,
    options: SmokeOptions | None,
    progress: Progress | None,
) -> Report:
    """The report describes the files as they are on disk afterwards."""
    from tritonlint.fixer import plan_fixes, unified_diff, write_fixes

    overlay, fixed, before, after = plan_fixes(paths, settings, unsafe, progress)
    if options is not None:
        trials = _try(paths, settings, options, overlay, progress)
        confirmed = [model.directory.path for model, passed in trials.passed.items() if passed]
        overlay = overlay.within(confirmed)
        proposed = len(fixed)
        fixed = [f for f in fixed if any(is_under(os.path.abspath(f.path), directory) for directory in confirmed)]
        outcome = examine(paths, settings, overlay if write else Storage(), progress)
        before = after = replace(_with_trials(outcome, trials, settings, options), _withheld=proposed - len(fixed))
    diff = unified_diff(overlay)
    if not write:
        return replace(before, diff=diff, exit_status=before.exit_status or int(bool(diff)))
    write_fixes(overlay)
    return replace(after, fixed=tuple(fixed), diff=diff)


def _try(
    paths: Sequence[str], settings: Settings, options: SmokeOptions, storage: Storage, progress: Progress | None
) -> Trials:
    from tritonlint.smoke.runner import try_models

    return try_models(paths or settings.paths, settings, options, storage, progress or (lambda text: None))


def _with_trials(outcome: Outcome, trials: Trials, settings: Settings, options: SmokeOptions) -> Report:
    report = conclude(outcome._replace(findings=[*outcome.findings, *trials.findings]), settings)
    verdicts = {result.verdict for result in trials.results}
    status = report.exit_status
    if "failed" in verdicts:
        status = max(status, 1)
    elif "untried" in verdicts and not options.allow_untried:
        status = 2
    return replace(report, smoke=tuple(trials.results), exit_status=status)
