import io

import numpy as np
import onnx
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper
from support import onnx_model, rules_of, write_model

import tritonlint
from tritonlint.artifacts.wire import skim

TYPES = ["FP32", "FP16", "INT64", "INT32", "BOOL", "UINT8"]
tensors = st.tuples(
    st.sampled_from(TYPES), st.lists(st.sampled_from([2, 3, 5, 7, -1]), min_size=1, max_size=3, unique=True)
)


def lint_generated(root, graph, config, name="example"):
    """`graph` and `config` list (type, dims): an input, further inputs, and last an output."""
    names = [f"t{index}" for index in range(len(graph))]
    described = [
        f"{n} {t} [{', '.join(['batch', *(str(d) if d > 0 else 'free' for d in dims)])}]"
        for n, (t, dims) in zip(names, graph, strict=True)
    ]
    lines = [f'name: "{name}"', "max_batch_size: 16"]
    for n, (dtype, dims) in zip(names, config, strict=True):
        lines.append(
            f'{"output" if n == names[-1] else "input"} {{ name: "{n}" data_type: TYPE_{dtype} dims: {list(dims)} }}'
        )
    lines.append(f"==> 1/model.onnx ({', '.join(described[:-1])} -> {described[-1]})")
    return tritonlint.lint(write_model(root / "example", "\n".join(lines)))


@given(st.lists(tensors, min_size=2, max_size=4))
def test_a_derived_config_is_clean(tmp_path_factory, graph):
    report = lint_generated(tmp_path_factory.mktemp("models"), graph, graph)
    assert (report.findings, report.summary.cross_checked) == ((), 1)


FAULTS = {
    "name-mismatch": lambda dtype, dims: (dtype, dims),
    "dtype-mismatch": lambda dtype, dims: ("FP64", dims),
    "batch-dim-in-dims": lambda dtype, dims: (dtype, [16, *dims]),
    "transposed-shape": lambda dtype, dims: (dtype, [*dims[1:], dims[0]]),
    "shape-mismatch": lambda dtype, dims: (dtype, [11 if size > 0 else size for size in dims]),
}


@pytest.mark.parametrize("rule", FAULTS)
@given(graph=st.lists(tensors, min_size=2, max_size=4), data=st.data())
def test_one_fault_gives_exactly_its_finding(tmp_path_factory, rule, graph, data):
    index = data.draw(st.integers(0, len(graph) - 1))
    config = [FAULTS[rule](*tensor) if position == index else tensor for position, tensor in enumerate(graph)]
    misnamed = rule == "name-mismatch"
    assume(misnamed or config != graph)
    report = lint_generated(tmp_path_factory.mktemp("models"), graph, config, "other" if misnamed else "example")
    assert [(finding.rule, finding.line) for finding in report.findings] == [(rule, 1 if misnamed else index + 3)]


def heavy_model():
    weights = numpy_helper.from_array(np.ones((512, 512), np.float32), "W")
    constant = helper.make_node("Constant", [], ["B"], value=numpy_helper.from_array(np.ones(512, np.float32)))
    nodes = [constant, helper.make_node("MatMul", ["x", "W"], ["h"]), helper.make_node("Add", ["h", "B"], ["y"])]
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", "a", "b"])] for name in "xy"]
    return helper.make_model(
        helper.make_graph(nodes, "g", *ends, [weights]), opset_imports=[helper.make_opsetid("", 17)], ir_version=8
    )


def test_skimming_drops_only_the_weights_and_does_not_read_them():
    class Counting(io.BytesIO):
        total = 0

        def read(self, size):
            self.total += size
            return super().read(size)

    model = heavy_model()
    stream = Counting(model.SerializeToString())
    skimmed = onnx.load_from_string(skim(stream, model.DESCRIPTOR, lambda field: field.name == "raw_data"))
    for tensor in (model.graph.initializer[0], model.graph.node[0].attribute[0].t):
        tensor.ClearField("raw_data")
    assert skimmed == model
    assert stream.total < len(stream.getvalue()) / 10


def test_weights_and_inference_fix_symbolic_axes(tmp_path):
    onnx.save(heavy_model(), tmp_path / "net.onnx")
    signature = tritonlint.read_signature("net.onnx")
    assert [tensor.shape for tensor in (*signature.inputs, *signature.outputs)] == [("batch", "a", 512)] * 2


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (heavy_model().SerializeToString()[:500_000], "cut short"),
        (b"PK\x03\x04" + bytes(40), "zip archive"),
        (b"", "empty"),
        (b"\xff" * 99, "damaged"),
    ],
    ids=["truncated", "zip", "empty", "noise"],
)
def test_a_bad_file_is_one_finding_that_says_what_it_is(model, content, words):
    (model('backend: "onnxruntime"\n==> 1/') / "1/model.onnx").write_bytes(content)
    [finding] = tritonlint.lint("models").findings
    assert finding.rule == "unreadable-file"
    assert words in finding.message


def test_a_name_that_is_not_text_is_damage(model):
    data = onnx_model("qqqq FP32 [batch, 4] -> y FP32 [batch, 2]").SerializeToString().replace(b"qqqq", b"\xff\xfeab")
    (model('backend: "onnxruntime"\n==> 1/') / "1/model.onnx").write_bytes(data)
    assert rules_of(tritonlint.lint("models")) == ["unreadable-file"]


@pytest.mark.parametrize("trap", ["nested functions", "doubling ranks"])
def test_graphs_that_would_stall_shape_inference(tmp_path, trap):
    def call(depth, source, result):
        return helper.make_node(f"f{depth}", [source], [result], domain="local")

    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("local", 1)]
    bodies = [[call(depth + 1, "x", "t"), call(depth + 1, "t", "y")] for depth in range(60)]
    functions = [
        helper.make_function("local", f"f{depth}", ["x"], ["y"], body, opsets) for depth, body in enumerate(bodies)
    ]
    gathers = [helper.make_node("Gather", [f"t{index}"] * 2, [f"t{index + 1}"]) for index in range(60)]
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", 4])] for name in ("t0", "t60")]
    graph = helper.make_graph(gathers if trap == "doubling ranks" else [call(0, "t0", "t60")], "g", *ends)
    onnx.save(helper.make_model(graph, opset_imports=opsets, functions=functions), tmp_path / "net.onnx")
    assert tritonlint.read_signature("net.onnx").outputs[0].shape == ("n", 4)


def info(name, shape, dtype=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, dtype, shape)


def lint_graph(model, nodes, source, result, weights=(), config="max_batch_size: 8", **graph):
    """`weights` maps names to shapes."""
    tensors = [numpy_helper.from_array(np.ones(shape, np.float32), name) for name, shape in dict(weights).items()]
    made = helper.make_graph(
        [helper.make_node(*node[:3], **dict(node[3:])) for node in nodes], "g", [source], [result], tensors, **graph
    )
    onnx.save(
        helper.make_model(made, opset_imports=[helper.make_opsetid("", 17)], ir_version=8),
        model(config, "==> 1/") / "1/model.onnx",
    )
    return rules_of(tritonlint.lint("models"))


def test_a_batch_size_left_in_the_inner_tensors_counts(model):
    nodes = [("Relu", ["x"], ["t"]), ("Neg", ["t"], ["y"])]
    assert lint_graph(model, nodes, info("x", ["n", 4]), info("y", ["n", 4]), value_info=[info("t", [1, 4])]) == [
        "batch-axis-fixed"
    ]


def test_unsorted_nodes_make_no_error(model):
    nodes = [("Relu", ["t"], ["y"]), ("MatMul", ["x", "W"], ["t"])]
    config = 'max_batch_size: 8 output { name: "y" data_type: TYPE_FP32 dims: 4 }'
    assert lint_graph(model, nodes, info("x", ["n", 6]), info("y", ["n", "k"]), {"W": (6, 4)}, config) == []


@pytest.mark.parametrize(("dims", "rules"), [([1, 8, 8], []), ([8, 8, 3], ["transposed-shape"])])
def test_one_channel_may_be_broadcast_to_three(model, dims, rules):
    nodes = [("Sub", ["x", "mean"], ["t"]), ("Conv", ["t", "W"], ["y"])]
    config = f'max_batch_size: 8 input {{ name: "x" data_type: TYPE_FP32 dims: {dims} }}'
    weights = {"mean": (1, 3, 1, 1), "W": (2, 3, 1, 1)}
    assert lint_graph(model, nodes, info("x", list("nkhw")), info("y", ["n", 2, "h", "w"]), weights, config) == rules


def test_an_output_whose_layer_gives_another_type(model):
    nodes = [("Cast", ["x"], ["y"], ("to", TensorProto.FLOAT16))]
    assert lint_graph(model, nodes, info("x", ["n", 4]), info("y", ["n", 4])) == ["unreadable-file"]
