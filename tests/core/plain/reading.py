"""Reading plain dicts: paths, quantities and selectors."""

import math
import re
from datetime import UTC, datetime
from fractions import Fraction
from functools import cache

HOST = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
WHOLE = 1000  # a device, in the units of a numbered resource
SUFFIXES = {"": 1, "n": Fraction(1, 10**9), "u": Fraction(1, 10**6), "m": Fraction(1, 1000)}
SUFFIXES |= {letter: 1000**power for power, letter in enumerate("kMGTPE", 1)}
SUFFIXES |= {f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", 1)}


class Unreadable(Exception):
    """The event is rejected."""


def dig(value, *path, default=None):
    for key in path:
        value = value.get(key)
        if value is None:
            return default
    return value


def name_of(obj):
    return obj["metadata"]["name"]


def uid_of(obj):
    return obj["metadata"].get("uid", "")


def same_uid(first, second):
    return not first or not second or first == second


def labels_of(obj):
    return obj["metadata"].get("labels") or {}


def annotation(obj, key):
    return dig(obj, "metadata", "annotations", key)


def minimum_of(group):
    spec = group.get("spec") or {}
    policy = spec.get("schedulingPolicy") or {}
    otherwise = 1 if "basic" in policy and "gang" not in policy else dig(policy, "gang", "minCount")
    return spec.get("minMember", otherwise)


@cache
def thousandths(quantity):
    found = re.fullmatch(r"([\d.]+(?:[eE][-+]?\d+)?)(\w*)", str(quantity))
    if not found or found[2] not in SUFFIXES:
        raise Unreadable(quantity)
    return math.ceil(Fraction(found[1]) * SUFFIXES[found[2]] * 1000)


def exact(quantities):
    return {name: thousandths(quantity) for name, quantity in (quantities or {}).items()}


def rounded(amounts, numbered=()):
    """Thousandths for cpu and for numbered devices, whole units for the rest."""
    return {name: n if name in ("cpu", *numbered) else -(-n // 1000) for name, n in amounts.items()}


def offered_by(node):
    return dig(node, "status", "allocatable") or dig(node, "status", "capacity")


def seconds(duration):
    lengths = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
    if not re.fullmatch(r"(\d+d)?(\d+h)?(\d+m)?(\d+s)?", duration):
        raise Unreadable(duration)
    return sum(int(count) * lengths[unit] for count, unit in re.findall(r"(\d+)(\D)", duration))


def as_text(time):
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def meets(expression, labels):
    value, values = labels.get(expression["key"]), expression.get("values") or []
    match expression["operator"]:
        case "In":
            return value in values
        case "NotIn":
            return value not in values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
    if not all(re.fullmatch(r"[-+]?[0-9]+", each or "") for each in (value, *values)):
        return False
    if expression["operator"] == "Gt":
        return int(value) > int(values[0])
    return int(value) < int(values[0])


def expressions_of(selector):
    pairs = (selector.get("matchLabels") or {}).items()
    equalities = [{"key": key, "operator": "In", "values": [value]} for key, value in pairs]
    return equalities + (selector.get("matchExpressions") or [])


def selects(selector, labels):
    """No selector selects nothing, and an empty one everything."""
    return selector is not None and all(meets(each, labels) for each in expressions_of(selector))


def selects_node(term, labels, name):
    """`name` is None where fields are not looked at."""
    expressions, fields = term.get("matchExpressions") or [], term.get("matchFields") or []
    if not expressions and not fields:
        return False
    return all(meets(each, labels) for each in expressions) and (
        name is None or all(meets(each, {"metadata.name": name}) for each in fields)
    )


def check_operators(value):
    """Refuse an unknown selector operator anywhere in `value`."""
    if isinstance(value, list):
        for each in value:
            check_operators(each)
    elif isinstance(value, dict):
        known = ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
        if value.get("operator", "In") not in known:
            raise Unreadable(value["operator"])
        check_operators(list(value.values()))
