"""A protobuf descriptor, reduced to what the parser asks of it."""

from __future__ import annotations

from functools import cache
from typing import Any, Literal, NamedTuple

from google.protobuf.descriptor import FieldDescriptor

Scalar = int | float | bool | str
FieldKind = Literal["message", "enum", "string", "bool", "integer", "real"]

_INTEGER_RANGES = {
    FieldDescriptor.CPPTYPE_INT32: range(-(2**31), 2**31),
    FieldDescriptor.CPPTYPE_ENUM: range(-(2**31), 2**31),
    FieldDescriptor.CPPTYPE_INT64: range(-(2**63), 2**63),
    FieldDescriptor.CPPTYPE_UINT32: range(2**32),
    FieldDescriptor.CPPTYPE_UINT64: range(2**64),
}
_KINDS: dict[int, tuple[FieldKind, Scalar]] = {
    FieldDescriptor.CPPTYPE_MESSAGE: ("message", ""),
    FieldDescriptor.CPPTYPE_ENUM: ("enum", ""),
    FieldDescriptor.CPPTYPE_STRING: ("string", ""),
    FieldDescriptor.CPPTYPE_BOOL: ("bool", False),
    FieldDescriptor.CPPTYPE_FLOAT: ("real", 0.0),
    FieldDescriptor.CPPTYPE_DOUBLE: ("real", 0.0),
}


class Field(NamedTuple):
    name: str
    kind: FieldKind
    default: Scalar
    repeated: bool
    is_map: bool
    oneof: str | None
    bounds: range
    enum: dict[str, int]
    fields: dict[str, Field]


def root_field(descriptor: Any) -> Field:
    """A whole message type, as if it were a field."""
    return Field("", "message", "", False, False, None, range(0), {}, _fields(descriptor))


@cache
def _fields(descriptor: Any) -> dict[str, Field]:
    return {field.name: _field(field) for field in descriptor.fields}


def _field(field: Any) -> Field:
    kind, default = _KINDS.get(field.cpp_type, ("integer", 0))
    enum = {value.name: value.number for value in field.enum_type.values} if kind == "enum" else {}
    fields = _fields(field.message_type) if kind == "message" else {}
    return Field(
        name=field.name,
        kind=kind,
        default=next(iter(enum), default),
        repeated=field.is_repeated,
        is_map=field.is_repeated and list(fields) == ["key", "value"],
        oneof=field.containing_oneof.name if field.containing_oneof else None,
        bounds=_INTEGER_RANGES.get(field.cpp_type, range(0)),
        enum=enum,
        fields=fields,
    )


def routes_to(name: str, message: Field) -> list[list[str]]:
    """Every chain of fields under `message` that ends in `name`, shortest first."""
    routes = [[name]] if name in message.fields else []
    routes += [[child.name, *rest] for child in message.fields.values() for rest in routes_to(name, child)]
    return sorted(routes, key=len)
