"""A second scheduler, as plain as its definition: dicts, loops and no cache.

It shares no code with `moorage`. Every answer is worked out from nothing each time it is needed,
so it cannot be stale. It is slow, and exists only to be compared with the real one.

    cluster.py     what events and decisions do to the state, with events.py, claim_events.py,
                   past.py and ledger.py
    units.py       who is judged with whom, and where: over gangs.py, membership.py and tree.py
    moment.py      the order of turns and who outranks whom, by entitlement.py
    outlook.py     the reservations, holds and limits that are in one unit's way
    scheduler.py   the scheduling loop, over turns.py and holds.py
    turns.py       binding and preempting, by arrangements.py, topology.py and sparing.py
    numbering.py   the devices of a unit that is bound
    preemption.py  victims, within budgets.py
    placement.py   profiles, over the rules in resources, nodes, affinity, spread, volumes,
                   devices, packing (by fragmentation) and resource_claims (by allocator, slices)
"""

from .reading import Unreadable
from .scheduler import PlainScheduler

__all__ = ["PlainScheduler", "Unreadable"]
