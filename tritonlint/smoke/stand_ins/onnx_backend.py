"""Stands in for the ONNX Runtime backend. It makes no checks when it loads."""

import os
from typing import Any

import numpy as np
import onnxruntime

from .common import StandIn, Tensors


class TritonPythonModel(StandIn):
    def load(self, path: str, gpu: int | None) -> bool:
        providers: list[Any] = ["CPUExecutionProvider"]
        if gpu is not None and "CUDAExecutionProvider" in onnxruntime.get_available_providers():
            providers.insert(0, ("CUDAExecutionProvider", {"device_id": gpu}))
        options = onnxruntime.SessionOptions()
        for library in self.config.get("model_operations", {}).get("op_library_filename", []):
            options.register_custom_ops_library(library)
        path = os.path.join(path, "model.onnx") if os.path.isdir(path) else path
        self.session = onnxruntime.InferenceSession(path, options, providers=providers)
        self.scalars = {tensor.name for tensor in self.session.get_inputs() if not tensor.shape}
        self.outputs = list(dict.fromkeys([*self.listed, *self.carried.values()]))
        return bool(self.session.get_providers()[0].startswith("CUDA"))

    def run(self, inputs: Tensors) -> Tensors:
        feed = {}
        for name, values in inputs.items():
            if values.dtype == object:
                values = np.vectorize(lambda item: item.decode() if isinstance(item, bytes) else item, [object])(values)
            feed[name] = np.array(values.flat[0], values.dtype) if name in self.scalars else values
        return dict(zip(self.outputs, map(np.atleast_1d, self.session.run(self.outputs, feed)), strict=True))
