"""Counting the work that events cause beside a backlog, where a clock would be unreliable."""

import moorage
from moorage.core.audit import audit
from moorage.core.placement.context import PodContext
from moorage.core.placement.victims import VictimSearch
from moorage.core.scheduling.waking.waiters import Waiters
from moorage.core.state.transaction import Transaction

# The turns, and the lanes, nodes and pods that are handled one by one.
ALWAYS_COUNTED = [
    (PodContext, "__init__"),
    (Waiters, "_is_helped"),
    (VictimSearch, "run"),
    (Transaction, "remove"),
]


def work_of(config, prepared, watched, monkeypatch, also_counted=()):
    """How many calls the watched events cause, each in a cycle of its own."""
    scheduler, counted = moorage.Scheduler(config), []
    for event in prepared:
        scheduler.apply(event)
    scheduler.schedule()

    def counting(function):
        return lambda *arguments: counted.append(function) or function(*arguments)

    with monkeypatch.context() as patch:
        for owner, name in (*ALWAYS_COUNTED, *also_counted):
            patch.setattr(owner, name, counting(getattr(owner, name)))
        for event in watched:
            scheduler.apply(event)
            scheduler.schedule()
    assert scheduler._engine.loop.pending.lanes, "nothing waits any more"
    audit(scheduler._engine)
    return len(counted)
