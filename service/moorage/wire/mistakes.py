"""Unknown fields that are refused, because dropping them would place a pod wrongly."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import msgspec
from msgspec import inspect

from moorage.wire.fields import field_error
from moorage.wire.objects import KINDS

MISPLACED = ("requests", "limits")  # they belong in `resources`, not directly in a pod's spec
_END_OF_SNAKE_CASE_KEY = re.compile(rb'_[a-z]+"(?=\s*:)')
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")


class _Spec(msgspec.Struct, gc=False):
    requests: None = None
    limits: None = None


# A quick test of a pod's spec. If it raises, `check_mistakes` has the words for it.
refuse_misplaced = msgspec.json.Decoder(_Spec).decode


def may_have_snake_case(record: bytes) -> bool:
    """A quick test that clears most records, so that they need not be read as plain data."""
    # Labels such as `app_name` are common, so the whole key is looked up.
    for found in _END_OF_SNAKE_CASE_KEY.finditer(record):
        start = record.rfind(b'"', 0, found.start()) + 1
        if record[start : found.end() - 1] in _mistaken_names():
            return True
    return False


def check_mistakes(subject: dict[str, Any]) -> None:
    """`subject` is an object of a kind that is read, as plain data."""
    spec = subject.get("spec")
    is_pod_spec = subject["kind"] == "Pod" and isinstance(spec, dict)
    for name in MISPLACED:
        if is_pod_spec and name in subject["spec"]:
            remedy = f"move it to spec.resources.{name}"
            raise field_error(f"spec.{name}", f"is not read there; {remedy}")
    for path, meant in _in_snake_case(subject, type_of(subject["kind"]), ""):
        raise field_error(path.lstrip("."), f"is not read in snake case; write {meant}")


@cache
def type_of(kind: str) -> inspect.Type:
    return inspect.type_info(KINDS[kind])


@cache
def snake_case(name: str) -> str:
    return _WORD_START.sub("_", name).lower()


@cache
def _mistaken_names() -> frozenset[bytes]:
    """Every field that is read, in snake case."""
    _, structs = msgspec.json.schema_components(list(KINDS.values()))
    names = {name for each in structs.values() for name in each["properties"]}
    return frozenset(snake_case(name).encode() for name in names)


def _in_snake_case(value: Any, expected: inspect.Type, path: str) -> Iterator[tuple[str, str]]:
    """The path of each such field, and its right name. The keys of labels are not fields."""
    for option in expected.types if isinstance(expected, inspect.UnionType) else (expected,):
        match value, option:
            case dict(), inspect.StructType(fields=fields):
                for each in fields:
                    name, mistaken = each.encode_name, snake_case(each.encode_name)
                    if mistaken != name and mistaken in value:
                        yield f"{path}.{mistaken}", name
                    if isinstance(value.get(name), dict | list):
                        yield from _in_snake_case(value[name], each.type, f"{path}.{name}")
            case list(), inspect.VarTupleType(item_type=inner):
                for index, item in enumerate(value):
                    yield from _in_snake_case(item, inner, f"{path}[{index}]")
