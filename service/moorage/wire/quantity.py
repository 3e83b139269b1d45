"""Kubernetes quantities ("500m", "2Gi", "1e3"), read exactly."""

import json
import re
from functools import lru_cache

Quantity = str | int | float

LARGEST = 2**63 - 1
MAX_LENGTH = 64

_FORM = re.compile(
    r"([+-]?)(?=\.?\d)(\d*)\.?(\d*)(?:[eE]([+-]?\d{1,3})|([KMGTPE]i|[numkMGTPE]))?", re.ASCII
)
_POWERS_OF_TEN = {"n": -9, "u": -6, "m": -3, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_POWERS_OF_TWO = {"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}
_NEAR_MISS = re.compile(r"\s*([\d.]+)\s*([kmgtpe])i?b?\s*", re.ASCII | re.IGNORECASE)


@lru_cache(maxsize=4096)
def thousandths(quantity: Quantity) -> int:
    """The quantity in thousandths of its unit, rounded up as an API server stores it."""
    text = str(quantity)
    whole = text.rstrip("mkKMGTPEi")
    unit = _THOUSANDTHS_IN.get(text[len(whole) :])
    is_usual = whole.isdigit() and whole.isascii() and len(text) <= MAX_LENGTH
    amount = int(whole) * unit if unit and is_usual else _in_any_form(text)
    # Kubernetes reads "8Ei", the usual size of an unlimited volume, as the largest quantity.
    if amount > (LARGEST + 1) * 1000:
        raise ValueError(f"{_quoted(text)} is too large; the limit is 8Ei")
    return amount


def _in_any_form(text: str) -> int:
    form = _FORM.fullmatch(text) if len(text) <= MAX_LENGTH else None
    if form is None:
        raise ValueError(f"{_quoted(text)} is not a quantity; {_remedy(text)}")
    sign, whole, fraction, exponent, suffix = form.groups()
    digits = int(whole + fraction) << _POWERS_OF_TWO.get(suffix, 0)
    power = 3 - len(fraction) + int(exponent or _POWERS_OF_TEN.get(suffix, 0))
    amount: int = digits * 10**power if power >= 0 else -(-digits // 10**-power)
    if sign == "-" and amount:
        raise ValueError(f"{_quoted(text)} is negative; write 0 or more")
    return amount


# Most quantities are a whole number of one of these, which takes no regular expression to read.
_THOUSANDTHS_IN = {unit: _in_any_form(f"1{unit}") for unit in ("", *"mkMGTPE", *_POWERS_OF_TWO)}


def in_units(resource: str, amount: int) -> int:
    """Thousandths as the scheduler counts them: millicores of cpu, whole units of the rest."""
    return amount if resource == "cpu" else -(-amount // 1000)


def format_amount(resource: str, units: float) -> str:
    """An amount in the scheduler's units, as a person would write it."""
    if not isinstance(units, int):  # it has a share of a numbered device
        return f"{units:.3f}".rstrip("0").rstrip(".")
    if resource == "cpu":
        return f"{units}m" if units % 1000 else str(units // 1000)
    if units and (resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")):
        for suffix, power in reversed(_POWERS_OF_TWO.items()):
            if units % (1 << power) == 0:
                return f"{units >> power}{suffix}"
    return str(units)


def _quoted(text: str) -> str:
    return json.dumps(text[:MAX_LENGTH], ensure_ascii=False)


def _remedy(text: str) -> str:
    if near := _NEAR_MISS.fullmatch(text[:MAX_LENGTH]):
        number, letter = near[1], near[2].upper()
        return f"write {number}{'k' if letter == 'K' else letter} or {number}{letter}i"
    return "write a number with an optional suffix, such as 2, 500m or 4Gi"
