"""Plays the volume controller for claims that waited for their first consumer."""

from __future__ import annotations

import time

from .api import Api, Obj
from .scheduler_log import PATIENCE_SECONDS

SELECTED_NODE = "volume.kubernetes.io/selected-node"
BETA_CLASS = "volume.beta.kubernetes.io/storage-class"
COMPLETED = {"pv.kubernetes.io/bind-completed": "yes"}


class VolumeController:
    """Serves one pod. `chosen` is what kube-scheduler chose, and `changed` what came of it."""

    def __init__(self, api: Api, pod: Obj) -> None:
        self.api, self.pod = api, pod
        self.chosen: dict[str, str] = {}
        self.changed: list[Obj] = []  # a volume, then its claim, for each claim

    def complete(self) -> None:
        meta = self.pod["metadata"]
        for source in self.pod["spec"]["volumes"]:
            own = f"{meta['name']}-{source['name']}"
            name = source.get("persistentVolumeClaim", {}).get("claimName", own)
            named = {"name": name, "namespace": meta["namespace"]}
            claim = self.api.get({"kind": "PersistentVolumeClaim", "metadata": named})
            if not claim["spec"].get("volumeName"):
                volume = self._await_volume(claim)
                spec = {"volumeName": volume["metadata"]["name"]}
                patch = {"metadata": {"annotations": COMPLETED}, "spec": spec}
                self.changed += [volume, self.api.patch(claim, patch)]

    def move(self, node: str) -> None:
        """Provision every volume again, as if kube-scheduler had chosen this node."""
        made, self.changed = self.changed, []
        for volume, claim in zip(made[::2], made[1::2], strict=True):
            self.api.delete(volume)
            patch = {"metadata": {"annotations": {SELECTED_NODE: node}}}
            self.changed += [self._provision(claim, node), self.api.patch(claim, patch)]

    def _await_volume(self, claim: Obj) -> Obj:
        name, deadline = claim["metadata"]["name"], time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            for volume in self.api.list("PersistentVolume"):
                if volume["spec"].get("claimRef", {}).get("name") == name:
                    self.chosen[name] = volume["metadata"]["name"]
                    return self.api.get(volume | {"kind": "PersistentVolume"})
            if node := self.api.get(claim)["metadata"].get("annotations", {}).get(SELECTED_NODE):
                self.chosen[name] = ""
                return self._provision(claim, node)
            time.sleep(0.02)
        raise TimeoutError(f"kube-scheduler chose nothing for claim {name}")

    def _provision(self, claim: Obj, node: str) -> Obj:
        meta, wanted = claim["metadata"], claim["spec"]
        here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}
        of = meta.get("annotations", {}).get(BETA_CLASS) or wanted["storageClassName"]
        storage = {"kind": "StorageClass", "metadata": {"name": of}}
        spec = {
            "capacity": wanted["resources"]["requests"],
            "accessModes": wanted["accessModes"],
            "claimRef": {key: meta[key] for key in ("name", "namespace", "uid")},
            "csi": {"driver": self.api.get(storage)["provisioner"], "volumeHandle": meta["name"]},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
        }
        named = {"name": f"made-for-{meta['name']}"}
        return self.api.create({"kind": "PersistentVolume", "metadata": named, "spec": spec})
