"""One queue: its place in the tree, what its pods take, and what it is entitled to."""

from collections.abc import Iterator

from moorage.core.model.requests import Amounts
from moorage.core.state.sharing.amounts import INFINITE_LOAD, NO_LOAD, Load, load_of

OUTSIDE = 0  # in the place of a leaf's number. The top of the tree has it, and takes no pods.


class Queue:
    """It lasts for as long as the queue exists. Its number may then be given to another."""

    def __init__(self, name: str, number: int) -> None:
        self.name, self.number = name, number
        # `QueueTree` sets these.
        self.parent: Queue | None = None  # None for the top, and for a queue that is cut off
        self.children: list[Queue] = []
        self.chain: tuple[Queue, ...] = (self,)  # itself and those above it
        self.limited: tuple[Queue, ...] = ()  # those of the chain that have a limit
        self.is_leaf = False
        self.problem = ""  # why it is cut off
        self.weight = 1
        self.guarantee: Amounts = {}
        self.limit: Amounts = {}
        self.min_runtime_us = 0
        # These count the pods in it and below it.
        self.usage: Amounts = {}
        self.reserved: Amounts = {}  # the part of `usage` that is not bound yet
        self.marked: Amounts = {}
        self.lasting: Amounts = {}  # the part that is bound and never ends, if holds are on
        self.reclaimable: Amounts = {}  # the part that is borrowing and exposed to eviction
        # Only a leaf has these.
        self.waiting = 0
        self.asked: Amounts = {}  # its usage, and what its other waiting pods request
        self.non_preemptible: Amounts = {}
        self.exposed: dict[int, int] = {}  # by priority: how many units a queued pod might evict
        self.reserving: dict[int, int] = {}  # the same, of the reserved units
        self.is_demand_stale = True
        self.demand: Amounts = {}  # `Entitlements` keeps it
        # The rest holds only once `Ledger.refresh` has been called for the leaf.
        self.refreshed_at = -1
        # For each counted resource that it demands: the entitlement's numerator and denominator.
        self.shares: tuple[tuple[str, int, int], ...] = ()
        self.load = NO_LOAD
        self.is_content = False  # it is entitled to its whole demand, so every unit is covered

    def is_above(self, leaf: "Queue | None") -> bool:
        """Of one that has a limit. None stands for the outside."""
        return leaf is not None and self in leaf.limited

    def want(self, resource: str) -> int:
        demand = self.demand.get(resource, 0)
        return min(demand, self.limit.get(resource, demand))

    def load_at(self, usage: Amounts) -> Load:
        """That usage has to be part of its demand."""
        top, bottom = 0, 1
        for name, entitled, denominator in self.shares:
            if used := usage.get(name):
                if not entitled:
                    return INFINITE_LOAD
                if (used := used * denominator) * bottom > top * entitled:
                    top, bottom = used, entitled
        return load_of(top, bottom)

    def leaves(self) -> Iterator["Queue"]:
        if self.is_leaf:
            yield self
        for child in self.children:
            yield from child.leaves()


Limits = tuple[Queue, ...]  # the queues whose limits a pod counts against, and perhaps the `Pool`
