"""The files and accelerators of the FastDeploy backend."""

from tritonlint.ruleset import Model, Node, Problems, Version, versions

from ..layout.artifact import artifact_missing
from . import execution_accelerator
from ._options import cpu_accelerators, unknown_accelerator
from ._paddle import paddle_files


@artifact_missing.check(each=versions)
def program_and_parameters(model: Model, version: Version) -> Problems:
    yield from paddle_files(model, version, needs_parameters=True)


@execution_accelerator.check(each=cpu_accelerators)
def cpu_accelerator(model: Model, accelerator: Node) -> Problems:
    yield from unknown_accelerator(accelerator, ("onnxruntime", "paddle", "openvino"))
