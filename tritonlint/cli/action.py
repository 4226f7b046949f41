"""The GitHub Action's step: one run that annotates, and writes the job summary, the outputs and SARIF."""

import os
import re
import shlex
import subprocess
from collections.abc import Sequence

from tritonlint.cli import check, run
from tritonlint.commands.against import is_revision
from tritonlint.engine.findings import Report
from tritonlint.errors import UsageError
from tritonlint.report import Style, render
from tritonlint.report.github import job_summary
from tritonlint.storage.disk import on_disk
from tritonlint.storage.revision import resolve
from tritonlint.storage.writing import write_named

_OUTPUTS = ("errors", "warnings", "notes", "silenced", "models", "cross-checked")


def _input(name: str) -> str:
    return os.environ.get(f"INPUT_{name.upper().replace('-', '_')}", "").strip()


def _words(name: str) -> list[str]:
    try:
        return shlex.split(_input(name))
    except ValueError as error:
        raise UsageError(f"the input {name}: {error}") from error


def _publish(report: Report) -> None:
    if sarif := _input("sarif-file"):
        write_named(sarif, render(report, "sarif", Style()).encode())
    outputs = "".join(f"{name}={getattr(report.summary, name.replace('-', '_'))}\n" for name in _OUTPUTS)
    for variable, text in (("GITHUB_STEP_SUMMARY", job_summary(report)), ("GITHUB_OUTPUT", outputs)):
        if path := os.environ.get(variable):
            with open(path, "a", encoding="utf-8") as stream:
                stream.write(text)


def _fetched(revision: str) -> str:
    """A name for the revision, once the checkout has it. actions/checkout brings one commit, and no other branch."""
    tree = on_disk(".").work_tree
    if tree is None or resolve(tree, revision):
        return revision
    base, steps = re.fullmatch(r"(.*?)((?:[~^]\d*)*)", revision, re.S).groups()  # type: ignore[union-attr]
    depth = 1 + sum(int(number or 1) if sign == "~" else 1 for sign, number in re.findall(r"([~^])(\d*)", steps))
    wanted = resolve(tree, "HEAD") if base == "HEAD" else base.removeprefix("origin/")
    if not wanted or not re.fullmatch(r"\w[^:*\s]*", wanted):
        return revision
    is_shallow = tree.ask("rev-parse", "--is-shallow-repository") == b"true\n"
    into = f":refs/remotes/{base}" if base.startswith("origin/") else ""
    words = ["git", "fetch", "--quiet", "--no-tags", *[f"--depth={depth}"] * is_shallow, "origin", wanted + into]
    done = subprocess.run(words, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        raise UsageError(f"the input against: git cannot fetch {wanted}: {done.stderr.strip()[:300]}")
    return revision if resolve(tree, revision) else resolve(tree, f"FETCH_HEAD{steps}") or revision


def main(_: Sequence[str]) -> int:
    flags = [f"--{name}={_input(name)}" for name in ("triton-version", "artifacts", "fail-on") if _input(name)]
    if url := _input("smoke-url"):
        flags += ["--smoke", f"--url={url}"]
    if against := _input("against"):
        flags.append(f"--against={_fetched(against) if is_revision(against) else against}")
    paths = [os.path.join(".", path) if path.startswith("-") else path for path in _words("paths")]
    return check.main([*paths, "--checkout", "--format=github", *flags, *_words("args")], _publish)


if __name__ == "__main__":
    run(main)
