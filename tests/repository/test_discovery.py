import os
from pathlib import Path

import pytest
from support import MISNAMED, SOUND, rules_of, write_model

import tritonlint
from tritonlint import Settings, UsageError

ENSEMBLE = """platform: "ensemble"
max_batch_size: 8
input [ { name: "IN" data_type: TYPE_FP32 dims: [ 4 ] } ]
output [ { name: "OUT" data_type: TYPE_FP32 dims: [ 2 ] } ]
ensemble_scheduling { step {
  model_name: "example" model_version: -1 input_map { key: "x" value: "IN" } output_map { key: "y" value: "OUT" }
} }
==> 1/"""


@pytest.mark.parametrize("path", ["", "/", "/config.pbtxt", "/1", "/1/model.onnx"])
def test_a_model_or_any_path_in_it_lints_that_model_alone(model, path):
    model(MISNAMED)
    model("nonsense", name="broken")
    report = tritonlint.lint(f"models/example{path}")
    assert (report.summary.models, rules_of(report)) == (1, ["name-mismatch"])


def test_a_stray_directory_is_a_fault_only_in_a_named_repository(model):
    model(SOUND, "==> ../scripts/run.sh")
    assert rules_of(tritonlint.lint("models")) == ["not-a-model"]
    assert tritonlint.lint(".").findings == tritonlint.lint([]).findings == ()


def test_a_search_skips_hidden_ignored_and_foreign_directories_but_not_ignored_weights(model):
    Path(".git").mkdir()
    Path(".gitignore").write_text("build/\n*.onnx\n")
    model(SOUND)
    for skipped in (".cache/m", "build/m"):
        write_model(Path(skipped), MISNAMED)
    write_model(Path("deploy/serving"), 'model_config_list { config { name: "a" } }')
    write_model(Path("export"), "from kit.backend import build\nbuild('a.onnx', outputs=2)")
    assert tritonlint.lint([]).summary == tritonlint.Summary(1, 1, 0, 0, 0)


def test_named_repositories_are_one_server_and_searched_ones_are_not(model):
    model(SOUND)
    write_model(Path("pipelines/both"), ENSEMBLE)
    assert tritonlint.lint(["models", "pipelines"]).findings == ()
    assert rules_of(tritonlint.lint("."), "error", "note") == ["step-model"]
    assert tritonlint.lint(".").exit_status == 0
    assert rules_of(tritonlint.lint("pipelines"), "error") == ["step-model"]
    assert rules_of(tritonlint.lint("pipelines", Settings(artifacts="optional")), "warning") == ["step-model"]


def test_one_name_in_two_repositories(model):
    model(SOUND)
    write_model(Path("more/example"), SOUND)
    assert rules_of(tritonlint.lint(["models", "more"])) == ["duplicate-model"] * 2


def test_a_step_that_does_not_parse_is_not_also_missing(model):
    model('{"name": "example"}\n==> 1/')
    model(ENSEMBLE, name="both")
    assert rules_of(tritonlint.lint("models")) == ["syntax-error"]


def test_no_model_is_an_error_only_under_a_named_path():
    os.mkdir("empty")
    assert tritonlint.lint([]).exit_status == 0
    for path in ("empty", "absent"):
        with pytest.raises(UsageError, match=path):
            tritonlint.lint(path)


def test_directories_that_were_meant_as_models_make_a_repository(model):
    model("==> v1/model.onnx")
    assert rules_of(tritonlint.lint("models")) == ["version-name"]


@pytest.mark.parametrize(
    "glob", ["example", "exam*", "models/example", "models/example/**", "**/example", "./models/example/"]
)
def test_exclude(model, glob):
    model(MISNAMED)
    model(SOUND.replace('"example"', '"kept"'), name="kept")
    assert tritonlint.lint("models", Settings(exclude=[glob])).summary == tritonlint.Summary(1, 1, 0, 0, 0)


@pytest.mark.parametrize(
    "files",
    [
        "",
        "==> 1/",
        "==> 1/model.onnx (link to /nowhere)",
        "==> 1/model.onnx\nversion https://git-lfs.github.com/spec/v1",
        "==> 1/model.onnx.dvc",
        "==> 1.dvc",
    ],
)
def test_what_a_build_will_supply_is_a_note_in_a_checkout(lint, files):
    assert lint('backend: "onnxruntime"', files).summary.errors == 1
    assert tritonlint.lint("models", Settings(artifacts="optional")).summary == tritonlint.Summary(1, 0, 0, 0, 1)


def test_a_search_follows_a_link_to_a_repository_elsewhere(tmp_path_factory):
    os.symlink(write_model(tmp_path_factory.mktemp("mounted") / "example", MISNAMED).parent, "models")
    assert rules_of(tritonlint.lint([])) == ["name-mismatch"]
