"""Label selectors: their syntax, matching, overlap, and the indexes in both directions.

Selectors are sets of values (and integer bounds, for nodes), never patterns. That is what lets an
index find the pods of a selector, and the selectors of a pod, without trying every one.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Generic, NamedTuple, TypeVar

from moorage.wire import rules as wire
from moorage.wire.errors import MoorageError
from moorage.wire.fields import quoted

Labels = Mapping[str, str]
T = TypeVar("T")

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


class InvalidSelector(MoorageError, ValueError):
    """Text that is not a selector."""


def _integer(text: str) -> int | None:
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
        number, bound = _integer(value or ""), _integer(min(self.values))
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

    def __and__(self, other: "Selector") -> "Selector":
        return Selector(self.requirements | other.requirements)

    def matches(self, labels: Labels) -> bool:
        return all(each.admits(labels.get(each.key)) for each in self.requirements)

    def overlaps(self, other: "Selector") -> bool:
        """Whether some set of labels matches both."""
        by_key: dict[str, list[Requirement]] = {}
        for each in self.requirements | other.requirements:
            by_key.setdefault(each.key, []).append(each)
        return all(
            any(all(each.admits(value) for each in same) for value in _witnesses(same))
            for same in by_key.values()
        )

    def anchor(self) -> Requirement | None:
        """The narrowest requirement that only a present label can meet, to index by."""
        present = [each for each in self.requirements if not each.admits(None)]
        return min(
            present,
            key=lambda each: (each.operator != "In", len(each.values), each.key),
            default=None,
        )


EVERYTHING = Selector()
NOTHING = Selector(frozenset([Requirement("", "In")]))


def _witnesses(same_key: list[Requirement]) -> Iterator[str | None]:
    """Values among which one meets all these requirements, if any value does."""
    named = {value for each in same_key for value in each.values}
    yield None
    yield from named
    yield "?" * (max(map(len, named), default=0) + 1)
    for each in same_key:
        if each.operator in ("Gt", "Lt") and (bound := _integer(min(each.values))) is not None:
            step = 1 if each.operator == "Gt" else -1
            # NotIn may exclude some spellings of the nearest numbers, but not all of these.
            for distance in range(1, len(named) + 2):
                number = bound + step * distance
                for width in range(1, 21):
                    yield from (f"{number:0{width}d}", f"{number:+0{width}d}")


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


def _requirement(clause: re.Match[str]) -> wire.Requirement:
    if clause["absent"]:
        return wire.Requirement(clause["absent"], "DoesNotExist")
    if clause["sign"]:
        if clause["sign"] in "<>" and _integer(clause["value"]) is None:
            raise ValueError(f"{clause['sign']} compares whole numbers; write one, such as 4")
        return wire.Requirement(clause["key"], _OPERATORS[clause["sign"]], (clause["value"],))
    if clause["set"]:
        values = tuple(value.strip() for value in clause["values"].split(","))
        return wire.Requirement(clause["key"], "In" if clause["set"] == "in" else "NotIn", values)
    return wire.Requirement(clause["key"], "Exists")


class LabelIndex:
    """From a selector to the names of what it may select.

    A label key is indexed from the first time that a selector needs it, so labels that nobody
    selects cost nothing.
    """

    def __init__(self, everything: Callable[[], Iterable[tuple[str, Labels]]]) -> None:
        self._everything = everything
        self.by_key: dict[str, dict[str, set[str]]] = {}

    def add(self, name: str, labels: Labels) -> None:
        for key, value in labels.items():
            if (by_value := self.by_key.get(key)) is not None:
                if value in by_value:
                    by_value[value].add(name)
                else:
                    by_value[value] = {name}

    def remove(self, name: str, labels: Labels) -> None:
        for key, value in labels.items():
            if (by_value := self.by_key.get(key)) is not None:
                by_value[value].remove(name)
                if not by_value[value]:
                    del by_value[value]

    def candidates(self, selector: Selector) -> Iterable[str]:
        anchor = selector.anchor()
        if anchor is None:
            return [name for name, _ in self._everything()]
        if anchor.operator != "In":
            return [name for names in self._values(anchor.key).values() for name in names]
        return [name for value in anchor.values for name in self._values(anchor.key).get(value, ())]

    def _values(self, key: str) -> dict[str, set[str]]:
        if key not in self.by_key:
            by_value = self.by_key[key] = {}
            for name, labels in self._everything():
                if key in labels:
                    by_value.setdefault(labels[key], set()).add(name)
        return self.by_key[key]


class SelectorIndex(Generic[T]):
    """From labels to the items whose selectors may match them."""

    def __init__(self) -> None:
        # By (key, value); by (key, None) if any value may do; by None if no label is needed.
        self.slots: dict[tuple[str, str | None] | None, dict[T, None]] = {}

    def add(self, selector: Selector, item: T) -> None:
        for slot in self._slots_of(selector):
            self.slots.setdefault(slot, {})[item] = None

    def remove(self, selector: Selector, item: T) -> None:
        for slot in self._slots_of(selector):
            del self.slots[slot][item]
            if not self.slots[slot]:
                del self.slots[slot]

    def candidates(self, labels: Labels) -> list[T]:
        slots = self.slots
        found = list(slots.get(None, ()))
        for key, value in labels.items():
            found += slots.get((key, value), ())
            found += slots.get((key, None), ())
        return found

    @staticmethod
    def _slots_of(selector: Selector) -> list[tuple[str, str | None] | None]:
        if not selector.overlaps(EVERYTHING):
            return []
        anchor = selector.anchor()
        if anchor is None:
            return [None]
        if anchor.operator != "In":
            return [(anchor.key, None)]
        return [(anchor.key, value) for value in anchor.values]
