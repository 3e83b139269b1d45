"""The parked lanes that wait for room, and the search for the first of them that has some.

A change makes lanes *due*, and wakes none. A due lane is tested only when its turn would come, by
which time those before it may have taken the room. If it fails, all the later ones are tested at
once against the room that it had. So freed room costs a turn for each lane that can use it, and
a few vector operations for all the rest.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Generic, TypeVar

import numpy as np

from moorage.core.columns.rows import Array, lowest
from moorage.core.nodes.info import NodeInfo
from moorage.core.nodes.table import NodeTable
from moorage.core.placement.reclaimable import Reclaimables
from moorage.core.scheduling.waking.candidates import CandidateSets
from moorage.core.scheduling.waking.slots import QueueSlots
from moorage.core.scheduling.waking.topologies import Topology
from moorage.core.scheduling.waking.wanted import Room, RoomWanted
from moorage.core.state.changes import Changes, Notes

_Owner = TypeVar("_Owner")
_FEW_ROWS = 8
_NEEDS = "needs "


class Waiters(Generic[_Owner]):
    """Those of one `Use`. Each has a slot, and an owner that is handed back when it may act."""

    CELLS_PER_TEST = 1 << 15  # as many rows times lanes take as long as one lane by itself
    MOST_RESOURCES = 64  # with an array; the others are tested lane by lane

    def __init__(self, nodes: NodeTable, changes: Changes, reclaimables: Reclaimables) -> None:
        self._nodes, self._reclaimables = nodes, reclaimables
        self._candidates = CandidateSets(nodes, changes)
        self._slots = QueueSlots[tuple[_Owner, RoomWanted]]()
        self._arrays = self._slots.arrays
        for name in ("candidates", "count"):
            self._arrays[name] = np.zeros(0, np.int64)
        self._arrays["within"] = np.zeros(0, object)
        self._users_of = Counter[str]()  # by the name of a resource's array
        self._tested: dict[int, list[str]] = {}  # by slot, the arrays that have its needs
        self._rows = np.zeros(nodes.size, bool)  # those on which a due lane may have been helped
        self._failures = self._failures_to_wait = 0  # since lanes were last tested together
        self.any_due = False

    def __len__(self) -> int:
        return len(self._slots.items)

    def add(self, owner: _Owner, wanted: RoomWanted, place: int) -> int:
        slot, arrays = self._slots.add((owner, wanted), place), self._arrays
        arrays["count"][slot] = wanted.count
        arrays["candidates"][slot] = self._candidates.take(wanted.candidates)
        arrays["within"][slot] = wanted.within
        tested = self._tested[slot] = []
        for resource, amount in wanted.needs:
            name = _array_name(resource)
            if name not in arrays and len(self._users_of) < self.MOST_RESOURCES:
                arrays[name] = np.zeros(self._slots.length, np.int64)
            if name in arrays:
                arrays[name][slot] = amount
                self._users_of[name] += 1
                tested.append(name)
        return slot

    def move(self, slot: int, place: int) -> None:
        self._slots.move(slot, place)

    def remove(self, slot: int) -> None:
        arrays = self._arrays
        self._candidates.give_back(arrays["candidates"].item(slot))
        for name in self._tested.pop(slot):
            arrays[name][slot] = 0
            self._users_of[name] -= 1
            if not self._users_of[name]:
                del self._users_of[name], arrays[name]
        self._slots.give_back(slot)

    def is_due(self, slot: int) -> bool:
        return bool(self._arrays["due"][slot])

    def follow(
        self, notes: Notes, nodes: Collection[NodeInfo], topologies: Sequence[Topology]
    ) -> None:
        """`nodes` are those that may have more room for this use."""
        notified = self._candidates.follow(notes, topologies)
        if nodes:
            for node in nodes:
                self._rows[node.row] = True
                self._candidates.room_freed(node.row)
            self._slots.make_due(True)
        if notified is not None:
            self._rows[:] = True
            self._slots.make_due(notified[self._arrays["candidates"]])
        self.any_due |= bool(nodes) or notified is not None

    def renumber(self, old_rows: Array, new_rows: Array) -> None:
        self._candidates.renumber(old_rows, new_rows)
        before, self._rows = self._rows, np.zeros(self._nodes.size, bool)
        self._rows[new_rows] = before[old_rows]

    def first_helped(self, before: float) -> _Owner | None:
        """The first due one that has room, if it comes before that place. It stays due."""
        while (first := self._slots.first_due()) and first[0] < before:
            slot = first[1]
            owner, wanted = self._slots.items[slot]
            room = Room(wanted, self._reclaimables)
            if self._is_helped(slot, wanted, room, self._rows):
                return owner
            self._slots.keep_due(False, slot)
            self._failures += 1
            if self._failures >= self._failures_to_wait:
                self._rule_out_others(wanted, room, self._rows, self._arrays["due"])
        if not first:
            self._rest()
        return None

    def _needs(self) -> Iterator[tuple[str, Array]]:
        """Each resource that has an array, with what each slot needs of it."""
        return ((name.removeprefix(_NEEDS), self._arrays[name]) for name in self._users_of)

    def _rest(self) -> None:
        """No lane is due any more."""
        self.any_due = self._rows[:] = False
        self._failures = self._failures_to_wait = 0

    def _is_helped(self, slot: int, wanted: RoomWanted, room: Room, changed: Array) -> bool:
        number = self._arrays["candidates"].item(slot)
        mask = self._candidates.mask_of(number)
        if not len(room.rows_with(wanted.needs, mask & changed)):
            return False
        within = "" if self._candidates.was_notified(number) else wanted.within
        return wanted.count == 1 or room.most_of(wanted, mask, within) >= wanted.count

    def _rule_out_others(self, first: RoomWanted, room: Room, changed: Array, among: Array) -> None:
        """By the resources that the first needs, and its room, of which they have no more.

        `among` is a mask of their slots, and `changed` of the rows on which they are due.
        """
        arrays, due = self._arrays, self._arrays["due"]
        names = [name for name, _ in first.needs if _array_name(name) in arrays]
        self._failures_to_wait = 0
        # This spares the matrix of rows and lanes all those that are too large for any of the rows.
        if len(helped := room.rows_with((), changed)) > 1 or (len(helped) and among is not due):
            for name in names:
                is_small = arrays[_array_name(name)] <= room.highest(name, helped)
                self._slots.keep_due(is_small | ~among)
        for slots, _, copies in self._copies((due & among).nonzero()[0], names, room, changed):
            self._slots.keep_due(copies.any(0), slots)
        gangs = (due & among & (arrays["count"] > 1)).nonzero()[0]
        for slots, rows, copies in self._copies(gangs, names, room, None):
            most = room.most_together(copies, rows, "")
            if first.within:
                is_confined = arrays["within"][slots] == first.within
                is_confined &= ~self._candidates.was_notified(arrays["candidates"][slots])
                most = np.where(is_confined, room.most_together(copies, rows, first.within), most)
            self._slots.keep_due(most >= arrays["count"][slots], slots)
        if not self._failures_to_wait:
            self._failures = 0

    def _copies(
        self, slots: Array, names: list[str], room: Room, changed: Array | None
    ) -> Iterator[tuple[Array, Array, Array]]:
        """Some of the slots, the rows with any room, and a matrix of how many each row could take.

        With the `changed` rows it tells only whether one of those could take any. A large
        matrix is put off until testing lanes one by one has cost as much as it would.
        """
        if not len(slots):
            return
        arrays, counting = self._arrays, changed is None
        least = [(name, lowest(arrays[_array_name(name)][slots])) for name in names]
        rows = room.rows_with(least, self._nodes.present.array if changed is None else changed)
        if len(rows) > _FEW_ROWS:
            rows = self._candidates.among_any(rows, arrays["candidates"][slots])
        tests = len(rows) * len(slots) // self.CELLS_PER_TEST
        if tests > self._failures:
            self._failures_to_wait = tests
            return
        for some in np.array_split(slots, 1 + tests // 32) if tests > 32 else [slots]:
            needs = [(name, arrays[_array_name(name)][some]) for name in names]
            most = arrays["count"][some] if counting else np.ones(len(some), np.int64)
            is_candidate = self._candidates.at(rows, arrays["candidates"][some])
            yield some, rows, room.copies(needs, rows, most) * is_candidate


def _array_name(resource: str) -> str:
    return _NEEDS + resource
