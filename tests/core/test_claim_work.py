"""A change to a claim, a slice or a node costs what it changes, however many pods wait."""

import pytest

from moorage.core.audit import audit
from moorage.core.scheduling import loop
from moorage.core.state.claims.outcomes import Outcomes
from moorage.core.state.claims.search import Search
from moorage.core.state.claims.store import ResourceClaims
from tests.builders import GROUP_LABEL, deleted, group, large_node
from tests.claim_builders import (
    claiming,
    device_class,
    device_slice,
    gpus,
    request,
    resource_claim,
    using,
)
from tests.core.schedulers import RealScheduler, play

NODES = 20


def pods(prefix, count, *parts, **spec):
    return [each for n in range(count) for each in claiming(f"{prefix}{n}", *parts, **spec)]


def gang(name, size):
    return [group(size, name), *pods(f"{name}-", size, labels={GROUP_LABEL: name})]


def pool(*more):
    scheduler = RealScheduler()
    nodes = [e for n in range(NODES) for e in (large_node(f"n{n}"), device_slice(f"n{n}", gpus(2)))]
    play(scheduler, device_class(), *nodes, *more)
    return scheduler


def ending(name):
    return [deleted(using(name, name)), deleted(resource_claim(name))]


BACKLOGS = {
    "like pods": pods("w", 100),
    "pods of many sizes": [
        each
        for n in range(100)
        for each in claiming(f"w{n}", containers=[{"resources": {"requests": {"cpu": f"{n}m"}}}])
    ],
    "pods that want many counts": [
        each for n in range(30) for each in claiming(f"w{n}", request(count=1 + n))
    ],
    "pairs that share a claim": [
        each for n in range(50) for each in (*claiming(f"w{n}"), using(f"x{n}", f"w{n}"))
    ],
}


@pytest.mark.parametrize("backlog", BACKLOGS.values(), ids=BACKLOGS)
def test_a_freed_device_gives_a_turn_to_few_of_the_pods_that_wait(calls, backlog):
    scheduler = pool(*pods("p", 2 * NODES), *backlog)
    turns, diagnoses = calls(loop, "attempt"), calls(loop, "fit_error")
    unrelated = resource_claim("unused"), device_class("other"), large_node("bare")
    assert not play(scheduler, *unrelated, device_slice("bare", []))
    assert not turns
    assert play(scheduler, *ending("p7"))[0]["pod"] == "default/w0"
    assert len(turns) <= 2
    assert not diagnoses
    audit(scheduler.inner._engine)


def test_like_pods_share_one_turn_and_one_diagnosis(calls):
    scheduler = pool(*pods("p", 2 * NODES))
    turns, diagnoses = calls(loop, "attempt"), calls(loop, "fit_error")
    assert len(play(scheduler, *pods("w", 100))) == 100
    assert (len(turns), len(diagnoses)) == (1, 1)


def test_like_gangs_share_a_turn(calls):
    scheduler = pool(*pods("p", 2 * NODES), *[e for n in range(20) for e in gang(f"g{n}", 2)])
    turns = calls(loop, "attempt")
    assert not play(scheduler, *ending("p0"))
    assert len(turns) <= 1
    binds = play(scheduler, *ending("p1"))
    assert [each["pod"] for each in binds] == ["default/g0-0", "default/g0-1"]
    assert len(turns) <= 3


def test_a_gang_has_no_turn_until_there_are_devices_for_all_its_members(calls):
    gangs = [each for size in range(3, 13) for each in gang(f"g{size}", size)]
    scheduler = pool(*pods("p", 2 * NODES), *gangs)
    turns = calls(loop, "attempt")
    assert not play(scheduler, *ending("p0"), *ending("p1"))
    assert not turns
    assert len(play(scheduler, *ending("p2"))) == 3
    assert len(turns) == 1
    audit(scheduler.inner._engine)


def test_a_bind_or_a_slice_has_only_its_own_node_looked_at_again(calls):
    scheduler = pool(*claiming("first"))
    looks, searches = calls(Outcomes, "_situation_of"), calls(Search, "first")
    play(scheduler, device_slice("n9", gpus(3)), *pods("p", 10))
    assert len(looks) == 11
    assert len(searches) <= 3


def test_taking_a_device_that_all_nodes_reach_has_none_looked_at_again(calls):
    fabric = device_slice("fabric", gpus(20), allNodes=True, driver="a.example.com")
    scheduler = pool(fabric, *claiming("first"))
    looks, searches = calls(Outcomes, "_situation_of"), calls(Search, "first")
    binds = play(scheduler, *pods("p", 10))
    taken = [each["claims"][0]["devices"][0]["device"] for each in binds]
    assert taken == [f"gpu-{n}" for n in range(1, 11)]
    assert (len(looks), len(searches)) == (0, 10)


def test_the_outcomes_that_are_kept_are_bounded_and_change_no_decision(monkeypatch):
    events = [e for n in range(60) for e in claiming(f"p{n}", request(f"r{n}", count=1 + n % 2))]
    expected = play(pool(), *events)
    monkeypatch.setattr(ResourceClaims, "MOST_CACHED_BYTES", 100_000)
    scheduler = pool()
    assert play(scheduler, *events) == expected
    assert len(scheduler.inner._engine.machine.cluster.resource_claims._outcomes) <= 4
