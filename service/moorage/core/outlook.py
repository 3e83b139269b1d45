"""How one pod sees the preemptions that are under way.

A pod binds only where it fits both as things are and with the reservations that it can see taken
up. It preempts, and keeps its reservation, by the future: marked victims gone as well.

Only two kinds of those pods can change an answer about a node: the ones on that node, and the
ones that a check of the pod counts across nodes. So trials move just these.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator

from moorage.core.changes import Topic
from moorage.core.cluster import Cluster
from moorage.core.nodes import Host
from moorage.core.occupancy import Trial
from moorage.core.pod import Pod, priority_at
from moorage.wire.quantity import format_amount, in_units, thousandths


class Outlook:
    __slots__ = ("_cluster", "_gang", "_key", "applied", "holds", "memos", "turn")

    def __init__(self, cluster: Cluster, pod: Pod, holds: bool | None = None) -> None:
        self._cluster, self._key = cluster, pod.key
        self.turn = cluster.turn_of(pod)
        gang = cluster.gangs.gathering(pod.gang)
        self._gang = pod.gang if gang else None
        self.holds = bool(gang.reserved if gang else pod.reservation) if holds is None else holds
        self.applied = False  # a gang's trial has already made all of the future real
        self.memos: dict[Hashable, object] = {}  # what cannot be shared with the rest of a class

    def sees(self, other: Pod) -> bool:
        if other.key == self._key or other.gang == self._gang:
            return False
        turn = self._cluster.turn_of(other)
        return turn < self.turn if self.holds else priority_at(turn) >= priority_at(self.turn)

    def reserved_on(self, host: Host) -> list[Pod]:
        return [] if self.applied else list(filter(self.sees, host.reserved.values()))

    def take_up(self, trial: Trial, pods: Iterable[Pod]) -> None:
        for pod in pods:
            if pod.reservation:
                trial.add(pod, self._cluster.nodes.hosts[pod.reservation.node])
            else:
                trial.remove(pod, self._cluster.nodes.hosts[pod.node])

    def future_of(self, host: Host) -> list[Pod]:
        return [*host.marked.values(), *self.reserved_on(host)]

    def reserved_afar(self, watches: frozenset[Topic]) -> list[Pod]:
        if not watches or self.applied:
            return []
        return list(filter(self.sees, self._counted(self._cluster.reserved, watches)))

    def future_afar(self, watches: frozenset[Topic]) -> list[Pod]:
        if not watches or self.applied:
            return []
        return [*self._counted(self._cluster.marked, watches), *self.reserved_afar(watches)]

    def whole_future(self) -> list[Pod]:
        return [*self._cluster.marked.values(), *filter(self.sees, self._cluster.reserved.values())]

    def over_quota(self, pod: Pod, beside: Counter[str] | None = None) -> str:
        """Why a non-preemptible pod has to wait, if it does. `beside` is its gang's use so far."""
        cluster = self._cluster
        quotas = cluster.config.preemption.non_preemptible_quota
        quota = quotas.get(pod.namespace, quotas.get("*"))
        if not quota or not pod.protected:
            return ""
        used = cluster.protected_use.get(pod.namespace, Counter()) + (beside or Counter())
        for other in cluster.reserved.values():
            # Unlike room, quota is held against higher priorities too.
            own = other.key == self._key or other.gang == self._gang
            counted = self.sees(other) if self.holds else not own
            if counted and other.protected and other.namespace == pod.namespace:
                used.update(other.template.demand.requests)
        for name in sorted(quota):
            limit = in_units(name, thousandths(quota[name]))
            wanted = pod.template.demand.requests.get(name, 0)
            if used[name] + wanted > limit:
                allowed, taken, asked = (
                    format_amount(name, n) for n in (limit, used[name], wanted)
                )
                return (
                    f"nonPreemptibleQuota of namespace {pod.namespace} allows {allowed} {name}: "
                    f"{taken} in use, {asked} more asked"
                )
        return ""

    def _counted(self, pods: dict[str, Pod], watches: frozenset[Topic]) -> Iterator[Pod]:
        touched_by = self._cluster.occupancy.touched_by
        return (pod for pod in pods.values() if not watches.isdisjoint(touched_by(pod)))
