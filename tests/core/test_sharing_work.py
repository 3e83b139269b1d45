"""In a shared pool, an event causes no more work beside more queues and a longer backlog."""

import pytest

from moorage.core.scheduling import loop
from moorage.core.state.sharing.gang_units import GangUnits
from moorage.core.state.sharing.ledger import Ledger
from tests.builders import (
    GROUP_LABEL,
    ZONE,
    avoiding,
    deleted,
    node,
    pod,
    pod_term,
    spread_over,
    thing,
)
from tests.core.work import work_of

START, LATER = "2026-01-05T10:00:00Z", "2026-01-05T10:10:00Z"
HOLDS = {"holds": {"after": "10m"}}
CASES = {}


def case(config=None):
    def listed(function):
        CASES[function.__name__] = function, config
        return function

    return listed


def at(time):
    return {"type": "BOOKMARK", "time": time}


def queues(count, **spec):
    return [thing("Queue", f"q{n}", spec=spec) for n in range(count)]


def queued(name, cpu, leaf, labels=None, **spec):
    return pod(name, cpu, {"moorage/queue": f"q{leaf}"} | (labels or {}), **spec)


def full(count, **spec):
    """A node for each queue, filled by the pods of four."""
    nodes = [node(f"n{n}", "16", labels={"rack": f"r{n // 4}"}) for n in range(count)]
    places = [(n, part) for n in range(count) for part in range(4)]
    return nodes + [
        queued(f"b{n}-{part}", "4", (n + part) % count, nodeName=f"n{n}", **spec)
        for n, part in places
    ]


def backlog(leaves, **spec):
    """Three pods in each, of distinct sizes. One of them fits where one pod has ended."""
    places = enumerate((leaf, copy) for leaf in leaves for copy in range(3))
    return [queued(f"w{n}", f"{2001 + n * 997 % 1999}m", leaf, **spec) for n, (leaf, _) in places]


def ends():
    return [deleted(pod(f"b{n}-0")) for n in range(4)]


def gangs(count, size, **spec):
    for n in range(count):
        yield thing("PodGroup", f"g{n}", spec={"minMember": size, "queue": f"q{n}"} | spec)
        yield from (pod(f"g{n}-{m}", f"{3000 + n}m", {GROUP_LABEL: f"g{n}"}) for m in range(size))


@case()
def a_pod_ends(count):
    return [*queues(count), *full(count), *backlog(range(count))], ends()


@case()
def a_pod_ends_and_moves_every_entitlement(count):
    waiting = backlog(range(8, count))
    return [*queues(count, minRuntime="1h"), *full(count), *waiting], ends()


@case()
def a_pod_ends_beside_higher_priorities_that_are_too_large(count):
    large = [queued(f"w{n}", f"{17_000 + n}m", n, priority=9) for n in range(count)]
    return [*queues(count), *full(count), *large], ends()


@case()
def a_pod_ends_while_every_queue_is_at_its_limit(count):
    pool = [*queues(count, limit={"cpu": "16"}), *full(count), node("idle", "999")]
    return [*pool, *backlog(range(count))], ends()


@case()
def a_pod_ends_under_one_limit_for_all(count):
    lab = thing("Queue", "lab", spec={"limit": {"cpu": str(16 * count)}})
    pool = [lab, *queues(count, parent="lab"), *full(count), node("idle", "999")]
    return [*pool, *backlog(range(count))], ends()


@case()
def a_pod_ends_beside_gangs(count):
    return [*queues(count), *full(count), *gangs(count, 6)], ends()


@case()
def a_pod_ends_beside_gangs_that_need_a_rack(count):
    scattered = [deleted(pod(f"b{n}-1")) for n in range(4, count, 4)]
    waiting = gangs(count, 6, topology={"required": "rack"})
    return [*queues(count, minRuntime="1h"), *full(count), *scattered, *waiting], ends()


@case()
def a_queue_gets_another_weight(count):
    changes = [thing("Queue", f"q{n}", spec={"weight": 2, "minRuntime": "1h"}) for n in range(4)]
    return [*queues(count, minRuntime="1h"), *full(count), *backlog(range(count))], changes


def reclaiming(count, leaves=2, **spec):
    """A queue has lent half of the pool, and has marked that half's pods."""
    nodes = [node(f"n{n}", "16", labels={ZONE: f"z{n % 3}"}) for n in range(count)]
    borrowers = [
        queued(f"b{n // 4}-{n % 4}", "4", 0, nodeName=f"n{n // 4}") for n in range(4 * count)
    ]
    lenders = [queued(f"w{n}", "4", 1 + n % leaves, {"app": "w"}, **spec) for n in range(count)]
    victims = [deleted(pod(f"b{count - 1}-{3 - n}")) for n in range(4)]
    return [*queues(3), *nodes, *borrowers, *lenders], victims


@case()
def a_victim_leaves(count):
    return reclaiming(count)


@case()
def a_victim_leaves_for_a_pod_that_avoids_its_like(count):
    return reclaiming(count, affinity=avoiding({"app": "w"}))


@case()
def a_victim_leaves_for_a_pod_that_is_spread_over_zones(count):
    spread = spread_over(ZONE, {"app": "w"}, count)
    return reclaiming(count, leaves=1, topologySpreadConstraints=spread)


@case(HOLDS)
def a_pod_ends_on_a_held_node(count):
    running = full(count, activeDeadlineSeconds=3600)
    large = [queued(f"large{n}", "16", n) for n in range(count)]
    long_ones = [
        queued(f"w{n}", f"{2001 + n}m", n, activeDeadlineSeconds=7200 + n) for n in range(count)
    ]
    return [*queues(count, minRuntime="9h"), *running, *large, *long_ones, at(LATER)], ends()


@case(HOLDS)
def a_pod_ends_on_a_held_node_with_no_queues(count):
    nodes = [node(f"n{n}", "16") for n in range(4)]
    ending = {"activeDeadlineSeconds": 3600}
    running = [pod(f"b{n % 4}-{n // 4}", "4", nodeName=f"n{n % 4}", **ending) for n in range(16)]
    gang = [pod(f"m{n}", "16", {GROUP_LABEL: "g"}) for n in range(4)]
    long_ones = [
        pod(f"w{n}", "4", activeDeadlineSeconds=7200 + n * 997 % 1999) for n in range(count)
    ]
    group = thing("PodGroup", "g", spec={"minMember": 4})
    return [*nodes, *running, group, *gang, *long_ones, at(LATER)], ends()


@case(HOLDS)
def a_pod_ends_beside_pods_that_can_take_no_hold(count):
    too_large = [queued(f"w{n}", f"{17_000 + n}m", n) for n in range(count)]
    return [*queues(count), *full(count), *too_large, at(LATER)], ends()


@case()
def a_member_of_a_large_gang_starts_or_joins(count):
    group = thing("PodGroup", "g", spec={"minMember": count // 2, "queue": "q0"})
    members = [pod(f"m{n}", "10m", {GROUP_LABEL: "g"}) for n in range(count + 2)]
    started = [each | {"status": {"startTime": START}} for each in members[:2]]
    pool = [*queues(1), node("n", "64"), group, *members[:count], pod("w", "99")]
    return pool, [*started, *members[count:], deleted(members[-3])]


@case()
def a_pod_preempts_at_its_queues_limit(count):
    running = [queued(f"b{n}", "4", 0, nodeName=f"n{n // 4}") for n in range(4 * count)]
    nodes = [node(f"n{n}", "16") for n in range(count)]
    pool = [*queues(1, limit={"cpu": str(16 * count)}), *nodes, *running, pod("w", "99")]
    return pool, [queued(f"urgent{n}", "4", 0, priority=9) for n in range(4)]


@case({"preemption": {"budgets": "strict"}})
def a_strict_budget_stops_a_pod_at_its_queues_limit(count):
    pool, urgent = a_pod_preempts_at_its_queues_limit(count)
    spec = {"selector": {"matchLabels": {"moorage/queue": "q0"}}, "maxUnavailable": 0}
    return [*pool, thing("PodDisruptionBudget", "all", spec=spec)], urgent


def beside_a_holder(count, *waiting):
    """Small pods come, and pods on the held nodes end, without any bearing on the hold."""
    ending = {"activeDeadlineSeconds": 3600}
    nodes = [node(f"n{n}", "17", labels={ZONE: f"z{n % 3}", "dc": "a"}) for n in range(count)]
    running = [
        pod(f"b{n // 4}-{n % 4}", "4", {"app": "b"}, nodeName=f"n{n // 4}", **ending)
        for n in range(4 * count)
    ]
    small = [pod(f"s{n}", "1m", activeDeadlineSeconds=5) for n in range(4)]
    watched = [*small, *[deleted(pod(f"b{8 + n}-0")) for n in range(4)]]
    return [*nodes, *running, *waiting, at(LATER)], watched


@case(HOLDS)
def pods_come_and_go_beside_a_holder_that_watches_them_all(count):
    spread = spread_over(ZONE, {"app": "b"}, 9)
    return beside_a_holder(count, pod("w", "16", {"app": "b"}, topologySpreadConstraints=spread))


@case(HOLDS)
def pods_come_and_go_beside_a_large_gang_that_holds_a_domain(count):
    group = thing("PodGroup", "g", spec={"minMember": count, "topology": {"required": "dc"}})
    members = [pod(f"m{n}", "16", {GROUP_LABEL: "g"}) for n in range(count)]
    return beside_a_holder(count, group, *members)


@case(HOLDS)
def services_end_beside_a_pod_that_no_prefix_can_help(count):
    services = [pod(f"v{n}", "1m", nodeName="n0", restartPolicy="Always") for n in range(4)]
    lonely = pod("w", "1", affinity=pod_term("podAffinity", {"app": "none"}, ZONE))
    return beside_a_holder(count, *services, lonely)[0], list(map(deleted, services))


@case(HOLDS)
def pods_come_and_go_beside_many_that_no_prefix_can_help(count):
    lonely = [
        pod(f"w{n}", "1", affinity=pod_term("podAffinity", {"app": f"none{n}"}, ZONE))
        for n in range(count)
    ]
    return beside_a_holder(count, *lonely)


def work(name, count, monkeypatch):
    """The turns, and the lanes, leaves, gangs, nodes and pods that are handled one by one."""
    function, config = CASES[name]
    prepared, watched = function(count)
    also_counted = [(loop, "attempt"), (GangUnits, "__init__")]
    if name != "a_queue_gets_another_weight":
        also_counted.append((Ledger, "_settle_leaf"))
    return work_of(config, (at(START), *prepared), watched, monkeypatch, also_counted)


@pytest.mark.parametrize("name", CASES)
def test_an_event_causes_no_more_work_in_a_larger_pool(name, monkeypatch):
    # Which sizes happen to fit makes a small difference.
    assert work(name, 96, monkeypatch) <= work(name, 24, monkeypatch) + 12
