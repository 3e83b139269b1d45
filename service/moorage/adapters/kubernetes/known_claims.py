"""The newest version of each resource claim that has been seen, and which of them has a device."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from moorage.client.orchestrator import Refused
from moorage.client.shapes import Json, key_of


class _Known(NamedTuple):
    uid: str
    version: int
    devices: tuple[str, ...]


class KnownClaims:
    def __init__(self) -> None:
        self._known: dict[str, _Known] = {}
        self._holders: dict[str, list[str]] = {}  # by device, the keys of claims

    def uid_of(self, key: str) -> str:
        return self._known[key].uid if key in self._known else ""

    def observe(self, claim: Json, *, deleted: bool) -> bool:
        """False if it is no news, as when the watch tells of a write that has been answered."""
        key, meta = key_of(claim), claim["metadata"]
        old, version = self._known.get(key), int(meta["resourceVersion"])
        if old and not deleted and old.uid == meta["uid"] and old.version >= version:
            return False
        if old:
            self._release(key, self._known.pop(key).devices)
        if not deleted:
            self._known[key] = _Known(meta["uid"], version, _held_by(claim))
            self._hold(key, self._known[key].devices)
        return True

    @contextmanager
    def taking(self, claim: Json) -> Iterator[None]:
        """While the claim's new allocation is written. An API server would give a device twice."""
        key, devices = key_of(claim), _held_by(claim)
        for device in devices:
            for holder in self._holders.get(device, ()):
                if holder != key:
                    raise Refused(f"device {device} has been allocated to another resource claim")
        self._hold(key, devices)
        try:
            yield
        finally:
            self._release(key, devices)

    def _hold(self, key: str, devices: Iterable[str]) -> None:
        for device in devices:
            self._holders.setdefault(device, []).append(key)

    def _release(self, key: str, devices: Iterable[str]) -> None:
        for device in devices:
            self._holders[device].remove(key)
            if not self._holders[device]:
                del self._holders[device]


def results_of(claim: Json) -> list[Json]:
    allocation = claim.get("status", {}).get("allocation", {})
    return list(allocation.get("devices", {}).get("results", ()))


def _held_by(claim: Json) -> tuple[str, ...]:
    held = (each for each in results_of(claim) if not each.get("adminAccess"))
    return tuple(f"{each['driver']}/{each['pool']}/{each['device']}" for each in held)
