"""What the formats other than JSON share."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

from tritonlint.findings import Finding, Related, Report
from tritonlint.wording import count, printable, series


def collapsed(findings: Iterable[Finding]) -> list[Finding]:
    """The findings, with all the notes on one kind of gap as a single one, at the end."""
    single: list[Finding] = []
    gaps: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        (gaps[finding._gap] if finding._gap else single).append(finding)
    for gap, notes in gaps.items():
        names = list(dict.fromkeys(note.model or note.path for note in notes))
        message = f"{gap}: {series(names, most=3)} (--format json lists each)"
        single.append(notes[0] if len(notes) == 1 else replace(notes[0], message=message, help="", related=()))
    return single


def location(place: Finding | Related) -> str:
    return printable(place.path) + (f":{place.line}:{place.column}" if place.line else "")


def explanation(finding: Finding) -> str:
    """The message, related places and help as lines of plain text."""
    lines = [finding.message, *(f"{location(other)}: {other.message}" for other in finding.related)]
    return "\n".join(map(printable, [*lines, f"help: {finding.help}"] if finding.help else lines))


def anchor(finding: Finding) -> Finding:
    """The finding moved to a real file if it is on a directory, since CI services annotate only files."""
    if finding.line is None and not os.path.isfile(finding.path) and finding._config_path:
        return replace(finding, path=finding._config_path, message=f"{finding.path}: {finding.message}")
    return finding


def fingerprints(findings: Iterable[Finding]) -> list[str]:
    """A name for each finding that survives edits elsewhere in its file."""
    from hashlib import sha256

    seen: Counter[tuple[str, ...]] = Counter()
    digests = []
    for finding in findings:
        key = finding.rule, finding.path, finding._place.route if finding._place else ""
        seen[key] += 1
        digests.append(sha256(ascii((*key, seen[key])).encode()).hexdigest()[:32])
    return digests


def summary_line(report: Report) -> str:
    summary = report.summary
    if not summary.models and not report.findings:
        return "No models found."
    counts = [
        count(n, noun)
        for n, noun in ((summary.errors, "error"), (summary.warnings, "warning"), (summary.notes, "note"))
        if n
    ]
    parts = [", ".join(counts) if counts else "No findings", f"in {count(summary.models, 'model')}"]
    parts.append(f"({summary.cross_checked:,} cross-checked) for Triton {report.triton_version}.")
    if report._baselined:
        parts.append(f"{report._baselined:,} more in the baseline.")
    if report._withheld:
        return " ".join(
            [*parts, f"Left {count(report._withheld, 'finding')} unfixed, as the fixed models did not pass."]
        )
    safety: Counter[str] = Counter(finding.fix.safety for finding in report.findings if finding.fix)
    offers = [
        f"{safety[kind]:,} with {flag}"
        for kind, flag in (("safe", "--fix"), ("unsafe", "--fix --unsafe-fixes"))
        if safety[kind]
    ]
    return " ".join([*parts, f"Fixable: {', '.join(offers)}."] if offers else parts)
