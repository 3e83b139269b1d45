"""The parked lanes that wait for room in a shared pool: the queued ones, and all if holds are on.

As in `Waiters`, a lane that fails its test rules out others by the room that it had. But here a
later lane may outrank pods that an earlier one does not, or be backfilled where that is not. So
only the lanes that can do no more in any such respect are ruled out.
"""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from moorage.core.columns.rows import Array
from moorage.core.model.requests import Amounts
from moorage.core.nodes.info import NodeInfo
from moorage.core.placement.reclaimable import Reclaimables
from moorage.core.pods.pod import Pod
from moorage.core.policy.levels import ANY_LEAF, QueuedLevel, Turn
from moorage.core.policy.precedence import Precedence
from moorage.core.policy.queue_limits import Overrun
from moorage.core.policy.reservations import Reservations, reservations_for
from moorage.core.scheduling.lane import Lane
from moorage.core.scheduling.waking.fair import FairWaiters
from moorage.core.scheduling.waking.shared_room import RoomBounds, SharedRoom, certain_overrun
from moorage.core.scheduling.waking.topologies import Topology
from moorage.core.scheduling.waking.wanted import RoomWanted, Use
from moorage.core.state.changes import Notes
from moorage.core.state.sharing.queue import OUTSIDE, Queue

_FEW_ROWS = 8
_NOBODY = 2**31  # as the lowest priority in a leaf
_FLAGS = (
    "evicts",
    "counted",  # it requests a counted resource
    "reserves",
    "holds",
    "everywhere",  # it is due on all nodes, and not only on those that have changed
    "promoted",  # the same, for as long as it stays covered
    "limited",  # a change under a limit may help it
    "over_limit",  # only that may
)


class Sharers(FairWaiters):
    def __init__(self, precedence: Precedence, reclaimables: Reclaimables) -> None:
        super().__init__(precedence, reclaimables)
        self._arrays.update({name: np.zeros(0, bool) for name in _FLAGS})
        self._arrays.update(priority=np.zeros(0, np.int64), run_time=np.zeros(0, np.int64))
        self._arrays["own_row"] = np.zeros(0, np.intp)  # of a lone pod's reservation, or else -1
        # By the number of a leaf: the lowest priority that one of its own lanes might outrank.
        self._lowest = np.zeros(1, np.int64)
        # No lane here has had a larger need or a higher priority.
        self._largest: Amounts = {}
        self._highest = -_NOBODY

    def add(self, owner: Lane, wanted: RoomWanted, place: int) -> int:
        slot, arrays, traits = super().add(owner, wanted, place), self._arrays, wanted.traits
        for name in _FLAGS:
            arrays[name][slot] = False
        asking = self._asking.get(slot)
        arrays["evicts"][slot] = wanted.use is Use.RECLAIMABLE
        arrays["counted"][slot] = bool(asking and asking.ask.counted)
        arrays["reserves"][slot] = wanted.reservations.is_holder
        arrays["priority"][slot] = asking.ask.priority if asking else wanted.reservations.level
        head = wanted.reservations.head
        node = self._nodes.by_name.get(head.intended_node) if head.reservation else None
        arrays["own_row"][slot] = node.row if node and wanted.reservations.gang is None else -1
        for name, amount in wanted.needs:
            if name in self._nodes.resources:
                self._largest[name] = max(amount, self._largest.get(name, 0))
        self._highest = max(self._highest, arrays["priority"].item(slot))
        if traits:
            arrays["holds"][slot], arrays["limited"][slot] = traits.has_hold, traits.is_limited
            arrays["run_time"][slot] = traits.run_time_us
        return slot

    def remove(self, slot: int) -> None:
        super().remove(slot)
        if not self:
            self._largest, self._highest = {}, -_NOBODY

    def follow(
        self, notes: Notes, nodes: Collection[NodeInfo], topologies: Sequence[Topology]
    ) -> None:
        notified = self._candidates.follow(notes, topologies)
        for node in nodes:
            self._rows[node.row] = True
            self._candidates.room_freed(node.row)
        if nodes:
            self._slots.make_due(~self._arrays["over_limit"])
            self.any_due = True
        if notified is not None:
            self._make_due_everywhere(notified[self._arrays["candidates"]])

    def renumber(self, old_rows: Array, new_rows: Array) -> None:
        super().renumber(old_rows, new_rows)
        own_rows = self._arrays["own_row"]
        moved = np.full(max(own_rows.max(initial=0), old_rows.max(initial=0)) + 2, -1)
        moved[old_rows] = new_rows
        own_rows[:] = moved[own_rows]

    def follow_limits(self, changed: Mapping[Queue, bool]) -> None:
        """Each queue is given with whether its own limit is what changed."""
        if resized := [queue for queue, is_resized in changed.items() if is_resized]:
            self._arrays["limited"] |= self._under(resized)
        if self._arrays["limited"].any():
            self._make_due_everywhere(self._arrays["limited"] & self._under(changed))

    @property
    def has_few_rows(self) -> bool:
        """Whether so few nodes have changed that a lane is unlikely to bind many pods."""
        return int(np.count_nonzero(self._rows)) <= _FEW_ROWS

    def first_to_act(self, before: Turn | None) -> tuple[Turn, Lane] | None:
        if self.has_few_rows:
            self._keep_those_with_room()
        return super().first_to_act(before)

    def _keep_those_with_room(self) -> None:
        """A quick bound for the commonest change, which leaves few lanes to put in order."""
        arrays = self._arrays
        nodes = list(
            filter(None, map(self._nodes.by_row.__getitem__, self._rows.nonzero()[0].tolist()))
        )
        has_room = np.full(self._slots.length, bool(nodes))
        if nodes:
            bounds = RoomBounds(self._cluster, nodes)
            has_room = self._within(bounds.free, has_room)
            if bounds.borrowed:
                reclaims = arrays["counted"] > arrays["borrowing"]
                has_room |= self._within(bounds.without_borrowers, reclaims)
            if min(bounds.lowest.values(), default=_NOBODY) < self._highest:
                lowest = np.full(self._leaf_count, _NOBODY)
                for number, priority in bounds.lowest.items():
                    if number < len(lowest):
                        lowest[number] = priority
                if (above := arrays["priority"] > lowest.take(arrays["leaf"])).any():
                    has_room |= self._within(bounds.without_any, above)
        self._slots.keep_due(has_room | arrays["everywhere"] | arrays["promoted"])

    def _within(self, room: Callable[[str], int], slots: Array) -> Array:
        for name, needs in self._needs():
            if name in self._largest and (most := room(name)) < self._largest[name]:
                slots &= needs <= most
        return slots

    def _make_due_everywhere(self, slots: Array) -> None:
        self._slots.make_due(slots)
        self._arrays["everywhere"] |= slots
        self._arrays["over_limit"] &= ~slots
        self.any_due = True

    def _note_leaf(self, leaf: Queue) -> None:
        if len(self._lowest) < self._leaf_count:
            self._lowest = np.pad(self._lowest, (0, self._leaf_count))
        self._lowest[leaf.number] = min([_NOBODY, *leaf.exposed, *leaf.reserving])

    def _turned_over(self, slot: int, covered: bool) -> None:
        arrays = self._arrays
        arrays["promoted"][slot] = covered
        if covered:
            arrays["everywhere"][slot] |= arrays["over_limit"][slot]
            arrays["due"][slot], arrays["over_limit"][slot], self.any_due = True, False, True

    def _rest(self) -> None:
        super()._rest()
        self._arrays["everywhere"][:] = self._arrays["promoted"][:] = False

    def _may_act(self, slot: int, pod: Pod) -> bool:
        arrays, wanted = self._arrays, self._slots.items[slot][1]
        reservations = reservations_for(self._precedence, pod)
        if (asking := self._asking.get(slot)) and (limits := self._limits_of(asking)):
            evicts, run_time_us = arrays["evicts"].item(slot), arrays["run_time"].item(slot)
            if found := certain_overrun(reservations, limits, asking.total, evicts, run_time_us):
                self._wait_under_limit(slot, reservations, *found)
                return False
        is_everywhere = arrays["everywhere"][slot] or arrays["promoted"][slot]
        rows = self._nodes.present.array if is_everywhere else self._rows
        room = self._room(slot, reservations, evicts=False)
        if self._is_helped(slot, wanted, room, rows):
            return True
        if arrays["evicts"][slot] and self._precedence.outranks_any(reservations.level):
            room = self._room(slot, reservations, evicts=True)
            if self._is_helped(slot, wanted, room, rows):
                return True
        if is_everywhere and not wanted.candidates.keys:
            arrays["limited"][slot] = False  # a change under a limit would not be enough
        self._slots.keep_due(False, slot)
        self._failures += 1
        if self._failures >= self._failures_to_wait:
            self._rule_out(slot, wanted, reservations)
        arrays["everywhere"] &= arrays["due"]
        arrays["promoted"] &= arrays["due"]
        return False

    def _room(self, slot: int, reservations: Reservations, evicts: bool) -> SharedRoom:
        wanted, run_time_us = self._slots.items[slot][1], self._arrays["run_time"].item(slot)
        wanted = replace(wanted, use=Use.FREE, reservations=reservations)
        return SharedRoom(wanted, self._reclaimables, evicts, run_time_us)

    def _rule_out(self, slot: int, wanted: RoomWanted, reservations: Reservations) -> None:
        arrays = self._arrays
        is_everywhere = arrays["everywhere"] | arrays["promoted"]
        is_wide = is_everywhere | (arrays["count"] > 1)
        due = arrays["due"].copy()
        if (has_own_nodes := due & is_wide & (arrays["reserves"] | arrays["holds"])).any():
            due[self._with_room_of_their_own(has_own_nodes.nonzero()[0])] = False
        on_few = self._lowest_on_few_rows()
        for slots, rows, lowest in (
            (due & ~is_wide, self._rows, on_few),
            (due & is_wide & ~is_everywhere, self._rows, None),
            (due & is_everywhere, self._nodes.present.array, None),
        ):
            if slots.any():
                weaker, seen_as = self._weaker(slot, reservations, lowest)
                room = self._room(slot, seen_as, evicts=arrays["evicts"].item(slot))
                self._rule_out_others(wanted, room, rows, slots & weaker)

    def _with_room_of_their_own(self, slots: Array) -> Array:
        """Those that may have some on a node of their own, where other lanes have less."""
        arrays = self._arrays
        rows = arrays["own_row"].take(slots)
        has_room = rows >= 0
        for name, needs in self._needs():
            if name in self._nodes.resources:
                free = self._nodes.resources[name].free.array.take(rows)
                has_room &= needs.take(slots) <= np.maximum(free, 0)
        return slots[has_room | (rows < 0) | arrays["evicts"].take(slots)]

    def _wait_under_limit(
        self, slot: int, reservations: Reservations, overrun: Overrun, by_holds: bool
    ) -> None:
        arrays = self._arrays
        weaker, seen_as = self._weaker(slot, reservations, None)
        over = np.zeros(self._slots.length, bool)
        evicts, run_time_us = arrays["evicts"].item(slot), arrays["run_time"].item(slot)
        found: tuple[Overrun, bool] | None = overrun, by_holds
        if seen_as.level != reservations.level:
            asking = self._asking[slot]
            found = certain_overrun(
                seen_as, self._limits_of(asking), asking.total, evicts, run_time_us
            )
        if found:
            over = arrays["due"] & weaker & self._passing_too(found[0])
            over &= ~(arrays["holds"] & found[1]) & (arrays["reserves"] <= reservations.is_holder)
        over[slot] = True
        arrays["over_limit"] |= over
        arrays["limited"] |= over
        self._slots.keep_due(~over)

    def _weaker(
        self, slot: int, reservations: Reservations, lowest: Array | None
    ) -> tuple[Array, Reservations]:
        """Lanes that have no more room than this one has beside the returned reservations."""
        arrays, level = self._arrays, reservations.level
        leaves, priorities = arrays["leaf"], arrays["priority"]
        weaker = arrays["evicts"] <= arrays["evicts"][slot]
        if self._cluster.holds.by_leaf:
            weaker &= arrays["run_time"] >= arrays["run_time"][slot]
        if not isinstance(level, QueuedLevel):
            weaker &= (leaves == OUTSIDE) & (priorities <= level)
            return weaker & (arrays["reserves"] <= reservations.is_holder), reservations
        if lowest is None:
            lowest = np.minimum(
                self._lowest, self._precedence.held_rows.priorities(len(self._lowest))
            )
        if level.priority > lowest[level.leaf]:
            weaker &= (leaves == level.leaf) & (priorities <= level.priority)
            weaker &= arrays["borrowing"] >= (not level.covered)
            return weaker & (arrays["counted"] <= arrays["counted"][slot]), reservations
        weaker &= (leaves != OUTSIDE) & (priorities <= lowest[leaves])
        if not level.reclaims:
            weaker &= arrays["borrowing"] | ~arrays["counted"]
        of_any_leaf = QueuedLevel(ANY_LEAF, 0, level.reclaims, level.reclaims)
        return weaker, replace(reservations, level=of_any_leaf)

    def _lowest_on_few_rows(self) -> Array | None:
        """As `_lowest`, but only of what is on the rows that have changed."""
        rows = self._rows.nonzero()[0]
        if len(rows) > _FEW_ROWS:
            return None
        lowest, units = np.full(len(self._lowest), _NOBODY), self._ledger.units
        for node in filter(None, map(self._nodes.by_row.__getitem__, rows.tolist())):
            for unit in filter(None, map(units.get, (*node.pods, *node.reserved))):
                if unit.is_exposed or not unit.is_bound:
                    self._lower(lowest, unit.leaf, unit.priority)
            for hold in self._precedence.holds.by_node.get(node.name, ()):
                self._lower(
                    lowest, hold.leaf, hold.standing.priority if hold.standing else -_NOBODY
                )
        return lowest

    def _lower(self, lowest: Array, leaf: Queue | None, priority: int) -> None:
        if leaf and leaf.number < len(lowest):
            lowest[leaf.number] = min(lowest.item(leaf.number), priority)
