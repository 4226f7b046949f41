"""The TensorRT backend. Source: src/model_state.cc and instance_state.cc of tensorrt_backend, r26.07."""

from collections.abc import Mapping

from tritonlint.artifacts.identify import HEAD_BYTES, Content, identify
from tritonlint.artifacts.tensorrt import read_plan
from tritonlint.backends.base import Adapter, Deployment
from tritonlint.backends.completion import blind_completion
from tritonlint.errors import NotChecked
from tritonlint.pbtxt.tree import Node
from tritonlint.storage.files import File
from tritonlint.tensors.signature import Signature
from tritonlint.triton.parameters import TEXT, ValueKind, one_of
from tritonlint.triton.ports import parameter

_MULTI_DEVICE_SINCE = "26.06"
_PARAMETERS = {"execution_context_allocation_strategy": one_of("STATIC", "ON_PROFILE_CHANGE")}
_MULTI_DEVICE_PARAMETERS = ("enable_multi_device", "multi_device_gpus", "multi_device_per_rank_engines")


class TensorRT(Adapter):
    def artifact(self, deployment: Deployment) -> File:
        """Where the config names a plan for each compute capability, any of them may be the one."""
        by_gpu = [entry["value"].text for entry in deployment.config["cc_model_filenames"].complete]
        per_rank = is_multi_device(deployment) and _is_on(deployment.config, "multi_device_per_rank_engines")
        names = [name + ".rank0" * per_rank for name in (*by_gpu, deployment.choice.filename or "model.plan")]
        files = [deployment.directory / name for name in names]
        return next((file for file in reversed(files) if file.exists), files[0])

    def read(self, deployment: Deployment, artifact: File) -> Signature:
        """The details are the plan's version, if it shows."""
        if (
            deployment.config["model_repository_agents"]["agents"].items
            and identify(artifact.head(HEAD_BYTES)) is not Content.PLAN
        ):
            raise NotChecked("a repository agent may still turn the file into a plan")
        return Signature(all_inputs=False, all_outputs=False, details=read_plan(artifact))

    def complete(self, deployment: Deployment, signature: Signature | None) -> Node:
        return blind_completion(deployment.config)

    def parameters(self, deployment: Deployment) -> Mapping[str, ValueKind]:
        newer = _MULTI_DEVICE_PARAMETERS if deployment.release.tag >= _MULTI_DEVICE_SINCE else ()
        return {**_PARAMETERS, **dict.fromkeys(newer, TEXT)}


def is_multi_device(deployment: Deployment) -> bool:
    return deployment.release.tag >= _MULTI_DEVICE_SINCE and _is_on(deployment.config, "enable_multi_device")


def _is_on(config: Node, key: str) -> bool:
    value = parameter(config, key)
    return value is not None and value.text.lower() in ("true", "1")


ADAPTER = TensorRT()
