"""The examples in the manual's pages on placement, preemption and gangs are true."""

import re
from pathlib import Path

import pytest
import yaml

from moorage.wire.config import parse_config
from tests.builders import node, pod
from tests.core.schedulers import RealScheduler, play

DOCS = Path(__file__).parents[2] / "docs"
GPU = "example.com/gpu"


def example(page):
    (text,) = re.findall(r"```yaml\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    return list(yaml.safe_load_all(text))


def asking_for(name, requests, namespace="default", **spec):
    made = pod(name, containers=[{"resources": {"requests": requests, "limits": requests}}], **spec)
    made["metadata"]["namespace"] = namespace
    return made


def gpu_node(name, cpu, gpus, memory="8Gi"):
    made = node(name, cpu, memory)
    made["status"]["allocatable"][GPU] = gpus
    return made


def test_the_packing_profile_packs_by_its_weights_and_the_default_one_spreads():
    scheduler = RealScheduler(*example("placement.md"))
    running = asking_for("running", {"cpu": "1", GPU: "6"}, nodeName="busy")
    play(scheduler, gpu_node("empty", "4", "8"), gpu_node("busy", "4", "8"), running)
    requests = {"cpu": "1", GPU: "1"}
    packed = asking_for("packed", requests, schedulerName="packing")
    scores = scheduler.explain(packed)["feasible"]["busy"]["scores"]
    assert scores["NodeResourcesFit"] == (50 + 5 * 87) // 6  # half of its cpu, and 7 of 8 GPUs
    assert scores["ResourceLimits"] == 2 * 100
    assert "NodeResourcesBalancedAllocation" not in scores

    unserved = asking_for("unserved", requests, schedulerName="other")
    decisions = play(scheduler, packed, asking_for("spread", requests), unserved)
    assert [(each["pod"], each["node"]) for each in decisions] == [
        ("default/packed", "busy"),
        ("default/spread", "empty"),
    ]


@pytest.mark.parametrize(
    ("namespace", "requests", "outcome"),
    [
        ("research", {"cpu": "512", "memory": "1Ti", GPU: "64"}, "bind"),
        ("research", {"cpu": "513"}, "unschedulable"),
        ("research", {GPU: "65"}, "unschedulable"),
        ("other", {"cpu": "64", "memory": "256Gi", GPU: "65"}, "bind"),
        ("other", {"cpu": "65"}, "unschedulable"),
        ("other", {"memory": "257Gi"}, "unschedulable"),
    ],
)
def test_the_quota_is_the_namespaces_own_or_else_that_of_the_rest(namespace, requests, outcome):
    scheduler = RealScheduler(*example("preemption.md"))
    protected = asking_for("p", requests, namespace, preemptionPolicy="NonPreemptible")
    (decision,) = play(scheduler, gpu_node("n", "1000", "100", "2Ti"), protected)
    assert decision["type"] == outcome


def test_the_values_that_are_called_defaults_are_the_defaults():
    (written,) = example("preemption.md")
    del written["preemption"]["nonPreemptibleQuota"]
    assert written["preemption"].keys() == {"criticalPriority", "budgets"}
    assert parse_config(written) == parse_config(None)


def test_a_gang_gives_the_reason_that_is_shown():
    group, member = example("gangs.md")
    fellow = member | {"metadata": member["metadata"] | {"name": "train-1"}}
    decisions = play(RealScheduler(), node("n", "4"), group, member, fellow)
    assert decisions[0]["message"] in (DOCS / "gangs.md").read_text()
