"""An event costs what it changes, however many objects and pods there are besides."""

import pytest

from moorage.core.audit import audit
from moorage.core.engine import Engine
from moorage.core.pods.pod_set import PodSet
from moorage.core.scheduling import loop
from moorage.core.snapshot import capture
from moorage.core.state import arrivals
from moorage.core.state.changes import Changes
from moorage.wire import shared_specs
from moorage.wire.events import parse_event
from tests.builders import (
    GROUP_LABEL,
    HOST,
    ZONE,
    at,
    deleted,
    large_node,
    node,
    pod,
    priority_class,
    service,
    small_pod,
    thing,
    with_uid,
)
from tests.core.schedulers import RealScheduler, both_schedulers, play
from tests.storage_builders import claim, local_class, mounting, volume


def test_a_pod_is_tested_only_against_the_selectors_that_it_meets(calls):
    def labels(a, b):
        return {"a-common": "yes", "row": str(a), "column": str(b)}

    scheduler = RealScheduler()
    grid = [service(f"s{a}-{b}", labels(a, b)) for a in range(8) for b in range(8)]
    play(scheduler, *grid)
    tested = calls(PodSet, "includes")
    scheduler.apply(pod("p", labels=labels(3, 5)))
    assert [each[0].query.subject for each in tested] == ["default/s3-5"]


def test_a_new_selector_is_tested_only_against_the_pods_that_it_selects(calls):
    scheduler = RealScheduler()
    pods = [pod(f"p{n}", labels={"a-common": "yes", "name": f"p{n}"}) for n in range(30)]
    play(scheduler, *pods)
    tested, requeued = calls(PodSet, "includes"), calls(Changes, "requeue")
    scheduler.apply(service("s", {"a-common": "yes", "name": "p7"}))
    assert len(tested) == 1
    assert [each.key for _, each in requeued] == ["default/p7"]


def test_a_controller_requeues_only_its_own_waiting_pods(calls):
    def owned(name, owner):
        subject = pod(name)
        subject["metadata"]["ownerReferences"] = [
            {"kind": "ReplicaSet", "name": owner, "controller": True}
        ]
        return subject

    scheduler = RealScheduler()
    play(scheduler, node("n", "1"), owned("bound", "a"), owned("own", "a"), owned("other", "b"))
    requeued = calls(Changes, "requeue")
    scheduler.apply(thing("ReplicaSet", "a", spec={"selector": {}}))
    assert [each.key for _, each in requeued] == ["default/own"]


def waiting_for_volumes(sizes):
    scheduler = RealScheduler()
    claims = [claim(f"c{size}", size) for size in sizes]
    pods = [small_pod(f"p{size}", volumes=mounting(f"c{size}")) for size in sizes]
    play(scheduler, large_node("n"), local_class(), *claims, *pods)
    return scheduler


def test_a_volume_wakes_only_the_pods_that_it_suits(calls):
    scheduler = waiting_for_volumes([50, 40, 10, 30])
    turns = calls(loop, "attempt")
    unsuitable = [volume("small", 9), volume("block", 99, volumeMode="Block")]
    assert not play(scheduler, *unsuitable, local_class("other"), claim("unused", 1))
    (bind,) = play(scheduler, volume("v", 20))
    assert bind["volumes"] == {"c10": "v"}
    assert len(turns) == 1


def test_a_volume_that_suits_many_pods_wakes_only_the_one_that_takes_it(calls):
    scheduler = waiting_for_volumes([50, 40, 10, 30])
    turns = calls(loop, "attempt")
    (bind,) = play(scheduler, volume("v", 45))
    assert bind["volumes"] == {"c40": "v"}
    assert not play(scheduler, large_node("without volumes"))
    assert len(turns) == 1


def test_a_pod_that_lacks_a_large_volume_wakes_when_its_claim_asks_for_less():
    scheduler = waiting_for_volumes([50])
    assert not play(scheduler, volume("v", 45))
    (bind,) = play(scheduler, claim("c50", 45))
    assert bind["volumes"] == {"c50": "v"}


@both_schedulers
def test_claims_take_the_smallest_volumes_that_reach_the_node_and_are_left(make_scheduler):
    volumes = [
        volume("zonal-1", 1, {ZONE: "z"}),
        volume("zonal-4", 4, {ZONE: "z"}),
        volume("zonal-3", 3, {ZONE: "z"}),
        volume("on-a", 2, {HOST: "a"}),
        volume("on-b", 2, {HOST: "b"}),
        volume("also-on-b", 2, {HOST: "b"}),
    ]
    scheduler, names = make_scheduler(None), ["first", "second", "third", "fourth"]
    nodes = [node("a", labels={ZONE: "z"}), node("b")]
    claims = [claim(name, size) for name, size in zip(names, [2, 2, 2, 2], strict=True)]
    wide = pod("p", volumes=mounting(*names))
    (refusal,) = play(scheduler, *nodes, local_class(), *volumes, *claims, wide)
    assert refusal["type"] == "unschedulable"
    (bind,) = play(scheduler, node("b", labels={ZONE: "z"}))
    assert bind["node"] == "b"
    assert list(map(bind["volumes"].get, names)) == ["also-on-b", "on-b", "zonal-3", "zonal-4"]


def test_volumes_follow_their_nodes_when_the_rows_are_renumbered():
    scheduler = RealScheduler()
    nodes = [node(f"n{n}") for n in range(60)]
    volumes = [volume(f"v{n}", 1, {HOST: f"n{n}"}) for n in (3, 57)]
    play(scheduler, local_class(), *volumes, *nodes, *map(deleted, nodes[:50]), claim("c", 1))
    audit(scheduler.inner._engine)
    (bind,) = play(scheduler, pod("p", volumes=mounting("c")))
    assert (bind["node"], bind["volumes"]) == ("n57", {"c": "v57"})


def test_replicas_are_parsed_and_read_once(calls):
    shared_specs.shared_spec.cache_clear()
    parsed, read = calls(shared_specs, "read_spec"), calls(arrivals, "read_pod")
    replicas = [with_uid(pod(f"p{n}", labels={"index": str(n)}), f"u{n}") for n in range(5)]
    assert len(play(RealScheduler(), large_node("n"), *replicas)) == 5
    assert len(parsed) == len(read) == 1


def with_metadata(**fields):
    subject = pod("second")
    return subject | {"metadata": subject["metadata"] | fields}


DEFAULTS = {"limits": [{"type": "Container", "default": {"memory": "1Gi"}}]}
# What follows a first pod, and keeps the last from being a plain copy of that.
UNLIKE = {
    "a later time": [at(5, pod("second", labels={"own": "label"}))],
    "a namespace": [with_metadata(namespace="other")],
    "a gang": [with_metadata(labels={GROUP_LABEL: "job"})],
    "an owner": [with_metadata(ownerReferences=[{"kind": "ReplicaSet", "controller": True}])],
    "a policy": [with_metadata(annotations={"moorage/preemption-policy": "Never"})],
    "a deletion": [with_metadata(deletionTimestamp="2026-01-01T00:00:00Z")],
    "a nomination": [pod("second") | {"status": {"nominatedNodeName": "n"}}],
    "an end": [pod("second") | {"status": {"phase": "Failed"}}],
    "a default priority": [priority_class("usual", 7) | {"globalDefault": True}, pod("second")],
    "a default request": [thing("LimitRange", "limits", spec=DEFAULTS), pod("second")],
    "a sync": [{"type": "SYNC_BEGIN"}, pod("second")],
    "a name that was left out": [
        with_uid(pod("second"), "old"),
        {"type": "SYNC_BEGIN"},
        {"type": "SYNC_END"},
        with_uid(pod("second"), "new"),
    ],
}


@pytest.mark.parametrize("events", UNLIKE.values(), ids=UNLIKE)
def test_an_arrival_leads_to_the_state_that_its_log_folds_to(events):
    leader, standby = Engine(), Engine()
    for event in map(parse_event, [pod("first"), *events]):
        if event.time:
            leader.advance(event.time)
            standby.advance(event.time)
        for logged in leader.accept(event)[0]:
            standby.apply(logged)
    assert list(capture(leader)) == list(capture(standby))
    audit(leader)
