"""Turns msgspec's validation errors into messages that name the field and the remedy."""

import re
from typing import Any

import msgspec

from moorage.wire.durations import DURATION_FIELDS, not_a_duration
from moorage.wire.fields import quoted
from moorage.wire.resource_claims import DeviceAttribute, DeviceCapacity

_ERROR = re.compile(r"(.*?)(?: - at (?:`key` in )?`\$([^`]*)`)?", re.DOTALL)
_STEP = re.compile(r"\.([^.\[]+)|\[(\d+)\]")
_MISSING = re.compile(r"Object missing required field `(.*)`")
_MISMATCH = re.compile(r"Expected `([^`]*)`, got `(.*)`")
_TOO_LONG = re.compile(r"Expected `(.*)` of length <= (\d+)")
_TYPE_NAMES = {
    "str": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "object": "a mapping",
    "array": "a list",
    "datetime": "a time",
}
_AMOUNTS = "{cpu: 4, nvidia.com/gpu: 1}"
# By the end of a path, with no index: how to write what is more than a plain value.
_FORMS = {
    ".disruptionMode": "{all: {}} or {single: {}}",
    ".disruptionMode.all": "{}",
    ".disruptionMode.single": "{}",
    ".spec.topology": "{required: LABEL} or {preferred: LABEL}",
    ".levels": "[{nodeLabel: LABEL}, …]",
    ".levels[]": "{nodeLabel: LABEL}",
    **dict.fromkeys((".guarantee", ".limit", ".deserved", ".capability"), _AMOUNTS),
    **dict.fromkeys((".requests", ".resources.limits", ".allocatable"), _AMOUNTS),
    ".deviceAttribute": "{string: A100}, {int: 8}, {bool: true} or {version: 1.2.0}",
    ".deviceCapacity": "{value: 4Gi}",
}
_OF_A_DEVICE = re.compile(r"(.*\.devices\[\d+\]\.(attributes|capacity))\[\.\.\.\].*")
_ENTRIES = {
    "attributes": ("deviceAttribute", DeviceAttribute),
    "capacity": ("deviceCapacity", DeviceCapacity),
}
# The client puts a size and this in the place of a field that it cannot send.
TOO_LARGE = "bytes, which are too many to send; shorten it"
# This and a whole message stand in the place of what could not be translated.
REFUSAL = "Moorage refuses "
_TIME_REMEDY = "is not a time with a zone; write it like 2026-01-05T10:00:00Z"


def diagnose(error: msgspec.ValidationError, document: Any, within: str = "") -> str:
    """`path: problem; remedy`, for an error from converting `document`, which lies `within`."""
    parts = _ERROR.fullmatch(str(error))
    problem, path = (parts[1], parts[2] or "") if parts else (str(error), "")
    if within:
        path, document = f".{within}{path}", {within: document}
    if entries := _OF_A_DEVICE.fullmatch(path):
        name, kind = _ENTRIES[entries[2]]
        for key, entry in (_value_at(document, entries[1]) or {}).items():
            try:
                msgspec.convert(entry, kind, strict=False)
            except msgspec.ValidationError as its_error:
                rest = diagnose(its_error, entry, name).removeprefix(name)
                return f"{entries[1]}.{key}{rest}".lstrip(".")
    if problem.startswith("."):
        return f"{path}{problem}".lstrip(".")
    if missing := _MISSING.fullmatch(problem):
        return f"{path}.{missing[1]}: is missing; add it".lstrip(".")
    value = _value_at(document, path.removesuffix("[...]"))
    if isinstance(value, str) and value.startswith(REFUSAL):
        return value.removeprefix(REFUSAL)
    if type(value) in (int, float) and path.endswith(DURATION_FIELDS):
        return f"{path.lstrip('.')}: {not_a_duration(value)}"
    if problem.startswith(("Expected `object", "Expected `array")) and _MISMATCH.fullmatch(problem):
        for end, form in _FORMS.items():
            if re.sub(r"\[\d+\]", "[]", path).endswith(end):
                return f"{path.lstrip('.')}: {_explain(problem, value)}, as in {form}"
    if path.endswith("[...]") and isinstance(value, dict):
        key, value = _refused_entry(value, problem)
        path = f"{path.removesuffix('[...]')}.{key}"
    return f"{path.lstrip('.')}: {_explain(problem, value)}".removeprefix(": ")


def _explain(problem: str, value: Any) -> str:
    if isinstance(value, str) and value.endswith(TOO_LARGE):
        return f"has {value[-80:]}"
    if "RFC3339" in problem or "timezone" in problem:
        return f"{quoted(value)} {_TIME_REMEDY}"
    if limit := _TOO_LONG.fullmatch(problem):
        unit = "characters" if limit[1] == "str" else "entries"
        return f"is past the limit of {limit[2]} {unit}; shorten it"
    if mismatch := _MISMATCH.fullmatch(problem):
        wanted = [_TYPE_NAMES[name] for name in mismatch[1].split(" | ") if name in _TYPE_NAMES]
        if wanted == ["text"] and mismatch[2] in ("int", "float", "bool"):
            found = "a boolean" if mismatch[2] == "bool" else "a number"
            return f"{quoted(value)} is {found}, not text; put quotes around the value"
        return f"found {quoted(value)}; write {' or '.join(wanted)}"
    if problem == "Expected `str` of length >= 1":
        return "is empty; give it a value"
    remedy = problem.replace("Expected", "write").replace("`int`", "a whole number")
    remedy = remedy.replace("`float`", "a number")
    return f"found {quoted(value)}; {remedy}"


def _value_at(document: Any, path: str) -> Any:
    metadata, annotations, key = path.partition(".annotations.")
    if annotations:  # its key may hold dots
        written = _value_at(document, f"{metadata}.annotations")
        return written.get(key) if isinstance(written, dict) else None
    for name, index in _STEP.findall(path):
        try:
            document = document[name or int(index)]
        except (LookupError, TypeError):
            return None
    return document


def _refused_entry(mapping: dict[str, Any], problem: str) -> tuple[str, Any]:
    """msgspec does not say which entry of a mapping it refused."""
    if _TOO_LONG.fullmatch(problem):
        return max(mapping.items(), key=lambda entry: len(entry[0]) + len(str(entry[1])))
    allowed = (str, int, float) if "float |" in problem or "| float" in problem else (str,)
    odd = (entry for entry in mapping.items() if type(entry[1]) not in allowed)
    return next(odd, ("…", mapping))
