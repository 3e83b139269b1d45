"""The pods that have a hold, and the ends of the bound pods that holds wait for."""

from bisect import bisect_left, insort
from collections.abc import Iterator

from msgspec.structs import replace

from moorage.core.model.clock import LATEST_US, SECOND_US
from moorage.core.pods.pod import HeldRoom, Pod
from moorage.core.state.changes import Changes
from moorage.wire.config import Config
from moorage.wire.durations import seconds


def patience_end_us(hold: HeldRoom, config: Config) -> int:
    since_us = hold.taken_us if hold.until_us is None else hold.until_us
    return min(since_us + seconds(config.holds.patience) * SECOND_US, LATEST_US)


class Holds:
    """Each leaf has at most one. The outside's is under the name ""."""

    def __init__(self, changes: Changes) -> None:
        self._changes = changes
        self.by_leaf: dict[str, dict[str, Pod]] = {}

    def index(self, pod: Pod, leaf: str, present: bool) -> None:
        self._changes.changed_holds.add(leaf)
        if present:
            self.by_leaf.setdefault(leaf, {})[pod.key] = pod
            return
        del self.by_leaf[leaf][pod.key]
        if not self.by_leaf[leaf]:
            del self.by_leaf[leaf]
            self._changes.hold_ended(leaf)

    def of(self, leaf: str) -> HeldRoom | None:
        """That of any one of its pods."""
        pods = self.by_leaf.get(leaf)
        return next(reversed(pods.values())).hold if pods else None

    def pods(self) -> Iterator[Pod]:
        return (pod for pods in self.by_leaf.values() for pod in pods.values())

    def keeping_prefixes(self, old: Pod, new: Pod) -> Pod:
        """A bound pod's new record, which stays in and out of the same holds' prefixes.

        Otherwise a start time that is reported a second after the bind could end a hold.
        """
        if not self.by_leaf or old.end_us == new.end_us:
            return new
        seqs = [hold.seq for hold in map(self.of, self.by_leaf) if hold]
        oldest, newest = min(seqs), max(seqs)
        kept = [each for each in old.earlier_ends if each[0] >= oldest]
        if not (kept and kept[-1][0] >= newest):
            kept.append((newest, old.end_us))
        return replace(new, earlier_ends=tuple(kept))


class Ends:
    """The bound pods that may end, by end, and among equals the last bound first."""

    def __init__(self) -> None:
        self.in_order: list[tuple[int, int, str]] = []
        self.changed: dict[str, None] = {}  # those that had another end when some hold was taken

    def index(self, pod: Pod, present: bool) -> None:
        if pod.earlier_ends and present:
            self.changed[pod.key] = None
        else:
            self.changed.pop(pod.key, None)
        if (end_us := pod.end_us) is not None:
            entry = (end_us, -pod.bound_order, pod.key)
            if present:
                insort(self.in_order, entry)
            else:
                del self.in_order[bisect_left(self.in_order, entry)]
