"""The waiting pods, in lanes, and which of them is next."""

from collections.abc import Hashable
from heapq import heappush
from itertools import count
from math import inf

from moorage.core.cache.classes import PodClass
from moorage.core.policy.levels import Turn, turn_of
from moorage.core.policy.precedence import Precedence
from moorage.core.scheduling.lane import Lane, LaneHeap, first_in, without_stale
from moorage.core.scheduling.leaves import Leaves
from moorage.core.state.sharing.queue import Queue


class Pending:
    """All the lanes. Of those that are not parked, the outside ones go first."""

    def __init__(self, precedence: Precedence) -> None:
        self.lanes: dict[Hashable, Lane] = {}
        self.leaves, self._ledger = Leaves(precedence), precedence.cluster.ledger
        self._places: dict[str, tuple[Lane, int]] = {}
        self._outside: LaneHeap = []
        self._numbers = count()

    def lane_for(self, lane_key: Hashable, pod_class: PodClass | None, leaf: Queue | None) -> Lane:
        """Add a pod to it at once, as it may be new."""
        lane = self.lanes.get(lane_key)
        if lane is None:
            lane = self.lanes[lane_key] = Lane(lane_key, pod_class, leaf, next(self._numbers))
        return lane

    def add(self, key: str, order: int, lane: Lane) -> None:
        lane.pods[order] = key
        heappush(lane.orders, order)
        if len(lane.orders) > 2 * len(lane.pods) + 64:
            lane.orders = sorted(lane.pods)
        self._places[key] = (lane, order)
        if not lane.parked and (lane.queued_at is None or order < lane.queued_at):
            self.enqueue(lane)

    def discard(self, key: str) -> Lane | None:
        """Returns the pod's lane if that is now empty, and so no longer exists."""
        place = self._places.pop(key, None)
        if place is None:
            return None
        lane, order = place
        del lane.pods[order]
        if lane.leaf:
            self.leaves.changed[lane.leaf] = None
        if lane.pods:
            return None
        del self.lanes[lane.key]
        lane.queued_at = None
        return lane

    def lane_of(self, key: str) -> Lane:
        return self._places[key][0]

    def enqueue(self, lane: Lane) -> None:
        lane.queued_at = order = lane.first()
        if lane.leaf:
            self.leaves.enqueue(lane, lane.leaf, order)
            return
        heappush(self._outside, (order, lane.number, lane))
        if len(self._outside) > 2 * len(self.lanes) + 1024:
            self._outside = without_stale(self._outside)

    def dequeue(self, lane: Lane) -> None:
        lane.queued_at = None
        if lane.leaf:
            self.leaves.changed[lane.leaf] = None

    def first_place(self) -> float:
        """Of the outside lanes."""
        turn = self._outside and first_in(self._outside)
        return turn[0].first() if turn else inf

    def first_turn(self) -> Turn | None:
        if outside := first_in(self._outside):
            return turn_of(self._ledger, None, False, outside[0].first())
        queued = self.leaves.next()
        return queued[0] if queued else None

    def next(self) -> tuple[Lane, str] | None:
        """The first pod that is not parked, and its lane."""
        if self._outside and (outside := first_in(self._outside)):
            return outside
        queued = self.leaves.next()
        return queued[1:] if queued else None
