"""The preemptions that are under way, as one unit has to take them into account.

A pod binds only where it fits twice: as things are, and with the reservations that count against
it taken up. It preempts, and keeps its own reservation, by how things will be *after evictions*:
with those reservations taken up, and with the victims that have been named gone.

Only two kinds of those pods can change an answer about a node: the ones on that node, and the
ones elsewhere that a TOPOLOGY filter of the pod counts. So a transaction moves just these.
"""

from collections.abc import Hashable

import msgspec
from msgspec.structs import replace

from moorage.core.cache.row_memo import RowMemo
from moorage.core.nodes.info import NodeInfo
from moorage.core.pods.pod import Pod
from moorage.core.policy.precedence import Precedence
from moorage.core.state.changes import WakeKey
from moorage.core.state.cluster import Cluster
from moorage.core.state.transaction import Transaction


class Reservations(msgspec.Struct, gc=False):
    """Lists the pods that a transaction has to `assume` for one unit. See `reservations_for`."""

    precedence: Precedence
    cluster: Cluster
    head: Pod  # the member that gives the unit its place in the queue
    gang: str | None
    is_holder: bool  # the unit has a reservation of its own
    # The cluster's pods that have a reservation, and its victims, unless all are assumed already.
    reserved: dict[str, Pod]
    evicting: dict[str, Pod]
    memos: dict[Hashable, RowMemo]  # those that the rest of a class cannot share

    @property
    def differ_by_pod(self) -> bool:
        """Whether other pods of the same level may have to respect other reservations."""
        return self.is_holder or bool(self.head.gang)

    def as_holder(self) -> "Reservations":
        """As they will count once the unit has reservations of its own."""
        return self if self.is_holder else replace(self, is_holder=True, memos={})

    def assume_all(self, transaction: Transaction) -> "Reservations":
        """Bring about the state after evictions. The result, for use there, lists no more pods."""
        transaction.assume([*self.evicting.values(), *self.all()])
        return replace(self, reserved={}, evicting={}, memos={})

    def is_own(self, holder: Pod) -> bool:
        return holder.key == self.head.key or holder.gang == self.gang

    def counts(self, holder: Pod) -> bool:
        if self.is_own(holder):
            return False
        return self.precedence.reservation_counts(holder, self.head, self.is_holder)

    def all(self) -> list[Pod]:
        return list(filter(self.counts, self.reserved.values()))

    def on(self, node: NodeInfo) -> list[Pod]:
        return list(filter(self.counts, node.reserved.values())) if self.reserved else []

    def on_other_nodes(self, watches: frozenset[WakeKey]) -> list[Pod]:
        """Those that a filter with these `watches` counts, wherever they are."""
        return list(filter(self.counts, self._watched(self.reserved, watches)))

    def after_evictions_on(self, node: NodeInfo) -> list[Pod]:
        return [*node.evicting.values(), *self.on(node)]

    def after_evictions_on_other_nodes(self, watches: frozenset[WakeKey]) -> list[Pod]:
        return [*self._watched(self.evicting, watches), *self.on_other_nodes(watches)]

    def _watched(self, pods: dict[str, Pod], watches: frozenset[WakeKey]) -> list[Pod]:
        if not watches:
            return []
        touched_by = self.cluster.occupancy.touched_by
        return [pod for pod in pods.values() if not watches.isdisjoint(touched_by(pod))]


def reservations_for(precedence: Precedence, pod: Pod) -> Reservations:
    """For the unit that the pod belongs to."""
    cluster = precedence.cluster
    head, gang_key, is_holder = pod, None, pod.reservation is not None
    if pod.gang and (gang := cluster.gangs.below_minimum(pod.gang)):
        head, gang_key, is_holder = precedence.head(pod), pod.gang, bool(gang.reserved)
    return Reservations(
        precedence, cluster, head, gang_key, is_holder, cluster.reserved, cluster.evicting, {}
    )
