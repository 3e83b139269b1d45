"""Finding a unit's hold: where it would go, once as few pods as will do have ended.

Arithmetic on room gives a length that no shorter prefix can beat. From there the prefixes are
really tried, which nearly always takes one trial.
"""

from bisect import bisect_left
from collections.abc import Iterator
from math import inf
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from moorage.core.columns.rows import Array
from moorage.core.model.requests import Amounts
from moorage.core.nodes.info import NodeInfo
from moorage.core.placement.beside_holds import settle_held_claims
from moorage.core.placement.context import PodContext
from moorage.core.placement.given_nodes import Placement
from moorage.core.pods.pod import Pod
from moorage.core.policy.holds import NOBODY
from moorage.core.policy.queue_limits import Overrun
from moorage.core.policy.under_way import LimitKey
from moorage.core.scheduling.cleared import ClearedRoom
from moorage.core.scheduling.ever_passing import ever_passing
from moorage.core.scheduling.fit import arrangement
from moorage.core.scheduling.placer import least_needs_and_reads
from moorage.core.scheduling.room import Replicas, replicas_in
from moorage.core.scheduling.unit import Unit
from moorage.core.state.sharing.amounts import requested
from moorage.core.state.sharing.queue import Limits, Queue
from moorage.core.state.transaction import Transaction

# Lengths are tried one by one for this many members in all, or this many lengths if that is more.
# Beyond that a longer prefix is taken to serve if a shorter one does.
MEMBERS_TRIED, LENGTHS_ALWAYS_TRIED = 256, 8
_MOST_GROUPS_WEIGHED = 16


class Holding(NamedTuple):
    """The unit is to take a hold."""

    placements: list[Placement]
    last_to_end: Pod | None


def unit_to_hold_for(unit: Unit) -> Unit | None:
    """The members that would have a hold, if they have waited for long enough and are able to."""
    reservations = unit.reservations
    cluster = reservations.cluster
    assigned = cluster.ledger.assignments.get(reservations.head.key)
    if not (assigned and assigned.may_hold) or reservations.is_holder:
        return None
    members = unit.members
    if unit.gang:
        members = [
            each for each in members if each.pod.key in cluster.ledger.gangs[unit.gang].lacking
        ]
    if len(members) < unit.needed or any(each.blocker or _backs_off(each.pod) for each in members):
        return None
    return replace(unit, members=members)


def find_hold(unit: Unit, cleared: ClearedRoom) -> Holding | None:
    cluster, leaf = unit.reservations.cluster, unit.leaf
    if (leaf.name if leaf else "") in cluster.holds.by_leaf or not (held := unit_to_hold_for(unit)):
        return None
    cleared.refresh()
    if lasting_overrun(held, requested(each.pod for each in held.members)):
        return None
    prefixes = _Prefixes(held, cleared)
    return prefixes.shortest() if prefixes.any_might_serve() else None


def lasting_overrun(unit: Unit, total: Amounts) -> Overrun | None:
    return first_lasting_overrun(unit.limits, total, unit.reservations.precedence.holds.held_under)


def first_lasting_overrun(
    limits: Limits, total: Amounts, held_under: dict[Queue, Amounts]
) -> Overrun | None:
    """A limit that would be passed even once every pod that can end has ended."""
    for queue in limits:
        for name, limit in queue.limit.items():
            parts = queue.lasting, queue.reserved, held_under.get(queue, {})
            left = limit - sum([each.get(name, 0) for each in parts])
            if total.get(name, 0) > max(left, 0):
                return Overrun(queue, name, total[name], left)
    return None


class _Tally:
    """For one group of like members: whether some domain has room for them all yet."""

    def __init__(self, group: Replicas, rows: Array, codes: Array, cleared: ClearedRoom) -> None:
        self._group, self._count = group, len(group.keys)
        self._codes = codes * rows
        self._most = 1 if group.first.exclusive_in else self._count
        self.might_have_room = self._sums(group.copies(cleared.cleared)).max() >= self._count
        self._copies = np.minimum(group.copies(cleared.soon), self._most) * (self._codes > 0)
        self._by_domain = self._sums(self._copies)
        self.has_room = bool(self._by_domain.max() >= self._count)

    def note(self, row: int, room: Amounts) -> None:
        if code := self._codes.item(row):
            copies = min([self._most, *[room[name] // n for name, n in self._group.needs]])
            if copies > (before := self._copies.item(row)):
                self._copies[row] = copies
                self._by_domain[code] += copies - before
                self.has_room = self._by_domain.item(code) >= self._count

    def _sums(self, copies: Array) -> Array:
        return np.bincount(self._codes, np.minimum(copies, self._most) * (self._codes > 0))


class _Prefixes:
    _too_short: Transaction  # a prefix that has failed stays gone, as no shorter one is tried

    def __init__(self, unit: Unit, cleared: ClearedRoom) -> None:
        self._unit, self._cleared = unit, cleared
        self._cluster = cluster = unit.reservations.cluster
        self._holds = unit.reservations.precedence.holds
        groups = replicas_in(unit)
        codes = unit.domains.required_codes() if unit.domains else cluster.nodes.present.array * 1
        self._tallies = [
            _Tally(each, ever_passing(each, unit), codes, cleared)
            for each in groups[:_MOST_GROUPS_WEIGHED]
        ]
        self._names = list(dict.fromkeys(name for each in groups for name, _ in each.needs))
        self._least, self._read = least_needs_and_reads(unit)
        self._limited = unit.limits
        self._unlisted = self._in_order()
        # These grow as the list is read.
        self._pods: list[Pod] = []
        self._room: dict[NodeInfo, Amounts] = {}
        self._roomy_at: dict[str, int] = {}  # by node: the length at which a member may fit there
        self._seen: list[int] = []  # the places of those that a filter or a score may count
        self._freed: list[tuple[int, LimitKey, int]] = []

    def any_might_serve(self) -> bool:
        return all(each.might_have_room for each in self._tallies)

    def shortest(self) -> Holding | None:
        length = self._lower_bound()
        if length is None:
            return None
        with Transaction(self._cluster, journalled=True) as self._too_short:
            return self._from(length)

    def _from(self, length: int) -> Holding | None:
        for step in range(max(MEMBERS_TRIED // len(self._unit.members), LENGTHS_ALWAYS_TRIED)):
            if step:
                if not self._reaches(length + 1):
                    return None
                length += 1
            if (not step or self._matters(length)) and (found := self._try(length)):
                return found
        return self._beyond(length)

    def _beyond(self, too_short: int) -> Holding | None:
        step = 1
        while self._reaches(too_short + 1):
            self._reaches(too_short + step)
            length = min(too_short + step, len(self._pods))
            if found := self._try(length):
                lengths = range(too_short + 1, length)
                index = bisect_left(lengths, True, key=lambda each: bool(self._try(each)))
                return self._try(lengths[index]) if index < len(lengths) else found
            too_short, step = length, 2 * step
        return None

    def _lower_bound(self) -> int | None:
        total = requested(each.pod for each in self._unit.members)
        lacking = {
            key: total[key.resource] + taken - (key.queue.limit[key.resource] - _bound_under(key))
            for key, taken in self._taken_under(0).items()
            if key.resource in total
        }
        counted = 0
        while max(lacking.values(), default=0) > 0 or not all(t.has_room for t in self._tallies):
            if not self._reaches(len(self._pods) + 1):
                return None
            for _, key, amount in self._freed[counted:]:
                if key in lacking:
                    lacking[key] -= amount
            counted = len(self._freed)
        return len(self._pods)

    def _in_order(self) -> Iterator[Pod]:
        ends, pods, gang = self._cluster.ledger.books.ends, self._cluster.pods, self._unit.head.gang
        for _, _, key in ends.in_order if ends else ():
            if not gang or pods[key].gang != gang:
                yield pods[key]

    def _reaches(self, length: int) -> bool:
        """Read the list up to that length. False if it is shorter."""
        cluster = self._cluster
        while len(self._pods) < length:
            if (pod := next(self._unlisted, None)) is None:
                return False
            self._pods.append(pod)
            node, amounts = cluster.nodes.by_name[pod.node], pod.template.requests.amounts
            room = self._room.get(node)
            if room is None:
                room = self._room[node] = {n: self._cleared.soon_on(node, n) for n in self._names}
            for name in room:
                room[name] += amounts.get(name, 0)
            if all(room[name] >= amount for name, amount in self._least.items()):
                self._roomy_at.setdefault(node.name, len(self._pods))
                for tally in self._tallies:
                    if not tally.has_room:
                        tally.note(node.row, room)
            if self._is_seen(pod):
                self._seen.append(len(self._pods) - 1)
            leaf = cluster.ledger.leaf_of(pod) if self._limited else None
            for queue in cluster.ledger.limits_over(pod, leaf):
                for name in queue.limit if queue in self._limited else ():
                    self._freed.append(
                        (len(self._pods), LimitKey(queue, name), amounts.get(name, 0))
                    )
        return True

    def _matters(self, length: int) -> bool:
        """Whether the last pod of that prefix can make a difference. It is the last one read."""
        is_roomy = self._roomy_at.get(self._pods[length - 1].node, length + 1) <= length
        is_seen = self._seen and self._seen[-1] == length - 1
        return bool(is_roomy or is_seen or (self._freed and self._freed[-1][0] == length))

    def _is_seen(self, pod: Pod) -> bool:
        return bool(self._read) and not self._read.isdisjoint(
            self._cluster.occupancy.touched_by(pod)
        )

    def _taken_under(self, length: int) -> dict[LimitKey, int]:
        taken = {}
        for queue in self._limited:
            held = self._holds.held_under.get(queue, {})
            for name in queue.limit:
                taken[LimitKey(queue, name)] = queue.reserved.get(name, 0) + held.get(name, 0)
        for at, key, amount in self._freed:
            taken[key] -= amount * (at <= length)
        return taken

    def _try(self, length: int) -> Holding | None:
        """Only the pods that some member could tell from their absence are really moved."""
        cluster, unit = self._cluster, self._unit
        nodes, roomy = cluster.nodes.by_name, cluster.nodes.present.array.copy()
        for name, amount in self._least.items():
            free = cluster.nodes.resource(name).free.array
            roomy &= np.maximum(free, self._cleared.soon(name)) >= amount
        roomy[[nodes[name].row for name, at in self._roomy_at.items() if at <= length]] = True
        # A node that one pod leaves would seem to have room, if what is coming were not put there.
        leaving = [self._pods[place] for place in self._seen if place < length]
        leaving += filter(self._is_seen, cluster.evicting.values())
        roomy[[nodes[pod.node].row for pod in leaving if pod.node in nodes]] = True
        is_roomy = roomy.data
        going = [pod for pod in self._pods[:length] if is_roomy[nodes[pod.node].row]]
        reservations = replace(
            unit.reservations,
            reserved={},
            evicting={},
            memos={},
            victims_are_gone=True,
            heeds_holds=False,
            taken_under=self._taken_under(length),
        )
        with Transaction(cluster, journalled=True) as transaction:
            transaction.assume(going)
            for pod, node in self._under_way(roomy):
                if is_roomy[node.row] or self._is_seen(pod):
                    (transaction.remove if pod.node else transaction.add)(pod, node)
            if any(each.pod.has_claims for each in unit.members):
                settle_held_claims(transaction, reservations.precedence, inf, NOBODY)
            members = [PodContext(each.pod, each.pod_class, reservations) for each in unit.members]
            placed = arrangement(replace(unit, members=members, reservations=reservations))
        if placed:
            return Holding(placed, self._pods[length - 1] if length else None)
        self._too_short.assume(going)
        return None

    def _under_way(self, roomy: Array) -> Iterator[tuple[Pod, NodeInfo]]:
        """The marked, the reserved and the held pods: at least those that may have to be moved."""
        cluster = self._cluster
        if not self._read and np.count_nonzero(roomy) < len(self._holds.by_leaf):
            for each in cluster.nodes.at(roomy):
                pods = *each.evicting.values(), *self._cleared.coming(each)
                yield from [(pod, each) for pod in pods]
            return
        for pod in (*cluster.evicting.values(), *cluster.reserved.values(), *cluster.holds.pods()):
            name = pod.hold.node if pod.hold else pod.node or pod.intended_node
            if node := cluster.nodes.by_name.get(name):
                yield pod, node


def _bound_under(key: LimitKey) -> int:
    return key.queue.usage.get(key.resource, 0) - key.queue.reserved.get(key.resource, 0)


def _backs_off(pod: Pod) -> bool:
    return any(each.until_us for each in (pod.bind_backoffs or {}).values())
