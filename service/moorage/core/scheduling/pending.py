"""The waiting pods, in lanes: if the first pod of a lane is blocked, so are all the others."""

from collections.abc import Hashable
from heapq import heapify, heappop, heappush, heapreplace
from itertools import count
from math import inf

from moorage.core.cache.classes import PodClass


class Lane:
    """Pods that are alike, or the members of one gang. Only the first of them is ever tried."""

    __slots__ = ("key", "number", "orders", "parked", "pod_class", "pods", "queued_at")

    def __init__(self, key: Hashable, pod_class: PodClass | None, number: int) -> None:
        self.key = key
        self.pod_class = pod_class  # that of all its pods; a gang's members may differ in class
        self.number = number  # keeps the heap from ever comparing two lanes
        self.pods: dict[int, str] = {}  # their keys, by their places in the queue
        self.orders: list[int] = []  # a heap of those places, and of some that are vacant
        self.parked = False
        self.queued_at: int | None = None  # the place of its one valid entry in the heap of lanes

    @property
    def holds_replicas(self) -> bool:
        """Whether a pod belongs here if it differs from one that does only in its name."""
        return self.pod_class is not None and not self.pod_class.per_pod_plugins

    def first(self) -> int:
        orders = self.orders
        while orders[0] not in self.pods:
            heappop(orders)
        return orders[0]


class Pending:
    """All the lanes, and a heap that gives the first pod of those that are not parked."""

    def __init__(self) -> None:
        self.lanes: dict[Hashable, Lane] = {}
        self._places: dict[str, tuple[Lane, int]] = {}
        self._heap: list[tuple[int, int, Lane]] = []
        self._numbers = count()

    def lane_for(self, lane_key: Hashable, pod_class: PodClass | None) -> Lane:
        """Add a pod to it at once, as it may be new."""
        lane = self.lanes.get(lane_key)
        if lane is None:
            lane = self.lanes[lane_key] = Lane(lane_key, pod_class, next(self._numbers))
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
        if lane.pods:
            return None
        del self.lanes[lane.key]
        lane.queued_at = None
        return lane

    def lane_of(self, key: str) -> Lane:
        return self._places[key][0]

    def enqueue(self, lane: Lane) -> None:
        lane.queued_at = order = lane.first()
        heappush(self._heap, (order, lane.number, lane))
        if len(self._heap) > 2 * len(self.lanes) + 1024:
            self._heap = [entry for entry in self._heap if entry[2].queued_at == entry[0]]
            heapify(self._heap)

    def first_place(self) -> float:
        turn = self.next()
        return turn[0].first() if turn else inf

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
                entry = (order, number, lane)
                heapreplace(heap, entry)
                if heap[0] is entry:
                    return lane, lane.pods[order]
        return None
