"""The parts of TensorFlow's protobuf messages that are read."""

from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from tritonlint.artifacts.wire import Malformed, skim
from tritonlint.storage.files import File
from tritonlint.tensors.dtypes import DTYPES

# The fields that are read, of the messages in TensorFlow's saved_model.proto, graph.proto and below.
# A * marks a repeated one.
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
    "Shape": {2: "*Axis axes", 3: "bool unknown_rank"},
    "Axis": {1: "int64 size"},
    "GraphDef": {1: "*NodeDef nodes"},
    "NodeDef": {1: "bytes name", 2: "bytes op", 3: "*bytes inputs", 5: "*AttributeEntry attributes"},
    "AttributeEntry": {1: "bytes key", 2: "Attribute value"},
    "Attribute": {1: "List list", 2: "bytes text", 3: "int64 number", 5: "bool flag", 6: "int64 dtype"}
    | {7: "Shape shape", 8: "Constant constant"},
    "List": {3: "*int64 numbers"},
    "Constant": {1: "int64 dtype", 2: "Shape shape", 4: "bytes content", 7: "*int32 int32s", 10: "*int64 int64s"},
}
_BULK_FIELDS = ("content", "int32s", "int64s", "text")
TRITON_TYPES = {dtype.tensorflow: dtype.triton for dtype in DTYPES if dtype.tensorflow}


def read_message(file: File, name: str) -> Any:
    """The file as a message of this name, without its large constants. None if it is not protobuf, or is cut short."""
    message_class = message_factory.GetMessageClass(_pool().FindMessageTypeByName(name))
    with file.open() as stream:
        try:
            data = skim(stream, message_class.DESCRIPTOR, lambda field: field.name in _BULK_FIELDS)
            return message_class.FromString(data)
        except (Malformed, DecodeError):
            return None


@cache
def _pool() -> Any:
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
    return pool


def decoded(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")
