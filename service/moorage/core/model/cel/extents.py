"""Upper bounds on the size of an expression's values, and on the cost of each function.

A unit of cost is one simple operation, or ten characters.
"""

import re
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

_DEEPEST = 32
_PYTHON_CALL = 200
_UNICODE_CLASS = 8000  # such as \pL, which RE2 spells out
_ANY_CHARACTER = 10  # or any but a few, which takes several ranges of UTF-8
_MOST_REPEATS = 1000  # RE2 refuses more
_LONGEST_NUMBER = 1400  # as `format` may write it
_PATTERN_PART = re.compile(
    r"\{(?:[0-9]+,)?(?P<repeats>[0-9]+),?\}"
    # A repeat after one of these may yet apply to what came before it.
    r"|(?P<suffix>[*+?]|\(\?[a-zA-Z-]*\)|\\Q.*?(?:\\E|\Z))"
    r"|\[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]])*+\]?|\\[pPx]\{\^?\w*\}|\\[pP]?.|.",
    re.DOTALL,
)


class BadExpression(Exception):
    """Its text completes "selector 0 …", and ends with the remedy."""


class Extent(NamedTuple):
    """It covers a string, a list and a map at once, since types are not known beforehand."""

    chars: int = 0
    items: int = 0
    inner: "Extent | None" = None  # of a list's elements, or a map's values
    key_chars: int = 0
    may_be_list: bool = False
    depth: int = 0

    @property
    def weight(self) -> int:
        """What it costs to copy or compare."""
        within = self.key_chars // 10 + self.inner.weight if self.inner else 0
        return 1 + self.chars // 10 + self.items * within

    @property
    def element(self) -> "Extent":
        return self.inner or SCALAR

    @property
    def loop_variable(self) -> "Extent":
        keys = Extent(self.key_chars)
        return either([keys, self.element]) if self.may_be_list else keys


SCALAR = Extent()


def list_of(items: int, inner: Extent) -> Extent:
    return map_of(items, 0, inner)._replace(may_be_list=True)


def map_of(items: int, key_chars: int, inner: Extent) -> Extent:
    if inner.depth == _DEEPEST:
        raise BadExpression("nests its lists and maps too deeply; simplify it")
    return Extent(0, items, inner, key_chars, False, inner.depth + 1)


def either(extents: Iterable[Extent]) -> Extent:
    return reduce(_either, extents, SCALAR)


def _either(a: Extent, b: Extent) -> Extent:
    return Extent(
        max(a.chars, b.chars),
        max(a.items, b.items),
        _either(a.inner, b.inner) if a.inner and b.inner else a.inner or b.inner,
        max(a.key_chars, b.key_chars),
        a.may_be_list or b.may_be_list,
        max(a.depth, b.depth),
    )


def of_call(function: str, given: Sequence[Extent], pattern: str | None) -> tuple[Extent, int]:
    """The result and the cost. `pattern` is the last argument, if that is a literal."""
    first, second, third = [*given, SCALAR, SCALAR, SCALAR][:3]
    reading = sum(each.weight for each in given)
    searching = reading + first.chars * second.chars // 100
    match function:
        case "_&&_" | "_||_" | "!_" | "@not_strictly_false" | "hasValue" | "optional.none":
            return SCALAR, 1
        case "_?_:_" | "dyn" | "or" | "orValue" | "value" | "optional.of":
            return either(given), 1
        case "optional.ofNonZeroValue":
            return first, 1
        case "_==_" | "_!=_" | "_<_" | "_<=_" | "_>_" | "_>=_":
            return SCALAR, min(first.weight, second.weight)
        case "_-_" | "_*_" | "_/_" | "_%_" | "-_" | "int" | "uint" | "double" | "bool" | "type":
            return SCALAR, 1 + first.chars // 10
        case "size" | "startsWith" | "endsWith":
            return SCALAR, 1 + first.chars // 10
        case "@in":
            return SCALAR, first.weight * (1 + second.items * second.may_be_list)
        case "_+_":
            chars, items = first.chars + second.chars, first.items + second.items
            return either(given)._replace(chars=chars, items=items), 1 + chars // 10 + items
        case "contains" | "indexOf" | "lastIndexOf":
            return SCALAR, searching
        case "charAt" | "lowerAscii" | "upperAscii" | "trim" | "substring" | "reverse":
            return Extent(first.chars), reading
        case "string" | "bytes" | "strings.quote":
            return _written(4 * first.chars + 32, reading)
        case "replace":
            return _written(first.chars + (first.chars + 1) * third.chars, searching)
        case "split":
            return list_of(first.chars + 1, Extent(first.chars)), searching + first.chars
        case "join":
            return _written(first.items * (first.element.chars + second.chars), reading)
        case "format":
            return _written(first.chars + second.weight * 80 + second.items * _LONGEST_NUMBER, 1)
        case "matches":
            return SCALAR, _pattern_size(pattern) * (4 + first.chars // 50)
        case "quantity" | "isQuantity" | "semver" | "isSemver" | "sign" | "add" | "sub":
            return SCALAR, reading + _PYTHON_CALL
        case "compareTo" | "isGreaterThan" | "isLessThan" | "major" | "minor" | "patch":
            return SCALAR, _PYTHON_CALL
        case "isInteger" | "asInteger" | "asApproximateFloat":
            return SCALAR, _PYTHON_CALL
    raise BadExpression(f"calls {function}(), which Moorage does not have; write it another way")


def of_ordering(extent: Extent) -> int:
    """The cost of putting a loop's range in order, or 0 if it is surely no map with keys."""
    keys = extent.items * (10 + extent.key_chars // 10 + extent.items // 10)
    return _PYTHON_CALL + keys if extent.key_chars else 0


def _written(chars: int, cost: int) -> tuple[Extent, int]:
    return Extent(chars), cost + chars // 10


def _pattern_size(pattern: str | None) -> int:
    if pattern is None:
        raise BadExpression("works out the pattern for matches(); write it as a literal")
    sizes, last = [10], 0  # of each group that is open, and of what a repeat would apply to
    for part in _PATTERN_PART.finditer(pattern):
        size = len(text := part[0]) + _UNICODE_CLASS * text.lower().count("\\p")
        if part["repeats"]:
            times = min(int(part["repeats"].lstrip("0")[:5] or 1), _MOST_REPEATS)
            size, last = last * (times - 1), last * times
        elif part["suffix"]:
            last += size
        elif text == "(":
            sizes.append(0)
        elif text == ")" and len(sizes) > 1:
            size = last = sizes.pop() + size
        else:
            size = last = size + _ANY_CHARACTER * text.startswith((".", "[^", "\\"))
        sizes[-1] += size
    return sum(sizes)
