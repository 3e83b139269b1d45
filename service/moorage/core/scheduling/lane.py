"""Waiting pods of which only the first needs a turn: if it is blocked, so are all the others."""

from collections.abc import Hashable
from heapq import heappop, heapreplace

from moorage.core.cache.classes import PodClass
from moorage.core.state.sharing.queue import Queue


class Lane:
    """Pods that are alike, or the members of one gang."""

    __slots__ = ("key", "leaf", "number", "orders", "parked", "pod_class", "pods", "queued_at")

    def __init__(
        self, key: Hashable, pod_class: PodClass | None, leaf: Queue | None, number: int
    ) -> None:
        self.key = key
        self.pod_class = pod_class  # that of all its pods; a gang's members may differ in class
        self.leaf = leaf
        self.number = number  # keeps a heap from ever comparing two lanes
        self.pods: dict[int, str] = {}  # their keys, by their places in the queue
        self.orders: list[int] = []  # a heap of those places, and of some that are vacant
        self.parked = False
        self.queued_at: int | None = None  # the place of its valid entry in a `LaneHeap`

    @property
    def holds_replicas(self) -> bool:
        """Whether a pod belongs here if it differs from one that does only in its name."""
        return self.pod_class is not None and not self.pod_class.per_pod_plugins

    def first(self) -> int:
        orders = self.orders
        while orders[0] not in self.pods:
            heappop(orders)
        return orders[0]


LaneHeap = list[tuple[int, int, Lane]]  # each with its `queued_at` as it was, and its number


def first_in(heap: LaneHeap) -> tuple[Lane, str] | None:
    """The first pod of the lanes that are not parked, and its lane, which is then at the top."""
    while heap:
        order, number, lane = heap[0]
        if lane.queued_at != order:
            heappop(heap)
        elif order in lane.pods:
            return lane, lane.pods[order]
        else:
            orders = lane.orders
            while orders[0] not in lane.pods:  # as in `Lane.first`, but this follows every bind
                heappop(orders)
            lane.queued_at = order = orders[0]
            entry = (order, number, lane)
            heapreplace(heap, entry)
            if heap[0] is entry:
                return lane, lane.pods[order]
    return None


def without_stale(heap: LaneHeap) -> LaneHeap:
    return sorted({entry for entry in heap if entry[2].queued_at == entry[0]})
