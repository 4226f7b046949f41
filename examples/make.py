"""Writes the ONNX files of the example repository. Two of the configs beside them have faults on purpose."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

MODELS = Path(__file__).parent / "models"


def save(name, nodes, source, result, weights):
    tensors = [[helper.make_tensor_value_info(*tensor)] for tensor in (source, result)]
    initializers = [numpy_helper.from_array(np.full(shape, 0.01, np.float32), key) for key, shape in weights.items()]
    graph = helper.make_graph(nodes, name, *tensors, initializers)
    (MODELS / name / "1").mkdir(parents=True, exist_ok=True)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8),
        MODELS / name / "1/model.onnx",
    )


FLOAT, node = TensorProto.FLOAT, helper.make_node
save(
    "ranker",
    [node("MatMul", ["features", "W"], ["scores"])],
    ("features", FLOAT, ["batch", 16]),
    ("scores", FLOAT, ["batch", 3]),
    {"W": (16, 3)},
)
save(
    "encoder",
    [node("Gather", ["table", "input_ids"], ["embeddings"])],
    ("input_ids", TensorProto.INT64, ["batch", "tokens"]),
    ("embeddings", FLOAT, ["batch", "tokens", 16]),
    {"table": (32, 16)},
)
save(
    "detector",
    [node("Conv", ["image", "filters"], ["heatmap"], pads=[1, 1, 1, 1])],
    ("image", FLOAT, ["batch", "channels", "height", "width"]),
    ("heatmap", FLOAT, ["batch", 1, "height", "width"]),
    {"filters": (1, 3, 3, 3)},
)
