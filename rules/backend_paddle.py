"""The files and accelerators of the Paddle backend."""

from __future__ import annotations

from tritonlint.pbtxt.tree import Node
from tritonlint.problems import Problems
from tritonlint.registry import extend
from tritonlint.repository.model import Model
from tritonlint.repository.version import Version

from ._common import versions
from ._options import cpu_accelerators, unknown_accelerator
from ._paddle import paddle_files

PADDLE = ("paddle",)


@extend("artifact-missing", each=versions, backends=PADDLE)
def program_and_parameters(model: Model, version: Version) -> Problems:
    yield from paddle_files(model, version, needs_parameters=False)


@extend("execution-accelerator", each=cpu_accelerators, backends=PADDLE)
def cpu_accelerator(model: Model, accelerator: Node) -> Problems:
    yield from unknown_accelerator(accelerator, ("mkldnn", "ort"))
