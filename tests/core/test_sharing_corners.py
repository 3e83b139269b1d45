"""What the histories of shared pools found, where a scenario cannot state it."""

from itertools import islice

from moorage.core.columns.journal import Journal
from moorage.core.snapshot import capture, restore
from moorage.wire.events import parse_event
from tests.builders import (
    GROUP_LABEL,
    HOST,
    at,
    avoiding,
    deleted,
    gang,
    node,
    pod,
    queue,
    queued,
    thing,
    time_of,
)
from tests.core.schedulers import RealScheduler, both_schedulers, play

HOLDS = {"holds": {"after": "1s"}}
LATER = {"type": "BOOKMARK", "time": time_of(60)}
WEB = {"app": "web"}


@both_schedulers
def test_a_dry_run_refuses_nodes_outside_the_rack_of_the_bound_members(make_scheduler):
    scheduler, labels = make_scheduler(), {GROUP_LABEL: "job"}
    play(
        scheduler,
        *[node(name, "1", labels={"rack": name}) for name in "ab"],
        thing("PodGroup", "job", spec={"minMember": 1, "topology": {"required": "rack"}}),
        *[pod(name, "1", labels) for name in ("first", "second")],
    )
    assert scheduler.explain("default/second")["infeasible"] == {
        "a": ["Insufficient cpu"],
        "b": ["node(s) were outside the domain that the gang requires"],
    }
    assert list(scheduler.explain("default/first")["feasible"]) == ["a", "b"]


@both_schedulers
def test_a_holders_rules_see_the_pod_of_a_dry_run(make_scheduler):
    scheduler, shy = make_scheduler(HOLDS), pod("shy", "2", affinity=avoiding(WEB))
    play(scheduler, at(0, node("a", "4")), pod("old", "3", nodeName="a"), shy)
    assert [each["type"] for each in play(scheduler, LATER)] == ["hold"]
    held = {"a": ["node(s) were held for a waiting pod"]}
    assert scheduler.explain(pod("web", "1", WEB))["infeasible"] == held
    assert scheduler.explain(pod("other", "1"))["infeasible"] == {}


def test_demand_is_forgotten_if_its_queue_is_deleted_just_after_a_restore():
    scheduler, low = RealScheduler(), queued("low", "a", nodeName="n")
    play(scheduler, at(0, node("n", "1")), queue("a"), low, pod("high", priority=9))
    steady = scheduler.inner._engine
    restored = restore(capture(steady))
    for engine in (steady, restored):
        engine.accept(parse_event(deleted(queue("a"))))
    assert list(capture(restored)) == list(capture(steady))


def test_a_vain_search_for_a_hold_is_not_repeated_although_it_fills_the_journal(monkeypatch):
    monkeypatch.setattr(Journal, "LENGTH", 4)
    scheduler = RealScheduler(HOLDS)
    members = gang("job", 3, "1", affinity=avoiding({GROUP_LABEL: "job"}))
    nodes = [node(name, "2", labels={HOST: "same"}) for name in "abc"]
    play(
        scheduler, at(0, nodes[0]), *nodes[1:], *[pod(n, "2", nodeName=n) for n in "abc"], *members
    )
    scheduler.apply(LATER)
    assert len(list(islice(scheduler.inner._engine.steps([], 100), 100))) < 100
