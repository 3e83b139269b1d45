"""A small keep-alive client for the Kubernetes API server."""

from __future__ import annotations

import http.client
import json
import ssl
import time
from collections import Counter
from typing import Any

Obj = dict[str, Any]

# kind: (apiVersion, plural)
KINDS = {
    "Pod": ("v1", "pods"),
    "Node": ("v1", "nodes"),
    "Namespace": ("v1", "namespaces"),
    "Service": ("v1", "services"),
    "PersistentVolume": ("v1", "persistentvolumes"),
    "PersistentVolumeClaim": ("v1", "persistentvolumeclaims"),
    "LimitRange": ("v1", "limitranges"),
    "ReplicaSet": ("apps/v1", "replicasets"),
    "StatefulSet": ("apps/v1", "statefulsets"),
    "ReplicationController": ("v1", "replicationcontrollers"),
    "PodDisruptionBudget": ("policy/v1", "poddisruptionbudgets"),
    "PriorityClass": ("scheduling.k8s.io/v1", "priorityclasses"),
    "RuntimeClass": ("node.k8s.io/v1", "runtimeclasses"),
    "CSINode": ("storage.k8s.io/v1", "csinodes"),
    "StorageClass": ("storage.k8s.io/v1", "storageclasses"),
    "CSIDriver": ("storage.k8s.io/v1", "csidrivers"),
    "CSIStorageCapacity": ("storage.k8s.io/v1", "csistoragecapacities"),
    "VolumeAttachment": ("storage.k8s.io/v1", "volumeattachments"),
    "DeviceClass": ("resource.k8s.io/v1", "deviceclasses"),
    "ResourceSlice": ("resource.k8s.io/v1", "resourceslices"),
    "ResourceClaim": ("resource.k8s.io/v1", "resourceclaims"),
    "ResourceClaimTemplate": ("resource.k8s.io/v1", "resourceclaimtemplates"),
}
# By default a ReplicationController waits for the garbage collector, and none runs here.
AT_ONCE = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}


class ApiError(RuntimeError):
    def __init__(self, status: int, text: str) -> None:
        super().__init__(f"{status} {text}")
        self.status = status


def collection_path(kind: str, namespace: str | None) -> str:
    version, plural = KINDS[kind]
    root = "/api" if version == "v1" else "/apis"
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"{root}/{version}{scope}/{plural}"


def object_path(obj: Obj) -> str:
    meta = obj["metadata"]
    return f"{collection_path(obj['kind'], meta.get('namespace'))}/{meta['name']}"


class Api:
    def __init__(self, port: int, token: str, tls: ssl.SSLContext) -> None:
        self.connection = http.client.HTTPSConnection("127.0.0.1", port, context=tls, timeout=60)
        self.token = token
        self.created: Counter[str] = Counter()
        self.patched: Counter[str] = Counter()

    def create(self, obj: Obj) -> Obj:
        kind = obj["kind"]
        path = collection_path(kind, obj["metadata"].get("namespace"))
        deadline = time.monotonic() + 5
        while True:
            try:
                created = self._call("POST", path, {"apiVersion": KINDS[kind][0], **obj})
            except ApiError as error:
                # Admission reads PriorityClasses from a cache that may lag a moment.
                if error.status != 403 or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)
            else:
                self.created[kind] += 1
                return created

    def rehearse(self, obj: Obj) -> Obj:
        """What `create` would make of an object; nothing is stored."""
        path = collection_path(obj["kind"], obj["metadata"].get("namespace"))
        return self._call(
            "POST", f"{path}?dryRun=All", {"apiVersion": KINDS[obj["kind"]][0], **obj}
        )

    def get(self, obj: Obj) -> Obj:
        return self._call("GET", object_path(obj))

    def list(self, kind: str) -> Any:
        return self._call("GET", collection_path(kind, None))["items"]

    def replace(self, obj: Obj) -> Obj:
        return self._call("PUT", object_path(obj), {"apiVersion": KINDS[obj["kind"]][0], **obj})

    def patch(self, obj: Obj, patch: Obj) -> Obj:
        """Apply a JSON merge patch to the status, to a pod's containers, or to the rest."""
        resized = patch.get("spec", {}).keys() & {"containers", "initContainers"}
        part = "/status" if "status" in patch else "/resize" if resized else ""
        self.patched[obj["kind"]] += 1
        return self._call("PATCH", object_path(obj) + part, patch, "application/merge-patch+json")

    def delete(self, obj: Obj, *, gracefully: bool = False) -> Obj:
        return self._call("DELETE", object_path(obj), {} if gracefully else AT_ONCE)

    def delete_all(self, kind: str, namespace: str | None, selector: str = "") -> None:
        query = f"?labelSelector={selector}" if selector else ""
        self._call("DELETE", collection_path(kind, namespace) + query, AT_ONCE)

    def _call(
        self, method: str, path: str, body: Obj | None = None, media: str = "application/json"
    ) -> Obj:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": media}
        data = None if body is None else json.dumps(body).encode()
        self.connection.request(method, path, data, headers)
        response = self.connection.getresponse()
        answer: Obj = json.loads(response.read())
        if response.status >= 300:
            raise ApiError(response.status, f"{method} {path}: {answer.get('message')}")
        return answer
