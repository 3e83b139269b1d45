"""The attempts that are over: pods that have finished, and uids that have ended."""

from collections.abc import Mapping
from hashlib import blake2b
from itertools import islice
from operator import attrgetter
from typing import TypeVar

from moorage.core.pods.pod import Pod
from moorage.core.state.ordered import OrderedKeys

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


class PastAttempts:
    """Each record is bounded, and the oldest go first."""

    MOST_FINISHED = 200_000
    LEAST_ENDED = 200_000

    def __init__(self, pods: Mapping[str, Pod]) -> None:
        self.finished: OrderedKeys[tuple[int, int]] = OrderedKeys(
            pods, attrgetter("finished_at", "arrival")
        )
        # Digests, oldest first, so that the size does not depend on how long the names are.
        self.ended: dict[int, None] = {}
        # By key: the uid of a pod that a sync left out. It ends if another uid takes its name.
        self.left_out: dict[str, str] = {}

    def has_ended(self, key: str, uid: str) -> bool:
        return bool(uid and self.ended) and _digest(key, uid) in self.ended

    def end(self, key: str, uid: str) -> None:
        if uid:
            self.ended[_digest(key, uid)] = None
            self._forget_oldest(self.ended)

    def leave_out(self, key: str, uid: str) -> None:
        if uid:
            self.left_out[key] = uid
            self._forget_oldest(self.left_out)

    def take_name(self, key: str, uid: str) -> None:
        if uid and (earlier := self.left_out.pop(key, uid)) != uid:
            self.end(key, earlier)

    def revive(self, key: str, uid: str) -> None:
        self.ended.pop(_digest(key, uid), None)

    def _forget_oldest(self, entries: dict[_Key, _Value]) -> None:
        """A dict is slow to shorten from the front, so many entries are forgotten at once."""
        excess = len(entries) - self.LEAST_ENDED
        if excess > self.LEAST_ENDED // 16:
            for key in list(islice(entries, excess)):
                del entries[key]


def _digest(key: str, uid: str) -> int:
    """Snapshots store these, so the function must never change."""
    return int.from_bytes(blake2b(f"{key}\0{uid}".encode(), digest_size=8).digest(), "big")
