"""Times and amounts as people read them."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from moorage.wire.quantity import format_amount


def clock(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}" if moment else "-"


def first_few(names: Sequence[str], most: int) -> str:
    return ", ".join([*names[:most], "…"] if len(names) > most else names)


def in_order(resources: Iterable[str]) -> list[str]:
    return sorted(resources, key=lambda name: (name not in ("cpu", "memory"), name))


def amounts(by_resource: Mapping[str, float]) -> str:
    names = in_order(by_resource)
    return ", ".join(f"{name} {format_amount(name, by_resource[name])}" for name in names)
