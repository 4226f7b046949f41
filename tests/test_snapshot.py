"""Every conformance case's whole findings, as reviewed. `--update-snapshots` rewrites them; read the diff."""

import json

import cases
import pytest

SOURCES = sorted((cases.HERE / "cases").glob("*.toml"))


def place(found):
    span = f":{found['line']}:{found['column']}" if found["line"] else ""
    return found["path"] + span + (f"-{found['end_line']}:{found['end_column']}" if found.get("end_line") else "")


def describe(report):
    for finding in report["findings"]:
        yield f"{finding['severity']}[{finding['rule']}] {place(finding)}: {finding['message']}"
        yield from (f"  see {place(other)}: {other['message']}" for other in finding["related"])
        yield f"  help: {finding['help']}"
        if fix := finding["fix"]:
            yield f"  {fix['safety']} fix: {fix['description']}"
    changes = report.get("diff", "").split("\n")
    yield from (f"  {line}" for line in changes if line.startswith(("+", "-", "rename ", "new ")) and line[:3] != "---")
    yield f"cross-checked: {report['summary']['cross_checked']} of {report['summary']['models']}"


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.stem)
def test_findings_are_as_reviewed(source, cli, tmp_path, monkeypatch, request):
    lines = []
    for case in cases.load([source]):
        monkeypatch.chdir(case.write(tmp_path / case.id / "models").parent)
        for release in (None, *case.expect_on):
            flags = [*case.args, *(["--triton-version", release] if release else [])]
            _, out, _ = cli("models", "--format", "json", "--diff", "--unsafe-fixes", *flags)
            lines += [" ".join(["==", case.id, *flags]), *describe(json.loads(out)), ""]
    text = "\n".join("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line) for line in lines)
    stored = cases.HERE / "findings" / f"{source.stem}.txt"
    if request.config.getoption("--update-snapshots"):
        stored.write_text(text, encoding="utf-8")
    assert text.split("\n") == stored.read_text(encoding="utf-8").split("\n")
