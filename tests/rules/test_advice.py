"""Help and fixes turn to the side that is wrong."""

import pytest
from support import rules_of

CODE = """==> 1/model.py
import numpy as np
import triton_python_backend_utils as pb_utils
class TritonPythonModel:
    def execute(self, requests):
        return [pb_utils.InferenceResponse([pb_utils.Tensor("y", np.zeros(2).astype(np.int32))]) for _ in requests]"""


def tensor(side, name, dtype="FP32", dims="2"):
    return f'{side} {{ name: "{name}" data_type: TYPE_{dtype} dims: [ {dims} ] }}'


def ensemble(*steps, dims="2"):
    names = ["IN", *(f"t{index}" for index in range(1, len(steps))), "OUT"]
    blocks = (
        f'step {{ model_name: "{step}" model_version: -1 input_map {{ key: "x" value: "{source}" }} '
        f'output_map {{ key: "y" value: "{target}" }} }}'
        for step, source, target in zip(steps, names, names[1:], strict=False)
    )
    sides = tensor("input", "IN", dims=dims), tensor("output", "OUT")
    return 'platform: "ensemble"', *sides, f"ensemble_scheduling {{ {' '.join(blocks)} }}", "==> 1/"


def opaque(dtype="FP32", dims="2"):
    return 'backend: "acme"', tensor("input", "x", dtype, dims), tensor("output", "y"), "==> 1/"


def faults(report):
    return [finding for finding in report.findings if finding.severity != "note"]


@pytest.mark.parametrize(("following", "blamed"), [("INT64", "1/model.py"), ("INT32", "config.pbtxt")])
def test_the_odd_one_out_is_blamed(model, lint, following, blamed):
    model(*opaque(following), name="head")
    model(*ensemble("example", "head"), name="both")
    report = lint('backend: "python"', tensor("input", "x"), tensor("output", "y", "INT64"), CODE)
    (finding,) = (each for each in faults(report) if each.model == "example")
    assert (finding.rule, finding.path) == ("dtype-mismatch", f"models/example/{blamed}")
    assert (finding.fix is None) == (following == "INT64")


def test_a_graph_is_the_odd_one_out_against_a_step(model, lint):
    model(*opaque(dims="5"), name="head")
    model(*ensemble("example", "head"), name="both")
    graph = "==> 1/model.onnx (x FP32 [2] -> y FP32 [3])"
    (finding,) = faults(lint(tensor("input", "x"), tensor("output", "y", dims="5"), graph))
    assert (finding.help, finding.fix) == ('change 1/model.onnx to fit the config, as input "x" of "head" does', None)


@pytest.mark.parametrize(("first", "start"), [("INT64", "this config also serves version 1"), ("INT32", "write data")])
def test_help_for_one_version_spares_the_other(lint, first, start):
    graphs = (f"==> {n}/model.onnx (x {dtype} [2] -> y FP32 [{n}])" for n, dtype in ((1, first), (2, "INT32")))
    report = lint("version_policy { all { } }", tensor("input", "x", "INT64"), *graphs)
    assert [each.help.startswith(start) for each in faults(report)] == [True]


@pytest.mark.parametrize(
    ("dims", "expected"), [("3, -1, -1", ["transposed-shape"]), ("-1, -1, -1", []), ("-1, -1, 3", [])]
)
def test_wildcards_hide_no_transposition(model, lint, dims, expected):
    model(*opaque(dims="-1, -1, 3"), name="head")
    assert [each.rule for each in faults(lint(*ensemble("head", dims=dims)))] == expected


@pytest.mark.parametrize(
    ("listed", "expected"),
    [
        (tensor("input", "x"), []),
        (tensor("input", "x", "INT8"), ["dtype-mismatch"]),
        (tensor("input", "z"), ["step-map"]),
    ],
)
def test_what_a_step_lists_holds_whatever_is_completed(model, lint, listed, expected):
    model('backend: "dali"', listed, "==> 1/", name="head")
    assert rules_of(lint(*ensemble("head"), artifacts="optional"), "error") == expected
