"""Drafts a config.pbtxt from an artifact's signature, and marks what the file could not tell."""

from collections.abc import Iterator

from tritonlint.artifacts.onnx.reader import Graph
from tritonlint.artifacts.torchscript.reader import Forward
from tritonlint.errors import UsageError
from tritonlint.pbtxt.edits import list_literal
from tritonlint.pbtxt.scalars import string_literal
from tritonlint.tensors.signature import Dim, Signature, Tensor
from tritonlint.wording import printable, quote

_BATCH_SIZE = 8
GUESS = "  # TODO: "
Example = tuple[str, tuple[int, ...]]


def draft_config(name: str, backend: str, signature: Signature, filename: str | None) -> str:
    """`filename` is the artifact's name where that is not the backend's default."""
    forward, graph = signature.details_as(Forward), signature.details_as(Graph)
    examples = forward.example_inputs if forward else ()
    inputs = [tensor for tensor in signature.inputs if not tensor.optional or backend == "pytorch"]
    traced: list[Example | None] = [*examples] if len(examples) == len(inputs) else [None] * len(inputs)
    shapes = [_whole_shape(tensor, example) for tensor, example in zip(inputs, traced, strict=True)]
    outputs = [tensor for tensor in signature.outputs if all(dtype.startswith("TYPE_") for dtype in tensor.dtypes)]
    if not outputs:
        raise UsageError("the model has no output that Triton can carry, or does not show its outputs")
    leading = [
        shape[:1] for shape in (*shapes, *(_whole_shape(tensor, None) for tensor in outputs)) if shape is not None
    ]
    symbols = {shape[0] for shape in shapes if shape}
    inner = {axis for shape in shapes for axis in (shape or ())[1:] if axis} - symbols
    batched = all(axis and not isinstance(axis[0], int) and axis[0] not in inner for axis in leading)
    batched &= not (graph and graph.counted_outputs & {tensor.name for tensor in outputs})

    lines = heading(name, backend, filename)
    if batched:
        lines.append(f"max_batch_size: {_BATCH_SIZE}{GUESS}a guess; set the largest batch that fits in memory")
    else:
        lines.append("max_batch_size: 0  # Not every tensor has a batch axis, so dims are whole shapes.")
    named = [(tensor.name or f"input__{index}") for index, tensor in enumerate(inputs)]
    lines += tensor_block(
        "input", [list(tensor_fields(*each, batched)) for each in zip(named, inputs, traced, strict=True)]
    )
    named = [f"{t.name or 'output'}__{i}" if backend == "pytorch" else t.name or "" for i, t in enumerate(outputs)]
    lines += tensor_block(
        "output",
        [list(tensor_fields(name, tensor, None, batched)) for name, tensor in zip(named, outputs, strict=True)],
    )
    return "\n".join([*lines, "", "dynamic_batching { }", ""] if batched else [*lines, ""])


def heading(name: str, backend: str, filename: str | None) -> list[str]:
    named = [f"default_model_filename: {string_literal(filename)}"] if filename else []
    return [f"name: {string_literal(name)}", f'backend: "{backend}"', *named]


def _whole_shape(tensor: Tensor, example: Example | None) -> tuple[Dim, ...] | None:
    """The shape at its usual rank. An axis that the artifact leaves unknown is None."""
    if tensor.declared is not None:
        return tensor.declared
    rank = len(example[1]) if example else tensor.usual_rank
    if rank is None:
        return tensor.shape if tensor.shape is None or not tensor.extra_axes else (None, *tensor.shape)
    return ((None,) * rank + (tensor.shape or ()))[len(tensor.shape or ()) :]


def tensor_fields(name: str, tensor: Tensor, example: Example | None, batched: bool) -> Iterator[str]:
    yield f"name: {string_literal(name)}"
    if unsupported := [dtype for dtype in tensor.dtypes if not dtype.startswith("TYPE_")]:
        raise UsageError(f"input {quote(name)} is {unsupported[0]}, for which Triton has no type")
    if example and (not tensor.dtypes or example[0] in tensor.dtypes):
        yield f"data_type: {example[0]}"
    else:
        yield (
            f"data_type: {tensor.dtypes[0]}"
            if tensor.dtypes
            else f"data_type: TYPE_FP32{GUESS}a guess; the file does not tell"
        )
    shape = _whole_shape(tensor, example)
    if shape is None:
        yield f"dims: [ -1 ]{GUESS}a guess; the file does not tell the shape"
        return
    if 0 in shape:
        raise UsageError(f"{quote(name)} has an axis of size 0, which no config can describe: export it as dynamic")
    axes = shape[batched:]
    line = f"dims: {list_literal([axis if isinstance(axis, int) else -1 for axis in axes] or [1])}"
    if example and None in axes:
        yield f"{line}{GUESS}traced with {list(example[1][batched:])}; pin the sizes that may not vary"
    elif tensor.extra_axes and not (example or tensor.usual_rank):
        yield f"{line}{GUESS}the file tells only the last axes; add any that come before"
    elif any(isinstance(axis, str) and axis != "?" for axis in axes):
        yield f"{line}  # {printable(', '.join(str(axis or '?') for axis in axes))}"
    else:
        yield line
    if batched and not axes:
        yield "reshape: { shape: [ ] }"


def tensor_block(side: str, tensors: list[list[str]]) -> list[str]:
    items = ["\n".join(["  {", *(f"    {field}" for field in fields), "  }"]) for fields in tensors]
    return ["", f"{side} [", ",\n".join(items), "]"] if items else []
