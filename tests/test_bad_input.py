import json
import os
import shutil
import subprocess
import sys

import pytest
from support import MISNAMED, SOUND, command, rules_of

import tritonlint
from tritonlint import limits
from tritonlint.storage.disk import Disk


@pytest.fixture
def beside_a_faulty_model(model):
    """Lints `models`, checks that the other model was still checked, and gives this one's findings."""
    model(MISNAMED, name="zebra")

    def run():
        report = tritonlint.lint("models")
        assert [finding.rule for finding in report.findings if finding.model == "zebra"] == ["name-mismatch"]
        return [finding for finding in report.findings if finding.model != "zebra"]

    return run


@pytest.mark.parametrize("name", ["config.pbtxt", "1/model.onnx"])
@pytest.mark.parametrize(
    ("make", "words"),
    [
        (os.mkfifo, "pipe"),
        (lambda path: path.symlink_to("/dev/zero"), "device"),
        (lambda path: path.symlink_to(path.name), "leads nowhere"),
    ],
    ids=["pipe", "device", "loop"],
)
def test_something_else_in_place_of_a_file(model, beside_a_faulty_model, name, make, words):
    path = model(SOUND) / name
    path.unlink()
    make(path)
    [finding] = beside_a_faulty_model()
    assert words in finding.message


def test_a_search_does_not_follow_a_loop(model):
    model(SOUND, "==> ../../tools/again (link to ..)")
    assert tritonlint.lint(".").summary.models == 1


@pytest.mark.parametrize("path", ["models/example", "models/example/1"])
def test_an_unreadable_directory(model, beside_a_faulty_model, monkeypatch, path):
    model(SOUND)
    scandir = os.scandir

    def refuse(directory):
        if directory.endswith(path):
            raise PermissionError(13, "Permission denied")
        return scandir(directory)

    monkeypatch.setattr(os, "scandir", refuse)
    [finding] = beside_a_faulty_model()
    assert "Permission denied" in finding.message


def test_an_unreadable_initial_state(lint, monkeypatch):
    open_file = Disk.open

    def refuse(storage, path):
        if path.endswith("start.bin"):
            raise PermissionError(13, "Permission denied")
        return open_file(storage, path)

    monkeypatch.setattr(Disk, "open", refuse)
    report = lint(
        """backend: "acme"
        sequence_batching { state {
          input_name: "in" output_name: "out" data_type: TYPE_FP32 dims: 4
          initial_state { name: "start" data_type: TYPE_FP32 dims: 4 data_file: "start.bin" }
        } }
        ==> 1/
        ==> initial_state/start.bin"""
    )
    [finding] = [finding for finding in report.findings if finding.severity == "error"]
    assert (finding.rule, finding.message) == ("initial-state", "start.bin cannot be read: Permission denied")


def test_a_model_that_vanishes_during_the_run(model, beside_a_faulty_model, monkeypatch):
    directory, open_file = model(SOUND), Disk.open

    def vanish(storage, path):
        shutil.rmtree(directory, ignore_errors=True)
        return open_file(storage, path)

    monkeypatch.setattr(Disk, "open", vanish)
    assert {finding.rule for finding in beside_a_faulty_model()} == {"unreadable-file"}


@pytest.mark.parametrize("format", ["text", "json", "sarif", "junit"])
def test_a_name_that_is_not_utf8_under_an_ascii_locale(model, format):
    model(MISNAMED.replace("other", "模型"), name=os.fsdecode(b"caf\xe9"))
    run = command("models", "--format", format, env={**os.environ, "PYTHONIOENCODING": "ascii"})
    assert (run.returncode, run.stderr) == (1, "")
    assert "caf" in run.stdout


def test_a_closed_stdout(model):
    model(MISNAMED)
    reader, writer = os.pipe()
    os.close(reader)
    run = command("models", capture_output=False, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (run.returncode, run.stderr) == (2, "")
    run = subprocess.run(
        ["sh", "-c", '"$0" -m tritonlint models >&-', sys.executable], capture_output=True, check=False
    )
    assert (run.returncode, run.stderr) == (1, b"")


def test_a_config_past_the_size_limit(model):
    os.truncate(model(SOUND) / "config.pbtxt", limits.CONFIG_BYTES + 1)
    assert rules_of(tritonlint.lint("models")) == ["over-limit"]


def test_findings_and_syntax_errors_stop_at_their_limits(model):
    model('backend: "acme"\n==> 1/', "".join(f'input {{ name: "x{index}" dims: 1 }}\n' for index in range(500)))
    model("max_batch_size: 8 ?\n" * 500, name="noise")
    assert rules_of(tritonlint.lint("models/example")).count("tensor-incomplete") == limits.FINDINGS_PER_FILE
    assert "over-limit" in rules_of(tritonlint.lint("models/example"))
    assert len(tritonlint.lint("models/noise").findings) <= limits.SYNTAX_FAULTS + 2


@pytest.mark.parametrize(
    "text",
    ["#\n" * (limits.CONFIG_TOKENS + 1), f"input {{ dims: {[2] * (limits.AXES + 1)} }}", "loose words " * 300],
    ids=["tokens", "axes", "noise"],
)
def test_a_config_past_a_limit_of_the_parser(lint, text):
    assert "over-limit" in rules_of(lint(text, "==> 1/"))


def test_a_crashing_rule_is_status_2_and_hides_nothing_else(model, cli, monkeypatch):
    model(MISNAMED)
    monkeypatch.setattr("tritonlint.rules.layout.versions.intended_version", lambda name: 1 / 0)
    model("==> v2/")
    status, out, _ = cli("models", "--format", "json", "--ignore", "internal-error")
    assert (status, [finding["rule"] for finding in json.loads(out)["findings"]]) == (
        2,
        ["internal-error", "name-mismatch"],
    )
