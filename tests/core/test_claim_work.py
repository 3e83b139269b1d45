"""A change to a claim, a slice or a node costs what it changes, however many pods wait."""

import pytest

from moorage.core.audit import audit
from moorage.core.scheduling import loop
from moorage.core.state.claims import situations
from moorage.core.state.claims.cache import OutcomeCache
from moorage.core.state.claims.demand import Demand
from moorage.core.state.claims.outcomes import Outcomes
from moorage.core.state.claims.search import Search
from moorage.core.state.claims.situations import Situations
from tests.builders import GROUP_LABEL, deleted, group, large_node
from tests.claim_builders import (
    GPU,
    claiming,
    device,
    device_class,
    device_slice,
    gpus,
    request,
    resource_claim,
    same,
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
    looks, searches = calls(Situations, "_number_of"), calls(Search, "first")
    play(scheduler, device_slice("n9", gpus(3)), *pods("p", 10))
    assert len(looks) == 11
    assert len(searches) <= 3


def test_taking_a_device_that_all_nodes_reach_has_none_looked_at_again(calls):
    fabric = device_slice("fabric", gpus(20), allNodes=True, driver="a.example.com")
    scheduler = pool(fabric, *claiming("first"))
    looks, searches = calls(Situations, "_number_of"), calls(Search, "first")
    binds = play(scheduler, *pods("p", 10))
    taken = [each["claims"][0]["devices"][0]["device"] for each in binds]
    assert taken == [f"gpu-{n}" for n in range(1, 11)]
    assert (len(looks), len(searches)) == (0, 10)


def partitioned(node):
    parts = [(f"{node}-{i // 2}", f"{node}-{i}") for i in range(4)]
    return device_slice(node, [device(f"m{u}", parent=p, uuid=u) for p, u in parts])


@pytest.mark.parametrize("selectors", [[], [f"{GPU}.uuid.size() > 0"]])
def test_nodes_that_differ_only_in_the_values_that_match_share_a_search(calls, selectors):
    fabric = device_slice("fabric", gpus(9, uuid="u"), allNodes=True, driver="a.example.com")
    scheduler = pool(fabric, *[partitioned(f"n{n}") for n in range(NODES)])
    pair = request("pair", f"has({GPU}.parent)", *selectors, count=2), same("parent", "pair")
    searches, results = calls(Search, "first"), calls(Outcomes, "_result")
    play(scheduler, *claiming("first", *pair, request("link")))
    assert len(searches) == 1
    results.clear()
    assert len(play(scheduler, *pods("p", 5, *pair, request("link")))) == 5
    assert len(results) <= 3 * 5


def unlike(count):
    wanted = [request(f"r{n}", f"{GPU}.?index.orValue(0) <= {n}") for n in range(count)]
    return [each for n in range(count) for each in claiming(f"w{n}", wanted[n])]


def test_unlike_claims_share_one_look_at_each_node_even_when_the_table_grows(calls):
    scheduler = pool(*pods("p", 2 * NODES))
    looks, cases = calls(Situations, "_number_of"), calls(Outcomes, "_case_of")
    play(scheduler, *unlike(30))
    assert (len(looks) <= 2 * NODES, len(cases)) == (True, 30)
    nodes = scheduler.inner._engine.machine.cluster.nodes
    layout = nodes.layout
    for n in range(20):
        play(scheduler, large_node(f"bare{n}"))
    assert nodes.layout > layout
    assert len(cases) == 2 * 30


def test_what_waiting_pods_ask_for_outlasts_the_rest_of_the_cache(calls, monkeypatch):
    monkeypatch.setattr(OutcomeCache, "MOST_BYTES", 500_000)
    scheduler, made = pool(*pods("p", 2 * NODES), *unlike(5)), calls(Demand, "__init__")
    for n in range(100):
        play(scheduler, *claiming("brief", request(f"brief{n}")))
        play(scheduler, *ending("brief"))
    assert len(play(scheduler, *ending("p0"))) == 1
    assert len(made) == 100


def test_past_the_bound_only_some_of_what_waiting_pods_ask_for_is_made_again(calls, monkeypatch):
    monkeypatch.setattr(OutcomeCache, "MOST_BYTES", 1_400_000)
    scheduler, made = pool(*pods("p", 2 * NODES), *unlike(40)), calls(Demand, "__init__")
    play(scheduler, device_slice("n0", gpus(1)))
    assert 0 < len(made) <= 15


@pytest.mark.parametrize("most_bytes", [0, 50_000])
def test_what_is_kept_is_bounded_and_changes_no_decision(monkeypatch, most_bytes):
    def decisions(scheduler):
        found = play(scheduler, device_slice("a", gpus(9, parent="n0-0"), allNodes=True))
        for n in range(60):
            wanted = request(f"r{n % 7}", count=1 + n % 3), *[same("parent")] * (n % 2)
            found += play(scheduler, partitioned(f"n{n % NODES}"), *claiming(f"p{n}", *wanted))
            found += play(scheduler, *ending(f"p{n // 2}"))
        return found

    expected = decisions(pool())
    monkeypatch.setattr(OutcomeCache, "MOST_BYTES", most_bytes)
    monkeypatch.setattr(situations, "_SPARE_NUMBERS", 0)
    scheduler = pool()
    assert decisions(scheduler) == expected
    cache = scheduler.inner._engine.machine.cluster.resource_claims._outcomes
    assert len(cache._outcomes) <= 1 + most_bytes // 4000
