"""The .proto files and the structs have the same fields, of the same types."""

from typing import get_args

from google.protobuf.descriptor import FieldDescriptor
from msgspec import NODEFAULT, inspect

from moorage.wire.decisions import Decision
from moorage.wire.events import Event
from moorage.wire.objects import KINDS
from tests.proto.conftest import buf

SCALARS = {
    FieldDescriptor.TYPE_STRING: "string",
    FieldDescriptor.TYPE_BOOL: "bool",
    FieldDescriptor.TYPE_INT32: "int32",
    FieldDescriptor.TYPE_INT64: "int64",
}


def message_shape(message):
    return {field.json_name: field_shape(field) for field in message.fields}


def field_shape(field):
    inner = field.message_type
    if inner is None:
        shape = ("optional " if field.has_presence else "") + SCALARS[field.type]
    elif inner.GetOptions().map_entry:
        return {"*": field_shape(inner.fields_by_name["value"])}
    else:
        shape = inner.name if inner.file.package == "google.protobuf" else message_shape(inner)
    return [shape] if field.is_repeated else shape


def struct_shape(struct):
    shape = {struct.tag_field: "string"} if struct.tag else {}
    for field in struct.fields:
        each = type_shape(field.type)
        # Where leaving a field out does not mean zero, an explicit zero has to survive.
        if each in SCALARS.values() and field.default not in (NODEFAULT, "", 0):
            each = f"optional {each}"
        shape[field.encode_name] = each
    return shape


def type_shape(expected):
    match expected:
        case inspect.StructType():
            return struct_shape(expected)
        case inspect.UnionType(types=types):
            options = [each for each in types if not isinstance(each, inspect.NoneType)]
            if len(options) == 1:
                return type_shape(options[0])
            return "Struct" if isinstance(options[0], inspect.StructType) else "Value"
        case inspect.VarTupleType(item_type=inner) | inspect.ListType(item_type=inner):
            return [type_shape(inner)]
        case inspect.DictType(value_type=inner):
            return {"*": type_shape(inner)}
        case inspect.IntType(le=limit):
            return "int64" if limit and limit >= 2**31 else "int32"
    names = {inspect.StrType: "string", inspect.BoolType: "bool", inspect.DateTimeType: "Timestamp"}
    return names[type(expected)]


def shape_of(struct):
    return struct_shape(inspect.type_info(struct))


def test_buf_finds_nothing_to_mend():
    assert buf("lint") == b""
    assert buf("format", "--diff") == b""


def test_the_general_event_matches(messages):
    assert message_shape(messages["Event"].DESCRIPTOR) == shape_of(Event)


def test_each_kind_and_no_other_has_a_matching_event(messages):
    envelope = shape_of(Event)
    expected = {}
    for name, kind in KINDS.items():
        fields = ("type", "time", "seq", "reason") if name == "Pod" else ("type", "time")
        expected[name] = {field: envelope[field] for field in fields} | {"object": shape_of(kind)}
    assert expected == {
        name.removesuffix("Event"): message_shape(message.DESCRIPTOR)
        for name, message in messages.items()
        if name.endswith("Event") and name != "Event"
    }


def test_a_decision_has_the_fields_of_every_type(messages):
    expected = {}
    for each in get_args(Decision):
        for name, shape in shape_of(each).items():
            assert expected.setdefault(name, shape) == shape, f"the types disagree about {name}"
    # The structs leave these unbounded, and hold times as text that is ready to write.
    expected |= {"seq": "int64", "event": "int64", "time": "Timestamp", "until": "Timestamp"}
    assert expected["devices"] == {"*": ["int32"]}
    expected["devices"] = {"*": "ListValue"}  # a map of Protobuf's cannot hold a list
    assert message_shape(messages["Decision"].DESCRIPTOR) == expected


def test_every_message_is_part_of_an_event_or_a_decision(messages):
    used = {
        field.message_type.name
        for message in messages.values()
        for each in (message.DESCRIPTOR, *message.DESCRIPTOR.nested_types)  # a map's entries
        for field in each.fields
        if field.message_type
    }
    assert set(messages) - used == {"Decision", "Event", *(f"{kind}Event" for kind in KINDS)}
