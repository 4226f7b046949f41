"""The GitHub Action's step: one run that annotates, and writes the job summary, the outputs and SARIF."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence

from tritonlint.cli import check, run
from tritonlint.cli.terminal import write_file
from tritonlint.errors import UsageError
from tritonlint.findings import Report
from tritonlint.report import Style, render
from tritonlint.report.github import job_summary


def _input(name: str) -> str:
    return os.environ.get(f"INPUT_{name.upper().replace('-', '_')}", "").strip()


def _words(name: str) -> list[str]:
    try:
        return shlex.split(_input(name))
    except ValueError as error:
        raise UsageError(f"the input {name}: {error}") from error


def _publish(report: Report) -> None:
    if sarif := _input("sarif-file"):
        os.makedirs(os.path.dirname(os.path.abspath(sarif)), exist_ok=True)
        write_file(sarif, render(report, "sarif", Style()))
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        write_file(summary, job_summary(report), "a")
    if outputs := os.environ.get("GITHUB_OUTPUT"):
        counts = vars(report.summary)
        write_file(outputs, "".join(f"{name.replace('_', '-')}={number}\n" for name, number in counts.items()), "a")


def main(_: Sequence[str]) -> int:
    flags = [f"--{name}={_input(name)}" for name in ("triton-version", "artifacts", "fail-on") if _input(name)]
    if url := _input("smoke-url"):
        flags += ["--smoke", f"--url={url}"]
    paths = [os.path.join(".", path) if path.startswith("-") else path for path in _words("paths")]
    return check.main([*paths, "--checkout", "--format=github", *flags, *_words("args")], _publish)


if __name__ == "__main__":
    run(main)
