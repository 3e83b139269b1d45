"""Lists and watches every kind that Moorage reads."""

import asyncio
from typing import NamedTuple, NoReturn

from moorage.adapters.kubernetes.api import Api, path_of
from moorage.adapters.kubernetes.errors import ApiError, cannot
from moorage.adapters.kubernetes.revivals import Revivals
from moorage.client import Rejected
from moorage.client.outbox import Outbox
from moorage.client.shapes import Json, key_of
from moorage.client.trimming import trimmed
from moorage.wire.objects import GANG_LABEL
from moorage.wire.pods import FINAL_PHASES

PATHS = {
    "Namespace": "/api/v1/namespaces",
    "Node": "/api/v1/nodes",
    "PriorityClass": "/apis/scheduling.k8s.io/v1/priorityclasses",
    "RuntimeClass": "/apis/node.k8s.io/v1/runtimeclasses",
    "LimitRange": "/api/v1/limitranges",
    "StorageClass": "/apis/storage.k8s.io/v1/storageclasses",
    "CSINode": "/apis/storage.k8s.io/v1/csinodes",
    "CSIDriver": "/apis/storage.k8s.io/v1/csidrivers",
    "CSIStorageCapacity": "/apis/storage.k8s.io/v1/csistoragecapacities",
    "VolumeAttachment": "/apis/storage.k8s.io/v1/volumeattachments",
    "PersistentVolume": "/api/v1/persistentvolumes",
    "PersistentVolumeClaim": "/api/v1/persistentvolumeclaims",
    "PodDisruptionBudget": "/apis/policy/v1/poddisruptionbudgets",
    "Service": "/api/v1/services",
    "ReplicationController": "/api/v1/replicationcontrollers",
    "ReplicaSet": "/apis/apps/v1/replicasets",
    "StatefulSet": "/apis/apps/v1/statefulsets",
    "PodGroup": "/apis/scheduling.x-k8s.io/v1alpha1/podgroups",
    "Pod": "/api/v1/pods",
}
# A failed pod counts for nothing, so it may as well look deleted.
_FILTERS = {"Pod": {"fieldSelector": "status.phase!=Failed"}}
_POD_GROUP_POLL_S = 10


class Waiting(NamedTuple):
    """A pod that is ours to place."""

    uid: str
    gang: str


class Mirror:
    def __init__(self, api: Api, outbox: Outbox, scheduler_name: str) -> None:
        self._api, self._outbox, self._scheduler_name = api, outbox, scheduler_name
        self.waiting: dict[str, Waiting] = {}  # by `namespace/name`
        self.nominated_by_us: set[str] = set()  # of those
        self.node_labels: dict[str, dict[str, str]] = {}
        self._succeeded: set[str] = set()  # the uids of those that were sent as such
        self._revivals = Revivals()
        self._being_read: dict[str, list[tuple[Json, bool]]] = {}  # what the watch said meanwhile

    def waits(self, pod: str, uid: str) -> bool:
        return pod in self.waiting and self.waiting[pod].uid == uid

    async def follow(self) -> NoReturn:
        async with asyncio.TaskGroup() as watches:
            for kind in PATHS:
                # At once, or the version could expire while a large kind is being listed.
                watches.create_task(self._watch(kind, await self._list(kind)))
            self._outbox.end_listing()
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

    def _observe(self, subject: Json, *, deleted: bool = False) -> None:
        meta = subject["metadata"]
        labels = meta.get("labels") or {}
        if subject["kind"] == "Node":
            self.node_labels.pop(meta["name"], None)
            if not deleted:
                self.node_labels[meta["name"]] = labels
        elif subject["kind"] == "Pod":
            self.waiting.pop(key_of(subject), None)
            if key_of(subject) in self._being_read:
                self._being_read[key_of(subject)].append((subject, deleted))
            gang = labels.get(GANG_LABEL, "")
            succeeded = subject["status"].get("phase") == "Succeeded"
            # Such a pod holds no room, but counts toward its gang's minimum while it exists.
            deleted |= succeeded and not gang
            if meta["uid"] in self._succeeded and not succeeded:  # Moorage would pass that over
                self._outbox.delete(self._revivals.as_sent(subject, deleted=True))
            self._succeeded.discard(meta["uid"])
            if succeeded and not deleted:
                self._succeeded.add(meta["uid"])
            elif not deleted and not subject["spec"].get("nodeName"):
                if subject["spec"].get("schedulerName") != self._scheduler_name:
                    return
                self.waiting[key_of(subject)] = Waiting(meta["uid"], gang)
            if key_of(subject) not in self.waiting:
                self.nominated_by_us.discard(key_of(subject))
            subject = self._revivals.as_sent(subject, deleted=deleted)
        if deleted:
            self._outbox.delete(subject)
        else:
            self._outbox.put(subject)

    async def _list(self, kind: str) -> str | None:
        """The version to watch from, or None where PodGroups are not installed."""
        unplaced: list[tuple[str, Json]] = []
        try:
            async for page in self._api.pages(PATHS[kind], **_FILTERS.get(kind, {})):
                for item in page["items"]:
                    subject = item | {"kind": kind}  # the items of a list have none
                    if kind == "Pod" and not subject["spec"].get("nodeName"):
                        unplaced.append(
                            (subject["metadata"]["creationTimestamp"], trimmed(subject))
                        )
                    else:
                        self._observe(subject)
        except ApiError as error:
            if kind == "PodGroup" and error.status == 404:
                return None
            raise cannot("list", kind, error) from None
        # A listing is in order of name, but Moorage queues pods in order of arrival.
        for _, pod in sorted(unplaced, key=lambda each: each[0]):
            self._observe(pod)
        return str(page["metadata"]["resourceVersion"])

    async def _watch(self, kind: str, version: str | None) -> None:
        while version is None:
            await asyncio.sleep(_POD_GROUP_POLL_S)
            version = await self._list(kind)
        try:
            async for event in self._api.watch(PATHS[kind], version, **_FILTERS.get(kind, {})):
                self._observe(event["object"], deleted=event["type"] == "DELETED")
        except ApiError as error:
            raise cannot("watch", kind, error) from None
