"""An exception in the core costs one object."""

import gc
import json
import weakref
from functools import partial

import pytest

from moorage.core import culprits
from moorage.core.cache.classes import PodClass
from moorage.core.cycle import redecide
from moorage.core.engine import Engine
from moorage.core.placement.context import PodContext
from moorage.core.scheduling import loop as scheduling
from moorage.core.scheduling.waking import condition
from moorage.core.snapshot import capture, restore
from moorage.core.state.cluster import Cluster
from moorage.core.state.pod_events import PodEvents
from moorage.log.replica import load
from moorage.log.store import open_log
from moorage.runtime import threads
from moorage.server import loop, offline
from moorage.server.cycles import CoreFault
from moorage.wire.decisions import Bind, is_set_aside
from tests.builders import at, gang, group, large_node, member, node, pod, small_pod
from tests.cli.commands import moorage
from tests.service.harness import Serve, eventually, run_events

POISON = {"poison": "yes"}
PLANTED = """
from moorage.core.placement.context import PodContext
from moorage.core.scheduling import loop as scheduling
from moorage.core.state.pod_sets import PodSets
add, judge, direct_node = PodSets.add, PodContext.__init__, scheduling.direct_node
def fail_to_apply(self, pod):
    add(self, pod)
    if pod.key == "default/bad-event":
        raise KeyError("planted")
def fail_to_judge(self, pod, *rest):
    judge(self, pod, *rest)
    if pod.key == "default/bad-pod":
        raise MemoryError
def fail_to_bind_directly(cluster, pod, *rest):
    node = direct_node(cluster, pod, *rest)
    if pod.key == "default/bad-pod":
        raise MemoryError
    return node
PodSets.add, PodContext.__init__ = fail_to_apply, fail_to_judge
scheduling.direct_node = fail_to_bind_directly
"""
SLOW_RECOVERY = """
import asyncio, logging, os
from moorage.server import loop
load = loop.load
async def slow_load(*arguments):
    logging.warning("in the recovery")
    while not os.path.exists({gate!r}):
        await asyncio.sleep(0.02)
    return await load(*arguments)
loop.load = slow_load
"""


def plant(monkeypatch, owner, name, is_poison):
    """It raises after the work is done, as a fault leaves the state half changed."""
    original = getattr(owner, name)

    def faulty(*arguments, **options):
        result = original(*arguments, **options)
        if is_poison(*arguments):
            raise ZeroDivisionError("planted")
        return result

    monkeypatch.setattr(owner, name, faulty)


@pytest.fixture
def bad_events(monkeypatch):
    plant(monkeypatch, PodEvents, "upsert", lambda _, pod, *__: "poison" in pod.metadata.labels)
    plant(monkeypatch, Cluster, "add_waiting", lambda _, pod, *__: "poison" in pod.labels)


@pytest.fixture
def bad_turns(monkeypatch):
    plant_in_turns(monkeypatch, lambda pod: "poison" in pod.labels)


def plant_in_turns(monkeypatch, is_poison):
    """In a pod's direct turn, and in its whole one."""
    plant(monkeypatch, scheduling, "direct_node", lambda _, pod, *__: is_poison(pod))
    plant(monkeypatch, PodContext, "__init__", lambda _, pod, *__: is_poison(pod))


@pytest.fixture
def recoveries(monkeypatch):
    made = []
    monkeypatch.setattr("moorage.log.replica.collect_everything", lambda: made.append(1))
    return made


async def outcomes(events, db=None):
    """Each decision in a few words, once the log is known to replay alike."""
    cycles = await run_events(db, "default", events)
    verifier = Engine()
    assert [redecide(verifier, cycle) for cycle in cycles] == [each.decisions for each in cycles]
    return [
        f"{each.__struct_config__.tag} {getattr(each, 'pod', None) or each.name}".replace(
            "default/", ""
        )
        + " aside" * is_set_aside(each)
        for cycle in cycles
        for each in cycle.decisions
    ]


async def test_an_event_is_rejected_and_its_neighbours_are_not(bad_events):
    events = [
        at(1, large_node("n1")),
        small_pod("a"),
        at(2, small_pod("b")),
        small_pod("bad", labels=POISON),
        small_pod("c"),
    ]
    assert await outcomes(events) == ["bind a", "rejected bad aside", "bind b", "bind c"]


async def test_a_running_pod_still_holds_its_room_and_counts_as_listed(bad_events):
    events = [
        at(1, node("n1", cpu="2")),
        pod("known", "1"),
        at(2, {"type": "SYNC_BEGIN"}),
        node("n1", cpu="2"),
        pod("known", "1", POISON),
        pod("running", "1", POISON, nodeName="n1"),
        {"type": "SYNC_END"},
        pod("late", "1"),
    ]
    assert await outcomes(events) == [
        "bind known",
        "rejected known aside",
        "rejected running aside",
        "unschedulable late",
    ]


async def test_less_is_kept_of_an_event_whose_placeholder_fails_too(monkeypatch):
    plant(monkeypatch, PodEvents, "upsert", lambda _, written, *__: written.key == "default/bad")
    events = [large_node("n1"), small_pod("bad", nodeName="n1"), small_pod("a")]
    assert await outcomes(events) == ["rejected bad aside", "bind a"]


async def test_a_pod_stays_aside_until_it_changes(bad_turns, tmp_path):
    db, bad = tmp_path / "log.db", small_pod("bad", labels=POISON)
    events = [
        at(1, large_node("n1")),
        small_pod("a"),
        bad,
        small_pod("b"),
        at(2, bad),
        large_node("n2"),
        small_pod("c"),
    ]
    assert await outcomes(events, db) == ["unschedulable bad aside", "bind a", "bind b", "bind c"]
    async with open_log(str(db), "default") as log:
        assert restore(capture((await load(log)).engine)).schedule() == []
    [cycle] = await run_events(db, "default", [small_pod("bad")])
    assert [(type(each), each.pod) for each in cycle.decisions] == [(Bind, "default/bad")]


async def test_only_the_member_that_fails_leaves_its_gang(bad_turns):
    group, *members = gang("g", 3)
    group["spec"]["minMember"] = 2
    members[1]["metadata"]["labels"] = members[1]["metadata"]["labels"] | POISON
    assert await outcomes([large_node("n1"), group, *members]) == [
        "unschedulable g-1 aside",
        "bind g-0",
        "bind g-2",
    ]


async def test_a_fault_in_what_one_member_waits_for_costs_only_that_member(monkeypatch):
    plant(monkeypatch, condition, "limit_wake_keys", lambda _, pod: pod.key == "default/bad")
    events = [node("n1", "1"), group(2), member("bad", "3"), member("other", "2")]
    assert await outcomes(events) == ["unschedulable bad aside", "unschedulable other"]


async def test_a_node_that_fails_every_turn_costs_no_pod(monkeypatch):
    def is_there(pod_class):
        return "bad" in pod_class.cache.nodes.by_name

    plant(monkeypatch, PodClass, "shape", is_there)
    nodes = [large_node(name) for name in ("n1", "n2", "bad", "n3", "n4")]
    events = [at(1, nodes[0]), *nodes[1:], at(2, small_pod("a")), small_pod("b")]
    assert await outcomes(events) == ["rejected bad aside", "bind a", "bind b"]


def plant_in_pool(monkeypatch, is_poison):
    """Every turn fails while such a pod is on a node."""

    def is_there(pod_class):
        nodes = pod_class.cache.nodes.by_name.values()
        return any(is_poison(pod) for info in nodes for pod in info.pods.values())

    plant(monkeypatch, PodClass, "shape", is_there)


async def test_running_pods_that_fail_every_turn_keep_their_room_and_cost_no_other(
    monkeypatch, recoveries, tmp_path
):
    plant_in_pool(monkeypatch, lambda each: "poison" in each.labels)
    running = [pod(f"bad{number}", "1", POISON, nodeName="n1") for number in range(2)]
    events = [node("n1", cpu="4"), pod("good", "1", nodeName="n1"), *running]
    assert await outcomes([*events, pod("a", "1"), pod("b", "1")], tmp_path / "log.db") == [
        "rejected bad0 aside",
        "rejected bad1 aside",
        "bind a",
        "unschedulable b",
    ]
    assert len(recoveries) == 2
    story = moorage("explain", "bad0", "--db", str(tmp_path / "log.db")).stdout
    assert "set aside after a fault" in story


async def test_a_pod_that_would_fail_every_turn_once_bound_is_not_bound(monkeypatch, recoveries):
    plant_in_pool(monkeypatch, lambda each: "poison" in each.labels)
    replicas = [small_pod(f"bad{number}", labels=POISON) for number in range(2)]
    assert await outcomes([large_node("n1"), small_pod("a"), *replicas, small_pod("b")]) == [
        "unschedulable bad0 aside",
        "unschedulable bad1 aside",
        "bind a",
        "bind b",
    ]
    assert len(recoveries) == 2


async def test_a_pod_that_cannot_even_hold_its_room_costs_its_node(monkeypatch):
    plant_in_pool(monkeypatch, lambda each: each.key == "default/bad")
    events = [large_node("n1"), large_node("n2"), small_pod("bad", nodeName="n1"), small_pod("a")]
    assert await outcomes(events) == ["rejected n1 aside", "bind a"]


async def test_the_search_for_a_culprit_has_one_copy_of_the_pool_at_a_time(monkeypatch):
    pools, alive = weakref.WeakSet(), []

    def counted():
        engine = Engine()
        pools.add(engine.machine.cluster)
        alive.append(len(pools))
        gc.freeze()  # as `serve` does ten times a second
        return engine

    monkeypatch.setattr(culprits, "Engine", counted)
    plant_in_pool(monkeypatch, lambda each: "poison" in each.labels)
    await outcomes(
        [large_node("n1"), small_pod("bad", labels=POISON, nodeName="n1"), small_pod("a")]
    )
    gc.unfreeze()
    assert len(alive) > 2
    assert max(alive) == 1


async def test_a_core_that_fails_every_turn_stops_and_costs_no_pod(monkeypatch):
    plant(monkeypatch, PodClass, "shape", lambda *_: True)
    with pytest.raises(CoreFault, match="ZeroDivisionError: planted"):
        await outcomes([large_node("n1"), small_pod("a"), small_pod("b")])


async def test_a_sync_has_a_pod_tried_again(monkeypatch, tmp_path):
    db, bad = tmp_path / "log.db", small_pod("bad", labels=POISON)
    sync = [{"type": "SYNC_BEGIN"}, large_node("n1"), bad, {"type": "SYNC_END"}]
    with monkeypatch.context() as faulty_release:
        plant_in_turns(faulty_release, lambda pod: "poison" in pod.labels)
        events = [at(1, large_node("n1")), bad, at(2, sync[0]), *sync[1:]]
        assert await outcomes(events, db) == ["unschedulable bad aside"] * 2
    [cycle] = await run_events(db, "default", sync)
    assert [(type(each), each.pod) for each in cycle.decisions] == [(Bind, "default/bad")]


async def test_a_sync_whose_end_fails_is_ended_and_deletes_nothing(monkeypatch):
    plant(monkeypatch, PodEvents, "leave_out", lambda _, each: "poison" in each.labels)
    events = [
        at(1, node("n1", cpu="2")),
        pod("bad", "1", POISON, nodeName="n1"),
        at(2, {"type": "SYNC_BEGIN"}),
        node("n1", cpu="2"),
        {"type": "SYNC_END"},
        at(3, pod("a", "1")),
        pod("b", "1"),
    ]
    assert await outcomes(events) == ["rejected  aside", "bind a", "unschedulable b"]


async def test_each_fault_of_a_cycle_has_its_traceback(bad_events, caplog):
    await outcomes([pod("a", "1", POISON), pod("b", "2", POISON)])
    sources = [each.source for each in caplog.records if each.exc_info and hasattr(each, "source")]
    assert len(set(sources)) == 2


async def test_a_leader_is_not_ready_while_it_recovers(kafka, postgres, pool, topics, tmp_path):
    gate = tmp_path / "open"
    prelude = PLANTED + SLOW_RECOVERY.format(gate=str(gate))
    async with Serve(kafka, postgres, pool, prelude=prelude) as leader:
        await leader.leading()
        topics.send(small_pod("bad-event"))
        await eventually(lambda: "in the recovery" in leader.output, "the fault")
        assert await leader.get("/readyz") == (503, "recovering\n")
        gate.touch()
        await topics.read(1)
        assert await leader.get("/readyz") == (200, "leader\n")


@pytest.mark.parametrize("fault", ["bad_events", "bad_turns"])
async def test_replicas_that_fail_alike_share_their_recoveries(request, fault, recoveries):
    request.getfixturevalue(fault)
    replicas = [small_pod(f"bad{number}", labels=POISON) for number in range(100)]
    made = await outcomes([large_node("n1"), *replicas[:50], small_pod("good"), *replicas[50:]])
    assert [each for each in made if not each.endswith(" aside")] == ["bind good"]
    assert (len(made), len(recoveries)) == (101, 2)


async def test_a_fault_that_does_not_come_again_costs_nothing(monkeypatch, recoveries):
    once = [True]
    plant_in_turns(monkeypatch, lambda _: once and once.pop())
    assert await outcomes([large_node("n1"), small_pod("a"), small_pod("b")]) == [
        "bind a",
        "bind b",
    ]
    assert len(recoveries) == 1


async def test_a_turn_that_never_ends_is_a_fault_too(monkeypatch):
    def spin(pod):
        while "poison" in pod.labels:
            pass

    monkeypatch.setattr(offline, "Loop", partial(loop.Loop, cycle_limit_s=60))  # as in `serve`
    monkeypatch.setattr(threads, "LOOK_EVERY_S", 0.02)
    monkeypatch.setattr(threads, "STUCK_AFTER_LOOKS", 40)
    plant_in_turns(monkeypatch, spin)
    events = [large_node("n1"), small_pod("endless", labels=POISON), small_pod("a")]
    assert await outcomes(events) == ["unschedulable endless aside", "bind a"]


async def test_a_fault_of_no_one_object_stops_it_and_logs_nothing(monkeypatch, tmp_path):
    plant(monkeypatch, Engine, "advance", lambda *_: True)
    with pytest.raises(CoreFault, match="ZeroDivisionError: planted"):
        await run_events(tmp_path / "log.db", "default", [large_node("n1")])
    async with open_log(str(tmp_path / "log.db"), "default") as log:
        assert await log.head() is None


async def test_every_copy_goes_on_and_the_log_explains_it(kafka, postgres, pool, topics):
    async with Serve(kafka, postgres, pool, prelude=PLANTED) as leader:
        await leader.leading()
        topics.send(large_node("n1"), small_pod("a"))
        await topics.read(1)
        topics.send(small_pod("bad-event"), small_pod("bad-pod"), small_pod("b"))
        await topics.read(4)
        topics.send(small_pod("c"))
        await topics.read(5)
        assert (await leader.metrics())["moorage_set_aside_total"] == 2
    async with Serve(kafka, postgres, pool, prelude=PLANTED) as successor:
        topics.send(small_pod("d"))
        decisions = await topics.read(6)
    assert [each["seq"] for each in decisions] == [1, 2, 3, 4, 5, 6]
    rejected, waiting = (each for each in decisions if each.get("setAside"))
    assert (rejected["name"], rejected["source"]) == ("default/bad-event", f"{topics.events}:0:2")
    assert waiting["pod"] == "default/bad-pod"
    assert "MemoryError" in waiting["message"]
    assert "try again" not in leader.output
    assert any("planted" in each.get("traceback", "") for each in leader.records)
    assert "Traceback" not in successor.output

    where = ("--db", postgres, "--pool", pool)
    assert moorage("replay", *where).returncode == 0
    assert "set aside after a fault" in moorage("explain", "bad-pod", *where).stdout
    pods = map(json.loads, moorage("get", "pods", "-o", "json", *where).stdout.splitlines())
    assert {each["pod"]: each["state"] for each in pods}["default/bad-pod"] == "held"


async def test_a_log_that_cannot_be_folded_stops_the_service(kafka, postgres, pool):
    await run_events(postgres, pool, [small_pod("bad-event")])
    async with Serve(kafka, postgres, pool, prelude=PLANTED) as serve:
        assert await serve.exited() == 2
    assert "fails on cycle 1 of the log (KeyError('planted'))" in serve.lines[-1]
