"""The execution accelerators of the ONNX Runtime backend."""

from __future__ import annotations

from collections.abc import Iterator

from tritonlint.pbtxt.tree import Node
from tritonlint.problems import Problems, error
from tritonlint.registry import rule
from tritonlint.repository.model import Model
from tritonlint.triton.onnxruntime import ACCELERATORS, RUNTIME_NAMES, TENSORRT_OPTIONS
from tritonlint.triton.ports import instance_kinds
from tritonlint.wording import nearest, quote

from ._common import wrong_value
from ._options import idle_accelerator, no_such_accelerator


def _accelerators(model: Model) -> Iterator[Node]:
    if "optimization" in model.config:
        for name in ACCELERATORS:
            yield from model.config["optimization"]["execution_accelerators"][name]


@rule("execution-accelerator", each=_accelerators, backends=("onnxruntime",))
def execution_accelerator(model: Model, accelerator: Node) -> Problems:
    """An execution accelerator, or one of its parameters, is not one that the backend knows.

    Names and values are case-sensitive. GPU accelerators are ignored by instances on the CPU.

    Server says:
        unknown Execution Accelerator
    Given:
        backend: "onnxruntime"
    Bad:
        optimization { execution_accelerators { gpu_execution_accelerator { name: "TensorRT" } } }
    Good:
        optimization { execution_accelerators { gpu_execution_accelerator { name: "tensorrt" } } }
    """
    name, known = accelerator["name"], ACCELERATORS[accelerator.field.name]
    if accelerator.field.name.startswith("gpu") and not instance_kinds(model.config) & {"KIND_GPU", "KIND_AUTO"}:
        yield idle_accelerator(accelerator)
    elif name.text not in known:
        yield no_such_accelerator(accelerator, known)
    elif name.text == "tensorrt":
        for key, entry in accelerator["parameters"].entries.items():
            if key in TENSORRT_OPTIONS:
                yield from wrong_value(key, entry["value"], TENSORRT_OPTIONS[key])
            else:
                meant = RUNTIME_NAMES.get(key) or nearest(key, TENSORRT_OPTIONS)
                yield error(
                    entry["key"],
                    f"the TensorRT accelerator has no parameter {quote(key)}",
                    f"use {meant}" if meant else "remove it",
                )
