"""The Paddle backend, which ignores default_model_filename. Source: src/paddle.cc of paddlepaddle_backend."""

from tritonlint.backends.base import Adapter, Deployment, unknown_completion
from tritonlint.pbtxt.tree import Node
from tritonlint.storage.files import File
from tritonlint.tensors.signature import Signature

PROGRAM_NAME = "model.pdmodel"
PARAMETERS_NAME = "model.pdiparams"


class Paddle(Adapter):
    takes_optional_inputs = False

    def artifact(self, deployment: Deployment) -> File:
        """A program under another name counts too; the rules report that."""
        wanted = deployment.directory / PROGRAM_NAME
        others = (file for file in deployment.directory.children() if file.name.endswith(".pdmodel"))
        return wanted if wanted.exists else next(others, wanted)

    def complete(self, deployment: Deployment, signature: Signature | None) -> Node:
        return unknown_completion(deployment.config)


ADAPTER = Paddle()
