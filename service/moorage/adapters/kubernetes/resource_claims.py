"""Allocates and reserves the resource claims of a bind, and undoes that if the bind fails.

Each write is of the version that was just read, and skips what is there already, so a bind may be
repeated after any of them. Its outcome goes to Moorage at once, ahead of a `BIND_FAILED`.

Of the pods that share a claim, only the first one's bind names the devices, but their binds are
made side by side. So whichever comes to the claim first writes those devices.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial

from moorage.adapters.kubernetes.allocation_results import (
    allocation_of,
    has_devices_of,
    reaches,
    requests_by_class,
)
from moorage.adapters.kubernetes.api import Api, find_pod, path_of
from moorage.adapters.kubernetes.errors import ApiError
from moorage.adapters.kubernetes.mirror import Mirror
from moorage.adapters.kubernetes.resources import DEVICE_API
from moorage.adapters.kubernetes.retries import StillWanted, always, pause_while
from moorage.adapters.kubernetes.revivals import real_uid
from moorage.client import Bind, Unschedulable
from moorage.client.orchestrator import Refused
from moorage.client.shapes import Json, key_of
from moorage.wire.decisions import AllocatedClaim

_FINALIZER = "resource.kubernetes.io/delete-protection"
_MOST_CONFLICTS = 10
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 1, 60

log = logging.getLogger(__name__)


@dataclass
class _Wanted:
    """A claim that open binds use."""

    binds: int = 0
    given: AllocatedClaim | None = None
    was_idle: bool = False  # someone else had allocated it for nobody, so an undo leaves that
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)


class ResourceClaims:
    """Each bind is foreseen, then reserved and perhaps undone, and at last forgotten."""

    def __init__(self, api: Api, mirror: Mirror) -> None:
        self._api, self._mirror = api, mirror
        self._wanted: dict[str, _Wanted] = {}
        self._keys: dict[int, list[str]] = {}  # by the `seq` of an open bind

    def foresee(self, decision: Bind) -> None:
        if not self._mirror.waits(decision.pod, real_uid(decision.uid)):
            return
        namespace = decision.pod.partition("/")[0]
        given = {each.claim: each for each in decision.claims or ()}
        for name in self._mirror.waiting[decision.pod].resource_claims:
            key = f"{namespace}/{name}"
            self._keys.setdefault(decision.seq, []).append(key)
            wanted = self._wanted.setdefault(key, _Wanted())
            wanted.binds += 1
            wanted.given = given.get(name, wanted.given)

    def forget(self, decision: Bind) -> None:
        for key in self._keys.pop(decision.seq, ()):
            self._wanted[key].binds -= 1
            if not self._wanted[key].binds:
                del self._wanted[key]

    async def reserve(self, decision: Bind) -> None:
        waits = partial(self._mirror.waits, decision.pod, decision.uid)
        for key in self._keys.get(decision.seq, ()):
            async with self._wanted[key].turn:
                await self._change(key, partial(self._reserve, decision, waits), waits)

    async def undo(self, decision: Bind) -> None:
        """Only for a pod that is known to be on no node."""
        for key in self._keys.get(decision.seq, ()):
            async with self._wanted[key].turn:
                await self._change_or_warn(key, partial(self._unreserve, decision.uid))

    async def deallocate(self, decision: Unschedulable, holds: StillWanted) -> None:
        """Moorage asks only once, so it is tried for as long as the decision `holds`."""
        key = f"{decision.pod.partition('/')[0]}/{decision.deallocate}"

        async def clear(claim: Json) -> None:
            uid = real_uid(decision.uid)
            pod = await find_pod(self._api, decision.pod, uid)
            waits = pod and not pod["spec"].get("nodeName")
            if waits and not _users_but(uid, claim) and key not in self._wanted:
                await self._clear(claim)

        pause_s = _FIRST_PAUSE_S
        while holds() and not await self._change_or_warn(key, clear, holds):
            await pause_while(holds, pause_s)
            pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)

    async def _reserve(self, decision: Bind, waits: StillWanted, claim: Json) -> None:
        key, status = key_of(claim), claim["status"]
        wanted, users = self._wanted[key], status.get("reservedFor", [])
        if wanted.given and wanted.given.uid != claim["metadata"]["uid"]:
            raise Refused(f"resource claim {key} has been replaced")
        if claim["metadata"].get("deletionTimestamp"):
            raise Refused(f"resource claim {key} is being deleted")
        if "allocation" not in status:
            allocation = await self._allocation(claim, wanted.given, waits)
        elif wanted.given and not has_devices_of(claim, wanted.given):
            raise Refused(f"resource claim {key} has been given other devices")
        else:
            allocation = status["allocation"]
            wanted.was_idle |= not (users or wanted.given)
        if not reaches(allocation, decision.node, self._mirror.node_labels.get(decision.node, {})):
            raise Refused(f"the node does not reach the devices of resource claim {key}")
        if any(each["uid"] == decision.uid for each in users):
            return
        user = {"resource": "pods", "name": decision.pod.partition("/")[2], "uid": decision.uid}
        reserved = {"status": status | {"allocation": allocation, "reservedFor": [*users, user]}}
        if "allocation" in status:
            await self._write(claim | reserved, "/status", waits)
            return
        with self._mirror.claims.taking(claim | reserved):
            if _FINALIZER not in (finalizers := _finalizers(claim)):
                claim = await self._write(
                    _with_finalizers(claim, [*finalizers, _FINALIZER]), "", waits
                )
            await self._write(claim | reserved, "/status", waits)

    async def _allocation(
        self, claim: Json, given: AllocatedClaim | None, waits: StillWanted
    ) -> Json:
        if given is None:
            raise Refused(f"resource claim {key_of(claim)} has no devices, and the bind names none")
        classes = {}
        for name in requests_by_class(claim, given):
            path = path_of("deviceclasses", name, DEVICE_API)
            classes[name] = await self._api.call("GET", path, wanted=waits)
        return allocation_of(claim, given, classes)

    async def _unreserve(self, uid: str, claim: Json) -> None:
        status, others = claim["status"], _users_but(uid, claim)
        if "allocation" not in status:
            await self._clear(claim)  # it may have got as far as the finalizer
        elif others != status.get("reservedFor", []):
            if others or self._wanted[key_of(claim)].was_idle:
                await self._write(claim | {"status": status | {"reservedFor": others}}, "/status")
            else:
                await self._clear(claim)

    async def _clear(self, claim: Json) -> None:
        if claim["status"]:
            claim = await self._write(claim | {"status": {}}, "/status")
        if _FINALIZER in (finalizers := _finalizers(claim)):
            await self._write(
                _with_finalizers(claim, [each for each in finalizers if each != _FINALIZER]), ""
            )

    async def _change(
        self, key: str, change: Callable[[Json], Awaitable[None]], wanted: StillWanted = always
    ) -> None:
        for conflicts in range(_MOST_CONFLICTS + 1):
            claim = await self._api.call("GET", _path(key), wanted=wanted)
            self._mirror.note_claim(claim)
            try:
                await change(claim)
                return
            except ApiError as error:
                if error.status != 409 or conflicts == _MOST_CONFLICTS:
                    raise

    async def _change_or_warn(
        self, key: str, change: Callable[[Json], Awaitable[None]], wanted: StillWanted = always
    ) -> bool:
        """False if it failed. What is left stays in the claim's status, so Moorage counts it."""
        try:
            await self._change(key, change, wanted)
        except ApiError as error:
            if error.status != 404:
                log.warning("cannot release resource claim %s: %s", key, error)
                return False
        return True

    async def _write(self, claim: Json, part: str, wanted: StillWanted = always) -> Json:
        written = await self._api.call("PUT", _path(key_of(claim)) + part, claim, wanted=wanted)
        self._mirror.note_claim(written)
        return written


def _path(key: str) -> str:
    return path_of("resourceclaims", key, DEVICE_API)


def _users_but(uid: str, claim: Json) -> list[Json]:
    return [each for each in claim["status"].get("reservedFor", ()) if each["uid"] != uid]


def _finalizers(claim: Json) -> list[str]:
    return list(claim["metadata"].get("finalizers", ()))


def _with_finalizers(claim: Json, finalizers: list[str]) -> Json:
    return claim | {"metadata": claim["metadata"] | {"finalizers": finalizers}}
