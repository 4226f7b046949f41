import struct

import pytest
from support import ARTIFACTS, rules_of

JSON = (ARTIFACTS / "backends/binary-9.json").read_bytes()
UBJSON = b"{L\0\0\0\0\0\0\0\x07learner{learner_model_param{num_featureSL\0\0\0\0\0\0\0\x0212}}}"
LIGHTGBM = b"tree\nversion=v4\nnum_class=3\nmax_feature_idx=8\n"
TREELITE = struct.pack("<3I2BQI2BIQI", 4, 3, 0, 3, 3, 2, 12, 2, 1, 1, 1, 2)  # 12 features, 2 classes
TENSORS = """
backend: "fil"
max_batch_size: 8
input [ { name: "input__0" data_type: TYPE_FP32 dims: [ 9 ] } ]
output [ { name: "output__0" data_type: TYPE_FP32 dims: [ 1 ] } ]
==> 1/
"""


@pytest.fixture
def serve(model, lint):
    def run(name="xgboost.json", data=JSON, release=None, **changes):
        values = {"model_type": "xgboost_json", "is_classifier": "false"} | changes
        blocks = [f'parameters {{ key: "{k}" value {{ string_value: "{v}" }} }}' for k, v in values.items() if v]
        (model(TENSORS, *blocks) / "1" / name).write_bytes(data)
        return rules_of(lint(triton_version=release))

    return run


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, []),
        ({"release": "25.08"}, ["missing-parameter"]),
        ({"is_classifier": None}, ["missing-parameter"]),
        ({"is_classifier": None, "output_class": "false"}, []),
        ({"is_classifier": "True"}, ["parameter-value"]),
        ({"is_classifier": "true", "threshold": "half"}, ["missing-parameter"]),
        ({"model_type": "catboost"}, ["parameter-value"]),
        ({"model_type": "lightgbm"}, ["artifact-missing"]),
    ],
)
def test_parameters(serve, changes, expected):
    assert serve(**changes) == expected


@pytest.mark.parametrize(
    ("name", "data", "changes", "expected"),
    [
        ("xgboost.json", JSON[:900], {}, ["unreadable-file"]),
        ("xgboost.json", b'[{"nodeid": 0}]', {}, ["unreadable-file"]),
        ("xgboost.json", JSON.replace(b'"trees":[', b'"trees":[' + b" " * 600_000), {}, []),
        ("xgboost.model", UBJSON, {"model_type": None}, ["unreadable-file", "shape-mismatch"]),
        ("xgboost.ubj", UBJSON, {"model_type": "xgboost_ubj"}, ["shape-mismatch"]),
        ("model.txt", LIGHTGBM, {"model_type": "lightgbm"}, []),
        ("model.txt", LIGHTGBM, {"model_type": "lightgbm", "predict_proba": "true"}, ["shape-mismatch"]),
        ("checkpoint.tl", bytes(64), {"model_type": "treelite_checkpoint"}, []),
        ("checkpoint.tl", TREELITE, {"model_type": "treelite_checkpoint"}, ["shape-mismatch"]),
    ],
    ids=["truncated", "dump", "large", "wrong-format", "features", "lightgbm", "classes", "opaque", "treelite"],
)
def test_files(serve, name, data, changes, expected):
    assert serve(name, data, **changes) == expected


@pytest.mark.parametrize(
    ("limit", "rows", "scores", "expected"),
    [(8, [-1, 9], [1], ["batch-dim-in-dims"]), (8, [9], [-1, 1], ["shape-mismatch"]), (0, [-1, 9], [-1, 1], [])],
)
def test_free_axes(lint, limit, rows, scores, expected):
    config = TENSORS.replace("size: 8", f"size: {limit}").replace("[ 9 ]", str(rows)).replace("[ 1 ]", str(scores))
    blocks = [
        f'parameters {{ key: "{key}" value {{ string_value: "{value}" }} }}'
        for key, value in (("model_type", "xgboost_json"), ("is_classifier", "false"))
    ]
    assert rules_of(lint(config, *blocks, "==> 1/xgboost.json (like backends/binary-9.json)")) == expected


@pytest.mark.parametrize(
    ("probabilities", "width", "expected"),
    [("false", 2, ["shape-mismatch"]), ("true", 1, []), ("true", 2, []), ("true", 3, ["shape-mismatch"])],
)
def test_the_results_of_a_binary_classifier(lint, probabilities, width, expected):
    values = {"model_type": "xgboost_json", "is_classifier": "true", "threshold": "0.5", "predict_proba": probabilities}
    blocks = [f'parameters {{ key: "{key}" value {{ string_value: "{value}" }} }}' for key, value in values.items()]
    config = TENSORS.replace("[ 1 ]", f"[ {width} ]")
    assert rules_of(lint(config, *blocks, "==> 1/xgboost.json (like backends/binary-9.json)")) == expected
