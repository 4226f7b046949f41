"""The execution accelerators of the ONNX Runtime backend."""

from collections.abc import Iterator

from tritonlint.backends.onnxruntime.tables import ACCELERATORS, TENSORRT_OPTIONS
from tritonlint.ruleset import RUNTIME_NAMES, Model, Node, Problems, error, instance_kinds, nearest, quote, wrong_value

from .. import execution_accelerator
from .._options import idle_accelerator, no_such_accelerator


def _accelerators(model: Model) -> Iterator[Node]:
    if "optimization" in model.config:
        for name in ACCELERATORS:
            yield from model.config["optimization"]["execution_accelerators"][name]


@execution_accelerator.check(each=_accelerators)
def accelerators(model: Model, accelerator: Node) -> Problems:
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
