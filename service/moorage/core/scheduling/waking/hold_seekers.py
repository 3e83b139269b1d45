"""The parked lanes that have waited for long enough to take a hold.

Pods that end anyway make no difference to whether one can. So they are due only when something that
would have stayed has gone: a service, a reservation, or a hold.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from moorage.core.columns.rows import Array
from moorage.core.nodes.info import NodeInfo
from moorage.core.placement.reclaimable import Reclaimables
from moorage.core.plugins.base import Supply
from moorage.core.pods.pod import Pod
from moorage.core.policy.held_rows import NO_HOLD
from moorage.core.policy.precedence import Precedence
from moorage.core.scheduling.cleared import ClearedRoom
from moorage.core.scheduling.prefix import first_lasting_overrun
from moorage.core.scheduling.waking.fair import FairWaiters
from moorage.core.scheduling.waking.topologies import Topology
from moorage.core.scheduling.waking.wanted import Room, RoomWanted
from moorage.core.state.changes import Notes
from moorage.core.state.sharing.queue import Queue
from moorage.wire.quantity import LARGEST


class RoomForHolds(Room):
    def __init__(
        self, wanted: RoomWanted, reclaimables: Reclaimables, cleared: ClearedRoom
    ) -> None:
        super().__init__(wanted, reclaimables)
        self._cleared, self._is_taken_from = cleared, False

    def _at(self, name: str, rows: Array) -> Array:
        return (
            super()._at(name, rows) if name in self._supplies else self._cleared.cleared(name)[rows]
        )

    def _supply(self, supply: Supply) -> Array:
        return np.full(self._nodes.size, LARGEST) if supply.is_on_pods else supply.of_nodes()


class HoldSeekers(FairWaiters):
    def __init__(
        self, precedence: Precedence, reclaimables: Reclaimables, cleared: ClearedRoom
    ) -> None:
        super().__init__(precedence, reclaimables)
        self._cleared = cleared
        self._lasting: dict[Queue, object] = {}  # what stayed under each limit, when last seen

    def follow(
        self, notes: Notes, nodes: Collection[NodeInfo], topologies: Sequence[Topology]
    ) -> None:
        notified = self._candidates.follow(notes, topologies)
        self._cleared.has_grown |= bool(notes.changed_nodes)
        if notified is not None:
            self._slots.make_due(notified[self._arrays["candidates"]])
            self.any_due = True

    def follow_room(self, limits: Mapping[Queue, bool], any_hold_went: bool) -> None:
        cleared = self._cleared
        cleared.refresh()
        if cleared.has_grown or any_hold_went or any(limits.values()):
            self._make_due(True)
        cleared.has_grown = False
        tree = self._precedence.cluster.ledger.tree
        if any(limits.values()) or len(self._lasting) > len(tree.by_name):  # some are deleted
            self._lasting.clear()
        for queue in limits:
            before, self._lasting[queue] = (
                self._lasting.get(queue),
                (queue.lasting | {}, queue.reserved | {}),
            )
            if before != self._lasting[queue]:
                self._make_due(self._under([queue]))

    def _make_due(self, slots: Array | bool) -> None:
        has_none = self._precedence.held_rows.priorities(self._leaf_count) == NO_HOLD
        self._slots.make_due(has_none.take(self._arrays["leaf"]) & slots)
        self.any_due = True

    def _may_act(self, slot: int, pod: Pod) -> bool:
        (lane, wanted), arrays, holds = (
            self._slots.items[slot],
            self._arrays,
            self._precedence.holds,
        )
        if (lane.leaf.name if lane.leaf else "") in holds.by_leaf:
            self._slots.keep_due(arrays["leaf"] != arrays["leaf"][slot])
            return False
        asking = self._asking.get(slot)
        if asking and (
            overrun := first_lasting_overrun(
                self._limits_of(asking), asking.total, holds.held_under
            )
        ):
            self._slots.keep_due(~self._passing_too(overrun))
            return False
        room, rows = (
            RoomForHolds(wanted, self._reclaimables, self._cleared),
            self._nodes.present.array,
        )
        if self._is_helped(slot, wanted, room, rows):
            return True
        self._slots.keep_due(False, slot)
        self._failures += 1
        if self._failures >= self._failures_to_wait:
            self._rule_out_others(wanted, room, rows, arrays["due"].copy())
        return False
