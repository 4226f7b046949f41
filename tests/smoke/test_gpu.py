"""`--fix --smoke` on a real GPU. Each model refuses to answer unless its own work ran there."""

import json
from pathlib import Path

import pytest

from tritonlint.smoke.launchers import has_gpu

pytestmark = pytest.mark.skipif(not has_gpu(), reason="no NVIDIA GPU: nvidia-smi lists none")

CONFIG = """name: "stale"
backend: "{backend}"
max_batch_size: 8
input [ {{ name: "x" data_type: TYPE_FP32 dims: [ 4 ] }} ]
output [ {{ name: "y" data_type: TYPE_FP32 dims: [ 4 ] }} ]
instance_group [ {{ kind: {kind} }} ]
==> 1/"""
FORWARD = """def forward(self, x):
    if not x.is_cuda:
        raise RuntimeError("the work ran on the CPU")
    return x * 2
"""
SCRIPT = """import torch
import triton_python_backend_utils as pb_utils

class TritonPythonModel:
    def initialize(self, args):
        on_gpu = args["model_instance_kind"] == "GPU"
        self.device = f"cuda:{args['model_instance_device_id']}" if on_gpu else "cpu"

    def execute(self, requests):
        responses = []
        for request in requests:
            y = torch.tensor(pb_utils.get_input_tensor_by_name(request, "x").as_numpy(), device=self.device) * 2
            if not y.is_cuda:
                raise RuntimeError("the work ran on the CPU")
            responses.append(pb_utils.InferenceResponse([pb_utils.Tensor.from_dlpack("y", y)]))
        return responses
"""


@pytest.mark.parametrize("backend", ["pytorch", "python"])
def test_a_fix_is_confirmed_on_the_gpu(backend, model, cli):
    torch = pytest.importorskip("torch", reason="both models need torch")
    for name, kind in (("on_cpu", "KIND_CPU"), ("on_gpu", "KIND_GPU")):
        directory = model(CONFIG.format(backend=backend, kind=kind), name=name)
        if backend == "python":
            (directory / "1/model.py").write_text(SCRIPT)
        else:
            module = torch.jit.ScriptModule()
            module.define(FORWARD)
            module.save(str(directory / "1/model.pt"))
    _, out, _ = cli("models", "--fix", "--smoke", "--embedded", "--format", "json")
    on_cpu, on_gpu = json.loads(out)["smoke"]
    assert (on_gpu["verdict"], on_gpu["device"]) == ("passed", "GPU")
    assert (on_cpu["verdict"], "the work ran on the CPU" in on_cpu["reason"]) == ("failed", True)
    assert 'name: "on_gpu"' in Path("models/on_gpu/config.pbtxt").read_text()
    assert 'name: "stale"' in Path("models/on_cpu/config.pbtxt").read_text()
