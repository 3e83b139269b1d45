"""Decisions say why, where the wording is Moorage's own."""

import pytest

from tests.builders import group, member, node, pod
from tests.core.schedulers import decide

PROTECTED = {"preemptionPolicy": "NonPreemptible"}


def test_a_refusal_counts_nodes_as_kube_scheduler_does():
    (decision,) = decide(node("a"), node("b"), node("c", unschedulable=True), pod("p", "9"))
    assert decision["message"] == (
        "0/3 nodes are available: 1 node(s) were unschedulable, 2 Insufficient cpu."
    )


def test_a_preempt_gives_priorities_and_policies():
    low = pod("low", "4", nodeName="n", priority=3, preemptionPolicy="Never")
    (decision,) = decide(node("n"), low, pod("high", priority=70, **PROTECTED))
    assert (decision["priority"], decision["policy"]) == (70, "NonPreemptible")
    assert decision["victims"] == [
        {"pod": "default/low", "uid": "", "priority": 3, "policy": "Never", "node": "n"}
    ]
    assert (decision["brokenBudgets"], decision["criticalOverride"]) == ([], False)
    assert decision["message"] == (
        "priority 70 (NonPreemptible) evicts 1 pod of priority 3 (Never) from n"
    )


def budget(name, allowed):
    return {
        "kind": "PodDisruptionBudget",
        "metadata": {"name": name},
        "spec": {"selector": {"matchLabels": {"app": "db"}}},
        "status": {"disruptionsAllowed": allowed},
    }


def test_a_preempt_names_the_budgets_that_it_breaks_and_no_others():
    low = pod("low", "4", {"app": "db"}, nodeName="n")
    (decision,) = decide(
        node("n"), budget("tight", 0), budget("ample", 1), low, pod("p", priority=9)
    )
    assert decision["brokenBudgets"] == ["default/tight"]
    assert decision["message"] == (
        "priority 9 (PreemptLowerPriority) evicts 1 pod of priority 0 (PreemptLowerPriority) "
        "from n; breaks budget default/tight"
    )


def test_a_preempt_says_whether_budgets_are_strict():
    events = node("n"), pod("low", "4", nodeName="n"), pod("high", priority=9)
    (usual,) = decide(*events)
    (strict,) = decide(*events, config={"preemption": {"budgets": "strict"}})
    assert "strictBudgets" not in usual
    assert strict["strictBudgets"] is True


def test_a_preempt_says_when_the_critical_override_was_used():
    keeper = pod("keeper", "4", nodeName="n", **PROTECTED)
    (decision,) = decide(node("n"), keeper, pod("p", priorityClassName="system-node-critical"))
    assert decision["criticalOverride"] is True
    assert decision["message"] == (
        "priority 2000001000 (PreemptLowerPriority) evicts 1 pod of priority 0 (NonPreemptible) "
        "from n; critical override: no node could be cleared without a non-preemptible pod"
    )


def test_a_pod_past_its_quota_is_told_the_quota_and_the_use():
    config = {"preemption": {"nonPreemptibleQuota": {"*": {"cpu": "3"}}}}
    running = pod("running", "2500m", nodeName="n", **PROTECTED)
    (decision,) = decide(node("n", "16"), running, pod("p", **PROTECTED), config=config)
    assert decision["message"] == (
        "0/1 nodes are available: nonPreemptibleQuota of namespace default allows 3 cpu: "
        "2500m in use, 1 more asked."
    )


def test_each_member_is_told_how_many_fit_and_what_stopped_the_next():
    decisions = decide(node("n", "2"), group(3), member("a"), member("b"), member("c"))
    assert [each["type"] for each in decisions] == ["unschedulable"] * 3
    for decision in decisions:
        assert decision["message"] == (
            'gang "job": 2 of the 3 pods needed fit; '
            "default/c: 0/1 nodes are available: 1 Insufficient cpu."
        )


@pytest.mark.parametrize(
    ("waiting", "reason"),
    [
        (member("p"), 'podgroup "job" not found'),
        (pod("p", priorityClassName="gold"), 'priorityclass "gold" not found'),
        (
            pod("p", resourceClaims=[{"name": "gpu"}]),
            'resourceClaims "gpu" names no claim; '
            "give it a resourceClaimName or a resourceClaimTemplateName",
        ),
    ],
)
def test_a_blocked_pod_is_told_what_it_waits_for(waiting, reason):
    (decision,) = decide(node("n"), waiting)
    assert decision["message"] == f"0/1 nodes are available: {reason}."
    assert decision["reasons"] == {reason: 1}
