"""The FastDeploy backend. Source: serving/src/fastdeploy_runtime.cc of PaddlePaddle/FastDeploy."""

from tritonlint.backends.base import Deployment
from tritonlint.backends.paddle import Paddle
from tritonlint.storage.files import File


class FastDeploy(Paddle):
    def artifact(self, deployment: Deployment) -> File:
        onnx = deployment.directory / "model.onnx"
        return onnx if onnx.exists else super().artifact(deployment)


ADAPTER = FastDeploy()
