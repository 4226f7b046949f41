"""The PyTorch backend's rules, on what the conformance cases leave out."""

import json
import zipfile
from dataclasses import replace

import pytest
from support import ARTIFACTS, rules_of

import tritonlint
from tritonlint.artifacts.torchscript.reader import read_torchscript
from tritonlint.backends.pytorch.adapter import ADAPTER
from tritonlint.pbtxt.parser import parse
from tritonlint.storage.disk import on_disk
from tritonlint.storage.places import Source
from tritonlint.triton.schema import config_schema

MODULE = "==> 1/model.py\nimport torch\nclass Net(torch.nn.Module): pass"


def tensors(side, *descriptions):
    """From descriptions such as `x FP32 3, 4`."""
    fields = (description.split(" ", 2) for description in descriptions)
    return "".join(
        f'{side} {{ name: "{name}" data_type: TYPE_{dtype} dims: [ {dims} ] }}\n' for name, dtype, dims in fields
    )


def config(inputs, outputs, batch=8):
    sides = tensors("input", *inputs.split("; ")) + tensors("output", *outputs.split("; "))
    return f'backend: "pytorch"\nmax_batch_size: {batch}\n{sides}'


def like(name):
    return f"==> 1/model.pt (like torch/{name}.pt)"


@pytest.fixture
def lint_code(model):
    """Lints the frozen MLP with another body for forward(); `first` is its layer of 12 by 8."""

    def run(result, *sections):
        directory = model("==> 1/", *sections)
        code = (
            "class Mlp(Module):\n  def forward(self, x: Tensor) -> Tensor:\n"
            f"    first = CONSTANTS.c0\n    return {result}\n"
        )
        with (
            zipfile.ZipFile(ARTIFACTS / "torch/mlp_frozen.pt") as old,
            zipfile.ZipFile(directory / "1/model.pt", "w") as new,
        ):
            for name in old.namelist():
                new.writestr(name, code if name.endswith(".py") else old.read(name))
        return tritonlint.lint("models")

    return run


@pytest.mark.parametrize(
    ("artifact", "inputs", "outputs", "expected"),
    [
        ("pair", "query FP32 6; document FP16 6", "y FP32 2", []),
        ("pair", "query FP32 6; document FP64 6", "y FP32 2", ["dtype-mismatch"]),
        ("pair", "query FP32 6; document FP32 7", "y FP32 2", ["shape-mismatch"]),
        ("pair", "a__1 FP32 6; b__2 FP32 6", "y FP32 2", ["tensor-index"]),
        ("pair", "INPUT__1 FP32 6; INPUT__0 FP32 6", "y FP32 2", []),
        ("pair", "a__1 FP32 6; b FP32 6", "y FP32 2", ["swapped-tensors"]),
        ("mlp_flattens", "x FP32 3, 5", "y FP32 3", ["shape-mismatch"]),
        ("mlp_traced", "x FP32 1, 12", "y FP32 3", ["batch-dim-in-dims"]),
        ("mlp_traced", "x FP16 14", "y FP32 4", ["dtype-mismatch", "shape-mismatch", "shape-mismatch"]),
        ("mlp_traced", "x UINT16 12", "y FP32 3", ["dtype-mismatch"]),
        ("frames_channels_first", "x FP32 -1, 768", "y FP32 -1, 2", ["transposed-shape"]),
        ("frames", "x FP32 20, 768", "y FP32 30, 2", ["shape-mismatch"]),
        ("takes_dict", "values FP32 12; weights FP32 12; spare FP32 1", "y FP32 3", []),
        ("takes_dict", "values FP32 12", "y FP32 3", ["missing-input"]),
        ("returns_named", "x FP32 12", "logits__1 FP32 3", ["swapped-tensors"]),
        ("pair", "query BOOL 6; document FP32 6", "y FP32 2", ["dtype-mismatch"]),
        ("returns_dict", "x FP32 12", "a FP32 3; b FP32 3", ["unsupported-type"]),
    ],
)
def test_each_fault_has_one_finding(lint, artifact, inputs, outputs, expected):
    assert rules_of(lint(like(artifact), config(inputs, outputs))) == expected


def test_the_missing_input_is_told_by_name(lint):
    (finding,) = lint(like("bert"), config("input_ids INT64 -1; token_type_ids__1 INT64 -1", "y FP32 3")).findings
    assert '"attention_mask"' in finding.message


@pytest.mark.parametrize(
    ("result", "inputs", "outputs", "expected"),
    [
        ("torch.linear(torch.view(x, [1, 12]), first)", "x FP32 12", "y FP32 8", [("warning", "batch-axis-fixed")]),
        ("torch.cat([torch.new_zeros(x, [1, 2]), x], 1)", "x FP32 4", "y FP32 6", [("warning", "batch-axis-fixed")]),
        ("torch.transpose(x, 0, 1)", "x FP32 5, 4", "y FP32 -1, 4", [("warning", "output-not-batched")]),
        (
            "torch.add(x, torch.new_ones(x, [3, 1, 1]))",
            "x FP32 9, 9, 3",
            "y FP32 3, 9, 9",
            [("error", "transposed-shape")],
        ),
        ("torch.to(x, 15)", "x FP32 4", "y FP32 4", [("error", "unsupported-type")]),
        ("torch.einsum(x)", "x FP32 4", "y FP32 9", [("note", "not-cross-checked")]),
    ],
)
def test_what_the_code_does_with_the_configs_inputs(lint_code, result, inputs, outputs, expected):
    report = lint_code(result, config(inputs, outputs))
    assert [(finding.severity, finding.rule) for finding in report.findings] == expected


@pytest.mark.parametrize(
    ("artifact", "group", "severities"),
    [
        ("positions_cuda", "kind: KIND_GPU", ["warning"]),
        ("positions_cuda", "kind: KIND_GPU gpus: [ 1 ]", ["error"]),
        ("positions_cuda", "kind: KIND_MODEL", []),
        ("positions_cpu", "kind: KIND_GPU", ["error"]),
        ("positions_cpu", "count: 1", ["note"]),
        ("mlp_cuda_weights", "kind: KIND_GPU gpus: [ 1 ]", []),
    ],
)
def test_devices(lint, artifact, group, severities):
    report = lint(like(artifact), config("x FP32 12", "y FP32 3"), f"instance_group {{ {group} }}")
    assert [finding.severity for finding in report.findings if finding.rule == "hard-coded-device"] == severities


def test_pairing_needs_only_what_a_lock_keeps():
    signature = replace(read_torchscript(on_disk(ARTIFACTS / "torch/bert.pt")), details=None)
    text = config("b__1 INT64 -1; a__0 FP32 -1; c__2 INT64 -1", "y FP32 3")
    pairing = ADAPTER.pair(parse(Source(on_disk("/config.pbtxt"), text.encode()), config_schema(), {}).root, signature)
    tensors = {port.name: tensor for port, tensor in pairing.pairs}
    assert (tensors["a__0"].name, tensors["a__0"].dtypes) == ("input_ids", ("TYPE_INT64", "TYPE_INT32"))
    assert tensors["y"].shape[-1] == 3


@pytest.mark.parametrize("hidden", ["max_batch_size: 8", "TYPE_FP32", "[ 12 ]", '"x"'])
def test_a_placeholder_is_no_mismatch(lint, hidden):
    placeholder = {"max_batch_size: 8": "max_batch_size: ${n}", '"x"': '"${n}"'}.get(hidden, "${n}")
    report = lint(like("mlp_traced"), config("x FP32 12", "y FP32 3").replace(hidden, placeholder, 1))
    assert rules_of(report) == ["unfilled-placeholder"]


def test_old_releases_need_indices(lint):
    report = lint(like("mlp_traced"), config("features FP32 12", "y__0 FP32 3"), triton_version="22.05")
    assert rules_of(report) == ["tensor-index"]


@pytest.mark.parametrize(("release", "expected"), [("23.11", []), ("24.01", ["unknown-parameter"])])
def test_parameters_follow_the_release(lint, release, expected):
    parameter = 'parameters { key: "ENABLE_NVFUSER" value { string_value: "true" } }'
    report = lint(like("mlp_traced"), config("x FP32 12", "y FP32 3"), parameter, triton_version=release)
    assert rules_of(report) == expected


def test_the_python_runtime_binds_by_order(lint):
    report = lint(like("pair"), config("document FP32 6; query FP32 6", "y FP32 2"), 'runtime: "model.py"')
    assert rules_of(report) == ["swapped-tensors"]


def test_the_python_runtime_uses_defaults(lint):
    assert rules_of(lint(like("takes_default"), config("x FP32 12", "y FP32 3"), 'runtime: "model.py"')) == []


def test_the_python_runtime_is_told_to_open_the_source(lint):
    (finding,) = lint(like("state_dict"), config("x FP32 12", "y FP32 3"), 'runtime: "model.py"', MODULE).findings
    assert finding.help == 'write default_model_filename: "model.py"'


@pytest.mark.parametrize(
    ("head", "expected"),
    [("Flatten", ["transposed-shape"]), ("AdaptiveAvgPool2d", [])],
)
@pytest.mark.filterwarnings("ignore")
def test_the_example_orders_only_axes_whose_sizes_are_bound(model, head, expected):
    torch = pytest.importorskip("torch")
    pool = [torch.nn.AdaptiveAvgPool2d((4, 6))] * (head != "Flatten")
    network = torch.nn.Sequential(torch.nn.Conv2d(3, 1, 1), *pool, torch.nn.Flatten(), torch.nn.Linear(24, 2))
    directory = model("==> 1/", config("x FP32 3, 6, 4", "y FP32 2"))
    torch.jit.trace(network, torch.ones(1, 3, 4, 6)).save(directory / "1/model.pt")
    assert rules_of(tritonlint.lint("models")) == expected


def tree(value):
    """As torch writes the structure of a call."""
    items = list(value.values()) if isinstance(value, dict) else value or []
    kind = None if value == 0 else f"builtins.{type(value).__name__}"
    context = json.dumps(list(value) if isinstance(value, dict) else None)
    return {"type": kind, "context": kind and context, "children_spec": list(map(tree, items))}


@pytest.mark.parametrize(
    ("inputs", "output", "release", "expected"),
    [
        ("ARGS[0] INT64 4; ARGS[1][p] FP32 4; KWARGSk FP32 4", "RESULT[y][1]", "26.05", []),
        ("INPUT__2 FP32 4; INPUT__0 INT64 4; ARGS[1][p] FP32 4", "OUTPUT__1", "26.05", []),
        ("INPUT__0 INT32 4; INPUT__1 FP32 4; INPUT__2 FP32 4", "OUTPUT__0", "26.05", ["dtype-mismatch"]),
        ("INPUT__0 INT64 4; INPUT__1 FP32 4; INPUT__2 FP32 4", "OUTPUT__2", "26.05", ["unknown-tensor"]),
        ("INPUT__0 INT64 4; ARGS[0] INT64 4; INPUT__2 FP32 4", "OUTPUT__0", "26.05", ["missing-input"]),
        ("INPUT__0 INT64 4; INPUT__1 FP32 4; KWARGS[k] FP32 4", "OUTPUT__0", "26.05", ["unknown-tensor"]),
        ("INPUT__0 INT64 4; INPUT__1 FP32 4; KWARGS[k] FP32 4", "OUTPUT__0", "26.08", []),
        ("a__0 INT64 4; b__1 FP32 4; c__2 FP32 4", "y__0", "26.04", []),
    ],
)
def test_a_package_names_tensors_by_their_place_in_the_call(model, inputs, output, release, expected):
    directory = model("==> 1/", config(inputs, f"{output} FP32 2"), 'platform: "torch_aoti"')
    call, result = (json.dumps([1, tree(each)]) for each in (((0, {"p": 0}), {"k": 0}), {"y": [0, 0]}))
    code = f'in_spec_ = R"({call})";\nout_spec_ = R"({result})";\n'
    code += "static void check_input_0(Handle* h) {\n  int32_t arg0_1_expected_dtype = aoti_torch_dtype_int64();\n}"
    with zipfile.ZipFile(directory / "1/model.pt2", "w") as package:
        package.writestr("model/data/aotinductor/model/c.wrapper.cpp", code)
    assert rules_of(tritonlint.lint("models", tritonlint.Settings(triton_version=release))) == expected


@pytest.mark.parametrize(("release", "expected"), [("26.05", []), ("26.01", ["platform-conflict"])])
def test_a_compiled_package_is_accepted_unread(model, release, expected):
    directory = model("==> 1/", config("INPUT__0 FP32 4", "OUTPUT__0 FP32 2"), 'platform: "torch_aoti"')
    with zipfile.ZipFile(directory / "1/model.pt2", "w") as package:
        package.writestr("model/data/aotinductor/model/model.wrapper.so", "")
    report = tritonlint.lint("models", tritonlint.Settings(triton_version=release))
    assert (rules_of(report), rules_of(report, "note")) == (expected, ["not-cross-checked"])


@pytest.mark.parametrize(("dims", "expected"), [("6", []), ("-1", []), ("7", ["shape-mismatch"])])
def test_the_sizes_that_a_package_was_compiled_for(model, dims, expected):
    directory = model("==> 1/", config(f"INPUT__0 FP32 {dims}", "OUTPUT__0 FP32 2"), 'platform: "torch_aoti"')
    call, result = (json.dumps([1, tree(each)]) for each in (((0,), {}), 0))
    code = f'in_spec_ = R"({call})";\nout_spec_ = R"({result})";\nstatic void check_input_0(Handle* h) {{\n'
    code += "  if (a_size[0] > 32) {}\n  if (6 != a_size[1]) {}\n  if (6 != a_stride[0]) {}\n}"
    with zipfile.ZipFile(directory / "1/model.pt2", "w") as package:
        package.writestr("model/data/aotinductor/model/c.wrapper.cpp", code)
    assert rules_of(tritonlint.lint("models"), "warning", "error") == expected
