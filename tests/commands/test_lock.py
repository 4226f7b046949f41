import hashlib
import shutil
from dataclasses import replace

import onnx
import pytest
from support import GRAPH, ROOT, SOUND, rules_of, write_model

import tritonlint

CHECKOUT = tritonlint.Settings(artifacts="optional")


@pytest.fixture
def locked(model, cli):
    directory = model(SOUND)
    assert cli("lock", "models")[0] == 0
    return directory


def mistype(directory):
    config = directory / "config.pbtxt"
    config.write_text(config.read_text().replace("TYPE_FP32", "TYPE_FP16", 1))


def test_the_lock_stands_in_for_absent_weights(locked):
    shutil.rmtree(locked / "1")
    assert tritonlint.lint("models", CHECKOUT).summary == tritonlint.Summary(1, 1, 0, 0, 0)
    assert rules_of(tritonlint.lint("models")) == ["version-missing"]
    mistype(locked)
    [finding] = tritonlint.lint("models", CHECKOUT).findings
    assert (finding.rule, finding.related[0].path) == ("dtype-mismatch", "models/example/tritonlint.lock")


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize("tool", ["lfs", "dvc"])
def test_a_pointer_is_held_against_the_digest(locked, tool, swapped):
    weights = locked / "1/model.onnx"
    data = weights.read_bytes() + b"new" * swapped
    if tool == "lfs":
        weights.write_text(
            "version https://git-lfs.github.com/spec/v1\noid "
            f"sha256:{hashlib.sha256(data).hexdigest()}\nsize {len(data)}\n"
        )
    else:
        weights.unlink()
        (locked / "1/model.onnx.dvc").write_text(f"outs:\n- md5: {hashlib.md5(data).hexdigest()}\n  path: model.onnx\n")
    report = tritonlint.lint("models", CHECKOUT)
    assert (rules_of(report), report.summary.cross_checked) == ((["stale-lock"], 0) if swapped else ([], 1))


def test_a_changed_signature_makes_the_lock_stale_until_it_is_written_again(locked, cli):
    write_model(locked, "==> 1/model.onnx (x FP32 [batch, 4] -> y FP32 [batch, 2], z FP32 [batch, 1])")
    assert rules_of(tritonlint.lint("models")) == ["stale-lock"]
    assert "wrote" in cli("lock", "models")[1]
    assert "up to date" in cli("lock", "models")[1]
    assert tritonlint.lint("models").findings == ()


def test_locking_without_the_weights_keeps_the_lock(locked, cli):
    before = (locked / "tritonlint.lock").read_bytes()
    shutil.rmtree(locked / "1")
    cli("lock", "models")
    assert (locked / "tritonlint.lock").read_bytes() == before


def test_locking_fails_where_there_is_nothing_to_read(model, cli):
    model('backend: "onnxruntime"\n==> 1/')
    assert cli("lock", "models")[:2] == (1, "models/example: not locked: 1/model.onnx does not exist\n")


def test_a_newer_format_is_neither_read_nor_overwritten(locked, cli):
    (locked / "tritonlint.lock").write_text('{"version": 2}')
    assert tritonlint.lint("models").findings[0].help == "upgrade tritonlint"
    assert cli("lock", "models")[0] == 1
    assert (locked / "tritonlint.lock").read_text() == '{"version": 2}'


def test_files_stored_in_format_1_still_open(tmp_path, cli, monkeypatch):
    """Settings, a baseline, a suppression and a lock: each hides or uncovers one finding."""
    monkeypatch.chdir(shutil.copytree(ROOT / "fixtures/stored/1", tmp_path / "project"))
    status, out, _ = cli("--format", "concise")
    assert status == 1
    assert [line.split(": ")[1] for line in out.splitlines()] == ["error[dtype-mismatch]"]


@pytest.mark.parametrize("config", ["", SOUND.replace('backend: "onnxruntime"', "")], ids=["no config", "no backend"])
def test_the_lock_also_stands_in_for_an_inferred_backend(model, cli, config):
    directory = model(config, GRAPH)
    cli("lock", "models")
    shutil.rmtree(directory / "1")
    assert tritonlint.lint("models", CHECKOUT).summary == tritonlint.Summary(1, 1, 0, 0, 0)


def test_a_policy_that_the_lock_does_not_cover(locked):
    shutil.rmtree(locked / "1")
    write_model(locked, "version_policy { specific { versions: 2 } }")
    assert rules_of(tritonlint.lint("models", CHECKOUT)) == ["stale-lock"]


@pytest.mark.parametrize(("option", "rule"), [("opset 20", "onnx-too-new"), ("domain com.example", "custom-operator")])
def test_the_lock_keeps_what_the_runtime_must_support(model, cli, option, rule):
    directory = model(SOUND.replace("2])", f"2]; {option})"))
    cli("lock", "models")
    shutil.rmtree(directory / "1")
    assert rules_of(tritonlint.lint("models", replace(CHECKOUT, triton_version="23.12"))) == [rule]


def test_an_artifact_that_cannot_load_is_not_locked(model, cli):
    model(SOUND.replace("y FP32 [batch", "y COMPLEX64 [batch"))
    status, out, _ = cli("lock", "models")
    assert (status, "COMPLEX64" in out) == (1, True)


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize("graph_is_here", [False, True])
def test_external_data_is_held_against_its_digest(model, cli, swapped, graph_is_here):
    version = model('backend: "onnxruntime"\n==> 1/') / "1"
    graph = onnx.load(ROOT / "examples/models/ranker/1/model.onnx")
    onnx.save(graph, version / "model.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    cli("lock", "models")
    digest = hashlib.sha256((version / "weights").read_bytes() + b"new" * swapped).hexdigest()
    (version / "weights").write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize 9\n")
    if not graph_is_here:
        (version / "model.onnx").unlink()
    assert rules_of(tritonlint.lint("models", CHECKOUT)) == ["stale-lock"] * swapped


@pytest.mark.parametrize("swapped", [False, True])
def test_a_dvc_pointer_to_a_directory_is_held_against_its_digest(locked, swapped):
    """DVC digests the JSON list of a directory's files."""
    digest = hashlib.md5((locked / "1/model.onnx").read_bytes() + b"new" * swapped).hexdigest()
    listing = hashlib.md5(f'[{{"md5": "{digest}", "relpath": "model.onnx"}}]'.encode()).hexdigest()
    shutil.rmtree(locked / "1")
    (locked / "1.dvc").write_text(f"outs:\n- md5: {listing}.dir\n  nfiles: 1\n  hash: md5\n  path: '1'\n")
    report = tritonlint.lint("models", CHECKOUT)
    assert (rules_of(report), report.summary.cross_checked) == ((["stale-lock"], 0) if swapped else ([], 1))


def test_a_stored_lock_with_formats_still_opens():
    models = ROOT / "fixtures/stored/1-with-formats/models"
    assert tritonlint.lint(models, CHECKOUT).summary == tritonlint.Summary(1, 1, 0, 0, 0)
    assert rules_of(tritonlint.lint(models, replace(CHECKOUT, triton_version="22.01"))) == ["onnx-too-new"]


def test_a_lock_from_before_a_free_axis_was_known_to_be_pinned_is_not_stale(model, cli):
    directory = model('backend: "onnxruntime"\n==> 1/model.onnx (like field/queries-baked.onnx)')
    cli("lock", "models")
    lock = directory / "tritonlint.lock"
    older = lock.read_text().replace('"shape": [4, 5, 8]', '"shape": ["n", 5, 8]')
    assert older != lock.read_text()
    lock.write_text(older)
    assert rules_of(tritonlint.lint("models")) == []
