"""Label selectors: their syntax, and matching.

Selectors are sets of values (and integer bounds, for nodes), never patterns. That is what lets an
index find the pods of a selector, and the selectors of a pod, without trying every one.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import NamedTuple

from moorage.wire import rules as wire
from moorage.wire.errors import MoorageError
from moorage.wire.fields import quoted

Labels = Mapping[str, str]

_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")
_INT64 = range(-(2**63), 2**63)
_WORD = r"[^\s,()=!<>~*^$|]"
_CLAUSE = re.compile(
    rf"""\s*(?:!\s*(?P<absent>{_WORD}+)
      |(?P<key>{_WORD}+)(?:\s*(?P<sign>==|=|!=|<|>)\s*(?P<value>{_WORD}*)
                          |\s+(?P<set>in|notin)\s*\((?P<values>(?:{_WORD}|[\s,])*)\))?
    )\s*(?:,(?!\s*\Z)|\Z)""",
    re.VERBOSE,
)
_OPERATORS = {"=": "In", "==": "In", "!=": "NotIn", ">": "Gt", "<": "Lt"}
_MERGES: dict[str, Callable[..., frozenset[str]]] = {
    "In": frozenset.intersection,
    "NotIn": frozenset.union,
}


class InvalidSelector(MoorageError, ValueError):
    """Text that is not a selector."""


def integer(text: str) -> int | None:
    return int(text) if _INTEGER.fullmatch(text) and int(text) in _INT64 else None


class Requirement(NamedTuple):
    key: str
    operator: str
    values: frozenset[str] = frozenset()

    def admits(self, value: str | None) -> bool:
        """`value` is the label's, or None if there is no such label."""
        operator = self.operator
        if operator == "In":
            return value in self.values
        if operator == "NotIn":
            return value not in self.values
        if operator in ("Exists", "DoesNotExist"):
            return (value is not None) == (operator == "Exists")
        number, bound = integer(value or ""), integer(min(self.values))
        if number is None or bound is None:
            return False
        return number > bound if operator == "Gt" else number < bound

    @classmethod
    def of(cls, written: wire.Requirement) -> "Requirement":
        return cls(written.key, written.operator, frozenset(written.values))


class Selector(NamedTuple):
    """Selects what meets all of its requirements."""

    requirements: frozenset[Requirement] = frozenset()

    @classmethod
    def of(cls, written: wire.LabelSelector | Labels | None) -> "Selector":
        """An absent selector selects nothing, and an empty one everything."""
        if written is None:
            return NOTHING
        if not isinstance(written, wire.LabelSelector):
            return cls(frozenset(Requirement(k, "In", frozenset([v])) for k, v in written.items()))
        expressions = frozenset(map(Requirement.of, written.match_expressions))
        return cls.of(written.match_labels) & cls(expressions)

    @classmethod
    def all_of(cls, selectors: Iterable["Selector"]) -> "Selector":
        return cls(frozenset(each for selector in selectors for each in selector.requirements))

    def __and__(self, other: "Selector") -> "Selector":
        return Selector(self.requirements | other.requirements)

    def matches(self, labels: Labels) -> bool:
        return all(each.admits(labels.get(each.key)) for each in self.requirements)

    def anchors(self) -> list[Requirement]:
        """The requirements that only a present label can meet, to index by; the narrowest first."""
        present = [each for each in self.requirements if not each.admits(None)]
        return sorted(present, key=lambda r: (len(r.values), r.key, r.operator, sorted(r.values)))


EVERYTHING = Selector()
NOTHING = Selector(frozenset([Requirement("", "In")]))


class Matcher:
    """A selector arranged by key, so that a match costs no more than the labels that it reads."""

    __slots__ = ("_by_key", "_needed")

    def __init__(self, selector: Selector) -> None:
        alike: dict[tuple[str, str], list[Requirement]] = {}
        for each in selector.requirements:
            alike.setdefault((each.key, each.operator), []).append(each)
        self._needed = {key for (key, _), same in alike.items() if not same[0].admits(None)}
        self._by_key: dict[str, list[Requirement]] = {}
        for (key, operator), same in alike.items():
            if len(same) > 1 and operator in _MERGES:
                same = [Requirement(key, operator, _MERGES[operator](*[r.values for r in same]))]
            self._by_key.setdefault(key, []).extend(same)

    def matches(self, labels: Labels) -> bool:
        keys, by_key = labels.keys(), self._by_key
        return keys >= self._needed and all(
            each.admits(labels[key]) for key in by_key.keys() & keys for each in by_key[key]
        )


class Likeness:
    """All that some selectors can tell of labels, so that those alike to them are matched once.

    It does not serve for Gt and Lt, which only nodes are selected by.
    """

    def __init__(self, selectors: Iterable[Selector]) -> None:
        # By key and value: a number shared by the values that the same requirements name.
        self._groups: dict[str, dict[str, int]] = {}
        numbers: dict[tuple[int, int], int] = {}
        for index, each in enumerate(Selector.all_of(selectors).requirements):
            groups = self._groups.setdefault(each.key, {})
            for value in each.values:
                groups[value] = numbers.setdefault((groups.get(value, 0), index), len(numbers) + 1)

    def of(self, labels: Labels) -> Hashable:
        groups = self._groups
        return tuple([(k, groups[k].get(value)) for k, value in labels.items() if k in groups])


def parse_selector(text: str) -> Selector:
    """Read Kubernetes' string syntax, such as `app in (a,b),!canary`."""
    requirements, position = [], 0
    while text[position:].strip():
        clause = _CLAUSE.match(text, position)
        if clause is None:
            raise InvalidSelector(
                f"selector {quoted(text)}: cannot read {quoted(text[position:].strip())}; write "
                "key=value, key!=value, key in (a,b), key notin (a,b), key or !key; "
                + wire.SETS_ONLY
            )
        try:
            requirements.append(Requirement.of(_requirement(clause)))
        except ValueError as error:
            raise InvalidSelector(f"selector {quoted(text)}: {str(error).lstrip('.')}") from None
        position = clause.end()
    return Selector(frozenset(requirements))


def selector_text(selector: Selector) -> str:
    """As `parse_selector` reads it."""
    return ", ".join(sorted(map(_requirement_text, selector.requirements)))


def _requirement_text(requirement: Requirement) -> str:
    key, operator, values = requirement
    if operator in ("Exists", "DoesNotExist"):
        return key if operator == "Exists" else f"!{key}"
    if len(values) != 1:
        return f"{key} {operator.lower()} ({', '.join(sorted(values))})"
    sign = next(sign for sign, name in _OPERATORS.items() if name == operator)
    return f"{key}{sign}{min(values)}"


def _requirement(clause: re.Match[str]) -> wire.Requirement:
    if clause["absent"]:
        return wire.Requirement(clause["absent"], "DoesNotExist")
    if clause["sign"]:
        if clause["sign"] in "<>" and integer(clause["value"]) is None:
            raise ValueError(f"{clause['sign']} compares whole numbers; write one, such as 4")
        return wire.Requirement(clause["key"], _OPERATORS[clause["sign"]], (clause["value"],))
    if clause["set"]:
        values = tuple(value.strip() for value in clause["values"].split(","))
        return wire.Requirement(clause["key"], "In" if clause["set"] == "in" else "NotIn", values)
    return wire.Requirement(clause["key"], "Exists")
