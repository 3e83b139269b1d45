"""A device selector, compiled, and its verdict on each kind of device."""

import re
from collections.abc import Hashable
from functools import cache
from itertools import islice
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_optional, ext_strings
from google.protobuf.message import DecodeError
from msgspec.structs import astuple

from moorage.core.model.cel import functions
from moorage.core.model.cel.analysis import Analysis
from moorage.core.model.cel.extents import BadExpression
from moorage.core.model.cel.messages import POOL, Envelope, Message, Parsed
from moorage.core.model.cel.reads import SECTIONS, NamesRead, Reads, qualified, remember
from moorage.wire.resource_claims import Device, DeviceAttribute

# True, False, or why the selector fails on the device.
Verdict = bool | str

_LONGEST_ERROR = 120
_PLAIN_ERROR = re.compile(
    "Key not found|No matching overloads|divide by zero|invalid regular expression|Iteration budget"
)
_REMEDIES = {
    "Key not found": "check its spelling, or test for it with has()",
    r"No matching overloads.*(_[<>]=?_|compareTo|isGreaterThan|isLessThan)": (
        'compare a quantity as in x.compareTo(quantity("40Gi")) >= 0, '
        'and a version as in x.compareTo(semver("1.2.0")) >= 0'
    ),
}
_RAISED = "OUT_OF_RANGE"  # the status of a ValueError from `functions`
_STATUS = re.compile(r"^(?:[A-Z_]+: )+(?:<input>:)?| \[[A-Z_]+\]$")


class Program:
    """If `problem` is set, the expression can be evaluated on no device.

    If `slip` is, it can be, but it hardly says what its author meant.
    """

    def __init__(self, expression: str) -> None:
        self.problem, self.slip, self.cost = "", "", 0
        self.reads = Reads(frozenset(), {})
        self._verdicts: dict[Hashable, Verdict] = {}
        try:
            envelope = _compiled(expression)
            parsed = Parsed.FromString(envelope.value)
            analysis = Analysis(parsed.expr, _tree)
            self.reads = Reads(frozenset(analysis.reads), analysis.compared)
            self.slip, self.cost = analysis.slip, analysis.cost
            envelope.value = parsed.SerializeToString()
            Parsed.FromString(envelope.value)  # mending has made it deeper
            self._program = _environment().deserialize(envelope.SerializeToString())
        except BadExpression as error:
            self.problem = str(error)
        except DecodeError:
            self.problem = "is nested too deeply; simplify it"
        except (RuntimeError, UnicodeError) as error:
            self.problem = f"is not valid CEL ({_first_line(error)}); mend it"

    def verdict(self, driver: str, device: Device) -> Verdict:
        kind = self.reads.kind_of(driver, device)
        verdict = self._verdicts.get(kind)
        if verdict is None:
            verdict = self._evaluate(_as_seen(driver, device, self.reads.names_in(driver, device)))
            if isinstance(verdict, str):
                verdict = self._with_remedy(verdict)
            remember(self._verdicts, kind, verdict)
        return verdict

    def _with_remedy(self, error: str) -> str:
        if self.slip:
            return f"{error}; it {self.slip}"
        remedies = (remedy for pattern, remedy in _REMEDIES.items() if re.match(pattern, error))
        return "; ".join([error, *islice(remedies, 1)])

    def _evaluate(self, device: dict[str, Any]) -> Verdict:
        try:
            result = self._program.eval(data={"device": device})
            if result.type() == cel.Type.ERROR:
                return _repeatable(result.value())
            return bool(result.value()) if result.type() == cel.Type.BOOL else "it gives no bool"
        except (RuntimeError, UnicodeError) as error:
            return _repeatable(error)


def _as_seen(driver: str, device: Device, names: NamesRead) -> dict[str, Any]:
    attributes, capacity = names
    values = (
        {name: _value(device.attributes[name]) for name in attributes},
        {name: functions.quantity(str(device.capacity[name].value)) for name in capacity},
    )
    seen: dict[str, Any] = {"driver": driver}
    for section, read in zip(SECTIONS, values, strict=True):
        domains = seen[section] = {qualified(driver, n)[0]: {} for n in getattr(device, section)}
        for name in sorted(read, key=lambda name: "/" in name):  # a name written in full wins
            domain, short = qualified(driver, name)
            domains[domain][short] = read[name]
    return seen


def _value(attribute: DeviceAttribute) -> object:
    if attribute.as_version is not None:
        return functions.semver(attribute.as_version)
    return next(each for each in astuple(attribute) if each is not None)


def _repeatable(error: object) -> str:
    """The library's other errors may print a value, and not the same way in each run."""
    is_plain = _PLAIN_ERROR.match(text := _first_line(error)) or str(error).startswith(_RAISED)
    return text if is_plain else "a value is of the wrong type, or out of range"


def _first_line(error: object) -> str:
    """Without the library's status codes, or the lines in which it points at the text."""
    return _STATUS.sub("", str(error).partition("\n")[0])[:_LONGEST_ERROR]


@cache
def _environment() -> cel.Env:
    extensions = [ext_bindings.ExtBindings(), ext_optional.ExtOptional(), ext_strings.ExtStrings()]
    variables = {"device": cel.Type.DYN}
    return cel.NewEnv(POOL, None, variables, extensions, functions=functions.declarations())


def _compiled(expression: str) -> Message:
    """It is not checked for types: an attribute has none until it is read."""
    return Envelope.FromString(_environment().compile(expression, disable_check=True).serialize())


def _tree(expression: str) -> Message:
    return Parsed.FromString(_compiled(expression).value).expr
