"""The DALI backend. Source: src/dali_model.h and config_tools/config_tools.cc of dali_backend, r26.06."""

import re
from collections.abc import Mapping

from tritonlint.artifacts.dali import read_pipeline
from tritonlint.backends.base import Adapter, Deployment, Pairing, pair_by_name
from tritonlint.backends.completion import blind_completion
from tritonlint.errors import NotChecked, Unreadable
from tritonlint.pbtxt.tree import Node
from tritonlint.storage.files import File
from tritonlint.tensors.signature import Signature
from tritonlint.triton.parameters import TEXT, ValueKind

FALLBACK_NAME = "dali.py"
_SNIFFED_BYTES = 16384


class Dali(Adapter):
    def artifact(self, deployment: Deployment) -> File:
        """A pipeline in a Python file of another name is read too; the rules report that."""
        wanted = wanted_files(deployment)
        if found := [file for file in wanted if file.exists]:
            return found[0]
        scripts = (file for file in deployment.directory.children() if file.name.endswith(".py"))
        return next(filter(_marks_pipeline, scripts), wanted[0])

    def read(self, deployment: Deployment, artifact: File) -> Signature:
        head = artifact.head(_SNIFFED_BYTES)
        if not artifact.name.endswith(".py") and (b"import " not in head or re.search(rb"[\0-\x08]", head)):
            raise NotChecked("a serialized DALI pipeline does not show its tensors")
        return read_pipeline(artifact)

    def complete(self, deployment: Deployment, signature: Signature | None) -> Node:
        return blind_completion(deployment.config, extended=("input", "output"))

    def pair(self, config: Node, signature: Signature) -> Pairing:
        """A source that the pipeline never reaches is no input, so none is known to be needed."""
        return pair_by_name(config, signature)._replace(unfed=[])

    def parameters(self, deployment: Deployment) -> Mapping[str, ValueKind]:
        return dict.fromkeys(("num_threads", "split_along_outer_axis"), TEXT)


def wanted_files(deployment: Deployment) -> list[File]:
    return [deployment.directory / name for name in (deployment.choice.filename or "model.dali", FALLBACK_NAME)]


def _marks_pipeline(file: File) -> bool:
    try:
        return re.search(rb"@[\w.]*autoserialize", file.head(_SNIFFED_BYTES)) is not None
    except Unreadable:
        return False


ADAPTER = Dali()
