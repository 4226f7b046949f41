"""A baseline: the findings that a team has accepted for now, named so that edits elsewhere do not disturb them."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterable, Sequence

from tritonlint.errors import Unreadable, UsageError
from tritonlint.files import File, is_under, relative_path
from tritonlint.findings import Finding
from tritonlint.registry import INTERNAL_ERROR
from tritonlint.writing import replace_file

FORMAT_VERSION = 1
_KEYS = ("path", "rule", "field", "severity")


def identity(finding: Finding, directory: str) -> tuple[str, ...]:
    """What a finding is, without its line or its wording. Its path is taken from `directory`."""
    path = relative_path(os.path.abspath(finding.path), directory)
    return path, finding.rule, finding._place.route if finding._place else "", finding.severity


def write_baseline(findings: Iterable[Finding], path: str, linted: Sequence[str]) -> None:
    """An existing file must be a baseline. What it accepts outside the linted paths stays accepted."""
    directory = os.path.dirname(os.path.abspath(path))
    counts = Counter(identity(finding, directory) for finding in findings)
    old = read_baseline(path) if os.path.lexists(path) and os.path.getsize(path) else Counter()
    roots = [os.path.abspath(root if os.path.isdir(root) else os.path.dirname(root)) for root in linted or ["."]]
    for key, count in old.items():
        place = os.path.normpath(os.path.join(directory, str(key[0])))
        if key not in counts and os.path.lexists(place) and not any(is_under(place, root) for root in roots):
            counts[key] = count
    replace_file(os.path.abspath(path), _dump(counts).encode())


def _dump(counts: Counter[tuple[str, ...]]) -> str:
    entries = [json.dumps({**dict(zip(_KEYS, key, strict=True)), "count": counts[key]}) for key in sorted(counts)]
    listing = ",".join(f"\n    {entry}" for entry in entries)
    return f'{{\n  "version": {FORMAT_VERSION},\n  "findings": [{listing}\n  ]\n}}\n'


def read_baseline(path: str) -> Counter[tuple[str, ...]]:
    file = File(os.path.abspath(path))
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


def beyond_baseline(findings: list[Finding], path: str) -> list[Finding]:
    accepted = read_baseline(path)
    directory = os.path.dirname(os.path.abspath(path))
    beyond = []
    for finding in findings:
        key = identity(finding, directory)
        accepted[key] -= 1
        if accepted[key] < 0 or finding.rule == INTERNAL_ERROR:
            beyond.append(finding)
    return beyond
