"""What a pod's record forgets about its attempt, noted for the `attempts` table.

A record says when the pod last began to wait and when it came to its present node, and goes with
the pod. So it is noted here just before one of those times is overwritten, and as the attempt ends.
No decision reads this.
"""

from collections import deque
from collections.abc import Container
from typing import Literal

import msgspec
from msgspec.structs import replace

from moorage.core.pods.pod import Pod
from moorage.core.state.sharing.names import QueueNames
from moorage.wire import objects as wire
from moorage.wire.decisions import Preempt
from moorage.wire.events import Event

Outcome = Literal["succeeded", "evicted", "node_lost", "failed", "replaced", "dropped", "deleted"]


class Note(msgspec.Struct, gc=False):
    pod: Pod
    queue: str | None
    outcome: Outcome | None = None
    ended_us: int = 0
    end_event: int | None = None
    reason: str = ""
    evicted_by: str | None = None
    evict_seq: int | None = None


class AttemptJournal:
    """The notes of every cycle after `since`. Past `MOST_NOTES`, the oldest cycles are dropped."""

    MOST_NOTES = 60_000  # each keeps about 1 kB alive

    def __init__(self, names: QueueNames, nodes: Container[str], since: int) -> None:
        self.since, self.size = since, 0
        self.is_bounded = True
        self.event, self.position = Event(), 0  # the one that is being applied
        self._names, self._nodes = names, nodes
        self._cycles: deque[tuple[int, list[Note]]] = deque()
        self._open: list[Note] = []

    def see(self, old: Pod | None, new: Pod | None, now_us: int) -> None:
        """Call it before a record is replaced."""
        if old is None:
            if new and new.finished:
                self._end(new, new, now_us, has_lost_node=False)
        elif old.finished:
            return
        elif new is None or new.finished:
            self._end(old, new, now_us, bool(old.node) and old.node not in self._nodes)
        elif old.since_us != new.since_us or (old.node and old.node != new.node):
            self._open.append(Note(old, self._names.name_of(old)))
        elif new.node and not old.node and new.bound_us is None:
            self.see_early_start(new, now_us)

    def see_early_start(self, pod: Pod, now_us: int) -> None:
        """Under rules 1 and 2, a record does not say when its pod was bound."""
        self._open.append(Note(replace(pod, bound_us=now_us), self._names.name_of(pod)))

    def see_victim(self, pod: Pod, decision: Preempt) -> None:
        marked, queue = replace(pod, evicting=True), self._names.name_of(pod)
        self._open.append(Note(marked, queue, evicted_by=decision.pod, evict_seq=decision.seq))

    def close_cycle(self, cycle: int) -> None:
        if self._open:
            self._cycles.append((cycle, self._open))
            self.size += len(self._open)
            self._open = []
            while self.is_bounded and self.size > self.MOST_NOTES:
                self.forget_through(self._cycles[0][0])

    def cycles(self) -> list[tuple[int, list[Note]]]:
        return list(self._cycles)

    def forget_through(self, cycle: int) -> list[list[Note]]:
        """Returns those cycles' notes, for a caller who would free them a few at a time."""
        self.since, forgotten = max(self.since, cycle), []
        while self._cycles and self._cycles[0][0] <= cycle:
            forgotten.append(self._cycles.popleft()[1])
            self.size -= len(forgotten[-1])
        return forgotten

    def _end(self, pod: Pod, finished: Pod | None, now_us: int, has_lost_node: bool) -> None:
        """`pod` is its last record before the end, since a final event may leave much out."""
        event, subject = self.event, self.event.object
        phase = _own_end(pod, finished, event)
        is_replaced = not finished and subject is not None and event.type != "DELETED"
        outcome: Outcome
        if phase == "Succeeded":
            outcome = "succeeded"
        elif pod.evicting:
            outcome = "evicted"
        elif has_lost_node:
            outcome = "node_lost"
        elif phase == "Failed":
            outcome = "failed"
        elif is_replaced:
            outcome = "replaced"
        else:
            outcome = "dropped" if subject is None else "deleted"
        if finished and finished.uid and not pod.uid:
            pod = replace(pod, uid=finished.uid)
        reason = "" if is_replaced else event.reason  # or it is about the next pod of that name
        queue = self._names.name_of(pod)
        self._open.append(Note(pod, queue, outcome, now_us, self.position, reason))


def _own_end(pod: Pod, finished: Pod | None, event: Event) -> str:
    """The final phase, if the pod came to one by itself."""
    # Kubernetes and Nomad give one to a pod that they stop too, by how it exited.
    if pod.terminating or (finished and finished.terminating):
        return ""
    if event.type == "DELETED":  # which keeps no status, so the Kubernetes adapter says it here
        return event.reason.partition(",")[0]
    subject = event.object
    return subject.status.phase if finished and type(subject) is wire.Pod and subject.status else ""
