"""A follower of an engine's pods misses no change, and is given no more than has changed."""

import pytest

from moorage import Scheduler
from moorage.core.engine import Engine
from moorage.core.views import PodFollower
from tests.builders import deleted, large_node, small_pod
from tests.core.histories import THEMES, write_history
from tests.core.histories.players import play_round


def cycle(scheduler, *events):
    for event in events:
        scheduler.apply(event)
    scheduler.schedule()


def take(follower, scheduler):
    records, is_whole, _ = follower.take(scheduler._engine)
    return {key.partition("/")[2]: pod and pod.node for key, pod in records.items()}, is_whole


@pytest.mark.parametrize("theme", THEMES)
def test_the_changes_add_up_to_the_pods(theme):
    engine, follower, pods = Engine(), PodFollower(), {}
    follower.take(engine)
    for round_ in write_history(THEMES[theme], "follower"):
        play_round(engine, round_)
        records, is_whole, _ = follower.take(engine)
        assert not is_whole
        pods = {key: pod for key, pod in (pods | records).items() if pod}
        assert pods == engine.machine.cluster.pods


def test_all_are_given_at_first_and_then_only_the_changed():
    scheduler, follower = Scheduler(), PodFollower()
    cycle(scheduler, large_node("a"), small_pod("p"), small_pod("q"))
    assert take(follower, scheduler) == ({"p": "a", "q": "a"}, True)
    cycle(scheduler, deleted(small_pod("q")), small_pod("r"))
    assert take(follower, scheduler) == ({"q": None, "r": "a"}, False)
    assert take(follower, scheduler) == ({}, False)


def test_it_starts_over_after_another_follower_and_on_another_engine():
    scheduler, follower = Scheduler(), PodFollower()
    take(follower, scheduler)
    cycle(scheduler, large_node("a"), small_pod("p"))
    take(PodFollower(), scheduler)
    assert take(follower, scheduler) == ({"p": "a"}, True)
    assert take(follower, Scheduler()) == ({}, True)


def test_changes_that_nobody_takes_do_not_pile_up(monkeypatch):
    monkeypatch.setattr(Engine, "SPARE_CHANGES", 5)
    scheduler, follower = Scheduler(), PodFollower()
    take(follower, scheduler)
    cycle(scheduler, large_node("a"), small_pod("stays"))
    for number in range(20):
        cycle(scheduler, small_pod(f"p{number}"), deleted(small_pod(f"p{number}")))
    assert scheduler._engine.machine.cluster.changed_pods is None
    assert take(follower, scheduler) == ({"stays": "a"}, True)
