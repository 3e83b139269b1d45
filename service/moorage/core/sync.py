"""A full listing between SYNC_BEGIN and SYNC_END, and what has to be said again after it."""

from collections.abc import Iterator

import msgspec

from moorage.core.cluster import Cluster
from moorage.core.pod import Pod
from moorage.wire.objects import KINDS

IDLE_LIMIT_US = 5 * 60 * 1_000_000


class Sync(msgspec.Struct):
    kinds: tuple[str, ...]  # those to delete from; all if empty
    since_us: int
    active_us: int
    listed: dict[str, set[str]] = msgspec.field(default_factory=dict)
    unplaced: set[str] = msgspec.field(default_factory=set)  # pods listed without a node
    spoiled: bool = False  # a record could not be identified, so nothing is deleted

    def unlisted(self, cluster: Cluster) -> Iterator[tuple[str, str]]:
        for kind in KINDS:
            if not self.spoiled and (kind in self.kinds or not self.kinds):
                known = cluster.pods if kind == "Pod" else cluster.objects[kind]
                listed = self.listed.get(kind, set())
                yield from [(kind, key) for key in known if key not in listed]

    def unanswered(self, cluster: Cluster) -> list[Pod]:
        """The pods whose bind or preempt the orchestrator may have missed."""
        listed = filter(None, map(cluster.pods.get, sorted(self.unplaced)))
        return [*(pod for pod in listed if pod.bind_stands), *cluster.reserved.values()]

    def set_aside(self, cluster: Cluster) -> list[Pod]:
        """The listed pods that the core has failed on. The cause may have gone since."""
        listed = filter(None, map(cluster.pods.get, self.unplaced))
        return sorted((pod for pod in listed if pod.set_aside), key=lambda pod: pod.arrival)


def remaining_victims(cluster: Cluster, pod: Pod) -> list[Pod]:
    """Its own, and any on its node whose preemptor has gone, since it may be counting on them."""
    if pod.reservation is None:
        return []
    host = cluster.nodes.hosts[pod.reservation.node]
    own = pod.reservation.victims
    claimed = {
        order
        for other in host.reserved.values()
        if other.reservation and other.key != pod.key
        for order in other.reservation.victims
    }
    victims = [
        each
        for each in host.marked.values()
        if each.bound_order in own or each.bound_order not in claimed
    ]
    return sorted(victims, key=lambda each: each.importance)
