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


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("return fn.resize(fn.decoders.image(x), size=8).gpu() / 255", ["unknown-tensor"]),
        ("x = fn.cast(x)\n    return x", ["unknown-tensor"]),
        ("return x, x, x", []),  # auto-complete adds the third
        ("return fn.decoders.audio(x)", []),
        ("return fn.resize(x, save_attrs=True)", []),
        ("x = x, x\n    return x", []),
        ("return (*parts(x),)", []),
    ],
)
def test_two_outputs_against_what_is_returned(lint, body, expected):
    code = PIPELINE.replace("return", "x =") + f"    {body}"
    assert rules_of(lint('output [ { name: "first" } ]', CONFIG + code)) == expected


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        ("output_dtype=[types.FLOAT], output_ndim=[3]", []),
        ("output_dtype=types.UINT8", ["dtype-mismatch"]),
        ("output_ndim=1", ["shape-mismatch"]),
    ],
)
def test_declared_outputs(lint, declared, expected):
    config = CONFIG.replace('"anything"', '"image" data_type: TYPE_FP32 dims: [ 3, 8, 8 ]')
    assert rules_of(lint(config + PIPELINE.replace("batch_size=8", f"batch_size=8, {declared}"))) == expected


DECODED = "fn.resize(fn.decoders.image(x, output_type=types.RGB), size=16)"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"return fn.crop_mirror_normalize({DECODED}, crop=(8, 8))", []),
        (f"return fn.crop_mirror_normalize({DECODED}, crop=(8, 9))", ["shape-mismatch"]),
        (f"return fn.crop_mirror_normalize({DECODED}, crop=(8, 8), output_layout='HWC')", ["transposed-shape"]),
        (f"return fn.crop_mirror_normalize({DECODED}, dtype=types.FLOAT16)", ["dtype-mismatch"]),
        (f"return fn.crop_mirror_normalize({DECODED}, dtype=WANTED, output_layout=LAYOUT)", []),
        (f"x = {DECODED}\n    if PLANAR:\n        x = planar(x)\n    return x", []),
        (f"return {DECODED} / 255", []),
    ],
    ids=range(7),
)
def test_an_image_is_followed_to_the_output(lint, body, expected):
    config = CONFIG.replace('"anything"', '"image" data_type: TYPE_FP32 dims: [ 3, 8, 8 ]')
    assert rules_of(lint(config + PIPELINE.replace("return", "x =") + f"    {body}")) == expected


def test_a_decoder_takes_bytes(lint):
    code = PIPELINE.replace(", dtype=types.UINT8", "").replace("return", "x =") + f"    return {DECODED}"
    assert rules_of(lint(CONFIG.replace("UINT8", "FP32") + code)) == ["dtype-mismatch"]
