"""GitLab's Code Quality report."""

import json

from tritonlint.engine.findings import Report
from tritonlint.report import Style
from tritonlint.report.common import anchor, collapsed, fingerprints, from_workspace
from tritonlint.wording import printable

_SEVERITIES = {"error": "major", "warning": "minor", "note": "info"}


def render(report: Report, style: Style) -> str:
    findings = collapsed(report.findings)
    entries = [
        {
            "description": printable(f"{finding.message} ({finding.help})" if finding.help else finding.message),
            "check_name": finding.rule,
            "fingerprint": fingerprint,
            "severity": _SEVERITIES[finding.severity],
            "location": {"path": from_workspace(finding.path, "CI_PROJECT_DIR"), "lines": {"begin": finding.line or 1}},
        }
        for finding, fingerprint in zip(map(anchor, findings), fingerprints(findings), strict=True)
    ]
    return json.dumps(entries, indent=2) + "\n"
