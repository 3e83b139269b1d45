"""The protobuf messages that pass between Moorage and the CEL library.

The library hands out a syntax tree only in serialized form, and ships no classes to read it with.
These have the field numbers of `cel.expr`'s syntax.proto. Fields that are left out are kept unread.
"""

from typing import Any

from google.protobuf import any_pb2, descriptor_pb2, descriptor_pool, message_factory

Message = Any

# By message, each field's number and type. A type that begins with * is repeated.
_FIELDS = {
    "Parsed": {"expr": (2, "Expr")},
    "Expr": {
        "id": (2, "int64"),
        "constant": (3, "Constant"),
        "ident": (4, "Ident"),
        "select": (5, "Select"),
        "call": (6, "Call"),
        "list": (7, "List"),
        "struct": (8, "Struct"),
        "loop": (9, "Loop"),
    },
    "Constant": {"text": (6, "string"), "data": (7, "bytes")},
    "Ident": {"name": (1, "string")},
    "Select": {"operand": (1, "Expr"), "field": (2, "string"), "test_only": (3, "bool")},
    "Call": {"target": (1, "Expr"), "function": (2, "string"), "args": (3, "*Expr")},
    "List": {"elements": (1, "*Expr")},
    "Struct": {"message_name": (1, "string"), "entries": (2, "*Entry")},
    "Entry": {"key": (3, "Expr"), "value": (4, "Expr")},
    "Loop": {
        "variable": (1, "string"),
        "range": (2, "Expr"),
        "accumulator": (3, "string"),
        "initial": (4, "Expr"),
        "condition": (5, "Expr"),
        "step": (6, "Expr"),
        "result": (7, "Expr"),
    },
    # Being messages, these two compare equal by value, and no other operator takes them.
    "Quantity": {"thousandths": (1, "string")},
    "Semver": {"major": (1, "int64"), "minor": (2, "int64"), "patch": (3, "int64")}
    | {"pre_release": (4, "string")},
}


def _pool() -> Any:
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="moorage/cel.proto", package="moorage")
    for name, fields in _FIELDS.items():
        message = file.message_type.add(name=name)
        for field_name, (number, written) in fields.items():
            kind = written.removeprefix("*")
            label = field.LABEL_OPTIONAL if kind == written else field.LABEL_REPEATED
            added = message.field.add(name=field_name, number=number, label=label)
            if kind in _FIELDS:
                added.type, added.type_name = field.TYPE_MESSAGE, f".moorage.{kind}"
            else:
                added.type = getattr(field, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


POOL = _pool()
Envelope = any_pb2.Any
Parsed, Expr, Quantity, Semver = (
    message_factory.GetMessageClass(POOL.FindMessageTypeByName(f"moorage.{name}"))
    for name in ("Parsed", "Expr", "Quantity", "Semver")
)
