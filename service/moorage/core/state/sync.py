"""A full listing between SYNC_BEGIN and SYNC_END, and what has to be said again after it."""

from collections.abc import Iterator

import msgspec

from moorage.core.model.stored_names import SYNC_NAMES
from moorage.core.pods.pod import Pod
from moorage.core.state.cluster import Cluster
from moorage.wire import objects as wire
from moorage.wire.events import REJECTED, REPORT, UPSERTS, Event

LIMIT_US = 5 * 60 * 1_000_000


class Sync(msgspec.Struct, rename=SYNC_NAMES.__getitem__, forbid_unknown_fields=True):
    """A listing that is open. No pod is scheduled until it ends."""

    kinds: tuple[str, ...]  # those to delete from; all if empty
    since_us: int
    active_us: int  # the time of its last event, by which rules 1 and 2 closed it
    listed: dict[str, set[str]] = msgspec.field(default_factory=dict)
    unplaced: set[str] = msgspec.field(default_factory=set)  # pods listed without a node
    spoiled: bool = False  # a record could not be identified, so nothing is deleted
    id: str = ""

    @property
    def deadline_us(self) -> int:
        return self.since_us + LIMIT_US

    def note(self, event: Event) -> None:
        subject = event.object
        if subject is None:
            self.spoiled |= event.type == REJECTED
        elif event.type in (*UPSERTS, REPORT, REJECTED):
            self.listed.setdefault(subject.kind, set()).add(subject.key)
            if isinstance(subject, wire.Pod):
                if subject.spec.node_name:
                    self.unplaced.discard(subject.key)
                elif event.type in UPSERTS:
                    self.unplaced.add(subject.key)

    def deletes(self, kind: str) -> bool:
        return not self.spoiled and (kind in self.kinds or not self.kinds)

    def unlisted(self, cluster: Cluster) -> Iterator[tuple[str, str]]:
        for kind in wire.KINDS:
            if self.deletes(kind):
                known = cluster.pods if kind == "Pod" else cluster.objects[kind]
                listed = self.listed.get(kind, set())
                yield from [(kind, key) for key in known if key not in listed]

    def unanswered(self, cluster: Cluster) -> list[Pod]:
        """The pods whose bind, preempt or hold the orchestrator may have missed."""
        listed = filter(None, map(cluster.pods.get, sorted(self.unplaced)))
        bound = [pod for pod in listed if pod.bind_stands]
        return [*bound, *cluster.reserved.values(), *cluster.holds.pods()]

    def set_aside(self, cluster: Cluster) -> list[Pod]:
        """The listed pods that the core has failed on. The cause may have gone since."""
        listed = filter(None, map(cluster.pods.get, self.unplaced))
        return sorted((pod for pod in listed if pod.set_aside), key=lambda pod: pod.arrival)
