"""Where an API server keeps the kinds that Moorage reads."""

from collections.abc import Collection
from typing import NamedTuple

from moorage.adapters.kubernetes.api import Api
from moorage.wire.foreign.kinds import (
    CLUSTER_GROUP,
    COSCHEDULING_GROUP,
    RENAMED,
    SHARING_KINDS,
    TRANSLATIONS,
)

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
    "Pod": "/api/v1/pods",
}
DEVICE_API = "/apis/resource.k8s.io/v1"  # older versions have another shape
# Claims come first, since a device looks free until the claim that has it is known.
DEVICE_PATHS = {
    "ResourceClaim": f"{DEVICE_API}/resourceclaims",
    "DeviceClass": f"{DEVICE_API}/deviceclasses",
    "ResourceSlice": f"{DEVICE_API}/resourceslices",
}
_OWN_KINDS = (*SHARING_KINDS, "PoolResource")
# The API groups and kinds that a cluster may lack. Of objects that share a name, the first counts.
OPTIONAL = (
    *((CLUSTER_GROUP, kind) for kind in _OWN_KINDS),
    (COSCHEDULING_GROUP, "PodGroup"),
    *TRANSLATIONS,
)


class Resource(NamedTuple):
    kind: str
    path: str
    api_version: str = ""  # only an optional one needs it


def kinds_without(missing: Collection[tuple[str, str]]) -> set[str]:
    """Moorage's kinds of which a cluster can have no object, if it lacks those groups and kinds."""
    present = [kind for group, kind in OPTIONAL if (group, kind) not in missing]
    return set(_OWN_KINDS) - {RENAMED.get(kind, kind) for kind in present}


async def served(api: Api, wanted: Collection[tuple[str, str]]) -> dict[tuple[str, str], Resource]:
    """Those of the groups and kinds that are installed, each in the best version that has it."""
    found: dict[tuple[str, str], Resource] = {}
    for group in (await api.find("/apis") or {}).get("groups", ()):
        name = group["name"]
        kinds = {kind for each, kind in wanted if each == name}
        for version in (each["groupVersion"] for each in group["versions"]):  # the best is first
            listing = await api.find(f"/apis/{version}") if kinds else None
            for resource in (listing or {}).get("resources", ()):
                kind, plural = resource["kind"], resource["name"]
                if kind in kinds and "/" not in plural:  # `queues/status` has the same kind
                    kinds.remove(kind)
                    found[name, kind] = Resource(kind, f"/apis/{version}/{plural}", version)
    return found
