"""Nomad's `version` and `semver` operators."""

import operator
import re
from collections.abc import Callable
from typing import Any, NamedTuple

ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}

_VERSION = re.compile(
    r"v?([0-9]{1,18}(?:\.[0-9]{1,18})*)(?:(?:-|(?=[A-Za-z~]))([\w.~-]+))?(?:\+[\w.~-]+)?", re.ASCII
)
_CLAUSE = re.compile(r"(~>|[<>!]=|[<>=]|)\s*(.*)", re.DOTALL)
_PADDING = (0,) * 8


class _Version(NamedTuple):
    numbers: tuple[int, ...]
    prerelease: str

    @property
    def release(self) -> tuple[int, ...]:
        return self.numbers + _PADDING[len(self.numbers) :]

    @property
    def rank(self) -> tuple[Any, ...]:
        parts = [
            (0, len(part), part) if part.isdecimal() else (1, 0, part)
            for part in self.prerelease.split(".")
        ]
        return self.release, not self.prerelease, parts


def satisfies(version: str, constraint: str, *, semver: bool) -> bool:
    """Whether the version meets every comma-separated clause. What cannot be read does not."""
    actual = _parse(version)
    return actual is not None and all(
        _meets(actual, clause.strip(), semver) for clause in constraint.split(",")
    )


def _parse(text: str) -> _Version | None:
    found = _VERSION.fullmatch(text)
    return _Version(tuple(map(int, found[1].split("."))), found[2] or "") if found else None


def _meets(actual: _Version, clause: str, semver: bool) -> bool:
    found = _CLAUSE.fullmatch(clause)
    if not found or not (wanted := _parse(found[2])):
        return False
    sign = found[1]
    if sign in ("", "="):
        return actual.rank == wanted.rank
    if sign == "!=":
        return actual.rank != wanted.rank
    # Outside semver, a prerelease can be compared only with another of the same release.
    siblings = bool(wanted.prerelease) and actual.release == wanted.release
    if actual.prerelease and not semver and not siblings:
        return False
    if sign in ORDERINGS:
        return ORDERINGS[sign](actual.rank, wanted.rank)
    if semver or (wanted.prerelease and not actual.prerelease):
        return False
    fixed = len(wanted.numbers) - 1
    return actual.rank >= wanted.rank and actual.release[:fixed] == wanted.release[:fixed]
