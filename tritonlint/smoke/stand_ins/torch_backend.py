"""Stands in for the PyTorch backend. It binds tensors as that does, and runs each request alone."""

import json
import os
import re
from typing import Any

import numpy as np
import torch
import triton_python_backend_utils as pb_utils


def _positions(names: list[str], arguments: list[str]) -> list[int]:
    """By argument name if all names are arguments; else by name__index if all have one; else in order."""
    if all(name in arguments for name in names):
        return [arguments.index(name) for name in names]
    indices = [re.fullmatch(r"\d+", name.partition("__")[2]) for name in names]
    return [int(index[0]) for index in indices if index] if all(indices) else list(range(len(names)))


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        config = json.loads(args["model_config"])
        on_gpu = args["model_instance_kind"] == "GPU" and torch.cuda.is_available()
        self.device = f"cuda:{args['model_instance_device_id']}" if on_gpu else "cpu"
        path = os.path.join(args["model_repository"], args["model_version"], config["default_model_filename"])
        self.module = torch.jit.load(path, map_location=self.device).eval()
        arguments = self.module.forward.schema.arguments[1:]
        self.takes_dict = len(arguments) == 1 and arguments[0].type.kind() == "DictType"
        sequence = config.get("sequence_batching", {})
        inputs, outputs = ([tensor["name"] for tensor in config[side]] for side in ("input", "output"))
        self.inputs = dict(zip(inputs, _positions(inputs, [argument.name for argument in arguments]), strict=True))
        self.outputs = dict(zip(outputs, _positions(outputs, []), strict=True))
        for name in [c["name"] for c in sequence.get("control_input", [])] + [
            s["input_name"] for s in sequence.get("state", [])
        ]:
            self.inputs[name] = int(name.partition("__")[2])
        for name in (state["output_name"] for state in sequence.get("state", [])):
            self.outputs[name] = int(name.partition("__")[2])
        if not self.takes_dict and len(self.inputs) != len(arguments):
            raise ValueError(f"the config has {len(self.inputs)} inputs, but forward takes {len(arguments)}")
        pb_utils.Logger.log_info(f"stand-in runs on {'GPU' if on_gpu else 'CPU'}")

    def execute(self, requests: list[Any]) -> list[Any]:
        responses = []
        for request in requests:
            try:
                responses.append(pb_utils.InferenceResponse(self.run(request)))
            except Exception as error:
                responses.append(pb_utils.InferenceResponse(error=pb_utils.TritonError(str(error))))
        return responses

    def run(self, request: Any) -> list[Any]:
        given = {tensor.name(): self.to_torch(tensor.as_numpy()) for tensor in request.inputs()}
        by_position = {position: given[name] for name, position in self.inputs.items()}
        arguments = [given] if self.takes_dict else [by_position.get(index) for index in range(len(self.inputs))]
        with torch.inference_mode():
            result = self.module(*arguments)
        results = [_to_numpy(item) for item in (result if isinstance(result, tuple) else (result,))]
        return [pb_utils.Tensor(name, results[position]) for name, position in self.outputs.items()]

    def to_torch(self, values: Any) -> Any:
        if values.dtype == object:
            return [value.decode() for value in values.flat]
        return torch.from_numpy(values.copy()).to(self.device)


def _to_numpy(value: Any) -> Any:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return np.array(value, dtype=object)
    if not isinstance(value, torch.Tensor) or value.dim() == 0:
        raise TypeError(
            f"forward must return tensors with at least one axis or lists of strings, not {type(value).__name__}"
        )
    return value.cpu().contiguous().numpy()
