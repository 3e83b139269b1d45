"""The causes that `moorage explain POD` names."""

import pytest

from tests.builders import (
    at,
    avoiding,
    deleted,
    event,
    group,
    large_node,
    member,
    node,
    pinned_to,
    pod,
    small_pod,
    thing,
    time_of,
    with_uid,
)

STRICT = {"preemption": {"budgets": "strict"}}


def causes(cli, name, *flags, of=None):
    found = cli.one("explain", name, *flags)["causes"]
    return [each["text"] for each in found if of in (None, each["type"])]


def what_let_it_bind(cli, name):
    [text] = causes(cli, name, of="enabled")
    return text.partition(": ")[2]


def cordoned(subject):
    return subject | {"spec": {"unschedulable": True}}


def ended(name, phase):
    return {"kind": "Pod", "metadata": {"name": name}, "status": {"phase": phase}}


ON_A = pod("old", "2", nodeName="a")
CHANGES = {
    "a node joins": ([], [node("a", "2")], "Node a was added."),
    "a node is uncordoned": (
        [cordoned(node("a", "2"))],
        [node("a", "2")],
        "Node a was uncordoned.",
    ),
    "a node grows": (
        [node("a", "1")],
        [node("a", "2")],
        "Node a changed status.allocatable.cpu from 1 to 2.",
    ),
    "a pod ends": (
        [node("a", "2"), ON_A],
        [event("MODIFIED", ended("old", "Succeeded"), reason="done")],
        "default/old, on a, ended in phase Succeeded: done.",
    ),
    "a pod shrinks": (
        [node("a", "3"), ON_A],
        [pod("old", "1", nodeName="a")],
        "default/old, on a, changed requests.cpu from 2 to 1.",
    ),
    "the second of two deletions makes the room, among other events": (
        [node("a", "2"), pod("x", nodeName="a"), pod("y", nodeName="a")],
        [deleted(pod("y")), node("tiny", "1"), deleted(pod("x")), node("tinier", "1")],
        "default/x, on a, was deleted.",
    ),
    "room that an earlier pod takes does not count": (
        [pod("first", "2")],
        [node("a", "2"), node("b", "2")],
        "Node b was added.",
    ),
    "a sync ends": (
        [{"type": "SYNC_BEGIN"}, node("a", "2")],
        [{"type": "SYNC_END"}],
        "a sync ended.",
    ),
}


@pytest.mark.parametrize(("before", "change", "text"), CHANGES.values(), ids=CHANGES)
def test_the_change_that_let_a_pod_bind(cli, before, change, text):
    cli.run(*before, at(1, pod("p", "2")), *(at(9, each) for each in change))
    assert what_let_it_bind(cli, "p") == text


@pytest.mark.parametrize(
    ("listed", "text"),
    [
        ([ON_A, node("new", "2")], "Node new was added, during a sync."),
        ([], "a sync ended without listing default/old, on a."),
    ],
)
def test_a_sync_does_not_hide_what_it_changed(cli, listed, text):
    listing = [at(3, each) for each in (node("a", "2"), pod("p", "2"), *listed)]
    sync = [at(2, {"type": "SYNC_BEGIN"}), *listing, at(4, {"type": "SYNC_END"})]
    cli.run(node("a", "2"), ON_A, at(1, pod("p", "2")), *sync)
    assert what_let_it_bind(cli, "p") == text


def test_a_gang_is_let_in_by_its_last_member_and_a_pod_by_its_gate_or_back_off(cli):
    cli.run(
        node("a", "9"),
        group(2),
        at(1, member("m0")),
        pod("gated", schedulingGates=[{"name": "g"}]),
        pod("unlucky"),
        at(2, member("m1")),
        pod("gated"),
        event("BIND_FAILED", pod("unlucky", nodeName="a")),
        at(9, {"type": "BOOKMARK"}),
    )
    assert what_let_it_bind(cli, "m0") == "default/m1 arrived."
    assert what_let_it_bind(cli, "gated") == "it joined the queue."
    assert what_let_it_bind(cli, "unlucky") == "its back-off from a ran out."


def test_a_pod_that_did_not_wait_has_no_cause(cli):
    failure = event("BIND_FAILED", pod("q", nodeName="b"))
    cli.run(at(1, pod("p")), pod("q"), node("a", "2"), node("b", "2"), at(2, failure))
    assert causes(cli, "p") == causes(cli, "q") == []


def test_a_change_of_configuration_is_a_cause_and_one_that_changes_nothing_is_not(cli):
    tainted = node("a") | {"spec": {"taints": [{"key": "k", "effect": "NoSchedule"}]}}
    lenient = {"profiles": [{"plugins": {"filter": {"disabled": [{"name": "TaintToleration"}]}}}]}
    cli.run(tainted, at(1, pod("p")), config=STRICT)
    cli.run(at(2, {"type": "BOOKMARK"}), config=STRICT)
    assert [each["type"] for each in cli.one("explain", "p")["story"]] == ["arrived", "waiting"]
    cli.run(at(3, {"type": "BOOKMARK"}), config=lenient)
    cli.run(at(4, pod("later")))
    story = cli.one("explain", "p")["story"]
    assert [each["type"] for each in story] == ["arrived", "waiting", "configured", "bound"]
    assert what_let_it_bind(cli, "p") == "the configuration changed."
    [text] = causes(cli, "later")
    assert "at 2026-01-05 10:00:03: preemption.budgets from strict to best-effort" in text
    assert causes(cli, "p", "--at", time_of(2)) == []

    cli.run(
        at(5, {"type": "SYNC_BEGIN"}), tainted, pod("later"), {"type": "SYNC_END"}, config=STRICT
    )
    assert causes(cli, "later") == [text]  # its bind was only said again


def test_a_node_that_went_and_came_back_and_a_late_deletion_of_its_namesake(cli):
    cli.run(
        at(0, with_uid(large_node("a"), "new")),
        at(1, small_pod("p")),
        small_pod("lost", nodeName="nowhere"),
        at(2, deleted(with_uid(large_node("a"), "old"))),
        at(3, with_uid(large_node("a"), "new")),
        at(4, deleted(large_node("a")) | {"reason": "silent"}),
        at(5, large_node("a")),
        at(6, {"type": "SYNC_BEGIN", "kinds": ["Node"]}),
        {"type": "SYNC_END"},
    )
    story = cli.one("explain", "p")["story"][2:]
    assert [(each["time"], each["text"]) for each in story] == [
        (time_of(4), "lost its node a, which was deleted: silent"),
        (time_of(5), "got its node a back"),
        (time_of(6), "lost its node a, which was dropped, as a sync did not list it"),
    ]
    assert "It counts nowhere" in causes(cli, "p", "--at", time_of(4))[0]
    assert causes(cli, "p", "--at", time_of(5)) == causes(cli, "p", "--at", time_of(2)) == []
    assert causes(cli, "lost")[0].startswith("Its node nowhere is not in the pool.")


def test_why_it_ended(cli):
    cli.run(
        large_node("a"),
        *map(small_pod, "pq"),
        at(1, event("MODIFIED", ended("p", "Failed"), reason="out of memory")),
        at(2, deleted(pod("p"))),
        deleted(pod("q")),
    )
    assert causes(cli, "p") == ["At 2026-01-05 10:00:01 it ended in phase Failed: out of memory."]
    assert causes(cli, "q") == ["At 2026-01-05 10:00:02 it was deleted."]


def test_why_each_neighbour_of_a_victim_stayed(cli):
    def here(name, cpu="1", labels=None, **spec):
        return pod(name, cpu, labels, nodeName="a", **spec)

    budget = {"selector": {"matchLabels": {"app": "db"}}, "maxUnavailable": 0}
    cli.run(
        node("a", "7"),
        thing("PodDisruptionBudget", "db", spec=budget),
        here("peer", priority=9),
        here("fixed", preemptionPolicy="NonPreemptible"),
        here("guarded", labels={"app": "db"}),
        here("higher", priority=5),
        here("older", "500m", priority=1),
        with_uid(here("victim", "2", priority=1), "u1"),
        here("little", "500m"),
        here("idle", "0"),
        at(1, with_uid(pod("urgent", "2", priority=9), "u2")),
    )
    assert causes(cli, "victim", of="victim") == [
        f"Its neighbour default/{name} stayed, as that {reason}."
        for name, reason in {
            "peer": "had no lower priority than the preemptor",
            "fixed": "could not be preempted, by policy",
            "guarded": "had a disruption budget that allowed no more victims",
            "higher": "had a higher priority",
            "older": "had been placed or started first",
            "little": "would not have made the room instead",
            "idle": "had no cpu to give up",
        }.items()
    ]
    assert cli.one("explain", "urgent")["story"][1]["uids"] == {"default/victim": "u1"}
    assert cli.one("explain", "victim")["causes"][0]["uids"] == {"default/urgent": "u2"}


def test_rank_is_no_reason_where_only_the_victim_could_make_the_room(cli):
    old, big = pod("old", nodeName="a"), pod("big", "4", nodeName="a")
    failure = event("MODIFIED", ended("big", "Failed"), reason="killed")
    cli.run(
        node("a", "5"), old, big, at(1, pod("hi", "4", priority=9)), at(2, failure), evict=False
    )
    choice = [
        "While it stayed, no eviction could let default/hi in: Insufficient cpu.",
        "Its neighbour default/old stayed, as that would not have made the room instead.",
    ]
    assert causes(cli, "big", of="victim") == choice
    assert causes(cli, "big", "--at", 1)[0] == "It was named a victim of default/hi."
    assert causes(cli, "big")[0].endswith(
        "Failed: killed; it had been named a victim of default/hi."
    )


@pytest.mark.parametrize(
    ("on_b", "because"),
    [
        ([pod("x", "2", nodeName="b", priority=2)], "its victims have a higher priority"),
        ([pod(name, nodeName="b", priority=1) for name in "xy"], "its victims are more"),
        ([pod("x", "2", nodeName="b", priority=1)], "its victims were placed or started earlier"),
    ],
)
def test_why_the_victim_was_not_one_of_the_next_node(cli, on_b, because):
    victim = pod("victim", "2", nodeName="a", priority=1)
    cli.run(node("b", "2"), node("a", "2"), *on_b, victim, at(1, pod("urgent", "2", priority=9)))
    for name in ("victim", "urgent"):
        [text] = causes(cli, name, of="runnerUp")
        assert text.startswith("The next best node to evict from was b (default/x")
        assert f"), but {because}" in text


def test_what_a_pod_asks_for(cli):
    def expression(key, operator, *values):
        return {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}

    terms = [expression("gpu", "In", "a100", "h100"), expression("cores", "Gt", "64")]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    spread = {"maxSkew": 1, "topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "w"}}}
    cli.run(
        large_node("a", {"gpu": "t4", "disk": "ssd"}),
        large_node("b", {"gpu": "v100"}),
        pod("p", nodeSelector={"disk": "ssd"}, affinity={"nodeAffinity": required}),
        pod("q", affinity=avoiding({"app": "w"}), topologySpreadConstraints=[spread]),
        pod("r", affinity=pinned_to("c")),
    )
    assert cli.one("explain", "p")["asks"] == [
        "Its nodeSelector asks for disk=ssd, which 1 of 2 nodes can give.",
        "Its node affinity asks for cores>64 or gpu in (a100, h100), which 0 of 2 nodes can give. "
        "No node has the label cores. The nodes' values of gpu are t4, v100.",
    ]
    assert cli.one("explain", "q")["asks"] == [
        "Its pod anti-affinity asks for a kubernetes.io/hostname that has no pod with app=w.",
        "It asks to spread each pod with app=w over zone, with a skew of at most 1.",
    ]
    assert "the node c, which is not in the pool" in cli("explain", "r").stdout


def test_a_node_that_is_too_small_is_told_from_one_that_is_full(cli):
    cli.run(node("small", "1"), node("full", "4"), pod("old", "3", nodeName="full"), pod("p", "2"))
    misses = cli.one("explain", "p")["decided"]["nearestMisses"]
    assert {each["node"]: each["tooSmall"] for each in misses} == {"small": ["cpu"], "full": []}
