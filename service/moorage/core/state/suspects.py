"""The nodes on which several pods have lately failed to start."""

from typing import NamedTuple

from moorage.core.state.changes import OBJECTS, Changes
from moorage.core.state.timers import TimerKind, Timers

_PODS = 3
_WINDOW_US = 5 * 60 * 1_000_000


class FailedBind(NamedTuple):
    arrival: int  # the pod's, which no other pod shares
    time_us: int


class SuspectNodes:
    """Nodes are known by name here, so one that is deleted and added again is still suspect."""

    def __init__(self, timers: Timers, changes: Changes) -> None:
        self._timers, self._changes = timers, changes
        # By node: the last failure of each of the last few pods, oldest first.
        self.failures: dict[str, tuple[FailedBind, ...]] = {}
        self.names: set[str] = set()

    def note(self, node: str, failure: FailedBind) -> None:
        others = [each for each in self.failures.get(node, ()) if each.arrival != failure.arrival]
        self.set_failures(node, (*others, failure)[-_PODS:])

    def forget_old(self, node: str, now_us: int) -> None:
        recent = [each for each in self.failures[node] if now_us < each.time_us + _WINDOW_US]
        self.set_failures(node, tuple(recent))

    def set_failures(self, node: str, failures: tuple[FailedBind, ...]) -> None:
        if failures:
            self.failures[node] = failures
            self._timers.set(TimerKind.FAILED_BIND, node, failures[0].time_us + _WINDOW_US)
        else:
            del self.failures[node]
        if (len(failures) == _PODS) != (node in self.names):
            self.names ^= {node}
            # No pod fits where it did not, but a gang may now be laid out so that all of it does.
            self._changes.notify(OBJECTS)
