"""Strips the noise from API objects, so that equal runs give equal recordings."""

from __future__ import annotations

from .api import Obj

KEPT_METADATA = ("name", "namespace", "labels", "annotations", "ownerReferences")
NOISY_STATUS = ("conditions", "daemonEndpoints", "nodeInfo", "lastPhaseTransitionTime")
DELETION_TIME = "2025-02-01T00:00:00Z"


def _status(status: Obj) -> Obj:
    tidy = {k: v for k, v in status.items() if k not in NOISY_STATUS}
    if resizing := [each for each in status.get("conditions", ()) if "Resize" in each["type"]]:
        tidy["conditions"] = [{k: v for k, v in each.items() if v} for each in resizing]
    return tidy


class Tidier:
    """Also replaces the server's random UIDs with numbered ones."""

    def __init__(self) -> None:
        self.uids: dict[str, str] = {}
        self.originals: dict[str, str] = {}  # for a pod that was made again, its first UID

    def whole(self, obj: Obj) -> Obj:
        meta = obj["metadata"]
        kept = {key: meta[key] for key in KEPT_METADATA if key in meta} | {"uid": self._uid(obj)}
        if "deletionTimestamp" in meta:
            kept["deletionTimestamp"] = DELETION_TIME
        if "ownerReferences" in meta:
            kept["ownerReferences"] = list(map(self._reference, meta["ownerReferences"]))
        tidy = obj | {"metadata": kept}
        if "claimRef" in obj.get("spec", {}):
            tidy["spec"] = obj["spec"] | {"claimRef": self._reference(obj["spec"]["claimRef"])}
        if "status" in obj:
            status = tidy["status"] = _status(obj["status"])
            if "reservedFor" in status:
                status["reservedFor"] = list(map(self._reference, status["reservedFor"]))
        return tidy

    def stub(self, obj: Obj) -> Obj:
        meta = self.whole(obj)["metadata"]
        kept = {key: meta[key] for key in ("name", "namespace", "uid") if key in meta}
        return {"kind": obj["kind"], "apiVersion": obj["apiVersion"], "metadata": kept}

    def _reference(self, reference: Obj) -> Obj:
        kept = {key: value for key, value in reference.items() if key != "resourceVersion"}
        if uid := kept.get("uid"):
            kept["uid"] = self.uids.get(self.originals.get(uid, uid), uid)
        return kept

    def _uid(self, obj: Obj) -> str:
        uid, fresh = obj["metadata"]["uid"], f"00000000-0000-4000-8000-{len(self.uids):012d}"
        return self.uids.setdefault(self.originals.get(uid, uid), fresh)
