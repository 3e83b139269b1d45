"""The preemptions that are under way, as one unit has to take them into account.

A pod binds only where it fits twice: as things are, and with the reservations that count against
it taken up. It preempts, and keeps its own reservation, by how things will be *after evictions*:
with those reservations taken up, and with the victims that have been named gone.

Only two kinds of those pods can change an answer about a node: the ones on that node, and the
ones elsewhere that a TOPOLOGY filter of the pod counts. So a transaction moves just the
first kind, and adds the second to the watched counts by arithmetic.
"""

from collections.abc import Collection, Hashable, Iterable

import msgspec
import numpy as np
from msgspec.structs import replace

from moorage.core.cache.row_memo import RowMemo
from moorage.core.columns.counts import NodeCounts
from moorage.core.columns.rows import Array, Values
from moorage.core.nodes.info import NodeInfo
from moorage.core.pods.pod import Pod
from moorage.core.policy.precedence import Precedence
from moorage.core.policy.under_way import QuotaKey
from moorage.core.state.changes import WakeKey
from moorage.core.state.cluster import Cluster
from moorage.core.state.transaction import Transaction
from moorage.wire.quantity import LARGEST


class Reservations(msgspec.Struct, gc=False):
    """Those that count against one unit, and the named victims. See `reservations_for`."""

    precedence: Precedence
    cluster: Cluster
    head: Pod  # the member that gives the unit its place in the queue
    gang: str | None
    is_holder: bool  # the unit has a reservation of its own
    # The cluster's pods that have a reservation, and its victims, unless all are assumed already.
    reserved: dict[str, Pod]
    evicting: dict[str, Pod]
    memos: dict[Hashable, RowMemo]  # those that the rest of a class cannot share
    # After `assume_all`, a mask of the nodes whose pods have not been moved yet.
    deferred: Array | None = None

    @property
    def differ_by_pod(self) -> bool:
        """Whether other pods of the same level may have to respect other reservations."""
        return self.is_holder or bool(self.head.gang)

    def as_holder(self) -> "Reservations":
        """As they will count once the unit has reservations of its own."""
        return self if self.is_holder else replace(self, is_holder=True, memos={})

    def assume_all(
        self, transaction: Transaction, needs: Iterable[tuple[str, int]], read: Iterable[WakeKey]
    ) -> "Reservations":
        """Bring about the state after evictions, for pods that need that much and read such counts.

        Such pods cannot tell it on a node that has no room for them either way, and where nothing
        moves that they count. So that node is deferred, until `assume_on` is called for it. The
        result, for use in the transaction, lists only the pods of deferred nodes.
        """
        assumed, nodes = replace(self, reserved={}, evicting={}, memos={}), self.cluster.nodes
        if not (self.reserved or self.evicting):
            return assumed
        under_way, chosen = self.precedence.under_way, self._slots(after_evictions=True)
        fits_now = fits_later = nodes.present.array
        for name, amount in needs:
            free = nodes.resource(name).free.array
            fits_now = fits_now & (free >= amount)
            fits_later = fits_later & (free - min(amount, LARGEST) >= self._sums(name, chosen))
        moved = fits_now | fits_later
        moved[under_way.rows[chosen & self._listed_under(read)]] = True
        transaction.assume(self._pods(chosen & moved[under_way.rows]))
        return replace(assumed, deferred=~moved)

    def assume_on(self, transaction: Transaction, node: NodeInfo) -> None:
        """Move the node's pods now, if `assume_all` has deferred that."""
        if self.deferred is not None and self.deferred[node.row]:
            transaction.assume(self.after_evictions_on(node))
            self.deferred[node.row] = False
            transaction.on_undo(self.deferred.__setitem__, node.row, True)

    def is_own(self, holder: Pod) -> bool:
        return holder.key == self.head.key or holder.gang == self.gang

    def counts(self, holder: Pod) -> bool:
        if self.is_own(holder):
            return False
        return self.precedence.reservation_counts(holder, self.head, self.is_holder)

    def all(self) -> list[Pod]:
        return self._pods(self._slots(after_evictions=False)) if self.reserved else []

    def on(self, node: NodeInfo) -> list[Pod]:
        if node.reserved and (self.reserved if self.deferred is None else self.deferred[node.row]):
            return list(filter(self.counts, node.reserved.values()))
        return []

    def on_other_nodes(self, watches: frozenset[WakeKey]) -> list[Pod]:
        """Those that a filter with these `watches` counts, wherever they are."""
        return self._watched(watches, after_evictions=False)

    def after_evictions_on(self, node: NodeInfo) -> list[Pod]:
        return [*node.evicting.values(), *self.on(node)]

    def after_evictions_on_other_nodes(self, watches: frozenset[WakeKey]) -> list[Pod]:
        return self._watched(watches, after_evictions=True)

    def assume_watched(
        self,
        transaction: Transaction,
        watches: frozenset[WakeKey],
        after_evictions: bool,
        but_on: Collection[NodeInfo] = (),
    ) -> bool:
        """Let the TOPOLOGY filters see the reservations taken up, and perhaps the victims gone.

        The pods on the nodes in `but_on` are left for the caller to move. Returns False if there
        was nothing to see.
        """
        if not self._may_be_watched(watches, after_evictions):
            return False
        under_way, chosen = self.precedence.under_way, self._slots(after_evictions)
        if but_on:
            elsewhere = np.ones(self.cluster.nodes.size, bool)
            elsewhere[[node.row for node in but_on]] = False
            chosen = chosen & elsewhere[under_way.rows]
        # The users of a claim have no sums to add to. They are few, and are really moved.
        if claims := [key for key in watches if not isinstance(key, NodeCounts)]:
            moved = chosen & self._listed_under(claims)
            transaction.assume(self._pods(moved))
            chosen = chosen & ~moved
        for counts in watches:
            if isinstance(counts, NodeCounts):
                slots, amounts = under_way.listed_under(counts)
                if len(slots):
                    transaction.shift(counts, under_way.rows[slots], amounts * chosen[slots])
        return True

    def shortage_after_evictions(
        self, node: NodeInfo, needs: Iterable[tuple[str, int]]
    ) -> dict[str, int]:
        """For each need that the node could not meet, its room less the need."""
        shortage, reserved = {}, self.on(node)
        for name, amount in needs:
            left = node.room(name) - amount
            # An outer transaction may have moved any of these pods already.
            for pod in reserved:
                if pod.key not in node.pods:
                    left -= pod.template.requests.amounts.get(name, 0)
            if left < 0:
                for pod in node.evicting.values():
                    if pod.key in node.pods:
                        left += pod.template.requests.amounts.get(name, 0)
                if left < 0:
                    shortage[name] = left
        return shortage

    def taken(self, name: str) -> Values:
        """For each row, how much of the resource the reservations take."""
        if not (self.reserved or self.deferred is not None):
            return 0
        return self._sums(name, self._slots(after_evictions=False))

    def quota_taken(self, namespace: str, name: str) -> int:
        """How much of the resource other non-preemptible pods of the namespace have reserved."""
        if not self.cluster.reserved:
            return 0
        under_way = self.precedence.under_way
        under_way.refresh()
        if self.is_holder:
            chosen = under_way.counting_against(self.head, self.gang, is_holder=True)
        else:  # unlike room, reserved quota is kept even from pods that outrank its holder
            chosen = under_way.held_by_others(self.head, self.gang)
        slots, amounts = under_way.listed_under(QuotaKey(namespace, name))
        return int(amounts[chosen[slots]].sum())

    def reserved_rows(self) -> Array:
        """A mask of the nodes that have some of the reservations."""
        if not (self.reserved or self.deferred is not None):
            return np.zeros(self.cluster.nodes.size, bool)
        return self._rows(self._slots(after_evictions=False))

    def ignored_rows(self) -> Array:
        """A mask of the nodes that have a reservation other than these."""
        listed = self._slots(after_evictions=False)
        return self._rows(self.precedence.under_way.is_reservation & ~listed)

    def _slots(self, after_evictions: bool) -> Array:
        """A mask of the slots of the reservations that count, and perhaps of the victims too."""
        under_way = self.precedence.under_way
        under_way.refresh()
        slots = under_way.counting_against(self.head, self.gang, self.is_holder)
        if after_evictions:
            slots = slots | under_way.is_victim
        return slots if self.deferred is None else slots & self.deferred[under_way.rows]

    def _rows(self, slots: Array) -> Array:
        mask = np.zeros(self.cluster.nodes.size, bool)
        mask[self.precedence.under_way.rows[slots]] = True
        return mask

    def _sums(self, name: str, chosen: Array) -> Array:
        under_way = self.precedence.under_way
        slots, amounts = under_way.listed_under(name)
        sums = np.zeros(self.cluster.nodes.size, amounts.dtype)
        np.add.at(sums, under_way.rows[slots], amounts * chosen[slots])
        return sums

    def _may_be_watched(self, watches: frozenset[WakeKey], after_evictions: bool) -> bool:
        if not (watches and (self.reserved or (after_evictions and self.evicting))):
            return False
        self.precedence.under_way.refresh()
        return self.precedence.under_way.lists_any(watches)

    def _watched(self, watches: frozenset[WakeKey], after_evictions: bool) -> list[Pod]:
        if not self._may_be_watched(watches, after_evictions):
            return []
        return self._pods(self._slots(after_evictions) & self._listed_under(watches))

    def _listed_under(self, keys: Iterable[WakeKey]) -> Array:
        under_way = self.precedence.under_way
        mask = np.zeros(len(under_way.rows), bool)
        for key in keys:
            mask[under_way.listed_under(key)[0]] = True
        return mask

    def _pods(self, slots: Array) -> list[Pod]:
        pods: list[Pod] = self.precedence.under_way.pods[slots].tolist()
        return pods


def reservations_for(precedence: Precedence, pod: Pod) -> Reservations:
    """For the unit that the pod belongs to."""
    cluster = precedence.cluster
    head, gang_key, is_holder = pod, None, pod.reservation is not None
    if pod.gang and (gang := cluster.gangs.below_minimum(pod.gang)):
        head, gang_key, is_holder = precedence.head(pod), pod.gang, bool(gang.reserved)
    return Reservations(
        precedence, cluster, head, gang_key, is_holder, cluster.reserved, cluster.evicting, {}
    )
