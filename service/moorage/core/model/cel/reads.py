"""What selectors read of a device, and so which devices they cannot tell apart."""

from collections.abc import Hashable, Mapping
from typing import Any

from msgspec.structs import astuple

from moorage.wire.resource_claims import Device

# The keys that lead from `device` to part of it. None stands for any key.
Path = tuple[str | None, ...]
SECTIONS = ("attributes", "capacity")
MOST_KINDS = 1024  # that are remembered

# The attributes, each with its literals if it is only compared with those; and the capacities.
NamesRead = tuple[dict[str, frozenset[str] | None], list[str]]


class Reads:
    """Each of `paths` is read with all that is under it. `compared` are only tested for a text."""

    def __init__(self, paths: frozenset[Path], compared: Mapping[Path, frozenset[str]]) -> None:
        self.paths, self.compared = paths, compared
        self.key = paths, frozenset(compared.items())
        self._names: dict[Hashable, NamesRead] = {}

    def kind_of(self, driver: str, device: Device) -> tuple[Hashable, ...]:
        """Devices are of one kind if they differ only in ways that cannot be read."""
        names = driver, tuple(device.attributes), tuple(device.capacity)
        attributes, capacity = self._names.get(names) or self.names_in(driver, device)
        kind: list[Hashable] = [names]
        for name, literals in attributes.items():
            value = device.attributes[name]
            kind.append(astuple(value) if literals is None or value.as_string in literals else None)
        for name in capacity:
            kind.append(device.capacity[name].value)
        return tuple(kind)

    def names_in(self, driver: str, device: Device) -> NamesRead:
        names = driver, tuple(device.attributes), tuple(device.capacity)
        if names not in self._names:
            attributes: dict[str, frozenset[str] | None] = {}
            for name in device.attributes:
                if self._is_read(path := ("attributes", *qualified(driver, name))):
                    attributes[name] = None
                elif path in self.compared:
                    attributes[name] = self.compared[path]
            capacity = [n for n in names[2] if self._is_read(("capacity", *qualified(driver, n)))]
            remember(self._names, names, (attributes, capacity))
        return self._names[names]

    def _is_read(self, path: Path) -> bool:
        return any(
            all(key in (None, its) for key, its in zip(each, path, strict=False))
            for each in self.paths
        )


def qualified(driver: str, name: str) -> tuple[str, str]:
    domain, slash, short = name.partition("/")
    return (domain, short) if slash else (driver, name)


def remember(known: dict[Hashable, Any], key: Hashable, value: object) -> None:
    if len(known) >= MOST_KINDS:
        known.clear()
    known[key] = value
