"""The lanes that are blocked, and which of them a change may have helped."""

from bisect import bisect_left, insort
from collections.abc import Hashable, Mapping
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from moorage.core.nodes.info import NodeInfo
from moorage.core.placement.reclaimable import Reclaimables
from moorage.core.policy.limits import Excess
from moorage.core.policy.precedence import Precedence
from moorage.core.scheduling.cleared import ClearedRoom
from moorage.core.scheduling.lane import Lane
from moorage.core.scheduling.pending import Pending
from moorage.core.scheduling.waking.condition import Conditions, WakeCondition
from moorage.core.scheduling.waking.hold_seekers import HoldSeekers
from moorage.core.scheduling.waking.holders import Holder, Holders, has_lasting_order
from moorage.core.scheduling.waking.limited import Limited
from moorage.core.scheduling.waking.sharers import Sharers
from moorage.core.scheduling.waking.topologies import Renumbering, Topologies, Topology
from moorage.core.scheduling.waking.waiters import Waiters
from moorage.core.scheduling.waking.wanted import RoomWanted, Use
from moorage.core.scheduling.waking.watchers import Watchers
from moorage.core.state.changes import ANY_POD, NODES, Notes, WakeKey

_place = itemgetter(0)


class _Alike:
    """Lanes that wait for the same room, and so share a slot. Only like gangs are ever several."""

    __slots__ = ("lanes", "likeness", "slot", "use")

    slot: int
    use: Use

    def __init__(self, likeness: Hashable) -> None:
        self.likeness = likeness
        self.lanes: list[tuple[int, Lane]] = []  # in queue order, with their places


class _Parked(NamedTuple):
    place: int
    keys: frozenset[WakeKey]
    alike: _Alike | None  # None if no room can help
    holder: Holder | None
    limited: tuple[Excess, int] | None  # with its slot
    sharing: int | None  # its slot among the `Sharers`, instead of `alike`
    seeking: int | None  # its slot among the `HoldSeekers`


class Parking:
    """Keeps blocked lanes out of `Pending`'s heap until their `WakeCondition` is met."""

    def __init__(
        self,
        precedence: Precedence,
        pending: Pending,
        reclaimables: Reclaimables,
        cleared: ClearedRoom,
    ) -> None:
        cluster = precedence.cluster
        self._ledger, self._holds = cluster.ledger, precedence.holds
        self._pending, self._nodes, self._changes = pending, cluster.nodes, cluster.changes
        self._parked: dict[Lane, _Parked] = {}
        self._watchers = Watchers[Lane](self._changes)
        self._holders = Holders(self._changes)
        self._waiters = {
            use: Waiters[_Alike](self._nodes, self._changes, reclaimables) for use in Use
        }
        self._limited = Limited[Lane](self._changes)
        self._sharers = Sharers(precedence, reclaimables)
        self._seekers = HoldSeekers(precedence, reclaimables, cleared)
        self._alike: dict[Hashable, _Alike] = {}
        self._by_row = self._nodes.by_row  # the table makes a new list when it renumbers its rows
        self.topologies = Topologies(self._nodes, self._changes)
        self.conditions = Conditions(reclaimables, self.topologies, cleared)
        self.any_due = False

    def park(self, lane: Lane, until: WakeCondition) -> None:
        if lane.parked:
            self.release(lane)
        self._follow_layout()
        if not self._parked:
            self._changes.listen(True)
            self._changes.watch(NODES)
        lane.parked = True
        self._pending.dequeue(lane)
        place, keys, holder = lane.first(), frozenset(until.keys), None
        self._watchers.add(lane, keys)
        if until.room and until.counts and has_lasting_order(lane, until.room.reservations):
            read = [key for key in keys if isinstance(key, Topology) or key == NODES]
            topology = read[0] if len(read) == 1 and isinstance(read[0], Topology) else None
            holder = Holder(
                place, lane, until.room.reservations.as_holder(), until.counts, topology
            )
            self._holders.add(holder)
        elif until.counts:
            self._watchers.add(lane, until.counts - keys)
            keys |= until.counts
        alike = sharing = None
        if until.room and until.room.traits:
            sharing = self._sharers.add(lane, until.room, place)
        elif until.room:
            alike = self._wait_for(until.room, until.likeness, place, lane)
        seeking = self._seekers.add(lane, until.hold_room, place) if until.hold_room else None
        limited = until.excess and (until.excess, self._limited.add(lane, until.excess, place))
        self.topologies.make_room()
        self._parked[lane] = _Parked(place, keys, alike, holder, limited, sharing, seeking)

    def wake(self, lane: Lane) -> None:
        if lane.parked:
            self.release(lane)
            self._pending.enqueue(lane)

    def wake_if_ahead(self, lane: Lane, place: int) -> None:
        """A pod has joined the parked lane there, which may be before all its others."""
        parked = self._parked[lane]
        if place < parked.place or (place == lane.first() and parked.alike is None):
            self.wake(lane)

    def is_due(self, lane: Lane) -> bool:
        """Whether the parked lane has yet to be tested, after a change that may have helped it."""
        _, _, alike, holder, limited, sharing, seeking = self._parked[lane]
        for waiters, slot in ((self._sharers, sharing), (self._seekers, seeking)):
            if slot is not None and waiters.is_due(slot):
                return True
        if (holder and self._holders.is_due(holder)) or (
            limited and self._limited.is_due(*limited)
        ):
            return True
        return alike is not None and self._waiters[alike.use].is_due(alike.slot)

    def follow(self, notes: Notes) -> None:
        """Wake the lanes that have to be tried whatever the room, and make others due."""
        if not (
            notes.notified or notes.freed_nodes or self._waiters[Use.RECLAIMABLE] or self._sharers
        ):
            return
        self.topologies.follow(notes, self._follow_layout())
        woken = [lane for key in notes.notified for lane in self._watchers.of(key)]
        for use, waiters in self._waiters.items():
            if waiters:
                waiters.follow(notes, self._helping(use, notes), self.topologies.all)
                self.any_due |= waiters.any_due
        for fair in filter(None, (self._sharers, self._seekers)):
            fair.follow(notes, notes.freed_nodes | notes.nodes_to_evict_on, self.topologies.all)
        self._limited.follow(notes)
        self._holders.follow(notes)
        self.any_due |= bool(self._limited.due or self._holders.due)
        for lane in woken:
            self.wake(lane)

    def wake_first_due(self) -> None:
        """Afterwards, no parked lane before the first in the queue can do anything."""
        first_place = self._pending.first_place
        for each in (self._limited, self._holders):
            while each.due and (lane := each.first_helped(first_place())):
                self.wake(lane)
        self.any_due = bool(self._limited.due or self._holders.due)
        for waiters in self._waiters.values():
            # A lane's first pod may have left since it was parked, so one may not be enough.
            while waiters.any_due and (alike := waiters.first_helped(first_place())):
                self.wake(alike.lanes[0][1])
            self.any_due |= waiters.any_due

    def follow_shares(self, settled: Mapping[str, bool], limits: Mapping[str, bool]) -> None:
        """With what the ledger has noted. The notes of the changes have to be followed first."""
        any_hold_went, self._holds.any_went = self._holds.any_went, False
        if not (self._sharers or self._seekers):
            return
        self._follow_layout()
        by_name = self._ledger.tree.by_name
        leaves = [by_name[name] for name in settled]
        limited = {by_name[name]: each for name, each in limits.items() if name in by_name}
        self._sharers.follow_leaves(leaves)
        if limited:
            self._sharers.follow_limits(limited)
        if self._seekers:
            self._seekers.follow_leaves(leaves)
            self._seekers.follow_room(limited, any_hold_went)

    def first_sharing(self) -> Lane | None:
        """The parked lane that is queued or may take a hold, if the next turn is to be its own.

        It stays parked, because it will most likely be blocked again once one pod has acted.
        """
        if not (self._sharers.any_due or self._seekers.any_due):
            return None
        before, first = self._pending.first_turn(), None
        for waiters in (self._sharers, self._seekers):
            if waiters.any_due and (found := waiters.first_to_act(before)):
                before, first = found
        if first and not self._sharers.has_few_rows:
            self.wake(first)
            return None
        return first

    def release(self, lane: Lane) -> None:
        """Forget a parked lane, without putting it back in the queue."""
        lane.parked = False
        place, keys, alike, holder, limited, sharing, seeking = self._parked.pop(lane)
        if sharing is not None:
            self._sharers.remove(sharing)
        if seeking is not None:
            self._seekers.remove(seeking)
        self._watchers.remove(lane, keys)
        if holder:
            self._holders.remove(holder)
        if limited:
            self._limited.remove(*limited)
        if alike:
            lanes = alike.lanes
            del lanes[lanes.index((place, lane), bisect_left(lanes, place, key=_place))]
            if lanes:
                self._waiters[alike.use].move(alike.slot, lanes[0][0])
            else:
                self._leave_slot(alike)
                self._alike.pop(alike.likeness, None)
        if not self._parked:
            self._changes.unwatch(NODES)
            self._changes.listen(False)
            self.topologies.forget()

    def _wait_for(self, room: RoomWanted, likeness: Hashable, place: int, lane: Lane) -> _Alike:
        """The lane has just been found blocked, so its likes are too, and wait for what it does."""
        if alike := self._alike.get(likeness):
            self._leave_slot(alike)
        else:
            alike = _Alike(likeness)
            if likeness is not None:
                self._alike[likeness] = alike
        insort(alike.lanes, (place, lane), key=_place)
        alike.use = room.use
        alike.slot = self._waiters[room.use].add(alike, room, alike.lanes[0][0])
        if room.use is Use.ANY:
            self._changes.watch(ANY_POD)
        return alike

    def _leave_slot(self, alike: _Alike) -> None:
        self._waiters[alike.use].remove(alike.slot)
        if alike.use is Use.ANY:
            self._changes.unwatch(ANY_POD)

    def _helping(self, use: Use, notes: Notes) -> set[NodeInfo]:
        """The nodes on which something has happened that may help."""
        if use is Use.RECLAIMABLE:
            return notes.freed_nodes | notes.nodes_to_evict_on
        if use is not Use.ANY:
            return notes.freed_nodes
        moves, by_name = notes.notified.get(ANY_POD, []), self._nodes.by_name
        nodes = by_name.values() if moves is None else [each.node for each in moves]
        return notes.freed_nodes | {node for node in nodes if by_name.get(node.name) is node}

    def _follow_layout(self) -> Renumbering | None:
        before, by_name = self._by_row, self._nodes.by_name
        if before is self._nodes.by_row:
            return None
        self._by_row = self._nodes.by_row
        listed = enumerate(before if self._parked else ())
        kept = [(row, n.row) for row, n in listed if n and by_name.get(n.name) is n]
        old_rows, new_rows = np.array(kept, np.intp).reshape(-1, 2).T
        for waiters in self._waiters.values():
            waiters.renumber(old_rows, new_rows)
        self._sharers.renumber(old_rows, new_rows)
        self._seekers.renumber(old_rows, new_rows)
        return old_rows, new_rows
