"""Shared pools that are very large, deep, varied or idle, and logs that are read in one go."""

from datetime import UTC, datetime, timedelta

import msgspec
import pytest

import moorage
from moorage.core.audit import audit
from moorage.core.engine import Engine
from moorage.core.snapshot import capture
from moorage.wire.config import parse_config
from moorage.wire.decisions import MAX_VICTIMS_BYTES
from moorage.wire.events import parse_event
from tests.builders import deleted, event, gang, node, pod, queue, queued, thing
from tests.core.schedulers import RealScheduler, both_schedulers, play

START = datetime(2026, 1, 5, 10, tzinfo=UTC)
HISTORY = {"sharing": {"halfLife": "1h"}}


class Pool:
    """A leader, and an engine that only folds its log."""

    def __init__(self, config=None):
        self.leader, self.fold = Engine(), Engine()
        for engine in (self.leader, self.fold):
            engine.configure(parse_config(config or {}))

    def cycle(self, minute, *inputs):
        self.leader.accept_time(time := START + timedelta(minutes=minute))
        self.fold.advance(time)
        for each in inputs:
            logged, error = self.leader.accept(parse_event(each))
            assert error is None
            for one in logged:
                self.fold.apply(one)
        for decision in self.leader.schedule():
            self.fold.record(decision)


@pytest.mark.parametrize("cause", ["priority", "gang", "limit"])
@pytest.mark.parametrize(("count", "fits"), [(1000, True), (1100, False)])
def test_no_more_victims_are_named_than_a_record_holds(cause, count, fits):
    long = "x" * 400
    group, *pods = gang("g", count, "1m")
    group["spec"]["queue"] = long
    before, after = [node("n", f"{count}m"), queue(long), group], []
    if cause == "priority":
        before, pods = [node(long, f"{count}m")], [pod(f"g-{n}", "1m") for n in range(count)]
        after = [pod("high", f"{count}m", priority=1)]
    elif cause == "gang":
        after = [pod("high", "1m", priority=1)]
    else:
        pods = [queued(f"g-{n}", long, "1m") for n in range(count)]
        after = [queue(long, limit={"cpu": "1m"}), queued("high", long, "1m", priority=1)]
    scheduler = RealScheduler()
    play(scheduler, *before, *pods)
    (decision,) = play(scheduler, *after)
    victims = decision.get("victims", [])
    assert (decision["type"], len(victims)) == (
        ("preempt", count) if fits else ("unschedulable", 0)
    )
    assert len(msgspec.json.encode(victims)) <= MAX_VICTIMS_BYTES


@both_schedulers
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("depth", [28, 36])
def test_loads_beyond_any_float_are_still_in_order(make_scheduler, depth):
    scheduler, parent = make_scheduler(), ""
    for level in range(depth):
        scheduler.apply(queue(f"heavy{level}", parent=parent, weight=2**31 - 1))
        scheduler.apply(queue(f"light{level}", parent=parent))
        parent = f"light{level}"
    leaves = [queue("a", parent=parent), queue("b", parent=parent)]
    play(scheduler, node("n", "4"), *leaves, queued("a0", "a", "2"), queued("b0", "b", "1"))
    play(scheduler, *[queued(f"w{level}", f"heavy{level}", "8") for level in range(depth)])
    decisions = play(scheduler, queued("a1", "a"), queued("b1", "b"))
    assert [(each["type"], each["pod"]) for each in decisions] == [
        ("bind", "default/b1"),
        ("unschedulable", "default/a1"),
    ]


def test_a_resource_that_nobody_wants_any_more_is_forgotten():
    scheduler = moorage.Scheduler()
    play(scheduler, node("n"), queue("lab"), queue("a", parent="lab"), queued("stays", "a", "9"))
    for number in range(20):
        passing = queued(f"p{number}", "a")
        passing["spec"] = {"resources": {"requests": {f"example.com/r{number}": 1}}}
        play(scheduler, passing)
        play(scheduler, deleted(passing))
    audit(scheduler._engine)
    ledger = scheduler._engine.machine.cluster.ledger
    ledger.estimates.flush()
    assert list(ledger.estimates._resources) == ["cpu"]
    assert [list(each) for each in ledger.entitlements._divisions.values()] == [["cpu"]] * 2


@pytest.mark.parametrize(
    ("waiting", "is_due"),
    [
        ([], False),
        ([pod("w", "9")], False),
        ([queued("w", "a", "9")], False),
        ([queued("w", "a", "9"), queued("x", "b", "9")], True),
    ],
    ids=["nobody waits", "outside", "one queue wants all", "two contend"],
)
def test_the_weights_are_due_only_while_they_could_change_a_decision(waiting, is_due):
    pool = Pool(HISTORY)
    pool.cycle(1, node("n"), queue("a"), queue("b"), queued("p", "a"), *waiting)
    assert pool.leader.deadline == (START + timedelta(minutes=5) if is_due else None)


def test_the_history_is_the_same_whichever_cycles_were_run():
    states = []
    for minutes in (range(5, 1000, 5), [7, 333], []):
        pool = Pool(HISTORY)
        pool.cycle(1, node("n"), queue("a"), queue("b"), queued("p", "a", "3"))
        for minute in [*minutes, 1002]:
            pool.cycle(minute)
        states.append(list(capture(pool.leader)))
    assert states[0] == states[1] == states[2]


OWN, OTHER = queued("own", "a", "4", nodeName="n1"), pod("other", "4", nodeName="n2")
JOINS = queued("other", "a", "4", nodeName="n2")


@pytest.mark.parametrize(
    ("cycles", "until"),
    [
        ([(1, deleted(OWN)), (3, JOINS), (3, deleted(OTHER))], 8),
        ([(1, deleted(OWN)), (3, JOINS), (3, event("PREEMPT_FAILED", OTHER))], 8),
        ([(1, deleted(OWN)), (3, JOINS), (3, deleted(node("n2")))], 8),
        ([(1, event("PREEMPT_FAILED", OWN))], 6),
    ],
)
def test_a_fold_remembers_demand_for_as_long_as_its_leader(cycles, until):
    pool = Pool()
    pool.cycle(0, node("n1"), node("n2"), queue("a"), OWN, OTHER)
    pool.cycle(1, pod("p1", "4", priority=5), pod("p2", "4", priority=5))
    for minute, happening in cycles:
        pool.cycle(minute, happening)
    assert list(capture(pool.fold)) == list(capture(pool.leader))
    remembered = pool.fold.machine.cluster.ledger.memory.by_name["a"]
    assert remembered.until_us == (START + timedelta(minutes=until)).timestamp() * 10**6


def test_a_gang_is_told_of_a_topology_level_that_no_node_has():
    group, *members = gang("g", 2, "1")
    group["spec"]["topology"] = {"required": "rack"}
    levels = thing(
        "Topology", "dc", spec={"levels": [{"nodeLabel": "block"}, {"nodeLabel": "rack"}]}
    )
    scheduler = moorage.Scheduler()
    for each in (node("n", "4", labels={"rack": "r1"}), levels, group, *members):
        scheduler.apply(each)
    assert scheduler.schedule()[0].message == (
        'gang "g": 0 of the 2 pods needed fit in one rack; '
        'no node is labelled with the topology level "block"'
    )


def test_a_repeated_preempt_takes_on_no_more_victims_than_a_record_holds():
    name, scheduler = "x" * 400, moorage.Scheduler()
    pool = [node(name, "2000m"), *[pod(f"v{n}", "1m", nodeName=name) for n in range(2000)]]
    first, second = (pod(each, "1000m", priority=9) for each in ("first", "second"))
    for each in (*pool, first, second):
        scheduler.apply(each)
    assert [len(each.victims) for each in scheduler.schedule()] == [1000, 1000]
    for each in ({"type": "SYNC_BEGIN"}, *pool, first, {"type": "SYNC_END"}):
        scheduler.apply(each)
    (repeated,) = scheduler.schedule()
    assert len(repeated.victims) > 1000
    assert len(msgspec.json.encode(repeated.victims)) <= MAX_VICTIMS_BYTES


def test_a_pod_that_waits_for_its_local_queue_hears_that_it_is_stopped():
    scheduler = moorage.Scheduler()
    for each in (node("n"), queue("a"), pod("job", "1", {"kueue.x-k8s.io/queue-name": "jobs"})):
        scheduler.apply(each)
    scheduler.schedule()
    stopped = thing("LocalQueue", "jobs", spec={"clusterQueue": "a", "stopPolicy": "Hold"})
    scheduler.apply(stopped | {"apiVersion": "kueue.x-k8s.io/v1beta1"})
    (reason,) = scheduler.explain("default/job")["infeasible"]["n"]
    assert reason.startswith('localqueue "jobs" is stopped')


def test_a_pod_is_told_that_it_is_larger_than_its_limit():
    scheduler = moorage.Scheduler()
    for each in (node("n", "8"), queue("a", limit={"cpu": "6"}), queued("huge", "a", "7")):
        scheduler.apply(each)
    assert list(scheduler.schedule()[0].reasons) == [
        'queue "a" is limited to 6 cpu: 7 asked, which would not fit even with none in use'
    ]
