import pytest
from support import rules_of

CONFIG = 'platform: "tensorflow_savedmodel"\n'
GRAPH = "==> 1/model.savedmodel/saved_model.pb (like backends/serving-default.pb)\n"
ACCELERATOR = 'optimization {{ execution_accelerators {{ {}_execution_accelerator {{ name: "{}" }} }} }}'


def readings(fields):
    return f'input [ {{ name: "readings" {fields} }} ]\n'


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ("", []),
        (readings(""), []),
        (readings("dims: [ 6 ]"), []),
        (readings("dims: [ 2, 6 ]"), []),
        (readings("data_type: TYPE_FP16"), ["dtype-mismatch"]),
        ("max_batch_size: 4\n" + readings("dims: [ -1 ]"), ["shape-mismatch"]),
        ("max_batch_size: 4\n" + readings("dims: [ -1, 6 ]"), ["batch-dim-in-dims"]),
        ('output [ { name: "level" dims: [ 1, 2 ] } ]', ["shape-mismatch"]),
        ('parameters { key: "TF_GRAPH_TAG" value { string_value: "train" } }', ["parameter-value"]),
        (ACCELERATOR.format("gpu", "gpu_io"), []),
        (ACCELERATOR.format("cpu", "openvino"), ["execution-accelerator"]),
    ],
)
def test_configs(lint, config, expected):
    assert rules_of(lint(CONFIG, GRAPH, config, triton_version="24.10")) == expected


def test_without_auto_complete_an_input_must_be_listed(lint):
    output = 'output [ { name: "level" data_type: TYPE_FP32 dims: [ -1, 2 ] } ]'
    assert rules_of(lint(CONFIG, GRAPH, output, triton_version="24.10", disable_auto_complete_config=True)) == [
        "missing-input"
    ]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda data: data[:500], ["unreadable-file"]),
        (lambda data: b"<html>", ["unreadable-file"]),
        (lambda data: data.replace(b"\x12\x0bPlaceholder", b"\x12\x0bVarHandleOp"), ["artifact-missing"]),
    ],
)
def test_bad_files(model, lint, change, expected):
    graph = model(CONFIG, GRAPH) / "1/model.savedmodel/saved_model.pb"
    graph.write_bytes(change(graph.read_bytes()))
    assert rules_of(lint(triton_version="24.10")) == expected
