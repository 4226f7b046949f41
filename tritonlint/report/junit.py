"""JUnit XML: a failed test case for each error and warning, and a skipped one for each note."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from tritonlint.engine.findings import Report
from tritonlint.report import Style
from tritonlint.report.common import collapsed, explanation, location, summary_line
from tritonlint.wording import printable


def render(report: Report, style: Style) -> str:
    findings = collapsed(report.findings)
    skipped = sum(finding.severity == "note" for finding in findings)
    counts = {"tests": len(findings) or 1, "failures": len(findings) - skipped, "errors": 0, "skipped": skipped}
    attributes = {"name": "tritonlint", **{name: str(number) for name, number in counts.items()}}
    root = Element("testsuites", attributes)
    suite = SubElement(root, "testsuite", attributes)
    names: Counter[str] = Counter()
    for finding in findings:
        name = f"{finding.rule} at {location(finding)}"
        names[name] += 1
        case = SubElement(
            suite,
            "testcase",
            classname=printable(finding.model or "repository"),
            name=name if names[name] == 1 else f"{name} ({names[name]})",  # GitLab keeps one case of a name
            file=printable(finding.path),
        )
        result = SubElement(
            case, "skipped" if finding.severity == "note" else "failure", message=printable(finding.message)
        )
        result.text = f"{location(finding)}: {finding.severity}: {explanation(finding)}"
    if not findings:
        SubElement(suite, "testcase", classname="tritonlint", name=summary_line(report))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="us-ascii").decode()}\n'
