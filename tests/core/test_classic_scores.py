"""LeastRequested and ResourceLimits, which are off by default."""

import pytest

from tests.builders import node, pod
from tests.core.schedulers import RealScheduler, both_schedulers, play


def only(plugin):
    score = {"disabled": [{"name": "*"}], "enabled": [{"name": plugin}]}
    return {"profiles": [{"plugins": {"score": score}}]}


def holding(**resources):
    return {"resources": resources}


# (the node's cpu and memory, the requests of the pods on it, the percent in use)
IN_USE = {
    "empty": (("4000m", "10000"), [], 0),
    "pods without requests": (("4000m", "10000"), [{}, {}], 0),
    "cpu alone": (("4000m", "10000"), [{"cpu": "1000m"}, {"cpu": "2000m"}], 37),
    "cpu and memory": (("4000m", "10000"), [{"cpu": "3000m", "memory": "5000"}], 62),
    "each truncated first": (("4000m", "10000"), [{"cpu": "79m", "memory": "299"}], 1),
    "no capacity": (("0", "0"), [{"cpu": "3000m", "memory": "5000"}], 0),
}


@both_schedulers
@pytest.mark.parametrize(("capacity", "requests", "percent"), IN_USE.values(), ids=IN_USE)
def test_least_requested_is_100_less_the_percent_in_use(
    make_scheduler, capacity, requests, percent
):
    scheduler = make_scheduler(only("LeastRequested"))
    running = [
        pod(f"r{number}", nodeName="n", containers=[holding(requests=each)])
        for number, each in enumerate(requests)
    ]
    play(scheduler, node("n", *capacity), *running)
    assert scheduler.explain(pod("new", containers=[{}]))["feasible"]["n"]["total"] == 100 - percent


@both_schedulers
def test_the_least_used_node_wins(make_scheduler):
    events = node("busy"), node("idle"), pod("r", nodeName="busy"), pod("new")
    (bind,) = play(make_scheduler(only("LeastRequested")), *events)
    assert bind["node"] == "idle"


def limited(**limits):
    return holding(limits=limits, requests=dict.fromkeys(limits, "0"))


# (containers, init containers, the nodes that are preferred)
LIMITS = {
    "no limits": ([{}], [], set()),
    "exactly the allocatable": ([limited(cpu="2")], [], {"small", "large"}),
    "containers are summed": ([limited(cpu="2"), limited(cpu="1")], [], {"large"}),
    "the largest init container": ([limited(cpu="1")], [limited(cpu="3")], {"large"}),
    "init containers are not summed": ([{}], [limited(cpu="2")] * 2, {"small", "large"}),
    "memory alone is enough": ([limited(cpu="9", memory="3Gi")], [], {"large"}),
    "neither is covered": ([limited(cpu="9", memory="9Gi")], [], set()),
}


@both_schedulers
@pytest.mark.parametrize(("containers", "inits", "preferred"), LIMITS.values(), ids=LIMITS)
def test_resource_limits_prefers_nodes_that_cover_them(
    make_scheduler, containers, inits, preferred
):
    scheduler = make_scheduler(only("ResourceLimits"))
    play(scheduler, node("small", "2", "2Gi"), node("large", "4", "4Gi"))
    feasible = scheduler.explain(pod("p", containers=containers, initContainers=inits))["feasible"]
    assert len(feasible) == 2
    assert {name for name, each in feasible.items() if each["total"]} == preferred


def test_both_are_off_by_default():
    scheduler = RealScheduler()
    play(scheduler, node("n"))
    scores = scheduler.explain(pod("p", containers=[limited(cpu="1")]))["feasible"]["n"]["scores"]
    assert "NodeResourcesFit" in scores
    assert not scores.keys() & {"LeastRequested", "ResourceLimits"}
