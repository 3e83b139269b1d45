"""The preemptions that are under way, as one unit has to take them into account.

A pod binds only where it fits twice: as things are, and with the reservations that count against
it taken up. It preempts, and keeps its own reservation, by how things will be *after evictions*:
with those reservations taken up, and with the victims that have been named gone.

Only two kinds of those pods can change an answer about a node: the ones on that node, and the
ones elsewhere that a TOPOLOGY filter of the pod counts. So a transaction moves just the
first kind, and adds the second to the watched counts by arithmetic.
"""

from collections.abc import Collection, Hashable, Iterable, Mapping

import msgspec
import numpy as np
from msgspec.structs import replace

from moorage.core.cache.row_memo import RowMemo
from moorage.core.columns.counts import NodeCounts
from moorage.core.columns.rows import Array, Values
from moorage.core.nodes.info import NodeInfo
from moorage.core.pods.pod import Pod
from moorage.core.policy.holds import OwnPods, StandingHold
from moorage.core.policy.levels import Contender, Level, outranks
from moorage.core.policy.precedence import Precedence
from moorage.core.policy.under_way import LimitKey, QuotaKey
from moorage.core.state.changes import WakeKey
from moorage.core.state.cluster import Cluster
from moorage.core.state.sharing.amounts import requested
from moorage.core.state.sharing.queue import Queue
from moorage.core.state.transaction import Transaction
from moorage.wire.quantity import LARGEST


class Reservations(msgspec.Struct, gc=False):
    """Those that count against one unit, and the named victims. See `reservations_for`."""

    precedence: Precedence
    cluster: Cluster
    head: Pod  # the member that gives the unit its place in the queue
    place: int
    level: Level  # the head's
    gang: str | None
    is_holder: bool  # the unit has a reservation of its own
    # The cluster's pods that have a reservation, and its victims, unless all are assumed already.
    reserved: dict[str, Pod]
    evicting: dict[str, Pod]
    memos: dict[Hashable, RowMemo]  # those that the rest of a class cannot share
    # After `assume_all`, a mask of the nodes whose pods have not been moved yet.
    deferred: Array | None = None
    victims_are_gone: bool = False  # limits are then judged as they will be after evictions
    on_own_nodes: bool = False  # the unit is tried only on the nodes that it has reserved
    heeds_holds: bool = False
    # Set while a hold is planned: what counts against each limit, in place of some reservations.
    taken_under: Mapping[LimitKey, int] | None = None

    @property
    def differ_by_pod(self) -> bool:
        """Whether other pods of the same level may have to respect other reservations."""
        return self.is_holder or bool(self.head.gang)

    @property
    def contender(self) -> Contender:
        return Contender(self.head, self.place, self.level, self.is_holder, self.on_own_nodes)

    def as_holder(self) -> "Reservations":
        """As they count on the unit's own nodes, once it has reservations."""
        if self.is_holder and not self.cluster.ledger.is_used:
            return self
        return replace(self, is_holder=True, on_own_nodes=True, heeds_holds=False, memos={})

    def after_evictions(self) -> "Reservations":
        return replace(self, victims_are_gone=True) if self.cluster.ledger.is_used else self

    def assume_all(
        self, transaction: Transaction, needs: Iterable[tuple[str, int]], read: Iterable[WakeKey]
    ) -> "Reservations":
        """Bring about the state after evictions, for pods that need that much and read such counts.

        Such pods cannot tell it on a node that has no room for them either way, and where nothing
        moves that they count. So that node is deferred, until `assume_on` is called for it. The
        result, for use in the transaction, lists only the pods of deferred nodes.
        """
        assumed = replace(self, reserved={}, evicting={}, memos={}, victims_are_gone=True)
        nodes = self.cluster.nodes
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
        precedence = self.precedence
        standing = precedence.standing(precedence.head(holder))
        return bool(precedence.standing_counts(standing, self.contender))

    def hold_stands(self, hold: StandingHold) -> bool:
        """Whether it takes room from the unit."""
        if self.is_own(hold.first) or self.head.key in hold.classes:
            return False
        standing = hold.standing or self.precedence.standing(self.precedence.head(hold.first))
        _, priority, leaf, borrowing = standing
        return not outranks(self.level, leaf, priority, borrowing)

    def own_nodes(self) -> set[str]:
        """The names of those that the unit has reserved or holds."""
        keys = [self.head.key] if self.gang is None else self.precedence.party(self.gang)
        pods = [
            pod for pod in map(self.cluster.pods.__getitem__, keys) if pod.reservation or pod.hold
        ]
        return {pod.hold.node if pod.hold else pod.intended_node for pod in pods}

    def own_pods(self) -> OwnPods:
        """Not its gang's further members: their reservations will stand once it has started."""
        cluster, keys = self.cluster, [self.head.key] if self.is_holder else []
        party: Collection[str] = (self.head.key,)
        if self.gang is not None:
            party = self.precedence.party(self.gang)
            keys = [key for key in cluster.gangs.by_key[self.gang].reserved if key in party]
        reserved = list(filter(None, map(cluster.reserved.get, keys)))
        return OwnPods(party, requested(reserved))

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
            chosen = under_way.counting_against(self.contender, self.gang)
        else:  # unlike room, reserved quota is kept even from pods that outrank its holder
            chosen = under_way.held_by_others(self.head, self.gang)
        slots, amounts = under_way.listed_under(QuotaKey(namespace, name))
        return int(amounts[chosen[slots]].sum())

    def limit_taken(self, queue: Queue, name: str) -> int:
        """How much of the resource the reservations take in and below the queue."""
        if self.taken_under is not None:
            return self.taken_under.get(LimitKey(queue, name), 0)
        if name not in queue.reserved:
            return 0
        under_way = self.precedence.under_way
        under_way.refresh()
        chosen = under_way.counting_against(self.contender, self.gang)
        slots, amounts = under_way.listed_under(LimitKey(queue, name))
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
        slots = under_way.counting_against(self.contender, self.gang)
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
    if pod.gang and precedence.is_in_party(pod):
        reserved, party = cluster.gangs.by_key[pod.gang].reserved, precedence.party(pod.gang)
        head, gang_key = precedence.head(pod), pod.gang
        is_holder = any(key in party for key in reserved)
    place, level = precedence.order(head), precedence.level(head)
    reserved_pods, evicting = cluster.reserved, cluster.evicting
    reservations = Reservations(
        precedence, cluster, head, place, level, gang_key, is_holder, reserved_pods, evicting, {}
    )
    if cluster.holds.by_leaf:
        reservations.heeds_holds = True
    return reservations
