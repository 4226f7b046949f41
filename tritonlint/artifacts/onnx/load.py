"""Opens an ONNX file, and asks onnx's shape inference what ONNX Runtime would work out."""

import os
from collections.abc import Iterator
from typing import Any

from google.protobuf.message import DecodeError

from tritonlint import limits
from tritonlint.artifacts.identify import HEAD_BYTES, Content, identify
from tritonlint.artifacts.wire import Malformed, skim
from tritonlint.errors import OverLimit, Unreadable
from tritonlint.storage.files import File
from tritonlint.submodules import load_alone

_PROTOBUF_LIMIT = 2**31
_BULK_FIELDS = frozenset(
    {"raw_data", "float_data", "int32_data", "int64_data", "double_data", "uint64_data", "string_data", "doc_string"}
)
_READ_WHOLE_BELOW = 16384
_NESTING = ("If", "Loop", "Scan")
_GATHERS = ("Gather", "GatherND")
_GROWING = frozenset(_GATHERS + _NESTING)
_MOST_GROWTH = 1024


def load_graph(file: File) -> Any:
    """The ModelProto, whose large tensors keep their names, types and dims but not their data."""
    model_class = load_alone("onnx.onnx_ml_pb2").ModelProto
    with file.open() as stream:
        size = stream.seek(0, os.SEEK_END)
        if size >= _PROTOBUF_LIMIT:
            help = "export it with the weights as external data"
            raise Unreadable(f"{file.name} has {size:,} bytes, but protobuf reads at most 2 GiB", help)
        stream.seek(0)
        try:
            data = stream.read() if size < _READ_WHOLE_BELOW else skim(stream, model_class.DESCRIPTOR, _is_bulk)
            model = model_class.FromString(data)
        except (Malformed, DecodeError, UnicodeDecodeError) as error:
            raise _not_a_graph(file, model_class) from error
    if not model.HasField("graph"):
        raise _not_a_graph(file, model_class)
    if len(model.graph.input) + len(model.graph.output) > limits.GRAPH_TENSORS:
        raise OverLimit(f"the graph has more inputs and outputs than the limit of {limits.GRAPH_TENSORS:,}")
    return model


def _is_bulk(field: Any) -> bool:
    return field.name in _BULK_FIELDS


def _not_a_graph(file: File, model_class: Any) -> Unreadable:
    if (content := identify(file.head(HEAD_BYTES))) not in (None, Content.ONNX):
        return Unreadable(f"{file.name} is not ONNX but {content}", "export the model to ONNX, or change the backend")
    try:
        with file.open() as stream:
            skim(stream, model_class.DESCRIPTOR, _is_bulk)
    except Malformed as malformed:
        if malformed.truncated:
            return Unreadable(
                f"{file.name} is cut short: it ends after {file.size:,} bytes, in the middle of the graph"
            )
    return Unreadable(f"{file.name} is damaged, or is not an ONNX model", "export or copy it again")


def all_graphs(graph: Any) -> Iterator[Any]:
    """A graph, and those inside its If, Loop and Scan nodes."""
    yield graph
    for node in graph.node:
        if node.op_type in _NESTING:
            for attribute in node.attribute:
                if attribute.HasField("g"):
                    yield from all_graphs(attribute.g)


def _ranks_could_explode(graph: Any) -> bool:
    """A Gather adds the ranks of its operands, so a chain of them can double a shape until memory runs out."""
    growth: dict[str, int] = {}
    largest = 1
    for node in graph.node:
        if not growth and node.op_type not in _GROWING:
            continue
        operands = [growth.get(name, 1) for name in node.input]
        if node.op_type in _NESTING:
            factor = largest * 2 ** sum(_gathers(inner) for each in node.attribute for inner in all_graphs(each.g))
        else:
            factor = (
                sum(operands)
                if node.op_type in _GATHERS
                else 1
                if node.op_type in ("Shape", "Reshape")
                else max(operands, default=1)
            )
        if factor > 1:
            growth.update(dict.fromkeys(node.output, factor))
            largest = max(largest, factor)
            if largest > _MOST_GROWTH:
                return True
    return False


def _gathers(graph: Any) -> int:
    return sum(node.op_type in _GATHERS for node in graph.node)


def inferred_graph(model: Any) -> Any:
    """The graph with the shapes of its inner tensors; None if inference fails."""
    infer = load_alone("onnx.onnx_cpp2py_export").shape_inference.infer_shapes
    try:
        return type(model).FromString(infer(model.SerializeToString(), False, False, False)).graph
    except Exception:  # the C++ side raises many types, and each only means that the shapes stay unknown
        return None


def inferred_outputs(model: Any) -> dict[str, list[Any]] | None:
    """Each output as the inputs and weights imply it, whatever the file states. Changes `model`.

    If the file also records its inner tensors, a second value follows from those, since ONNX Runtime believes them.
    """
    graph = model.graph
    if _ranks_could_explode(graph):
        return None
    del model.functions[:]  # onnx expands every call, which takes exponential time when functions nest
    for output in graph.output:
        if output.type.HasField("tensor_type"):
            output.ClearField("type")
    believed = [inferred_graph(model)] if graph.value_info else []
    del graph.value_info[:]
    results = [inferred_graph(model), *believed]
    if any(result is None for result in results):
        return None
    return {values[0].name: list(values) for values in zip(*(result.output for result in results), strict=True)}
