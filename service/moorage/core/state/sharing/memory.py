"""A leaf's demand is remembered while it has a marked victim, and for a while after.

Otherwise an eviction would lower the victim's queue's entitlement until the pod is submitted again,
and queues could evict each other in a circle for ever.
"""

from typing import NamedTuple

from moorage.core.model.clock import SECOND_US
from moorage.core.model.requests import PODS, Amounts
from moorage.core.state.sharing.queue import Queue
from moorage.core.state.timers import TimerKind, Timers

_KEPT_US = 5 * 60 * SECOND_US


class Remembered(NamedTuple):
    demand: Amounts
    until_us: int  # 0 while the leaf has a marked victim


class DemandMemory:
    def __init__(self, timers: Timers) -> None:
        self._timers = timers
        self.by_name: dict[str, Remembered] = {}

    def demand_of(self, leaf: Queue) -> Amounts:
        demand = leaf.asked.copy()
        demand.pop(PODS, None)
        if remembered := self.by_name.get(leaf.name):
            for name, amount in remembered.demand.items():
                demand[name] = max(amount, demand.get(name, 0))
        return demand

    def remember(self, leaf: Queue) -> None:
        """Just before a victim of the leaf is marked."""
        self.set(leaf.name, Remembered(self.demand_of(leaf), 0))

    def follow(self, name: str, leaf: Queue | None, now_us: int) -> None:
        """`leaf` is the queue that has the name now."""
        remembered = self.by_name.get(name)
        if remembered and bool(leaf and leaf.is_leaf and leaf.marked) == bool(remembered.until_us):
            until_us = 0 if remembered.until_us else now_us + _KEPT_US
            self.set(name, remembered._replace(until_us=until_us))

    def set(self, name: str, remembered: Remembered) -> None:
        self.by_name[name] = remembered
        self._timers.set(TimerKind.DEMAND, name, remembered.until_us or None)
