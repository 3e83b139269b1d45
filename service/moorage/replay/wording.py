"""Times and amounts as people read them."""

import difflib
from collections.abc import Iterable, Mapping
from datetime import datetime
from itertools import islice

from moorage.wire.quantity import format_amount
from moorage.wire.rules import Taint

_MOST_COMPARED = 500  # names, as difflib is slow


def clock(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}" if moment else "-"


def at_time(time: datetime | None) -> str:
    """To end a phrase with. Input without times has none to give."""
    return f" at {clock(time)}" if time else ""


def sentence(time: datetime | None, phrase: str) -> str:
    phrase = f"at {clock(time)} {phrase}" if time else phrase
    return phrase[0].upper() + phrase[1:].removesuffix(".") + "."


def taint_text(taint: Taint) -> str:
    label = f"{taint.key}={taint.value}" if taint.value else taint.key
    return f"{label}:{taint.effect}"


def in_order(resources: Iterable[str]) -> list[str]:
    return sorted(resources, key=lambda name: (name not in ("cpu", "memory"), name))


def amounts(by_resource: Mapping[str, float]) -> str:
    names = in_order(by_resource)
    return ", ".join(f"{name} {format_amount(name, by_resource[name])}" for name in names)


def likely_slip(name: str, names: Iterable[str], likeness: float) -> list[str]:
    """The one that was probably meant, if any."""
    return difflib.get_close_matches(name, list(islice(names, _MOST_COMPARED)), 1, likeness)
