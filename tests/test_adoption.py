"""Settings, suppression comments and baselines."""

import json
from pathlib import Path

import pytest
from support import MISNAMED, SOUND, rules_of

from tritonlint import UsageError

MISTYPED = SOUND.replace('input [ { name: "x" data_type: TYPE_FP32', 'input [ {\nname: "x"\ndata_type: TYPE_INT8\n')


@pytest.fixture
def found(cli):
    return lambda *arguments: [
        (f["rule"], f["severity"]) for f in json.loads(cli(*arguments, "--format", "json")[1])["findings"]
    ]


@pytest.mark.parametrize(("name", "heading"), [("tritonlint.toml", ""), ("pyproject.toml", "[tool.tritonlint]\n")])
def test_settings_apply_and_flags_win(model, cli, found, name, heading):
    model(MISNAMED)
    Path(name).write_text(
        f'{heading}paths = ["models"]\nfail-on = "warning"\nseverity = {{ name-mismatch = "warning" }}'
    )
    assert found() == [("name-mismatch", "warning")]
    assert (cli()[0], cli("--fail-on", "error")[0]) == (1, 0)


def test_select_on_the_command_line_outranks_ignore_in_the_file(model, found):
    model(MISNAMED)
    Path("tritonlint.toml").write_text('ignore = ["name-mismatch"]')
    assert (found(), found("--select", "name-mismatch")) == ([], [("name-mismatch", "error")])


def test_paths_in_settings_start_from_their_file(model, found, monkeypatch):
    model(MISNAMED)
    model(MISNAMED, name="legacy")
    Path("tritonlint.toml").write_text('paths = ["models"]\nexclude = ["models/legacy"]')
    monkeypatch.chdir("models/legacy")
    assert len(found()) == 1


def test_overrides_apply_by_model(model, found):
    model(MISNAMED)
    model(MISNAMED, name="legacy_a")
    Path("tritonlint.toml").write_text('[[overrides]]\nmodels = ["legacy_*"]\nignore = ["name-mismatch"]')
    assert len(found("models")) == 1


def test_checkout_yields_to_the_settings_and_to_the_flag(model, cli):
    model('backend: "onnxruntime"')
    assert (cli("--checkout")[0], cli("--checkout", "--artifacts", "required")[0]) == (0, 1)
    Path("tritonlint.toml").write_text('artifacts = "required"')
    assert cli("--checkout")[0] == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('fail_on = "note"', "did you mean fail-on?"),
        ('ignore = ["name-mismach"]', "did you mean name-mismatch?"),
        ('ignore = "name-mismatch"', "a list of strings"),
        ("triton-version = 24.10", "a string in quotes"),
        ('triton-version = "2.51.0"', "write 24.10"),
        ('severity = { name-mismatch = "fatal" }', "not a severity"),
        ("[[overrides]]\nignore = []", "list of models"),
        ("paths = [", "not valid TOML"),
        *(
            (f"{key} = true", "only be given on the command line")
            for key in ("fix", "smoke", "server", "output", "write-baseline")
        ),
    ],
)
def test_bad_settings_are_refused(model, cli, text, words):
    model(SOUND)
    Path("tritonlint.toml").write_text(text)
    status, _, error = cli("models")
    assert status == 2
    assert words in error


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("TYPE_INT8", "TYPE_INT8  # tritonlint: ignore[dtype-mismatch]"),
        ("data_type: TYPE_INT8", "# tritonlint: ignore[dtype-mismatch]\ndata_type: TYPE_INT8"),
        ("input [ {", "input [ {  # cast upstream # tritonlint: ignore[dtype-mismatch]"),
        ("input [", "# tritonlint: ignore[dtype-mismatch] the export is behind\n\ninput ["),
        ("backend", "# tritonlint: ignore-file[dtype-mismatch]\nbackend"),
    ],
)
def test_suppressions(lint, old, new):
    assert lint(MISTYPED.replace(old, new, 1)).findings == ()


def test_a_suppression_reaches_no_further_than_its_block(lint):
    report = lint(MISTYPED.replace("output", "# tritonlint: ignore[dtype-mismatch]\noutput"))
    assert rules_of(report, "error", "note") == ["dtype-mismatch", "unused-suppression"]


def test_a_suppression_inside_a_string_is_text(lint):
    assert rules_of(lint(SOUND.replace('"example"', '"# tritonlint: ignore-file[name-mismatch]"'))) == ["name-mismatch"]


def test_a_baseline_survives_edits_and_admits_nothing_new(model, cli, found, monkeypatch):
    config = model(MISTYPED) / "config.pbtxt"
    assert cli("models", "--baseline", "accepted.json", "--write-baseline")[0] == 0
    config.write_text("# moved down\n\n" + config.read_text())
    monkeypatch.chdir("models")
    assert found(".", "--baseline", "../accepted.json") == []
    config.write_text(config.read_text().replace("TYPE_FP32", "TYPE_INT8"))
    assert found(".", "--baseline", "../accepted.json") == [("dtype-mismatch", "error")]


def test_a_baseline_never_overwrites_another_file(model, cli):
    config = model(MISNAMED) / "config.pbtxt"
    before = config.read_text()
    assert cli("models", "--baseline", config, "--write-baseline")[0] == 2
    assert config.read_text() == before


def test_writing_the_baseline_of_one_model_keeps_the_others(model, cli, found):
    model(MISNAMED)
    model(MISNAMED, name="second")
    for path in ("models", "models/second"):
        cli(path, "--baseline", "accepted.json", "--write-baseline")
    assert found("models", "--baseline", "accepted.json") == []


def test_the_library_refuses_a_string_for_a_list(lint):
    with pytest.raises(UsageError, match="list of strings"):
        lint(SOUND, exclude="zz*")
