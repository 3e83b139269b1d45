"""Victims and disruption budgets on a real API server.

No kubelet runs, so a test removes an evicted pod itself.
"""

import pytest

from moorage.adapters.kubernetes.api import open_api
from moorage.adapters.kubernetes.evictions import Eviction, Evictions
from tests.builders import GROUP_LABEL, thing
from tests.orchestrators.kubernetes_objects import budget, node, pod

STRICT = {"preemption": {"budgets": "strict"}}


@pytest.fixture
def strict(proxy, pool_for):
    with pool_for(proxy.kubeconfig, config=STRICT) as moorage:
        yield moorage


def urgent(name="high", cpu=2, **spec):
    return pod(name, cpu, priorityClassName="urgent", **spec)


def run_under_two_budgets(kube, name, on, cpu=1):
    """The eviction API answers 500 for such a pod."""
    kube.create_budget(budget("one", app=name), allowed=1)
    kube.create_budget(budget("two", app=name), allowed=1)
    kube.create_running(pod(name, cpu, labels={"app": name}), on)


def failures_of(moorage, name):
    return [kind for kind, _, _ in moorage.pod_events(name)].count("PREEMPT_FAILED")


def test_preemption_breaks_a_budget_and_survives_a_restart(kube, moorage):
    kube.create(node("n1"))
    kube.create_budget(budget("low", app="low"), allowed=0)
    kube.create_running(pod("low", 2, labels={"app": "low"}), "n1")
    kube.create(urgent())
    moorage.until(lambda: "Preempted" in kube.events("low"))
    assert kube.is_terminating("low")
    assert kube.condition("low", "DisruptionTarget")["reason"] == "PreemptionByScheduler"
    assert moorage.until(lambda: kube.get("Pod", "high")["status"].get("nominatedNodeName")) == "n1"
    assert kube.node_of("high") is None

    moorage.adapter.kill()
    kube.remove("Pod", "low")
    kube.create(pod("low", 2))
    moorage.start_adapter()
    assert moorage.until(lambda: kube.node_of("high")) == "n1"
    assert not kube.is_terminating("low")  # the victim's namesake is another pod


def test_by_default_a_victim_under_two_budgets_is_deleted(kube, moorage):
    kube.create(node("n1"))
    run_under_two_budgets(kube, "covered", "n1")
    kube.create_running(pod("neighbour"), "n1")
    kube.create(urgent())
    for name in ("covered", "neighbour"):
        moorage.until(lambda name=name: kube.is_terminating(name))
        assert kube.condition(name, "DisruptionTarget")["reason"] == "PreemptionByScheduler"
        kube.remove("Pod", name)
    moorage.until(lambda: kube.node_of("high"))
    assert "PREEMPT_FAILED" not in moorage.events()


def test_a_victim_that_a_policy_guards_costs_its_neighbour_nothing(kube, moorage):
    deleting = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["DELETE"]}
    allowed = "oldObject.metadata.name != 'guarded' || request.userInfo.uid == 'admin'"
    policy = {
        "matchConstraints": {"resourceRules": [deleting | {"resources": ["pods"]}]},
        "validations": [{"expression": allowed}],
    }
    kube.create(thing("ValidatingAdmissionPolicy", "guard", spec=policy))
    binding = {"policyName": "guard", "validationActions": ["Deny"]}
    kube.create(thing("ValidatingAdmissionPolicyBinding", "guard", spec=binding))
    kube.create(node("n1"))
    kube.create_running(pod("guarded"), "n1")
    kube.create_running(pod("neighbour"), "n1")
    moorage.until(lambda: kube.refuses_to_delete("guarded"))
    kube.create(urgent())
    moorage.until(lambda: failures_of(moorage, "neighbour"))
    assert not kube.is_terminating("neighbour")
    assert kube.condition("guarded", "DisruptionTarget") is None


def test_under_strict_nobody_goes_while_one_victim_has_to_stay(kube, strict):
    kube.create(node("n1"))
    run_under_two_budgets(kube, "covered", "n1")
    kube.create_running(pod("neighbour"), "n1")
    kube.create(urgent())
    strict.start_adapter()
    strict.until(lambda: failures_of(strict, "neighbour") >= 2)
    assert "more than one PodDisruptionBudget" in strict.adapter.log
    for name in ("covered", "neighbour"):
        assert not kube.is_terminating(name)
        assert kube.condition(name, "DisruptionTarget") is None

    kube.remove("PodDisruptionBudget", "two")
    strict.until(lambda: kube.is_terminating("covered") and kube.is_terminating("neighbour"))
    assert kube.condition("covered", "DisruptionTarget")["reason"] == "EvictionByEvictionAPI"


def test_under_strict_another_pod_takes_the_place_of_the_one_that_stays(kube, strict):
    kube.create(node("n1", cpu=3))
    run_under_two_budgets(kube, "covered", "n1")
    kube.create_running(pod("neighbour"), "n1")
    kube.create(thing("PriorityClass", "dear", value=10))
    kube.create_running(pod("dear", priorityClassName="dear"), "n1")
    kube.create(urgent())
    strict.start_adapter()
    strict.until(lambda: kube.is_terminating("neighbour") and kube.is_terminating("dear"))
    assert not kube.is_terminating("covered")


def test_under_strict_a_gang_evicts_on_no_node_if_one_cannot_be_cleared(kube, strict):
    kube.create_gang("pair", 2)
    for name in ("n1", "n2"):
        kube.create(node(name))
        kube.create(urgent(f"for-{name}", labels={GROUP_LABEL: "pair"}))
    run_under_two_budgets(kube, "covered", "n1", cpu=2)
    kube.create_running(pod("elsewhere", 2), "n2")
    strict.start_adapter()
    strict.until(lambda: failures_of(strict, "covered") and failures_of(strict, "elsewhere"))
    assert not kube.is_terminating("elsewhere")


def test_under_strict_dry_runs_that_each_pass_are_counted_together(kube, proxy, strict):
    kube.create(node("n1"))
    kube.create_budget(budget("web", app="web"), allowed=2)
    for name in ("web-0", "web-1"):
        kube.create_running(pod(name, labels={"app": "web"}), "n1")
    strict.start_adapter()
    proxy.freeze("poddisruptionbudgets.*watch=true")
    kube.allow("web", 1)
    kube.create(urgent())
    strict.until_logged("budget default/web allows 1 of 2 evictions")
    strict.until(lambda: failures_of(strict, "web-0") and failures_of(strict, "web-1"))
    assert not any(map(kube.is_terminating, ("web-0", "web-1")))


def test_under_strict_neither_throttling_nor_a_refusal_leads_to_a_delete(kube, proxy, strict):
    kube.create(node("n1"))
    kube.create(budget("low", app="low"))
    # The API server distrusts a status that the budget's controller has not brought up to date.
    kube.allow("low", 1, seen=0)
    kube.create_running(pod("low", 2, labels={"app": "low"}), "n1")
    kube.create(urgent())
    proxy.throttle("/eviction")
    strict.start_adapter()
    strict.until(lambda: len(proxy.times_of("/eviction")) >= 2)
    assert not failures_of(strict, "low")
    proxy.lift()
    strict.until(lambda: failures_of(strict, "low"))
    assert not kube.is_terminating("low")

    kube.allow("low", 1)
    strict.until(lambda: kube.is_terminating("low"))
    assert not proxy.times_of("^DELETE")


async def test_a_namesake_that_comes_after_the_last_look_is_not_deleted(kube, monkeypatch):
    gone = kube.create(pod("p", nodeName="n1"))
    kube.remove("Pod", "p")
    kube.create(pod("p", nodeName="n1"))
    async with open_api(str(kube.adapter_kubeconfig), None) as api:
        evictions, looks = Evictions(api, "moorage"), iter([gone, None])

        async def as_it_was(_):
            return next(looks)

        monkeypatch.setattr(evictions, "_running", as_it_was)
        await evictions.make(Eviction("default/p", gone["metadata"]["uid"], is_strict=False), "")
    assert not kube.is_terminating("p")
    assert kube.condition("p", "DisruptionTarget") is None


def test_a_pod_that_another_scheduler_nominated_waits_for_its_victim_and_evicts_no_other(
    kube, pool_for
):
    for name in ("n1", "n2"):
        kube.create(node(name))
        kube.create(pod(f"on-{name}", 2, nodeName=name))
    kube.request("DELETE", f"{kube.path('Pod')}/on-n1", {"gracePeriodSeconds": 600})
    kube.create(pod("urgent", 2, priorityClassName="urgent"))
    kube.patch("Pod", "urgent/status", {"status": {"nominatedNodeName": "n1"}})
    with pool_for(kube.adapter_kubeconfig) as moorage:
        moorage.start_adapter()
        moorage.until(lambda: kube.events("urgent"))
        kube.create(pod("later", 0))
        moorage.until(lambda: kube.node_of("later"))
        kube.remove("Pod", "on-n1")
        assert moorage.until(lambda: kube.node_of("urgent")) == "n1"
        assert not kube.condition("on-n2", "DisruptionTarget")
