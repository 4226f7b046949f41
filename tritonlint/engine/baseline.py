"""A baseline: the findings that a team has accepted for now, named so that edits elsewhere do not disturb them."""

import json
import os
from collections import Counter
from collections.abc import Callable, Iterable

from tritonlint.engine.diagnostics import Diagnostic
from tritonlint.engine.findings import Finding
from tritonlint.errors import Unreadable, UsageError
from tritonlint.ruleset.registry import INTERNAL_ERROR, OVER_LIMIT
from tritonlint.storage.disk import on_disk
from tritonlint.storage.files import File, relative_path
from tritonlint.storage.writing import exclusively, write_named

FORMAT_VERSION = 1
_KEYS = ("path", "rule", "field", "severity")
Entries = Counter[tuple[str, ...]]


def may_be_accepted(finding: Finding) -> bool:
    """These two stand for findings that nobody has seen, so accepting them would accept every later one."""
    return finding.rule not in (INTERNAL_ERROR, OVER_LIMIT)


def _identity(finding: Finding, baseline: str) -> tuple[str, ...]:
    """What a finding is, without its line or its wording."""
    path = relative_path(os.path.abspath(finding.path), os.path.dirname(os.path.abspath(baseline)))
    return path, finding.rule, finding.route, finding.severity


def write_baseline(findings: Iterable[Finding], path: str, was_checked: Callable[[File, str], bool]) -> None:
    """An existing file must be a baseline. An entry stays unless `was_checked` says so of its file and its rule."""
    file = on_disk(path)
    counts = Counter(_identity(finding, path) for finding in findings)
    with exclusively(file.parent.path):
        for key, count in (read_baseline(path) if file.exists and file.head(1) else Counter()).items():
            if key not in counts and not was_checked(file.parent / key[0], key[1]):
                counts[key] = count
        entries = [json.dumps({**dict(zip(_KEYS, key, strict=True)), "count": counts[key]}) for key in sorted(counts)]
        listing = ",".join(f"\n    {entry}" for entry in entries)
        write_named(path, f'{{\n  "version": {FORMAT_VERSION},\n  "findings": [{listing}\n  ]\n}}\n'.encode())


def read_baseline(path: str) -> Entries:
    file = on_disk(path)
    if not file.exists:
        raise UsageError(
            f"the baseline {path} does not exist: create it with --baseline {os.path.relpath(path)} --write-baseline"
        )
    try:
        data = file.read_json()
        if data["version"] != FORMAT_VERSION and "findings" in data:
            raise UsageError(f"the baseline {path} has a format that this tritonlint does not know: upgrade it")
        return Counter({tuple(str(entry[key]) for key in _KEYS): int(entry["count"]) for entry in data["findings"]})
    except Unreadable as error:
        raise UsageError(f"the baseline {error.message}") from error
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise UsageError(f"{path} is not a baseline that --write-baseline wrote") from error


def beyond_baselines(diagnostics: list[Diagnostic], paths: Iterable[str]) -> list[Diagnostic]:
    """Each is held against the baseline of its own settings, if that is among `paths`."""
    accepted = {path: read_baseline(path) for path in paths}
    beyond = []
    for each in diagnostics:
        path = each.settings.baseline
        if (
            path in accepted
            and may_be_accepted(each.finding)
            and accepted[path][key := _identity(each.finding, path)] > 0
        ):
            accepted[path][key] -= 1
        else:
            beyond.append(each)
    return beyond
