"""Evidence and traits, which lock files keep as text."""

import json

import pytest

from tritonlint.repository.lockfile import Locked, dump_lock, read_lock
from tritonlint.storage.disk import on_disk
from tritonlint.tensors.signature import Evidence, Signature, Tensor, Trait


@pytest.mark.parametrize(
    ("trait", "text"), [(Trait("dict-input"), "dict-input"), (Trait("broadcasts").of(Tensor("x:0")), "broadcasts:x:0")]
)
def test_a_lock_keeps_them_as_plain_strings(trait, text, tmp_path):
    signature = Signature((Tensor("x:0", shape_evidence=Evidence("why", "vocab_size")),), traits=(trait,))
    path = tmp_path / "tritonlint.lock"
    path.write_text(dump_lock({1: Locked("onnxruntime", "1/model.onnx", 1, (), signature)}))
    stored = json.loads(path.read_text())["versions"]["1"]
    assert (stored["inputs"], stored["traits"]) == ([{"name": "x:0", "shape_evidence": "why"}], [text])
    assert read_lock(on_disk(path))[1].signature == signature
