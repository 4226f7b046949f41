"""The TensorRT-LLM backend, whose engines lie wherever its parameters say. It completes nothing."""

from tritonlint.backends.base import Adapter, Deployment
from tritonlint.errors import NotChecked
from tritonlint.storage.files import File
from tritonlint.tensors.signature import Signature


class TensorRTLLM(Adapter):
    lockable = False

    def artifact(self, deployment: Deployment) -> File:
        """The version's directory, which may be empty."""
        return deployment.directory

    def read(self, deployment: Deployment, artifact: File) -> Signature:
        raise NotChecked("a TensorRT-LLM engine does not show the tensors of its backend")


ADAPTER = TensorRTLLM()
