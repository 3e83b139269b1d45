"""The nodes on which room could help a parked lane, as a bit for each node.

Lanes that differ only in size share these masks. When a change puts a mask in doubt it is widened,
and the first of its lanes to be tried narrows it again for them all.
"""

from collections import Counter
from collections.abc import Hashable, Sequence

import msgspec
import numpy as np

from moorage.core.columns.rows import Array, Values
from moorage.core.nodes.table import NodeTable
from moorage.core.scheduling.waking.slots import Slots
from moorage.core.scheduling.waking.topologies import Topology
from moorage.core.scheduling.waking.watchers import Watchers
from moorage.core.state.changes import Changes, Notes, WakeKey


class Candidates(msgspec.Struct):
    """The nodes that are in both masks."""

    shared_by: Hashable  # lanes that are equal in this and in `keys` have the same masks
    eligible: Array  # holds for a node until its object changes
    open: Values  # holds, for a node that has not changed, until one of `keys` is notified
    keys: frozenset[WakeKey]
    by_domain: bool = False  # `open` is the same for all the nodes of a domain
    by_name: bool = False  # no node's change adds it to `open`, unless that notifies a key


class CandidateMasks:
    """A column of two matrices for each set of `Candidates`. A byte holds eight nodes."""

    def __init__(self, nodes: NodeTable, changes: Changes) -> None:
        self._nodes = nodes
        self._slots = Slots[tuple[Hashable, frozenset[WakeKey]]]()
        self._numbers: dict[Hashable, int] = {}
        self._users = Counter[int]()
        self._watchers = Watchers[int](changes)
        self._arrays = self._slots.arrays
        for name in ("eligible", "open"):
            self._arrays[name] = np.zeros(((nodes.size + 7) // 8, 0), np.uint8)
        for name in ("notified", "by_domain", "by_name"):
            self._arrays[name] = np.zeros(0, bool)

    def take(self, candidates: Candidates) -> int:
        """The number of their column, which is now up to date."""
        identity, arrays = (candidates.shared_by, candidates.keys), self._arrays
        number = self._numbers.get(identity)
        if number is None:
            number = self._numbers[identity] = self._slots.take(identity)
            self._watchers.add(number, candidates.keys)
            arrays["by_domain"][number] = candidates.by_domain
            arrays["by_name"][number] = candidates.by_name
        self._users[number] += 1
        arrays["notified"][number] = False
        arrays["eligible"][:, number] = _packed(candidates.eligible)
        is_mask = isinstance(candidates.open, np.ndarray)
        arrays["open"][:, number] = _packed(candidates.open) if is_mask else 255 * candidates.open
        return number

    def give_back(self, number: int) -> None:
        self._users[number] -= 1
        if not self._users[number]:
            identity = self._slots.items[number]
            del self._users[number], self._numbers[identity]
            self._watchers.remove(number, identity[1])
            self._slots.give_back(number)

    def was_notified(self, numbers: Values) -> Values:
        return self._arrays["notified"][numbers]

    def of(self, number: int) -> Array:
        """The mask of one column."""
        bits = self._arrays["eligible"][:, number]
        if not self.was_notified(number):
            bits = bits & self._arrays["open"][:, number]
        return self._unpacked(bits)

    def of_any(self, numbers: Array) -> Array:
        """The nodes that are eligible in any of those columns."""
        chosen = np.zeros(self._slots.length, np.uint8)
        chosen[numbers] = 255
        return self._unpacked(np.bitwise_or.reduce(self._arrays["eligible"] & chosen, 1))

    def at(self, rows: Array, numbers: Array) -> Array:
        """For each of the rows, whether it is in each of those columns."""
        bytes_, bits = rows >> 3, (1 << (rows & 7)).astype(np.uint8)[:, None]
        is_eligible = self._arrays["eligible"][bytes_].take(numbers, 1) & bits > 0
        is_open = self._arrays["open"][bytes_].take(numbers, 1) & bits > 0
        found: Array = is_eligible & (is_open | self.was_notified(numbers))
        return found

    def follow(self, notes: Notes, topologies: Sequence[Topology]) -> Array | None:
        """Widen the masks. If a key of some columns was notified, this returns a mask of those."""
        if notes.changed_nodes:
            self._widen([node.row for node in notes.changed_nodes], topologies)
        watching = [each for each in map(self._watchers.of, notes.notified) if each]
        if not watching:
            return None
        notified = np.zeros(self._slots.length, bool)
        for numbers in watching:
            notified[np.fromiter(numbers, np.intp, len(numbers))] = True
        self._arrays["notified"] |= notified
        return notified

    def renumber(self, old_rows: Array, new_rows: Array) -> None:
        for name in ("eligible", "open"):
            old = self._arrays[name]
            new = np.zeros(((self._nodes.size + 7) // 8, self._slots.length), np.uint8)
            for bit in range(8):
                chosen = new_rows & 7 == bit
                rows = old_rows[chosen]
                kept = old[rows >> 3] >> (rows & 7).astype(np.uint8)[:, None] & 1
                new[new_rows[chosen] >> 3] |= kept << bit
            self._arrays[name] = new

    def _unpacked(self, bits: Array) -> Array:
        return np.unpackbits(bits, count=self._nodes.size, bitorder="little").view(bool)

    def _widen(self, rows: list[int], topologies: Sequence[Topology]) -> None:
        eligible, is_open = self._arrays["eligible"], self._arrays["open"]
        bits = {row: (~self._arrays["by_name"]).view(np.uint8) for row in rows}
        for topology in topologies:
            watching = self._watchers.of(topology)
            numbers = np.fromiter(watching, np.intp, len(watching))
            numbers = numbers[self._arrays["by_domain"][numbers]]
            for row, like in topology.like_rows.items():
                bits[row][numbers] = is_open[like >> 3][numbers] >> (like & 7) & 1
        for row, bit in bits.items():
            eligible[row >> 3] |= 1 << (row & 7)
            is_open[row >> 3] &= 255 ^ 1 << (row & 7)
            is_open[row >> 3] |= bit << (row & 7)


def _packed(mask: Array) -> Array:
    return np.packbits(mask, bitorder="little")
