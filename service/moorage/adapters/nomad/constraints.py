"""Nomad's constraints as requirements on a node's labels.

Moorage compares whole values. Any other constraint is worked out here for each node, and a node
that meets it gets a label named after it.
"""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import re2

from moorage.adapters.nomad.pins import EQUALS
from moorage.adapters.nomad.versions import ORDERINGS, satisfies
from moorage.client.shapes import Json
from moorage.wire.rules import check_literal

_DIFFERS = ("!=", "not")
_PRESENCE = {"is_set": "Exists", "is_not_set": "DoesNotExist"}
_OPPOSITES = {"In": "NotIn", "NotIn": "In", "Exists": "DoesNotExist", "DoesNotExist": "Exists"}
_NUMBER = re.compile(r"[+-]?(?:[0-9]{1,40}(?:\.[0-9]{0,40})?|\.[0-9]{1,40})(?:[eE][+-]?[0-9]+)?")
_QUIET = re2.Options()
_QUIET.log_errors = False


def _in_order(sign: str, left: str, right: str) -> bool:
    if _NUMBER.fullmatch(left) and _NUMBER.fullmatch(right):
        with suppress(ValueError):
            return ORDERINGS[sign](int(left), int(right))
        return ORDERINGS[sign](float(left), float(right))
    return ORDERINGS[sign](left, right)


def _matches(text: str, pattern: str) -> bool:
    # RE2 is Go's dialect, and takes linear time whatever a job's author writes.
    with suppress(re2.error):
        return re2.search(pattern, text, _QUIET) is not None
    return False


def _items(text: str) -> set[str]:
    return {each.strip() for each in text.split(",")}


_TESTS: dict[str, Callable[[str, str], bool]] = {
    **dict.fromkeys(EQUALS, str.__eq__),
    **{sign: partial(_in_order, sign) for sign in ORDERINGS},
    "regexp": _matches,
    "version": partial(satisfies, semver=False),
    "semver": partial(satisfies, semver=True),
    "set_contains": lambda left, right: _items(right) <= _items(left),
    "set_contains_all": lambda left, right: _items(right) <= _items(left),
    "set_contains_any": lambda left, right: bool(_items(right) & _items(left)),
}
DISTINCT = ("distinct_hosts", "distinct_property")
OPERANDS = (*_TESTS, *_DIFFERS, *_PRESENCE, *DISTINCT)


def label_of(target: str) -> str | None:
    """`${meta.zone}` reads the label `meta.zone`; anything else stands for itself."""
    return target[2:].removesuffix("}") if target.startswith("${") else None


class Constraint(NamedTuple):
    left: str
    operand: str
    right: str

    @classmethod
    def of(cls, rule: Json) -> "Constraint":
        return cls(rule["LTarget"], rule["Operand"], rule["RTarget"])

    @classmethod
    def in_datacenters(cls, globs: list[str]) -> "Constraint":
        choices = "|".join(".*".join(map(re2.escape, glob.split("*"))) for glob in globs)
        return cls("${node.datacenter}", "regexp", f"^({choices})$")

    @property
    def computed_label(self) -> str | None:
        """The label that nodes must be given, if the ones they have will not do."""
        if label_of(self.left) is not None and (
            self.operand in _PRESENCE
            or (self.operand in (*EQUALS, *_DIFFERS) and _is_plain_value(self.right))
        ):
            return None
        return f"meets: {' '.join(self)}"

    def requirement(self, *, negated: bool = False) -> Json:
        requirement: Json = {"key": self.computed_label or label_of(self.left)}
        if self.computed_label:
            operator = "Exists"
        elif self.operand in _PRESENCE:
            operator = _PRESENCE[self.operand]
        else:
            operator = "In" if self.operand in EQUALS else "NotIn"
            requirement["values"] = [self.right]
        return requirement | {"operator": _OPPOSITES[operator] if negated else operator}

    def is_met(self, labels: Mapping[str, str]) -> bool:
        left, right = (_resolve(each, labels) for each in (self.left, self.right))
        if self.operand == "is_set":
            return left is not None
        if self.operand == "is_not_set":
            return left is None
        if self.operand in _DIFFERS:
            return left != right
        return left is not None and right is not None and _TESTS[self.operand](left, right)


def _resolve(target: str, labels: Mapping[str, str]) -> str | None:
    label = label_of(target)
    return target if label is None else labels.get(label)


def _is_plain_value(target: str) -> bool:
    try:
        check_literal("", target)
    except ValueError:
        return False
    return label_of(target) is None
