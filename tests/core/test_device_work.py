"""Beside devices and pool resources, an event causes no more work in a larger pool."""

import pytest

import moorage
from moorage.core.audit import audit
from moorage.core.placement.context import PodContext
from moorage.core.placement.victims import VictimSearch
from moorage.core.scheduling.waking.waiters import Waiters
from moorage.core.state.transaction import Transaction
from tests.core.device_backlogs import CASES, CONFIG

COUNTED = [
    (PodContext, "__init__"),
    (Waiters, "_is_helped"),
    (VictimSearch, "run"),
    (Transaction, "remove"),
]


def work(name, count, monkeypatch):
    """The turns, and the lanes, nodes and pods that are handled one by one."""
    prepared, watched = CASES[name](count)
    scheduler, counted = moorage.Scheduler(CONFIG), []
    for event in prepared:
        scheduler.apply(event)
    scheduler.schedule()

    def counting(function):
        return lambda *arguments: counted.append(function) or function(*arguments)

    with monkeypatch.context() as patch:
        for owner, method in COUNTED:
            patch.setattr(owner, method, counting(getattr(owner, method)))
        for event in watched:
            scheduler.apply(event)
            scheduler.schedule()
    assert scheduler._engine.loop.pending.lanes, "nothing waits any more"
    audit(scheduler._engine)
    return len(counted)


@pytest.mark.parametrize("name", CASES)
def test_an_event_causes_no_more_work_in_a_larger_pool(name, monkeypatch):
    assert work(name, 72, monkeypatch) <= work(name, 24, monkeypatch) + 8
