"""Reads the signatures in a saved_model.pb, and skips its constants and functions."""

from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from tritonlint.artifacts.wire import Malformed, skim
from tritonlint.errors import Unreadable
from tritonlint.storage.files import File
from tritonlint.tensors.dtypes import DTYPES
from tritonlint.tensors.signature import Signature, Tensor

# The fields that are read, of the messages in TensorFlow's saved_model.proto and below it. A * marks a repeated one.
_MESSAGES = {
    "SavedModel": {2: "*MetaGraph meta_graphs"},
    "MetaGraph": {1: "Info info", 2: "Graph graph", 5: "*SignatureEntry signatures"},
    "Info": {4: "*bytes tags"},
    "Graph": {1: "*Node nodes"},
    "Node": {2: "bytes op"},
    "SignatureEntry": {1: "bytes key", 2: "Signature value"},
    "Signature": {1: "*TensorEntry inputs", 2: "*TensorEntry outputs"},
    "TensorEntry": {1: "bytes key", 2: "Tensor value"},
    "Tensor": {2: "int64 dtype", 3: "Shape shape"},
    "Shape": {2: "*Axis axes"},
    "Axis": {1: "int64 size"},
}
_TYPES = {dtype.tensorflow: dtype.triton for dtype in DTYPES if dtype.tensorflow}
_VARIABLE_OPS = (b"VarHandleOp", b"Variable", b"VariableV2")
_INTERNAL_SIGNATURES = ("__saved_model_init_op", "__saved_model_train_op")


class MetaGraph(NamedTuple):
    tags: frozenset[str]
    signatures: dict[str, Signature]
    has_variables: bool


def read_saved_model(file: File) -> list[MetaGraph]:
    message_class = _saved_model_class()
    with file.open() as stream:
        try:
            graphs = message_class.FromString(skim(stream, message_class.DESCRIPTOR, lambda field: False)).meta_graphs
        except (Malformed, DecodeError) as error:
            raise Unreadable(f"{file.name} is cut short, or is not a SavedModel") from error
    if not any(graph.HasField("info") for graph in graphs):
        help = 'export it with tf.saved_model.save; a frozen graph needs platform: "tensorflow_graphdef"'
        raise Unreadable(f"{file.name} is not a SavedModel: it holds no tagged graph", help)
    return [_meta_graph(graph) for graph in graphs]


@cache
def _saved_model_class() -> Any:
    field_class: Any = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="saved_model.proto")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, declaration in fields.items():
            kind, field_name = declaration.lstrip("*").split()
            field = message.field.add(name=field_name, number=number)
            field.label = field_class.LABEL_REPEATED if declaration.startswith("*") else field_class.LABEL_OPTIONAL
            field.type = getattr(field_class, "TYPE_MESSAGE" if kind in _MESSAGES else f"TYPE_{kind.upper()}")
            if kind in _MESSAGES:
                field.type_name = f".{kind}"
    pool: Any = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("SavedModel"))


def _text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def _meta_graph(graph: Any) -> MetaGraph:
    signatures = {
        _text(entry.key): Signature(_tensors(entry.value.inputs), _tensors(entry.value.outputs))
        for entry in graph.signatures
        if _text(entry.key) not in _INTERNAL_SIGNATURES
    }
    has_variables = any(node.op in _VARIABLE_OPS for node in graph.graph.nodes)
    return MetaGraph(frozenset(map(_text, graph.info.tags)), signatures, has_variables)


def _tensors(entries: Iterable[Any]) -> tuple[Tensor, ...]:
    tensors = []
    for entry in sorted(entries, key=lambda entry: entry.key):
        # The backend compares neither a scalar nor a tensor of unknown rank, and both have no axes here.
        shape = tuple(axis.size if axis.size >= 0 else "-1" for axis in entry.value.shape.axes) or None
        dtypes = (_TYPES[entry.value.dtype],) if entry.value.dtype in _TYPES else ()
        tensors.append(Tensor(_text(entry.key), dtypes, shape, declared=shape))
    return tuple(tensors)
