"""Stands in for the ONNX Runtime backend. It runs each request alone, and makes no checks when it loads."""

import json
import os
from typing import Any

import numpy as np
import onnxruntime
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        config = json.loads(args["model_config"])
        path = os.path.join(args["model_repository"], args["model_version"], config["default_model_filename"])
        path = os.path.join(path, "model.onnx") if os.path.isdir(path) else path
        providers: list[Any] = ["CPUExecutionProvider"]
        if args["model_instance_kind"] == "GPU" and "CUDAExecutionProvider" in onnxruntime.get_available_providers():
            providers.insert(0, ("CUDAExecutionProvider", {"device_id": int(args["model_instance_device_id"])}))
        options = onnxruntime.SessionOptions()
        for library in config.get("model_operations", {}).get("op_library_filename", []):
            options.register_custom_ops_library(library)
        self.session = onnxruntime.InferenceSession(os.path.realpath(path), options, providers=providers)
        self.scalars = {tensor.name for tensor in self.session.get_inputs() if not tensor.shape}
        states = config.get("sequence_batching", {}).get("state", [])
        self.outputs = list(dict.fromkeys([o["name"] for o in config["output"]] + [s["output_name"] for s in states]))
        device = "GPU" if self.session.get_providers()[0].startswith("CUDA") else "CPU"
        pb_utils.Logger.log_info(f"stand-in runs on {device}")

    def execute(self, requests: list[Any]) -> list[Any]:
        return [self.respond(request) for request in requests]

    def respond(self, request: Any) -> Any:
        feed = {}
        for tensor in request.inputs():
            values = tensor.as_numpy()
            if values.dtype == object:
                values = np.vectorize(bytes.decode, otypes=[object])(values)
            feed[tensor.name()] = np.array(values.flat[0], values.dtype) if tensor.name() in self.scalars else values
        try:
            results = self.session.run(self.outputs, feed)
        except Exception as error:
            return pb_utils.InferenceResponse(error=pb_utils.TritonError(str(error)))
        named = zip(self.outputs, results, strict=True)
        return pb_utils.InferenceResponse([pb_utils.Tensor(name, np.atleast_1d(values)) for name, values in named])
