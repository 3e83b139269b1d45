"""Both schedulers give the answers recorded from kube-scheduler (see README.md)."""

import gzip
import json
import os
from pathlib import Path

import pytest

from tests.core.schedulers import RealScheduler, TranslatedScheduler

CORPUS = Path(os.environ.get("MOORAGE_RECORDINGS") or Path(__file__).with_name("recorded"))
RECORDINGS = sorted(CORPUS.glob("*.jsonl.gz"))
RUNS = [
    pytest.param(scheduler, path, id=f"{path.name.split('.')[0]}-{name}")
    for path in RECORDINGS
    for name, scheduler in {"real": RealScheduler, "plain": TranslatedScheduler}.items()
    # The plain one knows only a few forms of selector, and tries every set of devices.
    if (name, path.name) != ("plain", "devices.jsonl.gz")
]


def nonzero(scores):
    return {plugin: score for plugin, score in scores.items() if score}


def check_explanation(explanation, expect, *, scored):
    feasible = explanation["feasible"]
    assert sorted(feasible) == expect.get("feasible", [])
    if not scored:
        return
    for node, scores in expect.get("scores", {}).items():
        assert nonzero(feasible[node]["scores"]) == nonzero(scores), node
        assert feasible[node]["total"] == sum(scores.values()), node


def in_order(claims):
    keys = ("request", "driver", "pool", "device")
    return sorted(
        (each["claim"], sorted([device[key] for key in keys] for device in each["devices"]))
        for each in claims
    )


def check_decision(decision, expect, *, scored):
    assert decision["type"] == expect["outcome"]
    if decision["type"] == "bind":
        scores = expect.get("scores", {}) if scored else {}
        totals = {node: sum(scores.get(node, {}).values()) for node in expect["feasible"]}
        assert totals.get(decision["node"]) == max(totals.values())
        if "volumes" in expect:
            assert decision.get("volumes", {}) == expect["volumes"]
        possible = expect.get("claims", {}).get(decision["node"], [[]])
        assert in_order(decision.get("claims") or []) in list(map(in_order, possible))
    elif decision["type"] == "preempt":
        assert decision["node"] == expect["node"]
        assert sorted(victim["pod"] for victim in decision["victims"]) == expect["victims"]
    elif "reasons" in expect:  # it has none where kube-scheduler hit an error
        assert decision["reasons"] == expect["reasons"]


def check_pod(scheduler, pod, expect):
    scored = "resources" not in pod["spec"]  # kube-scheduler's scores overlook pod-level requests
    check_explanation(scheduler.explain(pod), expect, scored=scored)
    scheduler.apply(pod)
    (decision,) = scheduler.schedule()
    assert decision["pod"] == "{namespace}/{name}".format(**pod["metadata"])
    check_decision(decision, expect, scored=scored)
    if expect["outcome"] == "bind":  # a tie may have gone another way
        scheduler.apply(pod | {"spec": pod["spec"] | {"nodeName": expect["node"]}})


def test_there_are_recordings():
    assert RECORDINGS, f"nothing in {CORPUS}"


@pytest.mark.parametrize(("make_scheduler", "path"), RUNS)
def test_answers_are_kube_schedulers(make_scheduler, path):
    misses, pods = [], 0
    for scenario in map(json.loads, gzip.decompress(path.read_bytes()).splitlines()):
        scheduler = make_scheduler(scenario["config"])
        for index, step in enumerate(scenario["steps"]):
            if "apply" in step:
                scheduler.apply(step["apply"])
                continue
            pods += 1
            try:
                check_pod(scheduler, step["pod"], step["expect"])
            except AssertionError as error:
                misses.append(f"{scenario['name']} steps[{index}]: {error}")
                break
    assert pods
    assert not misses, "\n".join(misses)
