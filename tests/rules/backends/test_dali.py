import pytest
from support import rules_of

CONFIG = """
backend: "dali"
max_batch_size: 8
input [ { name: "encoded" data_type: TYPE_UINT8 dims: [ -1 ] } ]
output [ { name: "anything" } ]
==> 1/dali.py
"""
PIPELINE = """
from nvidia.dali import fn, pipeline_def, types
from nvidia.dali.plugin.triton import autoserialize

@autoserialize
@pipeline_def(batch_size=8)
def decode():
    return fn.external_source(name="encoded", dtype=types.UINT8, ndim=1)
"""
RENAMED = PIPELINE.replace('"encoded"', '"jpeg"')


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (PIPELINE, []),
        (RENAMED, ["unknown-tensor"]),
        (RENAMED + "import helpers", []),
        (PIPELINE.replace('"encoded"', "NAME"), []),
        (PIPELINE.replace("external_source", "inputs.video"), []),
        (PIPELINE.replace("UINT8", "FLOAT"), ["dtype-mismatch"]),
        (PIPELINE.replace("ndim=1", "ndim=3"), ["shape-mismatch"]),
        (PIPELINE.replace("@autoserialize", ""), ["unreadable-file"]),
        (PIPELINE + PIPELINE.replace("decode", "other"), ["unreadable-file"]),
        (PIPELINE + "def", ["unreadable-file"]),
    ],
    ids=range(10),
)
def test_python_pipelines(lint, code, expected):
    assert rules_of(lint(CONFIG + code)) == expected


def test_a_serialized_pipeline_is_not_cross_checked(lint):
    report = lint('backend: "dali"\n==> 1/model.dali (like backends/opaque.bin)')
    assert [finding.rule for finding in report.findings] == ["not-cross-checked"]
