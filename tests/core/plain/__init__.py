"""A second scheduler, as plain as its definition: dicts, loops and no cache.

It shares no code with `moorage`. Every answer is worked out from nothing each time it is needed,
so it cannot be stale. It is slow, and exists only to be compared with the real one.

    cluster.py     what events and decisions do to the state
    scheduler.py   the scheduling loop, over queue.py and turns.py
    preemption.py  victims, within budgets.py
    placement.py   profiles, over the rules in resources, nodes, affinity, spread and volumes
"""

from .reading import Unreadable
from .scheduler import PlainScheduler

__all__ = ["PlainScheduler", "Unreadable"]
