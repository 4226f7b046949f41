import pytest
from support import rules_of


@pytest.mark.parametrize(
    ("backend", "names", "expected"),
    [
        ("paddle", "model.pdmodel", []),
        ("paddle", "model.pdmodel inference.pdiparams", ["warning"]),
        ("paddle", "inference.pdmodel inference.pdiparams", ["error"]),
        ("fastdeploy", "model.pdmodel model.pdiparams", []),
        ("fastdeploy", "model.pdmodel", ["error"]),
        ("fastdeploy", "model.onnx inference.pdmodel", []),
        ("fastdeploy", "notes.txt", ["error"]),
    ],
)
def test_files(lint, backend, names, expected):
    report = lint(f'backend: "{backend}"', *(f"==> 1/{name} (like backends/opaque.bin)" for name in names.split()))
    assert [finding.severity for finding in report.findings if finding.rule == "artifact-missing"] == expected


@pytest.mark.parametrize(("backend", "expected"), [("paddle", []), ("fastdeploy", ["execution-accelerator"])])
def test_each_has_its_own_accelerators(lint, backend, expected):
    accelerator = 'optimization { execution_accelerators { cpu_execution_accelerator { name: "mkldnn" } } }'
    assert rules_of(lint(f'backend: "{backend}"', accelerator, artifacts="optional")) == expected
