import pytest
from support import ARTIFACTS, rules_of

XML = (ARTIFACTS / "backends/dense.xml").read_text()
BOMB = '<!DOCTYPE net [<!ENTITY a "aaaaaaaaaa"><!ENTITY b "&a;&a;&a;&a;&a;&a;">]><net>&b;</net>'


def option(key, value):
    return f'parameters {{ key: "{key}" value {{ string_value: "{value}" }} }}\n'


def features(dims, name="features"):
    return f'input [ {{ name: "{name}" data_type: TYPE_FP32 dims: {dims} }} ]\n'


@pytest.fixture
def serve(lint):
    files = "==> 1/model.bin (like backends/dense.bin)\n==> 1/model.xml\n"
    return lambda config="", xml=XML: lint('backend: "openvino"', config, files + xml)


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ("", []),
        (features([-1, 12]), ["shape-mismatch"]),
        (features([1, 16]) + option("RESHAPE_IO_LAYERS", "yes"), []),
        ("max_batch_size: 1\n" + features([-1]), []),
        ("max_batch_size: 1\n" + features([1, 12]), ["batch-dim-in-dims"]),
        ("max_batch_size: 2\n" + option("ENABLE_BATCH_PADDING", "true"), ["max-batch-size"]),
        (option("RESHAPE_IO_LAYERS", "true"), ["parameter-value"]),
        (option("NUM_STREAMS", "all"), ["parameter-value"]),
        (option("CPU_THREADS_NUM", "2"), ["unknown-parameter"]),
        ("instance_group { kind: KIND_GPU }", ["instance-group"]),
    ],
)
def test_configs(serve, config, expected):
    assert rules_of(serve(config)) == expected


@pytest.mark.parametrize(("name", "expected"), [("63", []), ("features", ["unknown-tensor"])])
def test_of_several_names_the_first_in_order_counts(serve, name, expected):
    assert rules_of(serve(features([1, 12], name), XML.replace('names="features"', 'names="features,63"'))) == expected


@pytest.mark.parametrize(
    ("xml", "expected"),
    [
        (XML[:900], ["unreadable-file"]),
        ("<html></html>", ["unreadable-file"]),
        (BOMB, ["over-limit"]),
        (XML.replace('size="144"', 'size="145"'), ["unreadable-file"]),
        (XML.replace('name="w"', 'name="w & b"'), []),
        (XML.replace('from-port="2"', 'from-port="9"'), []),
    ],
    ids=["truncated", "foreign", "entities", "short-weights", "lenient-syntax", "loose-edge"],
)
def test_bad_files(serve, xml, expected):
    assert rules_of(serve(xml=xml)) == expected
