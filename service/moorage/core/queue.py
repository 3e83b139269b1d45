"""The waiting pods, in lanes of those that can only succeed or fail together."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from heapq import heapify, heappop, heappush, heapreplace
from itertools import count
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from moorage.core.classes import PodClass

LaneKey = tuple[Hashable, ...]


class Lane:
    """Pods of one class and priority with nothing of their own between them, or one gang."""

    __slots__ = ("_orders", "key", "number", "parked", "pod_class", "pods", "queued_at")

    def __init__(self, key: LaneKey, pod_class: PodClass | None, number: int) -> None:
        self.key = key
        self.pod_class = pod_class  # None for a gang
        self.number = number
        self.pods: dict[int, str] = {}  # by order
        self._orders: list[int] = []  # a heap, in which those that left linger
        self.parked = False
        self.queued_at: int | None = None  # the order of its one live entry in the queue's heap

    def add(self, order: int, key: str) -> None:
        self.pods[order] = key
        heappush(self._orders, order)
        if len(self._orders) > 2 * len(self.pods) + 64:
            self._orders = sorted(self.pods)

    def first(self) -> int:
        orders = self._orders
        while orders[0] not in self.pods:
            heappop(orders)
        return orders[0]


class Queue:
    def __init__(self) -> None:
        self.unfiled: dict[str, None] = {}  # waiting pods whose lane is not worked out yet
        self.lanes: dict[LaneKey, Lane] = {}
        self.on_emptied: Callable[[Lane], None] = lambda lane: None  # of a parked lane
        self._filed: dict[str, tuple[Lane, int]] = {}
        self._heap: list[tuple[int, int, Lane]] = []
        self._numbers = count()

    def file(self, key: str, order: int, lane_key: LaneKey, pod_class: PodClass | None) -> Lane:
        lane = self.lanes.get(lane_key)
        if lane is None:
            lane = self.lanes[lane_key] = Lane(lane_key, pod_class, next(self._numbers))
        lane.add(order, key)
        self._filed[key] = (lane, order)
        if not lane.parked and (lane.queued_at is None or order < lane.queued_at):
            self.enqueue(lane)
        return lane

    def remove(self, key: str) -> None:
        place = self._filed.pop(key, None)
        if place is None:
            self.unfiled.pop(key, None)
            return
        lane, order = place
        del lane.pods[order]
        if not lane.pods:
            del self.lanes[lane.key]
            lane.queued_at = None
            if lane.parked:
                self.on_emptied(lane)

    def lane_of(self, key: str) -> Lane:
        return self._filed[key][0]

    def enqueue(self, lane: Lane) -> None:
        lane.queued_at = order = lane.first()
        heappush(self._heap, (order, lane.number, lane))
        if len(self._heap) > 2 * len(self.lanes) + 1024:
            self._heap = [entry for entry in self._heap if entry[2].queued_at == entry[0]]
            heapify(self._heap)

    def next(self) -> tuple[Lane, str] | None:
        """The first pod that is not parked, and its lane."""
        heap = self._heap
        while heap:
            order, number, lane = heap[0]
            if lane.queued_at != order:
                heappop(heap)
            elif order in lane.pods:
                return lane, lane.pods[order]
            else:
                lane.queued_at = order = lane.first()
                heapreplace(heap, (order, number, lane))
        return None
