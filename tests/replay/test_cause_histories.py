"""On random histories, causes, stories of nodes and differences agree with a plain fold."""

import os
from collections import Counter
from itertools import pairwise

import pytest

from moorage.core.snapshot import capture
from moorage.core.victim_views import runner_up, victim_choice
from moorage.core.views import NodesView, pod_views
from moorage.replay.diff import diff
from moorage.replay.enabling import what_let_it_bind
from moorage.replay.events import list_events
from moorage.replay.explain import explain
from moorage.replay.history import History, Moment
from moorage.replay.listing import Filter
from moorage.replay.node_story import explain_node
from moorage.wire.decisions import Bind, Preempt
from tests.replay.logs import each_step, random_log

THEMES = ["life", "preemption", "gangs", "everything", "sharing-by-rules"]
SEEDS = range(1, 1 + int(os.environ.get("MOORAGE_HISTORIES", "1")))


@pytest.fixture(params=[(theme, seed) for seed in SEEDS for theme in THEMES], ids=str)
async def history(request):
    async with random_log(None, "default", *request.param) as log:
        yield await History(log).refresh()


async def states(history):
    """For each moment: the pods, the nodes, whether a sync is open, and the next decision."""
    return {
        moment: (
            {pod.pod: pod for pod in pod_views(engine)},
            {node.node: node for node in NodesView(engine)},
            engine.is_syncing,
            decision,
        )
        async for moment, engine, decision in each_step(history)
    }


def with_previous(by_moment):
    return [(m, old, new) for (_, old), (m, new) in pairwise(by_moment.items())]


async def test_a_pod_that_waited_is_told_the_step_after_which_its_node_would_take_it(history):
    by_moment = await states(history)
    moments = list(by_moment)
    rests = {row.cycle async for row in history.log.rows() if not row.decode().cycle.full}
    at_rest, waiting = {}, set()
    for moment, following in pairwise(moments):
        at_rest[moment] = waiting
        if following.cycle > moment.cycle in rests:
            waiting = {pod.arrival for pod in by_moment[moment][0].values() if not pod.node}

    async def takes(moment, bind, heeds_sync):
        pods, _, is_syncing, _ = by_moment[moment]
        is_waiting = pods[bind.pod].state not in ("held", "bound")
        verdicts = (await history.state_at(moment)).explain(bind.pod)
        return is_waiting and not (is_syncing and heeds_sync) and bind.node in verdicts["feasible"]

    for moment, (pods, _, _, bind) in by_moment.items():
        if not isinstance(bind, Bind) or (pod := pods[bind.pod]).node:
            continue
        found = await what_let_it_bind(history, pod, moment, bind)
        was_placed_since = any(
            by_moment[each][0].get(bind.pod, pod).node for each in moments if each < moment
        )
        if pod.arrival in at_rest[moment] and not was_placed_since:
            assert found, bind
        if found and not (pod.gang or pod.reserved_node or pod.held_node):
            first, is_sync = moments.index(found.moment), found.text.startswith("a sync")
            was = by_moment[moments[first - 1]][0][bind.pod]
            assert was.gang or not await takes(moments[first - 1], bind, is_sync), (bind, found)
            for each in moments[first : moments.index(moment) + 1]:
                assert await takes(each, bind, is_sync), (bind, found)


async def test_every_neighbour_of_a_victim_has_a_reason_that_is_true(history):
    async for _, engine, decision in each_step(history):
        if not isinstance(decision, Preempt):
            continue
        pods = {each.pod: each for each in pod_views(engine)}
        taken, preemptor = {each.pod for each in decision.victims}, pods[decision.pod]
        for victim in map(pods.get, taken):
            if victim.node != decision.node or victim.state == "evicting":
                continue
            spared = victim_choice(engine, decision, victim.pod).spared
            reasons = {key: reason for reason, keys in spared.items() for key in keys}
            beside = {k for k, p in pods.items() if p.node == victim.node and p.state != "finished"}
            assert set(reasons) == beside - taken or victim.gang
            for key, reason in reasons.items():
                neighbour = pods[key]
                facts = {
                    "had been named a victim already": neighbour.state == "evicting",
                    "could not be preempted, by policy": "NonPreemptible" in neighbour.policy,
                    "had no lower priority than the preemptor": neighbour.priority
                    >= preemptor.priority,
                    "had a higher priority": neighbour.priority > victim.priority,
                    "had been placed or started first": neighbour.priority == victim.priority,
                    "ran outside the queues": not neighbour.queue,
                }
                assert facts.get(reason, True) or neighbour.gang or victim.gang, (key, reason)
        is_new = any(pods[key].state != "evicting" for key in taken)
        if is_new and not preemptor.gang:
            other = runner_up(engine, decision)
            assert other and other.node != decision.node, decision


async def test_a_nodes_story_has_each_moment_at_which_it_or_its_pods_came_or_went(history):
    expected = {}
    for moment, (old_pods, old_nodes, *_), (pods, nodes, *_) in with_previous(
        await states(history)
    ):
        for name in {*old_nodes, *nodes}:
            old, new = old_nodes.get(name), nodes.get(name)
            if not (old and new):
                expected.setdefault(name, Counter())[moment, "added" if new else "deleted"] += 1
        was, now = (
            {(p.node, p.arrival) for p in each.values() if p.node and p.state != "finished"}
            for each in (old_pods, pods)
        )
        for kind, changed in (("came", now - was), ("went", was - now)):
            for name, _ in changed:
                expected.setdefault(name, Counter())[moment, kind] += 1
    kinds = {"bound": "came", "arrived": "came", "left": "went", "failed": "went"}
    kinds |= {"added": "added", "deleted": "deleted"}
    assert expected
    for name, moments in list(expected.items())[:6]:
        story = (await explain_node(history, name, history.end, since=0)).story
        assert Counter((e.moment, kinds[e.type]) for e in story if e.type in kinds) == moments


async def test_a_pod_is_told_each_time_that_its_node_went(history):
    lost = {}
    for moment, (pods, old_nodes, *_), (_, nodes, *_) in with_previous(await states(history)):
        for pod in pods.values():
            if pod.node in old_nodes and pod.node not in nodes and pod.state != "finished":
                lost.setdefault((pod.pod, pod.arrival), []).append(moment)
    for (key, _), moments in lost.items():
        before = Moment(moments[0].cycle, moments[0].steps - 1)
        story = (await explain(history, key, before, to_the_end=True)).story
        assert [each.moment for each in story if each.type == "nodeDeleted"] == moments


async def test_the_events_of_a_node_are_those_that_name_it_or_a_pod_on_it(history):
    async def listed(**conditions):
        batches = list_events(history, Filter(history.end, **conditions))
        return [each async for batch in batches for each in batch]

    def is_of_a_pod_on(name, event, pods):
        pod = pods.get(event.name) if event.kind == "Pod" and event.object else None
        return pod and pod.node == name and ("" in (pod.uid, event.uid) or pod.uid == event.uid)

    events, by_moment = await listed(), await states(history)
    assert [each.event for each in events] == list(range(1, history.head.position + 1))
    before = [
        old[0]
        for moment, old, _ in with_previous(by_moment)
        if moment.steps and old[3] is None  # the step is an event
    ]
    for name in sorted({each.node for each in events} - {""})[:3]:
        expected = [
            each.event
            for each, pods in zip(events, before, strict=True)
            if each.kind in ("Pod", "Node")
            and (each.node == name or is_of_a_pod_on(name, each, pods))
        ]
        assert [e.event for e in await listed(node=name) if e.kind in ("Pod", "Node")] == expected
    for kind, event_type in {(each.kind, each.type) for each in events if each.kind}:
        found = await listed(kinds=frozenset([kind]), types=frozenset([event_type]))
        assert found == [e for e in events if (e.kind, e.type) == (kind, event_type)]


async def test_a_diff_has_the_pods_and_nodes_that_came_went_or_moved(history):
    last = history.head.seq
    for first, second in ((1, last), (last // 3, last // 2), (last // 2, last)):
        sides = []
        for seq in (first, second):
            engine = await history.state_at(await history.through(seq))
            pods = {("Pod", p.pod): (p.arrival, p.state, p.node) for p in pod_views(engine)}
            sides.append(pods | {("Node", n.node): n.cordoned for n in NodesView(engine)})
        old, new = sides
        found = await diff(history, Filter(await history.through(second), since=first))
        changes = {
            (e.kind, e.name): e.change for e in found.differences if e.kind in ("Pod", "Node")
        }
        assert {key for key, each in changes.items() if each == "added"} == new.keys() - old.keys()
        assert {
            key for key, each in changes.items() if each == "deleted"
        } == old.keys() - new.keys()
        assert {key for key in old.keys() & new.keys() if old[key] != new[key]} <= changes.keys()
        assert found.decisions == second - first


async def test_asking_for_causes_leaves_the_state_as_it_was(history):
    expected = list(capture(await History(history.log).state_at(history.end)))
    for key in sorted({each.pod for each in pod_views(await history.state_at(history.end))})[:8]:
        await explain(history, key, history.end)
        assert list(capture(await history.state_at(history.end))) == expected
