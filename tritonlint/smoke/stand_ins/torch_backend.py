"""Stands in for the PyTorch backend. It binds tensors as that does."""

import re
from typing import Any

import numpy as np
import torch

from .common import StandIn, Tensors


def _positions(names: list[str], arguments: list[str]) -> list[int]:
    """By argument name if all names are arguments; else by name__index if all have one; else in order."""
    if all(name in arguments for name in names):
        return [arguments.index(name) for name in names]
    indices = [re.fullmatch(r"\d+", name.partition("__")[2]) for name in names]
    return [int(index[0]) for index in indices if index] if all(indices) else list(range(len(names)))


class TritonPythonModel(StandIn):
    def load(self, path: str, gpu: int | None) -> bool:
        config = self.config
        if self.kind == "MODEL" and torch.cuda.is_available():  # the weights stay where they were saved
            self.module = torch.jit.load(path).eval()
            self.device = str(next((weight.device for weight in self.module.parameters()), "cpu"))
        else:
            self.device = f"cuda:{gpu}" if gpu is not None and torch.cuda.is_available() else "cpu"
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
        return self.device != "cpu"

    def run(self, inputs: Tensors) -> Tensors:
        given = {name: self.to_torch(values) for name, values in inputs.items()}
        by_position = {position: given[name] for name, position in self.inputs.items()}
        arguments = [given] if self.takes_dict else [by_position.get(index) for index in range(len(self.inputs))]
        with torch.inference_mode():
            result = self.module(*arguments)
        results = [_to_numpy(item) for item in (result if isinstance(result, tuple) else (result,))]
        return {name: results[position] for name, position in self.outputs.items()}

    def to_torch(self, values: Any) -> Any:
        if values.dtype == object:
            return [value.decode() if isinstance(value, bytes) else value for value in values.flat]
        return torch.from_numpy(values.copy()).to(self.device)


def _to_numpy(value: Any) -> Any:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return np.array(value, dtype=object)
    if not isinstance(value, torch.Tensor) or value.dim() == 0:
        raise TypeError(
            f"forward must return tensors with at least one axis or lists of strings, not {type(value).__name__}"
        )
    return value.cpu().contiguous().numpy()
