"""The layouts that tritonlint judges in a bucket, held against the embedded server reading the same mock."""

import re

import onnx.parser
import pytest
from buckets import LAYOUTS, NEIGHBOUR_S_MODULE
from support import SOUND, rules_of

import tritonlint

GRAPH = """<ir_version: 8, opset_import: ["": 17]>
g (float[batch, 4] x) => (float[batch, 2] y) { y, rest = Split <axis = 1> (x) }"""
# For a key with any other character, such as $, the server drops the URL's host and turns to AWS.
JUDGED = {name: layout for name, layout in LAYOUTS.items() if re.fullmatch(r"[\w./-]*", "".join(layout[0]), re.ASCII)}
JUDGED["a neighbour's module"] = NEIGHBOUR_S_MODULE, "bucket-neighbour"


@pytest.mark.parametrize("layout", JUDGED)
def test_the_server_agrees(upload, running_server, capfd, tmp_path, monkeypatch, layout):
    extra, rule = JUDGED[layout]
    url = upload(SOUND, extra=extra | {"example/1/model.onnx": onnx.parser.parse_model(GRAPH).SerializeToString()})
    monkeypatch.setenv("TRITON_AWS_MOUNT_DIRECTORY", str(tmp_path))
    with running_server(url, "--exit-on-error=false", "--disable-auto-complete-config"):
        log = capfd.readouterr().err
    assert "Started GRPC" in log
    assert ("failed to load all models" in log) == bool(rule)
    assert rules_of(tritonlint.lint(url)) == ([rule] if rule else [])
