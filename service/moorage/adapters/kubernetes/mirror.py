"""Lists and watches every kind that Moorage reads."""

import asyncio
from typing import NoReturn

from moorage.adapters.kubernetes.api import Api, ApiError
from moorage.client.orchestrator import Disconnected
from moorage.client.outbox import Outbox
from moorage.client.shapes import Json

PATHS = {
    "Namespace": "/api/v1/namespaces",
    "Node": "/api/v1/nodes",
    "PriorityClass": "/apis/scheduling.k8s.io/v1/priorityclasses",
    "RuntimeClass": "/apis/node.k8s.io/v1/runtimeclasses",
    "StorageClass": "/apis/storage.k8s.io/v1/storageclasses",
    "CSINode": "/apis/storage.k8s.io/v1/csinodes",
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
# A finished pod holds nothing, so it may as well look deleted.
_FILTERS = {"Pod": {"fieldSelector": "status.phase!=Succeeded,status.phase!=Failed"}}
_PAGE_OBJECTS = 500
_POD_GROUP_POLL_S = 10
_REWATCH_PAUSE_S = 0.1


class Mirror:
    def __init__(self, api: Api, outbox: Outbox, scheduler_name: str) -> None:
        self._api, self._outbox, self._scheduler_name = api, outbox, scheduler_name
        # The uid of each pod that is ours to place, by `namespace/name`.
        self.waiting: dict[str, str] = {}

    async def follow(self) -> NoReturn:
        async with asyncio.TaskGroup() as watches:
            for kind in PATHS:
                # At once, or the version could expire while a large kind is being listed.
                watches.create_task(self._watch(kind, await self._list(kind)))
            self._outbox.end_listing()
        raise AssertionError("a watch ends only by raising")

    def _observe(self, kind: str, subject: Json, *, deleted: bool = False) -> None:
        subject["kind"] = kind  # the items of a list have none
        if kind == "Pod":
            meta, spec = subject["metadata"], subject["spec"]
            key = f"{meta['namespace']}/{meta['name']}"
            self.waiting.pop(key, None)
            if not deleted and not spec.get("nodeName"):
                if spec.get("schedulerName") != self._scheduler_name:
                    return
                self.waiting[key] = meta["uid"]
        if deleted:
            self._outbox.delete(subject)
        else:
            self._outbox.put(subject)

    async def _list(self, kind: str) -> str | None:
        """The version to watch from, or None where PodGroups are not installed."""
        query = _FILTERS.get(kind, {}) | {"limit": str(_PAGE_OBJECTS)}
        ours: list[Json] = []
        while True:
            try:
                page = await self._api.call("GET", PATHS[kind], None, **query)
            except ApiError as error:
                if kind == "PodGroup" and error.status == 404:
                    return None
                raise _cannot("list", kind, error) from None
            for subject in page["items"]:
                if kind == "Pod" and not subject["spec"].get("nodeName"):
                    ours.append(subject)
                else:
                    self._observe(kind, subject)
            if not page["metadata"].get("continue"):
                break
            query["continue"] = page["metadata"]["continue"]
        # A listing is in order of name, but Moorage queues pods in order of arrival.
        for pod in sorted(ours, key=lambda each: each["metadata"]["creationTimestamp"]):
            self._observe(kind, pod)
        return str(page["metadata"]["resourceVersion"])

    async def _watch(self, kind: str, version: str | None) -> NoReturn:
        while version is None:
            await asyncio.sleep(_POD_GROUP_POLL_S)
            version = await self._list(kind)
        while True:
            query = _FILTERS.get(kind, {}) | {"resourceVersion": version}
            try:
                async for event in self._api.watch(PATHS[kind], **query):
                    version = event["object"]["metadata"]["resourceVersion"]
                    if event["type"] != "BOOKMARK":
                        self._observe(kind, event["object"], deleted=event["type"] == "DELETED")
            except ApiError as error:
                raise _cannot("watch", kind, error) from None
            await asyncio.sleep(_REWATCH_PAUSE_S)


def _cannot(verb: str, kind: str, error: ApiError) -> Disconnected:
    if error.status == 410:
        return Disconnected(f"the {verb} of {kind} objects expired")
    remedy = "; apply deploy/kubernetes-rbac.yaml" if error.status == 403 else ""
    return Disconnected(f"cannot {verb} {kind} objects: {error}{remedy}")
