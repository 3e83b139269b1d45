"""Pods that come back under a uid that has ended, as they do when etcd is restored from a backup.

Moorage refuses such a uid, so the pod would hold no room. It is sent again with a suffix on its
uid, which is taken off whatever Moorage decides about it.
"""

from moorage.client import Rejected
from moorage.client.shapes import Json, key_of
from moorage.wire.errors import ENDED_ATTEMPT

_MARK = "~"  # no uid from an API server has one


class Revivals:
    def __init__(self) -> None:
        self._uids: dict[str, str] = {}  # with their suffixes, by `namespace/name`

    def add(self, pod: Json, refusal: Rejected) -> None:
        """Unless the refusal is about an earlier pod of that name, or has been answered."""
        key, uid = key_of(pod), pod["metadata"]["uid"]
        if uid in refusal.message and real_uid(self._uids.get(key, "")) != uid:
            self._uids[key] = f"{uid}{_MARK}{refusal.seq}"

    def as_sent(self, pod: Json, *, deleted: bool) -> Json:
        key, meta = key_of(pod), pod["metadata"]
        uid = self._uids.pop(key, "")
        if real_uid(uid) != meta["uid"]:
            return pod
        if not deleted:
            self._uids[key] = uid
        return pod | {"metadata": meta | {"uid": uid}}


def refuses_ended_uid(decision: Rejected) -> bool:
    return decision.kind == "Pod" and decision.message.startswith(ENDED_ATTEMPT)


def real_uid(uid: str) -> str:
    return uid.partition(_MARK)[0]
