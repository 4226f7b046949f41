"""Builds one benchmark's repository: workloads.py KIND SIZE DIRECTORY."""

import json
import sys
import zipfile
from importlib import import_module
from pathlib import Path

from onnx import TensorProto, helper

ARTIFACTS = Path(__file__).parent.parent / "fixtures/conformance/artifacts"
WIDTH = 16
SCRIPT = """import numpy as np
import triton_python_backend_utils as pb_utils
{imports}

class TritonPythonModel:
    def initialize(self, args):
        self.model = {model}

    def execute(self, requests):
        responses = []
        for request in requests:
            x = pb_utils.get_input_tensor_by_name(request, "x").as_numpy()
            responses.append(pb_utils.InferenceResponse([pb_utils.Tensor("y", x.astype(np.float32))]))
        return responses
"""


def tensors(inputs=WIDTH, outputs=WIDTH):
    return "".join(
        f'{side} [\n  {{\n    name: "{name}"\n    data_type: TYPE_FP32\n    dims: [ {size} ]\n  }}\n]\n'
        for side, name, size in (("input", "x", inputs), ("output", "y", outputs))
    )


def model(root, name, header, body=None):
    """Write a config, and return the version directory."""
    (root / name / "1").mkdir(parents=True)
    (root / name / "config.pbtxt").write_text(f'name: "{name}"\n{header}\nmax_batch_size: 8\n{body or tensors()}')
    return root / name / "1"


def chain(length, width=WIDTH):
    """An ONNX model of `length` matrix products, with weights of their own if they are wide."""
    names = ["x", *(f"t{index}" for index in range(1, length)), "y"]
    weight_names = [f"W{index * (width > WIDTH)}" for index in range(length)]
    nodes = [helper.make_node("MatMul", [names[i], weight_names[i]], [names[i + 1]]) for i in range(length)]
    zeros = bytes(4 * width * width)
    weights = [
        helper.make_tensor(name, TensorProto.FLOAT, [width, width], zeros, raw=True) for name in set(weight_names)
    ]
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", width])] for name in "xy"]
    graph = helper.make_graph(nodes, "chain", *ends, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()


def models(root, count):
    data = chain(3)
    for index in range(count):
        (model(root, f"m{index}", 'backend: "onnxruntime"') / "model.onnx").write_bytes(data)


def convolutional(root, count):
    for index in range(count):
        body = tensors("3, 32, 32", 5).replace('"x"', '"image"').replace('"y"', '"logits"')
        directory = model(root, f"m{index}", 'backend: "onnxruntime"', body)
        (directory / "model.onnx").write_bytes((ARTIFACTS / "onnx/torch_cnn.onnx").read_bytes())


def onnx(root, size, width=1024):
    directory = model(root, "large", 'backend: "onnxruntime"', tensors(width, width))
    (directory / "model.onnx").write_bytes(chain(size // (4 * width * width), width))


def graph(root, nodes):
    (model(root, "long", 'backend: "onnxruntime"') / "model.onnx").write_bytes(chain(nodes))


def ensemble(root, count, tensor="t{}"):
    models(root, count)
    names = ["x", *map(tensor.format, range(1, count)), "y"]
    steps = ",\n".join(
        f'{{ model_name: "m{index}" model_version: -1 input_map {{ key: "x" value: "{names[index]}" }} '
        f'output_map {{ key: "y" value: "{names[index + 1]}" }} }}'
        for index in range(count)
    )
    model(root, "pipeline", 'platform: "ensemble"', f"{tensors()}ensemble_scheduling {{ step [\n{steps}\n] }}\n")


def crowded(root, count):
    """Every step writes and reads the same tensor."""
    ensemble(root, count, "t")


def misplaced(root, count):
    models(root, count)
    for version in list(root.glob("*/1")):
        version.rename(version.with_name("v1"))


def ignores(root, lines):
    """No git work tree, so the patterns are tritonlint's to match."""
    models(root / "team/models", 20)
    (root / ".gitignore").write_text("".join(f"build{index}/\n" for index in range(lines)))


def misnamed(root, count):
    names = [f"input_{index}" for index in range(count)]
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", 1]) for name in side] for side in (names, "y")
    ]
    graph = helper.make_graph([helper.make_node("Sum", names, ["y"])], "sum", *ends)
    body = "".join(f'input {{ name: "feature_{index}" data_type: TYPE_FP32 dims: 1 }}\n' for index in range(count))
    data = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()
    (model(root, "wide", 'backend: "onnxruntime"', body) / "model.onnx").write_bytes(data)


def torchscript(root, size):
    """A traced model, with its first weight's storage padded by `size` bytes."""
    directory = model(root, "traced", 'backend: "pytorch"', tensors(12, 3))
    with zipfile.ZipFile(ARTIFACTS / "torch/mlp_traced.pt") as old, zipfile.ZipFile(directory / "model.pt", "w") as new:
        for member in old.infolist():
            with new.open(member.filename, "w") as stream:
                stream.write(old.read(member))
                for _ in range(size >> 20 if member.filename.endswith("data/0") else 0):
                    stream.write(bytes(1 << 20))


def traced(root, network, examples):
    """A traced torch module, with the config that its examples call for."""
    import torch

    def block(side, index, tensor):
        dtype = "TYPE_FP32" if tensor.is_floating_point() else "TYPE_INT64"
        return f'{side} {{ name: "{side}__{index}" data_type: {dtype} dims: {list(tensor.shape[1:])} }}\n'

    body = "".join(block("input", *each) for each in enumerate(examples))
    directory = model(root, "traced", 'backend: "pytorch"', body + block("output", 0, network.eval()(*examples)))
    torch.jit.trace(network, examples, check_trace=False).save(directory / "model.pt")


def resnet(root, _):
    traced(root, *import_module("networks").resnet50())


def bert(root, _):
    traced(root, *import_module("networks").bert())


def ranker(root, inputs):
    traced(root, *import_module("networks").ranker(inputs))


def checkpoint(root, size, shards=4):
    """A Python model over a sharded checkpoint in sparse files."""
    path = 'os.path.join(args["model_repository"], args["model_version"], "weights")'
    script = SCRIPT.format(
        imports="import os\nfrom transformers import AutoModel\n", model=f"AutoModel.from_pretrained({path})"
    )
    directory = model(root, "large", 'backend: "python"')
    (directory / "model.py").write_text(script)
    (directory / "weights").mkdir()
    (directory / "weights/config.json").write_text(json.dumps({"model_type": "llama", "num_hidden_layers": shards}))
    files = {
        f"layers.{index}.mlp.up_proj.weight": f"model-{index + 1:05}-of-{shards:05}.safetensors"
        for index in range(shards)
    }
    (directory / "weights/model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": files}))
    for name, filename in files.items():
        header = json.dumps(
            {name: {"dtype": "F16", "shape": [size // shards // 2], "data_offsets": [0, size // shards]}}
        )
        with open(directory / "weights" / filename, "wb") as stream:
            stream.write(len(header).to_bytes(8, "little") + header.encode())
            stream.truncate(stream.tell() + size // shards)


def python(root, count):
    for index in range(count):
        (model(root, f"m{index}", 'backend: "python"') / "model.py").write_text(SCRIPT.format(imports="", model="None"))


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[3]), int(sys.argv[2]))
