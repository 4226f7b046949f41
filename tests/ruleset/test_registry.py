"""The engine takes its rules as a value."""

import json

import pytest
from support import GRAPH, SOUND, rules_of

from tritonlint import Settings
from tritonlint.commands import runs
from tritonlint.engine.examine import Job
from tritonlint.report import Style, render
from tritonlint.ruleset import BACKENDS, rule, warning
from tritonlint.ruleset.registry import BUILTIN
from tritonlint.settings import Scopes


def check(rules, **settings):
    return runs.check(Job(["models"], Scopes(Settings(**settings)), rules), None)


@rule("house-style")
def house_style(model):
    """The model has no owner."""
    yield warning(model.config, "no owner", "add one")


@rule("crashes")
def crashes(model):
    """It always does."""
    yield 1 / 0


def test_a_rule_that_is_added_after_a_lint_runs_and_reaches_the_reports(model):
    model(SOUND)
    assert check(BUILTIN).findings == ()
    [run] = json.loads(render(check(BUILTIN.plus(house_style)), "sarif", Style()))["runs"]
    assert run["tool"]["driver"]["rules"][0]["shortDescription"] == {"text": "The model has no owner."}
    assert check(BUILTIN).findings == ()


def test_a_rule_that_is_off_takes_no_part(model):
    model(SOUND)
    assert check(BUILTIN.plus(crashes)).exit_status == 2
    report = check(BUILTIN.plus(crashes, house_style), ignore=["crashes", "house-style"])
    assert (report.exit_status, report.summary.cross_checked, report.summary.silenced) == (0, 1, 1)


@pytest.mark.parametrize(
    ("files", "first", "second"),
    [
        (SOUND.replace('"x"', '"z"'), "unknown-tensor", "missing-input"),
        (SOUND.replace("1/model", "v1/model"), "version-name", "version-missing"),
        ("max_batch_size: 8\n==> 1 (link to nowhere)", "dangling-link", "version-missing"),
        ("max_batch_size: 8", "version-missing", "unknown-backend"),
        (
            '==> 1/config.pbtxt\nbackend: "pytorch"\n==> 1/model.pt (like torch/mlp_traced.pt)',
            "config-misplaced",
            "config-missing",
        ),
        (f'backend: "tensorflow"\nplatform: "tensorrt_plan"\n{GRAPH}', "platform-conflict", "artifact-missing"),
    ],
)
def test_ignoring_a_rule_hides_no_fault_that_another_left_to_it(lint, files, first, second):
    found = rules_of(lint(files))
    assert (first in found, second in found) == (True, False)
    assert second in rules_of(check(BUILTIN, ignore=[first]))


def test_no_two_rules_share_a_name():
    declared = [
        item.name for item in {check.rule for name in (None, *BACKENDS, "ensemble") for check in BUILTIN.checks(name)}
    ]
    assert len(declared) == len(set(declared))
