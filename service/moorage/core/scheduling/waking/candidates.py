"""The nodes on which room could help a parked lane.

Lanes that differ only in size share these masks. When a change puts a mask in doubt it is widened,
and the first of its lanes to be tried narrows it again for them all.
"""

from collections import Counter
from collections.abc import Hashable, Sequence

import msgspec
import numpy as np

from moorage.core.columns.rows import Array, Values
from moorage.core.nodes.info import NodeInfo
from moorage.core.nodes.table import NodeTable
from moorage.core.scheduling.waking.masks import Mask, Masks, as_array
from moorage.core.scheduling.waking.slots import Slots
from moorage.core.scheduling.waking.topologies import Topology
from moorage.core.scheduling.waking.watchers import Watchers
from moorage.core.state.changes import Changes, Notes, WakeKey


class Candidates(msgspec.Struct):
    """The nodes that are in all the masks."""

    shared_by: Hashable  # lanes that are equal in this and in `keys` have the same masks
    eligible: Mask  # holds for a node until its object changes
    open: Mask  # the same, but only until one of `keys` is notified
    keys: frozenset[WakeKey]
    by_domain: bool = False  # `open` has all the nodes of a domain or none, but for victims' nodes
    unrefused: Values = True  # holds for a node until it changes or may have more room


class CandidateSets:
    """Gives each set of `Candidates` a number, for as long as a lane has it."""

    def __init__(self, nodes: NodeTable, changes: Changes) -> None:
        self._nodes = nodes
        self._slots = Slots[tuple[Hashable, frozenset[WakeKey]]]()
        self._numbers: dict[Hashable, int] = {}
        self._users = Counter[int]()
        self._last: tuple[Candidates, int] | None = None  # the last taken, if it has no keys
        self._watchers = Watchers[int](changes)
        self._arrays = arrays = self._slots.arrays
        self._eligible, self._open = Masks(nodes, arrays, "eligible"), Masks(nodes, arrays, "open")
        self._unrefused = Masks(nodes, arrays, "unrefused")
        arrays["notified"], arrays["by_domain"] = np.zeros(0, bool), np.zeros(0, bool)

    def take(self, candidates: Candidates) -> int:
        """Their number. Its masks are now up to date."""
        if self._last and self._last[0] is candidates:
            self._users[self._last[1]] += 1
            return self._last[1]
        identity = candidates.shared_by, candidates.keys
        number = self._numbers.get(identity)
        if number is None:
            number = self._numbers[identity] = self._slots.take(identity)
            self._watchers.add(number, candidates.keys)
            self._arrays["by_domain"][number] = candidates.by_domain
        self._users[number] += 1
        self._arrays["notified"][number] = False
        self._eligible.set(number, candidates.eligible)
        self._open.set(number, candidates.open)
        self._unrefused.set(number, Mask(candidates.unrefused))
        self._last = None if candidates.keys else (candidates, number)
        return number

    def give_back(self, number: int) -> None:
        self._users[number] -= 1
        if not self._users[number]:
            identity = self._slots.items[number]
            del self._users[number], self._numbers[identity]
            self._watchers.remove(number, identity[1])
            self._eligible.forget(number)
            self._open.forget(number)
            self._unrefused.forget(number)
            self._slots.give_back(number)
            self._last = None

    def was_notified(self, numbers: Values) -> Values:
        return self._arrays["notified"][numbers]

    def mask_of(self, number: int) -> Array:
        bits = self._eligible.bits[:, number] & self._unrefused.bits[:, number]
        return self._unpacked(
            bits if self.was_notified(number) else bits & self._open.bits[:, number]
        )

    def among_any(self, rows: Array, numbers: Array) -> Array:
        """Those of the rows that are among the candidates of any of those numbers."""
        chosen = np.zeros(self._slots.length, np.uint8)
        chosen[numbers] = 255
        bits = np.zeros(len(self._eligible.bits), np.uint8)
        bits[rows >> 3] = 1
        bytes_ = bits.nonzero()[0]
        bits[bytes_] = np.bitwise_or.reduce(self._bits(bytes_) & chosen, 1)
        found: Array = rows[self._unpacked(bits)[rows]]
        return found

    def at(self, rows: Array, numbers: Array) -> Array:
        """For each of the rows, whether it is among the candidates of each of those numbers."""
        bits = (1 << (rows & 7)).astype(np.uint8)[:, None]
        found: Array = self._bits(rows >> 3).take(numbers, 1) & bits > 0
        return found

    def follow(self, notes: Notes, topologies: Sequence[Topology]) -> Array | None:
        """Widen the masks. If a key of some sets was notified, this tells which, by number."""
        if notes.changed_nodes:
            self._widen(notes.changed_nodes, topologies)
        watching = [each for each in map(self._watchers.of, notes.notified) if each]
        if not watching:
            return None
        notified = np.zeros(self._slots.length, bool)
        for numbers in watching:
            notified[as_array(numbers)] = True
        self._arrays["notified"] |= notified
        return notified

    def room_freed(self, row: int) -> None:
        self._unrefused.bits[row >> 3] |= 1 << (row & 7)

    def renumber(self, old_rows: Array, new_rows: Array) -> None:
        self._eligible.renumber(old_rows, new_rows)
        self._open.renumber(old_rows, new_rows)
        self._unrefused.renumber(old_rows, new_rows)

    def _bits(self, bytes_: Array) -> Array:
        is_open = self._open.bits[bytes_] | self._arrays["notified"] * np.uint8(255)
        bits: Array = self._eligible.bits[bytes_] & self._unrefused.bits[bytes_] & is_open
        return bits

    def _unpacked(self, bits: Array) -> Array:
        return np.unpackbits(bits, count=self._nodes.size, bitorder="little").view(bool)

    def _widen(self, changed: set[NodeInfo], topologies: Sequence[Topology]) -> None:
        is_open = {node.row: self._open.may_join(node) for node in changed}
        for topology in topologies:
            numbers = as_array(self._watchers.of(topology))
            numbers = numbers[self._arrays["by_domain"][numbers]]
            for row, like in topology.like_rows.items() if len(numbers) else ():
                is_open[row][numbers] = self._open.has(like)[numbers]
        for node in changed:
            self._eligible.put(node.row, self._eligible.may_join(node))
            self._open.put(node.row, is_open[node.row])
