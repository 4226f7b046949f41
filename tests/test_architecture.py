"""The direction of imports, the public API, and what a lint may load."""

import ast
import subprocess
import sys

import pytest
from support import ROOT, SOUND

import tritonlint

# Each part may import from its own layer and those below it.
LAYERS = [
    "errors limits version wording submodules git",
    "files settings boundary",
    "places writing overlay",
    "pbtxt findings tensors",
    "artifacts triton problems suppressions",
    "backends draft",
    "repository",
    "registry",
    "rules ruledocs validation diagnostics baseline outcome",
    "engine locking initialise",
    "fixer smoke report",
    "runs settings_file",
    "api",
    "cli __init__ __main__",
]
LEVELS = {part: level for level, layer in enumerate(LAYERS) for part in layer.split()}
NEVER = {("artifacts", "pbtxt"), ("engine", "rules"), ("report", "rules"), ("report", "smoke"), ("smoke", "report")}
SOURCES = [*(ROOT / "tritonlint").rglob("*.py"), *(ROOT / "rules").glob("*.py")]


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("tritonlint"):
            yield from node.module.split(".")[1:2] or [alias.name for alias in node.names]


def test_imports_point_downwards():
    wrong = set()
    for path in SOURCES:
        top, *rest = path.relative_to(ROOT).with_suffix("").parts
        part = top if top == "rules" else rest[0]
        wrong |= {
            (part, other) for other in imported_parts(path) if LEVELS[other] > LEVELS[part] or (part, other) in NEVER
        }
    assert wrong == set()


def test_the_public_api():
    names = (
        "Coverage Finding Fix Override Related Report Settings Signature SmokeOptions SmokeResult Summary TensorSpec"
    )
    assert tritonlint.__all__ == [*names.split(), "UsageError", "fix", "lint", "read_signature", "run_smoke"]


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout


def test_a_lint_prints_nothing_and_loads_nothing_heavy(model):
    model(SOUND)
    heavy = {"numpy", "onnx", "rich", "grpc", "torch", "socket", "subprocess"}
    assert python(f"import sys, tritonlint; tritonlint.lint('models'); print({heavy} & set(sys.modules))") == "set()\n"


def test_naming_a_general_rule_loads_no_other_backend(model):
    model(SOUND, "# tritonlint: ignore-file[label-file]")
    lint = "tritonlint.lint('models', tritonlint.Settings(ignore=['name-mismatch']))"
    assert (
        python(f"import sys, tritonlint; {lint}; print('tritonlint.rules.backend_python' in sys.modules)") == "False\n"
    )


@pytest.mark.parametrize("order", ["{host}; {lint}", "{lint}; {host}"])
def test_a_host_program_can_use_onnx_and_tritonclient(model, order):
    model(SOUND)
    host = "import onnx, tritonclient.grpc as g; onnx.onnx_cpp2py_export.checker; g.model_config_pb2.ModelConfig()"
    uses = "print(onnx.shape_inference.infer_shapes(onnx.load('models/example/1/model.onnx')).graph.name)"
    lint = "import tritonlint; print(tritonlint.lint('models').summary.cross_checked)"
    assert python(f"{order.format(host=host, lint=lint)}; {uses}") == "1\ng\n"
