"""Lists and watches every kind that Moorage reads."""

import asyncio
import logging
from typing import NamedTuple, NoReturn

import msgspec

from moorage.adapters.kubernetes.api import Api, path_of
from moorage.adapters.kubernetes.endings import why_it_ended
from moorage.adapters.kubernetes.errors import ApiError, cannot
from moorage.adapters.kubernetes.known_claims import KnownClaims
from moorage.adapters.kubernetes.namesakes import Namesakes
from moorage.adapters.kubernetes.pod_devices import (
    fractional_requests,
    resource_claim_names,
    without_device_numbers,
)
from moorage.adapters.kubernetes.resources import (
    DEVICE_PATHS,
    OPTIONAL,
    PATHS,
    Resource,
    kinds_without,
    served,
)
from moorage.adapters.kubernetes.revivals import Revivals
from moorage.client import Rejected
from moorage.client.outbox import Outbox
from moorage.client.shapes import Json, key_of
from moorage.client.trimming import trimmed
from moorage.wire.foreign.pods import translate_marks
from moorage.wire.objects import GANG_LABEL, Metadata
from moorage.wire.pods import FINAL_PHASES

# A failed pod counts for nothing, so it is not listed. It is watched, to learn why it failed.
_LIST_FILTERS = {"Pod": {"fieldSelector": "status.phase!=Failed"}}
_DISCOVERY_POLL_S = 10

log = logging.getLogger(__name__)


class Waiting(NamedTuple):
    """A pod that is ours to place."""

    uid: str
    gang: str
    resource_claims: tuple[str, ...]
    fractions: tuple[str, ...]  # the resources of which it asks for no whole number


class Mirror:
    def __init__(self, api: Api, outbox: Outbox, scheduler_name: str) -> None:
        self._api, self._outbox, self._scheduler_name = api, outbox, scheduler_name
        self.waiting: dict[str, Waiting] = {}  # by `namespace/name`
        self.nominated_by_us: set[str] = set()  # of those
        self.node_labels: dict[str, dict[str, str]] = {}
        self.claims = KnownClaims()
        self._succeeded: set[str] = set()  # the uids of those that were sent as such
        self._revivals = Revivals()
        self._namesakes = Namesakes(outbox)
        self._missing = set(OPTIONAL)
        self._missing_device_paths = dict(DEVICE_PATHS)
        self._has_warned_of_role = False
        self._being_read: dict[str, list[tuple[Json, bool]]] = {}  # what the watch said meanwhile

    def waits(self, pod: str, uid: str) -> bool:
        return pod in self.waiting and self.waiting[pod].uid == uid

    async def follow(self) -> NoReturn:
        async with asyncio.TaskGroup() as watches:
            await self._follow_optional(watches)
            for kind, path in PATHS.items():
                await self._follow(Resource(kind, path), watches)
            self._outbox.unknown_kinds = kinds_without(self._missing)
            self._outbox.end_listing()
            while self._missing or self._missing_device_paths:
                await asyncio.sleep(_DISCOVERY_POLL_S)
                await self._follow_optional(watches)
        raise AssertionError("a watch ends only by raising")

    async def revive(self, refusal: Rejected) -> None:
        """Send a pod under a new uid, since Moorage has refused its own."""
        key = refusal.name
        meanwhile = self._being_read[key] = []
        found = await self._api.find(path_of("pods", key))
        del self._being_read[key]
        pod, deleted = meanwhile[-1] if meanwhile else (found, False)
        if pod and not deleted and pod["status"].get("phase") not in FINAL_PHASES:
            self._revivals.add(pod, refusal)
            self._observe(pod)

    def note_claim(self, claim: Json) -> None:
        """An answer may be ahead of the watch, but only the watch says which claims exist."""
        if self.claims.uid_of(key_of(claim)) == claim["metadata"]["uid"]:
            self._observe(claim)

    def _observe(self, subject: Json, *, deleted: bool = False) -> None:
        if subject["kind"] == "ResourceClaim" and not self.claims.observe(subject, deleted=deleted):
            return
        if subject["kind"] not in PATHS and subject["kind"] not in DEVICE_PATHS:
            self._namesakes.observe(subject, deleted=deleted)
            return
        meta = subject["metadata"]
        if subject["kind"] == "Node":
            self.node_labels.pop(meta["name"], None)
            if not deleted:
                self.node_labels[meta["name"]] = meta.get("labels") or {}
        elif subject["kind"] == "Pod":
            self.waiting.pop(key_of(subject), None)
            if key_of(subject) in self._being_read:
                self._being_read[key_of(subject)].append((subject, deleted))
            deleted |= subject["status"].get("phase") == "Failed"
            succeeded = subject["status"].get("phase") == "Succeeded"
            # Such a pod holds no room, but counts toward its gang's minimum while it exists.
            deleted |= succeeded and not _gang_of(subject)
            if meta["uid"] in self._succeeded and not succeeded:  # Moorage would pass that over
                self._outbox.delete(self._revivals.as_sent(subject, deleted=True))
            self._succeeded.discard(meta["uid"])
            if succeeded and not deleted:
                self._succeeded.add(meta["uid"])
            elif not deleted and not subject["spec"].get("nodeName"):
                if subject["spec"].get("schedulerName") != self._scheduler_name:
                    return
                self.waiting[key_of(subject)] = Waiting(
                    meta["uid"],
                    _gang_of(subject),
                    resource_claim_names(subject),
                    fractional_requests(subject),
                )
            if key_of(subject) not in self.waiting:
                self.nominated_by_us.discard(key_of(subject))
            subject = without_device_numbers(self._revivals.as_sent(subject, deleted=deleted))
        if deleted:
            self._outbox.delete(subject, why_it_ended(subject) if subject["kind"] == "Pod" else "")
        else:
            self._outbox.put(subject)

    async def _follow_optional(self, watches: asyncio.TaskGroup) -> None:
        """Those that have been installed since the last look."""
        for name, resource in (await served(self._api, self._missing)).items():
            if await self._follow(resource, watches):
                self._missing.remove(name)
        await self._follow_devices(watches)

    async def _follow_devices(self, watches: asyncio.TaskGroup) -> None:
        """Without them only the pods with resource claims wait, so an older role stops no other."""
        for kind, path in list(self._missing_device_paths.items()):
            try:
                version = await self._list(Resource(kind, path))
            except ApiError as error:
                if error.status not in (403, 404):
                    raise cannot("list", kind, error) from None
                if error.status == 403 and not self._has_warned_of_role:
                    self._has_warned_of_role = True
                    log.warning("pods with resource claims will wait: %s", error)
                return
            watches.create_task(self._watch(Resource(kind, path), version))
            del self._missing_device_paths[kind]

    async def _follow(self, resource: Resource, watches: asyncio.TaskGroup) -> bool:
        """False if an optional resource is not there after all."""
        try:
            version = await self._list(resource)
        except ApiError as error:
            if resource.api_version and error.status == 404:
                return False
            raise cannot("list", resource.kind, error) from None
        # At once, or the version could expire while a large kind is being listed.
        watches.create_task(self._watch(resource, version))
        return True

    async def _list(self, resource: Resource) -> str:
        """The version to watch from."""
        kind, path, api_version = resource
        # The items of a list may have neither.
        named = {"kind": kind} | ({"apiVersion": api_version} if api_version else {})
        unplaced: list[tuple[str, Json]] = []
        async for page in self._api.pages(path, **_LIST_FILTERS.get(kind, {})):
            for item in page["items"]:
                subject = item | named
                if kind == "Pod" and not subject["spec"].get("nodeName"):
                    unplaced.append((subject["metadata"]["creationTimestamp"], trimmed(subject)))
                else:
                    self._observe(subject)
        # A listing is in order of name, but Moorage queues pods in order of arrival.
        for _, pod in sorted(unplaced, key=lambda each: each[0]):
            self._observe(pod)
        return str(page["metadata"]["resourceVersion"])

    async def _watch(self, resource: Resource, version: str) -> None:
        kind, path, _ = resource
        try:
            async for event in self._api.watch(path, version):
                self._observe(event["object"], deleted=event["type"] == "DELETED")
        except ApiError as error:
            raise cannot("watch", kind, error) from None


def _gang_of(pod: Json) -> str:
    """However the pod names it."""
    if gang := (pod["metadata"].get("labels") or {}).get(GANG_LABEL):
        return str(gang)
    if gang := pod["spec"].get("schedulingGroup", {}).get("podGroupName"):
        return str(gang)
    try:
        meta = msgspec.convert(pod["metadata"], Metadata)
    except msgspec.ValidationError:
        return ""
    translate_marks(meta, is_placed=True)
    return meta.annotations.pod_group if meta.annotations else ""
