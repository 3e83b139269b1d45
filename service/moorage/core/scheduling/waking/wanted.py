"""The least room without which a unit can do nothing, and the test of whether it is there."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

import msgspec
import numpy as np

from moorage.core.columns.rows import Array, Values, highest
from moorage.core.placement.reclaimable import Reclaimable, Reclaimables
from moorage.core.plugins.base import Supply
from moorage.core.policy.reservations import Reservations
from moorage.core.scheduling.waking.candidates import Candidates
from moorage.wire.quantity import LARGEST

Needs = Sequence[tuple[str, Values]]  # by resource, one amount or one for each of several units

_FEW_ROWS = 8  # whose reservations are quicker to add up one by one


class Use(Enum):
    """Which room a unit can use. Of two units that use the same, the earlier has no less."""

    FREE = auto()
    FREE_TO_A_HOLDER = auto()  # fewer reservations count against a holder
    RECLAIMABLE = auto()
    ANY = auto()  # for a gang that has the room, and lacks only an arrangement


class Traits(NamedTuple):
    """What else decides a unit's room, in a shared pool."""

    run_time_us: int  # the least of any member
    has_hold: bool
    is_limited: bool  # a limit may be what blocks it


class RoomWanted(msgspec.Struct):
    """Room for `count` pods with these needs, on candidate nodes."""

    use: Use
    reservations: Reservations
    candidates: Candidates
    needs: Sequence[tuple[str, int]]
    count: int = 1
    # A label whose value all those nodes have to share, until a key of `candidates` is notified.
    within: str = ""
    supplies: Mapping[str, Supply] = {}  # those of `needs` that are no resources
    traits: Traits | None = None


class Room:
    """What the nodes have for one unit, which no later unit with the same `Use` has more of."""

    def __init__(self, wanted: RoomWanted, reclaimables: Reclaimables) -> None:
        self._reservations = reservations = wanted.reservations
        self._nodes = reservations.cluster.nodes
        self._is_taken_from = bool(reservations.reserved)
        evicts = wanted.use is Use.RECLAIMABLE
        self._reclaimable = reclaimables.of(reservations.level) if evicts else None
        self._supplies, self._supplied = wanted.supplies, dict[str, Array]()

    def rows_with(self, needs: Needs, mask: Array) -> Array:
        """Those of the mask that have that room."""
        rows = (mask & self._nodes.present.array).nonzero()[0]
        for name, amount in needs:
            if amount and len(rows):
                rows = rows[self._at(name, rows) >= amount]
        for name, amount in needs if self._is_taken_from else ():
            if len(rows):
                rows = rows[self._beside_reservations(name, rows) >= amount]
        return rows

    def highest(self, name: str, rows: Array) -> int:
        return int(highest(self._beside_reservations(name, rows)))

    def copies(self, needs: Needs, rows: Array, most: Values) -> Array:
        """For each row, how many pods of each unit it could take, up to `most`."""
        copies = np.empty((len(rows), np.size(most)), np.int64)
        copies[:] = most
        is_one = not np.any(most > 1)
        for name, amounts in needs if len(rows) else ():
            room = self._beside_reservations(name, rows)[:, None]
            if is_one:  # division is far slower
                copies *= room >= amounts
            else:
                np.minimum(copies, room // np.maximum(amounts, 1), out=copies, where=amounts > 0)
        return copies

    def most_together(self, copies: Array, rows: Array, within: str) -> Array:
        """For each unit, its copies added up, in the domain that has the most."""
        if not (within and len(rows)):
            total: Array = copies.sum(0)
            return total
        codes = self._nodes.label(within).codes[rows]
        order = codes.argsort()
        starts = np.diff(codes[order], prepend=-1).nonzero()[0]
        most: Array = np.add.reduceat(copies[order], starts).max(0)
        return most

    def lacks(self, wanted: RoomWanted) -> int:
        """For how many pods there is no room. Ask only while the masks are new."""
        mask = wanted.candidates.eligible.nodes & wanted.candidates.open.nodes
        return wanted.count - self.most_of(wanted, mask, wanted.within)

    def most_of(self, wanted: RoomWanted, mask: Array, within: str) -> int:
        rows = self.rows_with(wanted.needs, mask)
        copies = self.copies(wanted.needs, rows, wanted.count)
        return int(self.most_together(copies, rows, within)[0])

    def _at(self, name: str, rows: Array) -> Array:
        room: Array = self._column(name)[rows]
        return room

    def _column(self, name: str) -> Array:
        if name in self._supplies:
            if name not in self._supplied:
                self._supplied[name] = self._supply(self._supplies[name])
            return self._supplied[name]
        found = self._reclaimable
        return (found.room(name) if found else self._nodes.resource(name).free).array

    def _supply(self, supply: Supply) -> Array:
        if supply.is_on_pods and (victims := self._victims()):
            return np.where(victims.has_victim.array, LARGEST, supply.of_nodes())
        return supply.of_nodes()

    def _victims(self) -> Reclaimable | None:
        return self._reclaimable

    def _beside_reservations(self, name: str, rows: Array) -> Array:
        room, reservations = self._at(name, rows), self._reservations
        is_reserved = self._is_taken_from and reservations.reserved
        if is_reserved and len(rows) > _FEW_ROWS:
            room = room - reservations.taken(name)[rows]
        elif is_reserved:
            for index, node in enumerate(map(self._nodes.by_row.__getitem__, rows.tolist())):
                pods = reservations.on(node) if node else ()
                taken = sum([pod.template.requests.amounts.get(name, 0) for pod in pods])
                room[index] = max(room.item(index) - taken, 0)
        left: Array = np.maximum(room, 0).astype(np.int64, copy=False)
        return left
