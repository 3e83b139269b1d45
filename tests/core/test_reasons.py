"""Decisions say why, where the wording is Moorage's own."""

import pytest

from tests.builders import group, member, node, pod
from tests.core.schedulers import decide

PROTECTED = {"preemptionPolicy": "NonPreemptible"}


def said(decision, *parts):
    assert [part for part in parts if part not in decision["message"]] == [], decision["message"]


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
        {"pod": "default/low", "uid": "", "priority": 3, "policy": "Never"}
    ]
    assert (decision["brokenBudgets"], decision["criticalOverride"]) == ([], False)
    said(decision, "70", "3")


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
    said(decision, "default/tight")


def test_a_preempt_says_when_the_critical_override_was_used():
    keeper = pod("keeper", "4", nodeName="n", **PROTECTED)
    (decision,) = decide(node("n"), keeper, pod("p", priorityClassName="system-node-critical"))
    assert decision["criticalOverride"] is True
    said(decision, "critical")


def test_a_pod_past_its_quota_is_told_the_quota_and_the_use():
    config = {"preemption": {"nonPreemptibleQuota": {"*": {"cpu": "3"}}}}
    running = pod("running", "2500m", nodeName="n", **PROTECTED)
    (decision,) = decide(node("n", "16"), running, pod("p", **PROTECTED), config=config)
    said(decision, "uota", "cpu", "3", "2500m")


def test_each_member_is_told_how_many_fit_and_what_stopped_the_next():
    decisions = decide(node("n", "2"), group(3), member("a"), member("b"), member("c"))
    assert [each["type"] for each in decisions] == ["unschedulable"] * 3
    for decision in decisions:
        said(decision, "job", "2 of", "3", "Insufficient cpu")


@pytest.mark.parametrize(
    ("waiting", "parts"),
    [
        (member("p"), ["podgroup", "job"]),
        (pod("p", priorityClassName="gold"), ["priorityclass", "gold"]),
        (pod("p", resourceClaims=[{"name": "gpu"}]), ["resourceClaims"]),
    ],
)
def test_a_blocked_pod_is_told_what_it_waits_for(waiting, parts):
    (decision,) = decide(node("n"), waiting)
    said(decision, *parts)
    assert any(parts[0] in reason for reason in decision["reasons"])
