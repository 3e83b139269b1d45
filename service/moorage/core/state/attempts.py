"""The attempts that are over: pods that have finished, and uids that have ended."""

from collections.abc import Mapping
from hashlib import blake2b
from itertools import islice
from operator import attrgetter

from moorage.core.pods.pod import Pod
from moorage.core.state.ordered import OrderedKeys


class PastAttempts:
    """Both are bounded, and the oldest go first."""

    MOST_FINISHED = 200_000
    LEAST_ENDED = 200_000

    def __init__(self, pods: Mapping[str, Pod]) -> None:
        self.finished: OrderedKeys[tuple[int, int]] = OrderedKeys(
            pods, attrgetter("finished_at", "arrival")
        )
        # Digests, oldest first, so that the size does not depend on how long the names are.
        self.ended: dict[int, None] = {}

    def has_ended(self, key: str, uid: str) -> bool:
        return bool(uid and self.ended) and _digest(key, uid) in self.ended

    def end(self, key: str, uid: str) -> None:
        if uid:
            self.ended[_digest(key, uid)] = None
            # A dict is slow to shorten from the front, so many are forgotten at once.
            if (excess := len(self.ended) - self.LEAST_ENDED) > self.LEAST_ENDED // 16:
                self.ended = dict.fromkeys(islice(self.ended, excess, None))

    def revive(self, key: str, uid: str) -> None:
        self.ended.pop(_digest(key, uid), None)


def _digest(key: str, uid: str) -> int:
    """Snapshots store these, so the function must never change."""
    return int.from_bytes(blake2b(f"{key}\0{uid}".encode(), digest_size=8).digest(), "big")
