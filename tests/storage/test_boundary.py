"""Nothing outside the tree is written or quoted, unless the command line names it."""

import os
import shutil
from pathlib import Path

import onnx
import pytest
from support import GRAPH, MISNAMED, ROOT, SOUND, TENSORS, command, snapshot, write_model

from tritonlint.report import FORMATS


@pytest.fixture
def outside(tmp_path_factory, work_tree):
    return tmp_path_factory.mktemp("outside")


@pytest.mark.parametrize("name", ["../../../other/x", "/etc/x"])
def test_a_config_name_is_no_path(model, cli, name):
    model(SOUND)
    Path("tritonlint.toml").write_text(f'model-config-name = "{name}"')
    status, _, error = cli("--fix")
    assert (status, "not a path" in error) == (2, True)


@pytest.mark.parametrize("link", ["models/example/config.pbtxt", "models/example", "models"])
@pytest.mark.parametrize("words", [["--checkout", "--fix", "--unsafe-fixes"], ["models", "--fix"], ["lock", "models"]])
def test_nothing_is_written_through_a_link(model, cli, outside, link, words):
    model(SOUND.replace("max_batch_size", "max_batchsize"), "==> v2/model.onnx")
    os.symlink(shutil.move(link, outside), link)
    before = snapshot(outside)
    cli(*words)
    assert snapshot(outside) == before


def test_the_settings_cannot_name_a_path_to_fix_outside(cli, outside):
    write_model(outside / "example", MISNAMED)
    Path("tritonlint.toml").write_text(f'paths = ["{outside}"]')
    before = snapshot(outside)
    assert (cli("--fix")[0], snapshot(outside)) == (1, before)
    assert cli(outside, "--fix")[0] == 0


@pytest.mark.parametrize("flags", [["--output"], ["--diff", "--output"], ["--write-baseline", "--baseline"]])
@pytest.mark.parametrize("link", ["out/report", "out"])
def test_a_report_is_not_written_through_a_link(model, cli, outside, link, flags):
    model(MISNAMED)
    Path("out").mkdir()
    Path("out/report").touch()
    os.symlink(shutil.move(link, outside), link)
    before = snapshot(outside)
    assert (cli("models", *flags, "out/report")[0], snapshot(outside)) == (2, before)


def test_a_report_replaces_its_file_in_one_step_or_goes_to_a_stream(model, cli):
    model(MISNAMED)
    Path("report").write_text("old")
    with open("report") as reader:
        cli("models", "--output", "report")
        assert (reader.read(), "name-mismatch" in Path("report").read_text()) == ("old", True)
    assert "name-mismatch" in command("models", "--output", "/dev/stdout").stdout
    with open("log", "w") as log:
        command("models", "--output", "/dev/stdout", capture_output=False, stdout=log)
    assert "name-mismatch" in Path("log").read_text()


@pytest.mark.parametrize(
    ("files", "name", "text"),
    [
        (GRAPH, "config.pbtxt", "PASSWORD=hunter2"),
        (GRAPH, "config.pbtxt", 'name: "hunter2" input { name: "hunter2" }'),
        (GRAPH, "configs/prod.pbtxt", "max_batch_size: hunter2"),
        (f'backend: "python"\n{TENSORS}', "1/model.py", "password = hunter2"),
        (f'backend: "python"\n{TENSORS}', "1/model.py", "password: hunter2 ="),
        ('backend: "vllm"', "1/model.json", '{"hunter2": 1}'),
        ('backend: "vllm"', "1/model.json", "hunter2"),
        (SOUND, "../../tritonlint.toml", "hunter2"),
        (SOUND, "../../tritonlint.toml", 'ignore = ["hunter2"]'),
    ],
)
@pytest.mark.parametrize("home", ["outside", ".git"])
def test_an_outside_file_is_not_quoted(model, cli, outside, files, name, text, home):
    secret = (outside if home == "outside" else Path(".git").resolve()) / "secret"
    secret.write_text(text)
    model(files, f"==> {name} (link to {secret})")
    for words in (*(["--format", format] for format in FORMATS), ["--diff", "--unsafe-fixes"], ["inspect"], ["lock"]):
        status, out, error = cli(*words, "models")
        assert "hunter2" not in out + error
        assert status or words[0] != "--format"
    cli("models", "--write-baseline", "--baseline", "accepted.json")
    assert not Path("accepted.json").exists() or "hunter2" not in Path("accepted.json").read_text()


def test_naming_the_outside_directory_shows_the_details(model, cli, outside):
    (outside / "config.pbtxt").write_text('name: "other"')
    model(GRAPH, f"==> config.pbtxt (link to {outside}/config.pbtxt)")
    advice = cli("models")[1].partition("name where it lies: ")[2].split()[:2]
    assert 'name is "other"' in cli("models", *advice)[1]


def test_weights_outside_are_read_and_described(model, cli, outside):
    model(SOUND.replace("FP32", "FP16", 1))
    os.symlink(shutil.move("models/example/1/model.onnx", outside), "models/example/1/model.onnx")
    assert "the model takes TYPE_FP32" in cli("models")[1]


@pytest.mark.parametrize(
    ("home", "target"),
    [("models", "models/example/..data/config.pbtxt"), ("models--a--b/snapshots/0", "models--a--b/blobs/f00")],
    ids=["ConfigMap", "hub cache"],
)
def test_layouts_that_are_made_of_links(cli, home, target):
    directory = write_model(Path(home, "example"), GRAPH)
    Path(target).parent.mkdir()
    Path(target).write_text('name: "other"\nbackend: "onnxruntime"')
    (directory / "config.pbtxt").symlink_to(os.path.relpath(target, directory))
    assert 'name: "other"' in cli(home)[1]


def test_init_copies_nothing_from_outside(cli, outside):
    graph = onnx.load(ROOT / "examples/models/ranker/1/model.onnx")
    onnx.save(graph, "net.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    os.symlink(shutil.move("weights", outside), "weights")
    assert (cli("init", "net.onnx")[0], Path("models").exists()) == (2, False)


def test_a_failed_init_leaves_no_stump(cli, monkeypatch):
    def full(origin, target):
        Path(target).write_text("half")
        raise OSError(28, "No space left on device")

    shutil.copy(ROOT / "examples/models/ranker/1/model.onnx", "net.onnx")
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copyfile", full)
        status, _, error = cli("init", "net.onnx")
    assert (status, "No space" in error, Path("models").exists()) == (2, True, False)
    assert cli("init", "net.onnx")[0] == 0


@pytest.mark.parametrize(
    "words",
    [
        ["smoke", "--url", "127.0.0.1:1", "--headers", "Authorization: Bearer hunter2"],
        ["smoke", "--url", "127.0.0.1:1", "--headers=Authorization: Bearer hunter2"],
        ["smoke", "--url", "127.0.0.1:1", "-H", "Authorization:hunter2"],
        ["smoke", "--url", "127.0.0.1:1", "--header", "Authorization:Bearer", "hunter2"],
        ["smoke", "--url", "127.0.0.1:1", "--header", "Authorization:", "Bearer", "hunter2"],
        ["--smoke", "--headers=Authorization:hunter2"],
        ["--header=Authorization:hunter2"],
        ["smoke", "--url", "http://me:hunter2@127.0.0.1:1"],
        ["smoke", "--url", "http://me:hunter2/x@127.0.0.1:1"],
        ["smoke", "--ulr=http://me:hunter2@127.0.0.1:1"],
        ["smoke", "http://me:hunter2@127.0.0.1:1"],
    ],
)
def test_a_secret_on_the_command_line_is_not_echoed(model, cli, words):
    model(SOUND)
    status, out, error = cli(*words)
    assert (status, "hunter2" in out + error) == (2, False)
