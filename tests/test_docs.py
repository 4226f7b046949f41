"""The generated pages are fresh, and the commands, code and links in the docs work."""

import html
import json
import re
import runpy
import shlex
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest
from server_logs import TORCH_SAYS
from support import ROOT, git

import tritonlint
from tritonlint import limits
from tritonlint.ruleset.docs import rule_text
from tritonlint.ruleset.registry import BUILTIN

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
GENERATED = runpy.run_path(str(ROOT / "docs/generate.py"))["PAGES"]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"))


@pytest.fixture
def in_the_examples(tmp_path):
    shutil.copytree(ROOT / "examples/models", tmp_path / "models")


@pytest.mark.parametrize("name", ["rules.md", "server-messages.md"])
def test_generated_pages_are_fresh(name):
    assert (ROOT / "docs" / name).read_text(encoding="utf-8") == GENERATED[name](), "run python docs/generate.py"


def test_the_picture_shows_today_s_output():
    def words(svg):
        return html.unescape(" ".join(re.findall(r"<text[^>]*>([^<]*)", svg))).split()

    assert words((ROOT / "docs/output.svg").read_text(encoding="utf-8")) == words(GENERATED["output.svg"]())


@pytest.mark.parametrize(
    "block", [block for page in PAGES for block in blocks(page, "sh") if block.startswith("tritonlint")]
)
def test_commands(in_the_examples, cli, block):
    if "smoke" in block and find_spec("pytriton") is None:
        pytest.skip("the embedded server is not installed")
    for command in ("init", "add .", "commit -m examples", "update-ref refs/remotes/origin/main HEAD"):
        git(*command.split())
    for line in (line for line in block.splitlines() if "://" not in line):  # tests/smoke/test_drift.py has a server
        assert cli(*shlex.split(line, comments=True)[1:])[0] == ("exits 1" in line), line


def test_the_library_example(in_the_examples, capsys):
    exec(blocks(ROOT / "docs/library.md", "python")[0], {})
    assert "dtype-mismatch" in capsys.readouterr().out


def test_the_settings_example(in_the_examples, cli):
    Path("tritonlint.toml").write_text(blocks(ROOT / "docs/settings.md", "toml")[0])
    assert "in 5 models (5 cross-checked) for Triton 25.10" in cli()[1]


def test_the_json_example(in_the_examples, cli):
    [shown] = json.loads(blocks(ROOT / "docs/ci.md", "json")[0])["findings"]
    [real] = json.loads(cli("models", "--select", shown["rule"], "--format", "json")[1])["findings"]
    assert shown | {key: real[key] for key in ("message", "help", "related", "fix")} == real


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
        text = (page.parent / path if path else page).read_text(encoding="utf-8")
        headings = [heading.lower().replace(" ", "-") for heading in re.findall(r"(?m)^#+ (.*)", text)]
        assert not anchor or anchor in headings


def test_the_headline_rules_quote_a_real_server():
    recorded = "".join(path.read_text() for path in (ROOT / "fixtures/conformance/verdicts").glob("*.json"))
    recorded += str(TORCH_SAYS)
    for name in ("name-mismatch", "batch-dim-in-dims", "dtype-mismatch", "transposed-shape"):
        for message in rule_text(BUILTIN[name].documentation).server_says:
            assert re.search(".*".join(map(re.escape, message.split("…"))), recorded), message


def test_the_page_of_limits_has_the_numbers_of_the_code():
    rows = [line.split("|")[2] for line in (ROOT / "docs/limits.md").read_text().splitlines() if line.startswith("|")]
    shown = [
        int(n.replace(",", "")) * (limits.MIB if unit else 1)
        for n, unit in re.findall(r"(\d[\d,]*)( MiB)?", "".join(rows))
    ]
    assert sorted(shown) == sorted(value for name, value in vars(limits).items() if name.isupper() and name != "MIB")


def test_the_example_of_a_difference(in_the_examples, cli):
    shutil.copytree("models", "old")
    config = Path("models/search/config.pbtxt")
    config.write_text(config.read_text().replace("max_batch_size: 32", "max_batch_size: 8"))
    shown = json.loads(blocks(ROOT / "docs/changes.md", "json")[0])
    assert json.loads(cli("compare", "models", "--against", "old", "--format", "json")[1]) == shown
    [finding] = tritonlint.lint("models/search", against="old").findings
    assert (finding.rule, finding.severity, finding.line) == ("breaking-change", "error", 3)
