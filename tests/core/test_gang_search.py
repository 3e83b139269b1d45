"""Gangs that plainly fit do start, on both schedulers, and evict nobody that they can spare."""

import pytest

from moorage.core.scheduling import loop
from moorage.core.scheduling.attempt import attempt
from tests.builders import GROUP_LABEL, HOST, REQUIRED, deleted, group, thing
from tests.core.schedulers import RealScheduler, both_schedulers, decide, play

GPU = "example.com/gpu"


def node(name, cpu, rack="", gpus=0):
    labels = {"rack": rack} if rack else {}
    return thing("Node", name, labels, status={"allocatable": {"cpu": cpu, GPU: gpus}})


def pod(name, cpu, gpus=0, labels=None, **spec):
    return thing(
        "Pod", name, labels, spec={"resources": {"requests": {"cpu": cpu, GPU: gpus}}, **spec}
    )


def rule(key, **labels):
    return {REQUIRED: [{"labelSelector": {"matchLabels": labels}, "topologyKey": key}]}


def member(name, cpu, gpus=0, *, near=None, apart=False):
    """Its role is its name without the number. `near` is a topology key and a role."""
    affinity = {"podAffinity": rule(near[0], role=near[1])} if near else {}
    affinity |= {"podAntiAffinity": rule(HOST, **{GROUP_LABEL: "job"})} if apart else {}
    labels = {GROUP_LABEL: "job", "role": name.rstrip("0123456789")}
    return pod(name, cpu, gpus, labels, affinity=affinity, priority=9)


def racks(count, nodes, cpu):
    return [node(f"r{r}n{n}", cpu, f"r{r}") for r in range(count) for n in range(nodes)]


def nodes_of(decisions, kind="bind"):
    assert {each["type"] for each in decisions} == {kind}
    return {each["pod"].removeprefix("default/"): each["node"] for each in decisions}


def victims_of(decisions):
    return sorted(v["pod"].removeprefix("default/") for d in decisions for v in d["victims"])


FITTING = {
    "a leader whose best node has no room for its follower": (
        [node("a", 8), node("b", 4, gpus=1)],
        [member("leader", 1), member("worker", 2, 1, near=(HOST, "leader"))],
        {"leader": "b", "worker": "b"},
    ),
    "a chain, with the largest at its end": (
        [node("n", 8)],
        [member("c", 3, near=(HOST, "b")), member("b", 2, near=(HOST, "a")), member("a", 1)],
        {"a": "n", "b": "n", "c": "n"},
    ),
    "a leader that must leave the large nodes whole": (
        [node("big1", 64, "r", 8), node("big2", 64, "r", 8), node("small", 4, "r")],
        [member("leader", 2), *(member(f"w{n}", 64, 8, near=("rack", "leader")) for n in (1, 2))],
        {"leader": "small", "w1": "big1", "w2": "big2"},
    ),
    "one rack of many that has the room": (
        [*racks(40, 1, 8), *(node(f"z{n}", 4, "z") for n in range(3))],
        [member(f"m{n}", 4, near=("rack", "m")) for n in range(3)],
        {"m0": "z0", "m1": "z1", "m2": "z2"},
    ),
    "one rack of many that has a host for each": (
        [*racks(40, 1, 16), node("z0", 2, "z"), node("z1", 2, "z")],
        [member("leader", 1, apart=True), member("w", 2, near=("rack", "leader"), apart=True)],
        {"leader": "z0", "w": "z1"},
    ),
    "one host of many that has room for both": (
        [*racks(40, 1, 4), node("z", 6), pod("tenant", 1, nodeName="z", priority=9)],
        [member("leader", 1), *(member(f"w{n}", 2, near=(HOST, "leader")) for n in (1, 2))],
        {"leader": "z", "w1": "z", "w2": "z"},
    ),
    "two leaders that need different racks": (
        [node("a", 64, "a"), node("b", 4, "b", 1), node("c", 4, "c", 2)],
        [
            *(member("x", 1), member("xw", 3, 1, near=("rack", "x"))),
            *(member("y", 1), member("yw", 3, 2, near=("rack", "y"))),
        ],
        {"x": "b", "xw": "b", "y": "c", "yw": "c"},
    ),
    "a packing that the scores would spread": (
        [node("a", 6), node("b", 6)],
        [member("l1", 3), member("l2", 3), member("s1", 2), member("s2", 2), member("s3", 2)],
        {"l1": "a", "l2": "a", "s1": "b", "s2": "b", "s3": "b"},
    ),
}


@both_schedulers
@pytest.mark.parametrize(("pool", "members", "wanted"), FITTING.values(), ids=FITTING)
def test_a_gang_that_plainly_fits_starts(make_scheduler, pool, members, wanted):
    decisions = play(make_scheduler(None), *pool, group(len(members)), *members)
    assert nodes_of(decisions) == wanted


@both_schedulers
@pytest.mark.parametrize(("pool", "members", "_"), FITTING.values(), ids=FITTING)
def test_the_same_gang_starts_by_preempting_in_a_full_pool(make_scheduler, pool, members, _):
    scheduler, nodes = make_scheduler(None), [each for each in pool if each["kind"] == "Node"]
    tenants = {
        name: pod(name, each["status"]["allocatable"]["cpu"], nodeName=name)
        for each in nodes
        for name in [each["metadata"]["name"]]
    }
    decisions = play(scheduler, *pool, *tenants.values(), group(len(members)), *members)
    reserved = nodes_of(decisions, "preempt")
    assert len(reserved) == len(members)
    assert victims_of(decisions) == sorted(set(reserved.values()))
    *first, last = [deleted(tenants[name]) for name in victims_of(decisions)]
    assert play(scheduler, *first) == []
    assert nodes_of(play(scheduler, last)).keys() == reserved.keys()


@both_schedulers
def test_a_large_member_does_not_take_the_room_of_the_small_ones_that_suffice(make_scheduler):
    members = [member("large", 4), member("s1", 1), member("s2", 1)]
    decisions = play(make_scheduler(None), node("a", 4), group(2), *members)
    assert nodes_of(decisions[:2]) == {"s1": "a", "s2": "a"}


@both_schedulers
def test_a_gang_evicts_in_the_rack_with_the_cheapest_victims(make_scheduler):
    pool = [node("alone", 4, "q"), *racks(2, 2, 4)]
    priorities = {"alone": 0, "r0n0": 5, "r0n1": 5, "r1n0": 1, "r1n1": 1}
    tenants = [pod(name, 4, nodeName=name, priority=n) for name, n in priorities.items()]
    members = [member(f"m{n}", 4, near=("rack", "m")) for n in range(2)]
    decisions = play(make_scheduler(None), *pool, *tenants, group(2), *members)
    assert victims_of(decisions) == ["r1n0", "r1n1"]


@both_schedulers
def test_a_victim_is_spared_if_a_later_one_on_its_node_makes_room_for_all(make_scheduler):
    tenants = [pod("small", 2, nodeName="a"), pod("large", 4, nodeName="a", priority=1)]
    members = [member("m1", 2), member("m2", 2)]
    decisions = play(make_scheduler(None), node("a", 6), *tenants, group(2), *members)
    assert victims_of(decisions) == ["large"]


@both_schedulers
def test_a_victim_is_spared_if_its_member_can_move_in_with_another(make_scheduler):
    tenants = [pod("small", 2, nodeName="a"), pod("large", 4, nodeName="b", priority=1)]
    pool, members = [node("a", 2), node("b", 4)], [member("m1", 2), member("m2", 2)]
    decisions = play(make_scheduler(None), *pool, *tenants, group(2), *members)
    assert victims_of(decisions) == ["large"]
    assert nodes_of(decisions, "preempt") == {"m1": "b", "m2": "b"}


@both_schedulers
def test_a_victim_is_spared_if_any_one_of_its_nodes_members_can_move(make_scheduler):
    tenants = [pod("large", 8, nodeName="a"), pod("small", 2, nodeName="b")]
    apart = {"podAntiAffinity": rule(HOST, role="w")}
    workers = [member(f"w{n}", 4) for n in range(2)]
    for each in workers:
        each["spec"]["affinity"] = apart
    events = [node("a", 8), node("b", 8), *tenants, group(3), member("launcher", 4), *workers]
    assert victims_of(play(make_scheduler(None), *events)) == ["large"]


def test_racks_that_other_pods_keep_a_gang_out_of_do_not_use_up_its_search():
    repels = {"podAntiAffinity": rule("rack", role="m")}
    owners = [pod(f"o{n}", 0, nodeName=f"r{n}n0", affinity=repels, priority=9) for n in range(60)]
    pool = [
        *racks(60, 2, 8),
        *owners,
        node("small", 9, "s"),
        node("z0", 8, "z"),
        node("z1", 8, "z"),
    ]
    members = [member(f"m{n}", 6, near=("rack", "m")) for n in range(2)]
    assert nodes_of(decide(*pool, group(2), *members)) == {"m0": "z0", "m1": "z1"}


def test_a_gang_that_just_misses_every_rack_is_not_tried_again_at_each_bind(monkeypatch):
    scheduler, turns = RealScheduler(), []
    members = [member("l", 2), *(member(f"w{n}", 15, near=("rack", "l")) for n in range(4))]
    play(scheduler, *racks(3, 4, 16), pod("first", "10m"), group(5), *members)
    monkeypatch.setattr(
        loop, "attempt", lambda unit, *rest: turns.append(unit.gang) or attempt(unit, *rest)
    )
    assert nodes_of(play(scheduler, pod("other", "10m")))
    assert not any(turns)


@both_schedulers
def test_of_more_members_than_it_needs_a_gang_takes_those_that_evict_less(make_scheduler):
    tenants = [pod(f"t{n}", 1, nodeName="a", priority=n) for n in range(4)]
    members = [member("large", 3), member("s1", 1), member("s2", 1)]
    decisions = play(make_scheduler(None), node("a", 4), *tenants, group(2), *members)
    assert victims_of([each for each in decisions if each["type"] == "preempt"]) == ["t0", "t1"]


@both_schedulers
def test_kubernetes_own_pod_group_holds_its_pods_back(make_scheduler):
    scheduler = make_scheduler(None)
    theirs = thing("PodGroup", "g", spec={"schedulingPolicy": {"gang": {"minCount": 2}}})
    first, second = (pod(name, 1, schedulingGroup={"podGroupName": "g"}) for name in "ab")
    theirs["apiVersion"] = "scheduling.k8s.io/v1alpha2"
    assert [d["type"] for d in play(scheduler, node("n", 4), theirs, first)] == ["unschedulable"]
    assert nodes_of(play(scheduler, second)) == {"a": "n", "b": "n"}
