"""What differs between two versions of a record, field by field."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import msgspec


class Change(NamedTuple):
    """None stands for a field that is absent."""

    field: str
    before: object
    after: object

    def __str__(self) -> str:
        return f"{self.field} from {value_text(self.before)} to {value_text(self.after)}"


def changes_between(before: Mapping[str, object], after: Mapping[str, object]) -> list[Change]:
    pairs = (Change(name, before.get(name), after.get(name)) for name in {**before, **after})
    return [each for each in pairs if each.before != each.after]


def leaves(path: str, value: object) -> Iterator[tuple[str, object]]:
    """The fields of nested records under dotted names, defaults included. A list is one field."""
    if isinstance(value, msgspec.Struct):
        names = zip(value.__struct_encode_fields__, msgspec.structs.astuple(value), strict=True)
        value = dict(names)
    if isinstance(value, dict):
        for key, each in value.items():
            yield from leaves(f"{path}.{key}" if path else key, each)
    else:
        yield path, msgspec.to_builtins(value)


def value_text(value: object) -> str:
    if value in (None, (), []):
        return "none"
    return value if value and isinstance(value, str) else msgspec.json.encode(value).decode()
