"""The functions on quantities and semantic versions that Kubernetes adds to CEL.

What one of them raises becomes a CEL error, which `||` and `&&` may yet outweigh.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from cel_expr_python import cel

from moorage.core.model.cel.messages import Message, Quantity, Semver
from moorage.wire.fields import quoted
from moorage.wire.quantity import LARGEST, MAX_LENGTH, thousandths
from moorage.wire.resource_claims import SEMVER

_LONGEST_VERSION = 256
_LEADING_ZEROS = re.compile(r"^0+(?=[0-9])")


def quantity(text: str) -> Message:
    is_negative = text.startswith("-") and text[1:2] not in "+-"
    amount = thousandths(text[is_negative : MAX_LENGTH + 2])
    return _of_amount(-amount if is_negative else amount)


def semver(text: str, normalize: bool = False) -> Message:
    """To normalize is to drop a leading v and leading zeros, and to fill in what is missing."""
    found = len(text) <= _LONGEST_VERSION and SEMVER.fullmatch(_normal(text) if normalize else text)
    if not found:
        raise ValueError(f"{quoted(text)} is no semantic version, such as 1.2.0")
    major, minor, patch = map(int, found.groups()[:3])
    return Semver(major=major, minor=minor, patch=patch, pre_release=found[4] or "")


def _normal(text: str) -> str:
    parts = [_LEADING_ZEROS.sub("", each) for each in text.removeprefix("v").split(".", 2)]
    return ".".join([*parts, "0", "0"][:3])


def _of_amount(amount: int) -> Message:
    return Quantity(thousandths=str(amount))


def _amount(value: Message) -> int:
    return int(_expect(value, Quantity).thousandths)


def _addend(value: Any) -> int:
    return value * 1000 if type(value) is int else _amount(value)


def _is_integer(value: Message) -> bool:
    return _amount(value) % 1000 == 0 and abs(_amount(value)) <= LARGEST * 1000


def _as_integer(value: Message) -> int:
    if not _is_integer(value):
        raise ValueError("the quantity is no 64-bit integer")
    return _amount(value) // 1000


def _compare(left: Message, right: Message) -> int:
    rank: Callable[[Message], Any] = _precedence if isinstance(left, Semver) else _amount
    return int(rank(left) > rank(right)) - int(rank(left) < rank(right))


def _precedence(value: Message) -> tuple[object, ...]:
    pre_release = _expect(value, Semver).pre_release
    parts = [(0, int(each)) if each.isdigit() else (1, each) for each in pre_release.split(".")]
    return value.major, value.minor, value.patch, not pre_release, parts


def _expect(value: Any, kind: Any) -> Message:
    if not isinstance(value, kind):
        raise ValueError(f"a {kind.DESCRIPTOR.name.lower()}() is needed here")
    return value


def _succeeds(parse: Callable[..., Message]) -> Callable[..., bool]:
    def test(*arguments: object) -> bool:
        try:
            parse(*arguments)
        except ValueError:
            return False
        return True

    return test


def _in_order(keys: list[Any]) -> list[Any]:
    return sorted(keys, key=lambda key: (type(key).__name__, key))


def declarations() -> list[cel.FunctionDecl]:
    # The library tells overloads apart only by kind, so one for a quantity takes any message.
    text, flag, value = cel.Type.STRING, cel.Type.BOOL, cel.Type("moorage.Quantity")
    one, two, number = [value], [value, value], [value, cel.Type.INT]

    def function(
        name: str, code: Callable[..., Any], *forms: list[cel.Type], is_member: bool = False
    ) -> cel.FunctionDecl:
        overloads = [
            cel.Overload(f"{name}{index}", cel.Type.DYN, form, is_member, code)
            for index, form in enumerate(forms)
        ]
        return cel.FunctionDecl(name, overloads)

    method = partial(function, is_member=True)
    return [
        function("in_order", _in_order, [cel.Type.LIST]),
        function("quantity", quantity, [text]),
        function("isQuantity", _succeeds(quantity), [text]),
        function("semver", semver, [text], [text, flag]),
        function("isSemver", _succeeds(semver), [text], [text, flag]),
        function("sign", lambda a: _compare(a, _of_amount(0)), one),
        method("compareTo", _compare, two),
        method("isGreaterThan", lambda a, b: _compare(a, b) > 0, two),
        method("isLessThan", lambda a, b: _compare(a, b) < 0, two),
        method("add", lambda a, b: _of_amount(_amount(a) + _addend(b)), two, number),
        method("sub", lambda a, b: _of_amount(_amount(a) - _addend(b)), two, number),
        method("isInteger", _is_integer, one),
        method("asInteger", _as_integer, one),
        method("asApproximateFloat", lambda a: _amount(a) / 1000, one),
        method("major", lambda a: _expect(a, Semver).major, one),
        method("minor", lambda a: _expect(a, Semver).minor, one),
        method("patch", lambda a: _expect(a, Semver).patch, one),
    ]
