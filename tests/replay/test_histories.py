"""On random histories, every shortcut gives what plainly folding the whole log gives."""

import random
from collections import Counter

import pytest

from moorage.core.device_views import NodeDevices
from moorage.core.snapshot import capture
from moorage.core.views import NodesView, pod_view, pod_views
from moorage.core.waits import Waits, nearest_misses
from moorage.replay.explain import explain
from moorage.replay.history import History
from moorage.replay.node_verdicts import verdicts_on
from moorage.replay.verify import verify
from moorage.wire.decisions import Bind, Unschedulable
from tests.replay.logs import each_step, random_log

THEMES = ["life", "preemption", "gangs", "everything", "sharing-by-rules", "shared-devices"]


@pytest.fixture(params=THEMES)
async def history(request):
    async with random_log(None, "default", request.param, 0) as log:
        yield await History(log, playheads=2).refresh()


async def test_any_moment_is_reached_from_any_other(history):
    dice = random.Random(1)
    states = {
        moment: list(capture(engine))
        async for moment, engine, _ in each_step(history)
        if dice.random() < 0.15
    }
    for moment in dice.sample(sorted(states), len(states)):
        assert list(capture(await history.state_at(moment))) == states[moment], moment


async def test_deciding_again_is_equal_from_any_seq(history):
    last = history.head.seq
    for first in (1, last // 2, last):
        result = await verify(history, *await history.span(first, None))
        assert result.difference is None
        assert result.first_seq <= first
        assert result.first_seq + result.equal_decisions == last + 1


async def test_a_story_has_the_arrival_places_and_end_that_the_pod_had(history):
    incarnations, present = {}, {}
    async for moment, engine, _ in each_step(history):
        before, present = present, {pod.arrival: pod for pod in pod_views(engine)}
        for arrival, pod in present.items():
            incarnation = incarnations.setdefault(
                arrival, {"key": pod.pod, "came": moment, "moves": []}
            )
            if arrival in before and before[arrival].node != pod.node:
                incarnation["moves"].append(moment)
        for arrival in before.keys() - present.keys():
            incarnations[arrival]["went"] = moment
    assert len(incarnations) > 3
    for arrival, incarnation in incarnations.items():
        report = await explain(history, incarnation["key"], incarnation["came"], to_the_end=True)

        def moments(*kinds, story=report.story):
            return [
                each.moment for each in story if each.type in kinds and "again," not in each.text
            ]

        assert report.pod.arrival == arrival
        assert moments("arrived") == [incarnation["came"]]
        assert moments("bound", "moved", "failed") == incarnation["moves"]
        assert moments("gone") == ([incarnation["went"]] if "went" in incarnation else [])

    latest = {each["key"]: arrival for arrival, each in incarnations.items()}
    for key, arrival in latest.items():
        latest = (await explain(history, key, history.end)).pod
        assert (latest.arrival, latest.state == "gone") == (arrival, arrival not in present)


async def test_the_verdicts_just_before_a_decision_lead_to_it(history):
    checked = 0
    async for _, engine, decision in each_step(history):
        if not isinstance(decision, Bind | Unschedulable):
            continue
        pod = pod_view(engine, decision.pod)
        if pod.node or (pod.gang and isinstance(decision, Unschedulable)):
            continue
        verdicts, checked = verdicts_on(engine, pod, decision), checked + 1
        if isinstance(decision, Bind):
            assert "gang's turn" in verdicts.note or next(iter(verdicts.feasible)) == decision.node
            assert "would not choose" not in verdicts.note
            continue
        assert not verdicts.feasible
        if not (pod.reserved_node or pod.held_node):
            assert Waits(engine).of(pod.pod).message == decision.message
        for miss in nearest_misses(engine, pod.pod, 100):
            assert all(lack > 0 for lack in miss.short.values())
            short = ["Too many pods" if r == "pods" else f"Insufficient {r}" for r in miss.short]
            assert set(verdicts.infeasible[miss.node]) <= {*short, *miss.reasons}
    assert checked


async def test_a_nodes_use_is_the_sum_of_its_pods(history):
    engine = await history.state_at(history.end)
    for node in NodesView(engine):
        pods = [p for p in pod_views(engine) if p.node == node.node and p.state != "finished"]
        assert node.requested["pods"] == len(pods)
        assert node.requested.get("cpu", 0) == sum(pod.requests.get("cpu", 0) for pod in pods)
        on_devices = Counter()
        for device in NodeDevices(engine).numbered(node.node):
            on_devices[device.resource] += device.used
        for name, used in on_devices.items():
            assert used == pytest.approx(sum(pod.requests.get(name, 0) for pod in pods))
