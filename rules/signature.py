"""The config's names and types against the artifact's, for every format."""

from __future__ import annotations

from tritonlint.artifacts.signature import Evidence, Tensor, show_shape
from tritonlint.backends.base import Pair, Pairing
from tritonlint.pbtxt.edits import insertion, list_literal
from tritonlint.pbtxt.scalars import string_literal
from tritonlint.problems import Problems, Remedy, Where, error, unsafe
from tritonlint.registry import rule
from tritonlint.repository.model import Model
from tritonlint.repository.version import Version
from tritonlint.triton.ports import Port
from tritonlint.wording import nearest, quote, quoted, series

from ._common import paired, remove, repeats, set_to, versions

_MOST_GUESSES = 300  # guessing names takes quadratic time, and more than this are past the limit on findings


def witness(version: Version, tensor: Tensor, fact: str, evidence: Evidence | str) -> tuple[Where, str]:
    """A related place that says what the artifact has, and how that is known."""
    source = f"{version.artifact_name} (as locked)" if version.from_lock else version.artifact_name
    return tensor.place or version.witness, f"{source} {fact}" + (f": {evidence}" if evidence else "")


def if_all_versions_agree(model: Model, version: Version, fix: Remedy | None) -> Remedy | None:
    """A fix for one version could break another, unless they have the same tensors."""
    return fix if all(other.signature == version.signature for other in model.versions) else None


@rule("dtype-mismatch", each=paired)
def dtype_mismatch(model: Model, subject: tuple[Version, Pair]) -> Problems:
    """A `data_type` is not the type that the model takes or gives.

    Triton converts nothing. ONNX models fail to load; PyTorch and Python models load, and then fail each request or
    reply with another type than the config promises. In an ensemble, both ends of a tensor must agree.

    Server says:
        configuration expects datatype … for input …, model provides
        ensemble tensor …: inconsistent data type
    Given:
        ==> 1/model.onnx (ids INT64 [batch, 16] -> y FP32 [batch, 2])
        max_batch_size: 8
    Bad:
        input [ { name: "ids" data_type: TYPE_INT32 dims: [ 16 ] } ]
    Good:
        input [ { name: "ids" data_type: TYPE_INT64 dims: [ 16 ] } ]
    """
    version, (port, tensor) = subject
    types = [dtype for dtype in tensor.dtypes if dtype.startswith("TYPE_")]
    if not types or port.dtype in (*types, "TYPE_INVALID"):
        return
    if port.role == "batch input" and port.dtype not in ("TYPE_INT32", "TYPE_FP32"):
        return  # ragged-batch reports it
    node, verb = port.dtype_node, "gives" if port.is_output else "takes"
    if node.field.name == "data_type":
        help, fix = f"write data_type: {types[0]}", if_all_versions_agree(model, version, set_to(node, types[0]))
    else:
        field = f"{types[0].removeprefix('TYPE_').lower()}_false_true"
        help, fix = (
            f"give the values as {field}"
            if field in port.node.field.fields
            else "export the model with an INT32, FP32 or BOOL flag",
            None,
        )
    message = f"{port.label} is {port.dtype}, but the model {verb} {series(types, 'or')}"
    yield error(node, message, help, [witness(version, tensor, f"{verb} {types[0]}", tensor.dtype_evidence)], fix)


def _meant(port: Port, version: Version) -> Tensor | None:
    """The artifact's tensor that a port with an unknown name was meant to be."""
    pairing, signature = version.pairing, version.signature
    assert signature is not None
    taken = {tensor.name for other, tensor in pairing.pairs if other.is_output == port.is_output}
    side = signature.outputs if port.is_output else signature.inputs
    free = {tensor.name: tensor for tensor in side if tensor.name and tensor.name not in taken}
    rivals = [other for other in pairing.strangers if other.is_output == port.is_output]
    if name := nearest(port.name, free):
        return free[name] if nearest(name, [other.name for other in rivals], 0) == port.name else None
    needed = [tensor for tensor in free.values() if not tensor.optional]
    return needed[0] if len(needed) == len(rivals) == 1 else None


@rule("unknown-tensor", each=versions)
def unknown_tensor(model: Model, version: Version) -> Problems:
    """The config names an input or output that the model does not have.

    Names are case-sensitive. Exporters drop inputs that the model never uses.

    Server says:
        unexpected inference input …, allowed inputs are
        unexpected inference output …, allowed outputs are
    Given:
        ==> 1/model.onnx (image FP32 [batch, 4] -> y FP32 [batch, 2])
        max_batch_size: 8
    Bad:
        input [ { name: "input__0" data_type: TYPE_FP32 dims: [ 4 ] } ]
    Good:
        input [ { name: "image" data_type: TYPE_FP32 dims: [ 4 ] } ]
    """
    signature = version.signature
    for port in version.pairing.strangers[:_MOST_GUESSES] if signature else ():
        assert signature is not None
        side, tensors = ("output", signature.outputs) if port.is_output else ("input", signature.inputs)
        names = [tensor.name for tensor in tensors if tensor.name]
        meant = _meant(port, version)
        if meant is not None and meant.name:
            help, fix = f"write {quote(meant.name)}", set_to(port.name_node, meant.name)
        elif port.role == side and not (
            version.pairing.unfed if side == "input" else len(model.config[side].items) == 1
        ):
            help, fix = f"remove it, or give the model that {side}", remove(port.node)
        else:
            help, fix = f"write {quoted(names, 'or')}", None
        related = [
            witness(version, meant or Tensor(None), f"has the {side}{'s' * (len(names) != 1)} {quoted(names)}", "")
        ]
        message = f"the model has no {side} {quote(port.name)}"
        yield error(port.name_node, message, help, related, if_all_versions_agree(model, version, fix))


def _is_explained(pairing: Pairing, model: Model) -> bool:
    """Whether a wrong or repeated name already accounts for the unfed inputs."""
    strangers = [port for port in pairing.strangers if not port.is_output]
    twice = list(repeats(node["name"] for node in model.config["input"]))
    return len(strangers) + len(twice) >= len(pairing.unfed)


@rule("missing-input", each=versions)
def missing_input(model: Model, version: Version) -> Problems:
    """The model needs an input that the config does not list.

    Outputs may be left out, but inputs may not. Controls, states and batch inputs count as inputs.

    Server says:
        configuration expects … inputs, model provides
    Given:
        ==> 1/model.onnx (ids INT64 [batch, 16], mask INT64 [batch, 16] -> y FP32 [batch, 2])
        max_batch_size: 8
        input [ { name: "ids" data_type: TYPE_INT64 dims: [ 16 ] } ]
    Bad:
        # no mask
    Good:
        input [ { name: "mask" data_type: TYPE_INT64 dims: [ 16 ] } ]
    """
    pairing = version.pairing
    if _is_explained(pairing, model) or not model.config_file.exists:
        return
    renamed = [_meant(port, version) for port in pairing.strangers[:_MOST_GUESSES] if not port.is_output]
    for tensor in pairing.unfed:
        if tensor in renamed:
            continue
        name = quote(tensor.name or "?")
        block = _input_block(tensor, version.config["max_batch_size"].number > 0)
        fix = (
            unsafe(f"add the input {name}", insertion(model.config, block)) if block and not pairing.strangers else None
        )
        shape = f" as {show_shape(tensor.shape, tensor.extra_axes)}" if tensor.shape is not None else ""
        yield error(
            model.config["input"],
            f"the model needs the input {name}, which the config does not list",
            f"add {block}" if block else "add it to input",
            [witness(version, tensor, f"takes {name}{shape}", "")],
            if_all_versions_agree(model, version, fix),
        )


def _input_block(tensor: Tensor, batched: bool) -> str | None:
    if (
        not (tensor.name and tensor.dtypes and tensor.dtypes[0].startswith("TYPE_"))
        or tensor.shape is None
        or tensor.extra_axes
    ):
        return None
    dims = [axis if isinstance(axis, int) else -1 for axis in tensor.shape[batched:]]
    reshape = " reshape: { shape: [ ] }" if batched and not dims else ""
    fields = f"name: {string_literal(tensor.name)} data_type: {tensor.dtypes[0]} dims: {list_literal(dims or [1])}"
    return f"input {{ {fields}{reshape} }}"
