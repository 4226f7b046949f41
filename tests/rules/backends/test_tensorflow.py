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


def frozen(graph="classifier", dims="[ 10 ]", output="probabilities"):
    return f"""platform: "tensorflow_graphdef" max_batch_size: 8
    input {{ name: "signal" data_type: TYPE_FP32 dims: {dims} }}
    output {{ name: "{output}" data_type: TYPE_FP32 dims: [ 4 ] }}
    ==> 1/model.graphdef (like sources/{graph}.graphdef)"""


@pytest.mark.parametrize(
    ("output", "help"),
    [
        ("probabilities:0", 'write "probabilities"'),
        ("MatMul", 'write "dense/MatMul"'),
        ("signal", "put an Identity behind it"),
    ],
)
def test_advice_on_an_output_that_is_no_node(lint, output, help):
    [finding] = lint(frozen(output=output), triton_version="24.10").findings
    assert (finding.rule, finding.help) == ("unknown-tensor", help)


def test_a_node_refuses_what_a_placeholder_without_a_shape_lets_pass(lint):
    assert rules_of(lint(frozen("classifier-no-shape", "[ 12 ]"), triton_version="24.10"), "error") == [
        "shape-mismatch"
    ]


def test_a_shape_that_no_node_is_seen_to_refuse_is_a_warning(model, lint):
    graph = model(frozen(dims="[ 12 ]")) / "1/model.graphdef"
    graph.write_bytes(graph.read_bytes().replace(b"\x12\x06MatMul", b"\x12\x06Einsum"))
    assert [(each.rule, each.severity) for each in lint(triton_version="24.10").findings] == [
        ("shape-mismatch", "warning")
    ]


def test_a_lock_of_a_frozen_graph_has_its_placeholders(model, lint, cli):
    directory = model(frozen("training").replace("FP32", "FP64", 1))
    cli("lock", "models")
    (directory / "1/model.graphdef").unlink()
    assert rules_of(lint(triton_version="24.10", artifacts="optional")) == ["dtype-mismatch"]
