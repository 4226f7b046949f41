"""Reads the signatures in a saved_model.pb, and skips its constants and functions."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from tritonlint.artifacts.tensorflow_proto import TRITON_TYPES, decoded, read_message
from tritonlint.errors import Unreadable
from tritonlint.storage.files import File
from tritonlint.tensors.signature import Signature, Tensor

_VARIABLE_OPS = (b"VarHandleOp", b"Variable", b"VariableV2")
_INTERNAL_SIGNATURES = ("__saved_model_init_op", "__saved_model_train_op")


class MetaGraph(NamedTuple):
    tags: frozenset[str]
    signatures: dict[str, Signature]
    has_variables: bool


def read_saved_model(file: File) -> list[MetaGraph]:
    if (model := read_message(file, "SavedModel")) is None:
        raise Unreadable(f"{file.name} is cut short, or is not a SavedModel")
    graphs = model.meta_graphs
    if not any(graph.HasField("info") for graph in graphs):
        help = 'export it with tf.saved_model.save; a frozen graph needs platform: "tensorflow_graphdef"'
        raise Unreadable(f"{file.name} is not a SavedModel: it holds no tagged graph", help)
    return [_meta_graph(graph) for graph in graphs]


def _meta_graph(graph: Any) -> MetaGraph:
    signatures = {
        decoded(entry.key): Signature(_tensors(entry.value.inputs), _tensors(entry.value.outputs))
        for entry in graph.signatures
        if decoded(entry.key) not in _INTERNAL_SIGNATURES
    }
    has_variables = any(node.op in _VARIABLE_OPS for node in graph.graph.nodes)
    return MetaGraph(frozenset(map(decoded, graph.info.tags)), signatures, has_variables)


def _tensors(entries: Iterable[Any]) -> tuple[Tensor, ...]:
    tensors = []
    for entry in sorted(entries, key=lambda entry: entry.key):
        # The backend compares neither a scalar nor a tensor of unknown rank, and both have no axes here.
        shape = tuple(axis.size if axis.size >= 0 else "-1" for axis in entry.value.shape.axes) or None
        dtypes = (TRITON_TYPES[entry.value.dtype],) if entry.value.dtype in TRITON_TYPES else ()
        tensors.append(Tensor(decoded(entry.key), dtypes, shape, declared=shape))
    return tuple(tensors)
