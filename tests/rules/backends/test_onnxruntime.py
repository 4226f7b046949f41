import pytest
from support import SOUND, rules_of

APART = """backend: "onnxruntime"
==> 1/model.onnx (like sources/encoder-apart.onnx)
==> 1/encoder.weights (like sources/encoder.weights)"""
WEIGHTS_LINK = "==> 2/encoder.weights (link to ../1/encoder.weights)"


@pytest.mark.parametrize(
    ("graph", "release", "expected"),
    [
        ("like sources/encoder-apart.onnx", "26.01", []),
        ("like sources/encoder-apart.onnx", "26.02", ["artifact-missing"]),
        ("link to ../1/model.onnx", "26.02", ["artifact-missing"]),
        ("link to ../1/model.onnx", "26.03", []),
    ],
)
def test_linked_weights(lint, graph, release, expected):
    assert (
        rules_of(lint(APART, WEIGHTS_LINK, f"==> 2/model.onnx ({graph})", triton_version=release), "error") == expected
    )


@pytest.mark.parametrize(
    ("key", "release", "expected"),
    [
        ("metadata", None, []),
        ("classNames", None, []),
        ("MODEL_DESCRIPTION", None, []),
        ("num_threads", None, ["unknown-parameter"]),
        ("session.use_device_allocator_for_initializers", "25.01", ["unknown-parameter"]),
        ("session.use_device_allocator_for_initializers", "25.02", []),
    ],
)
def test_parameters_that_the_backend_does_not_read(lint, key, release, expected):
    block = f'parameters {{ key: "{key}" value {{ string_value: "1" }} }}'
    assert rules_of(lint(SOUND, block, triton_version=release)) == expected
