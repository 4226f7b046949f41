"""The execution accelerators of the ONNX Runtime backend."""

from collections.abc import Iterator

from tritonlint.backends.onnxruntime.tables import ACCELERATOR_SINCE, ACCELERATORS, CUDA_OPTIONS, TENSORRT_OPTIONS
from tritonlint.ruleset import RUNTIME_NAMES, Model, Node, Problems, error, instance_kinds, known_in, nearest, quote
from tritonlint.ruleset import wrong_value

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
    elif (since := ACCELERATOR_SINCE.get(name.text, "")) > model.release.tag:
        message = f"the backend of Triton {model.release.tag} has no accelerator {quote(name.text)}"
        yield error(name, message, f"deploy on {since} or later, or remove it: a GPU instance uses CUDA anyway")
    else:
        for key, entry in accelerator["parameters"].entries.items():
            if name.text == "tensorrt":
                yield from _tensorrt_option(model.release.tag, key, entry)
            elif name.text == "cuda" and key in CUDA_OPTIONS:
                yield from wrong_value(key, entry["value"], CUDA_OPTIONS[key])


def _tensorrt_option(tag: str, key: str, entry: Node) -> Problems:
    known, value = known_in(tag, TENSORRT_OPTIONS), entry["value"]
    if key in known and known[key].accepts(value.text):
        return
    later = [since for since, added in TENSORRT_OPTIONS.items() if since > tag and key in added]
    if key in known:
        since = next((since for since in later if TENSORRT_OPTIONS[since][key].accepts(value.text)), None)
        for problem in wrong_value(key, value, known[key]):
            yield problem._replace(help=f"{problem.help}, or deploy on {since} or later") if since else problem
    elif later:
        message = f"the TensorRT accelerator of Triton {tag} has no parameter {quote(key)}"
        yield error(entry["key"], message, f"deploy on {later[0]} or later, or remove it")
    else:
        meant = RUNTIME_NAMES.get(key) or nearest(key, known)
        message = f"the TensorRT accelerator has no parameter {quote(key)}"
        yield error(entry["key"], message, f"use {meant}" if meant else "remove it")
