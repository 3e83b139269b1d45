"""Parked lanes wake when they should, and hardly ever otherwise."""

import random

import pytest

import moorage
from moorage.core.audit import audit
from moorage.core.nodes.table import NodeTable
from moorage.core.scheduling import loop
from moorage.core.scheduling.waking.topologies import Topologies
from moorage.core.scheduling.waking.waiters import Waiters
from moorage.core.scheduling.waking.wanted import Room
from tests.builders import (
    GROUP_LABEL,
    HOST,
    ZONE,
    deleted,
    group,
    node,
    node_in,
    pinned_to,
    pod,
    pod_term,
    spread_over,
    thing,
)
from tests.core.backlogs import CASES, CONFIG, NOT_READY
from tests.core.test_histories import LENGTH, SEED


def work(case, waiting, monkeypatch):
    """The turns that the watched events cause, and the lanes that are tested one by one."""
    prepared, watched = CASES[case](waiting, 66)
    scheduler, counted = moorage.Scheduler(CONFIG), []
    for event in prepared:
        scheduler.apply(event)
    scheduler.schedule()
    scheduler._engine.loop.drop_caches()  # as a sweep does, which must cost the lanes nothing

    def counting(function):
        return lambda *arguments: counted.append(function) or function(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(loop, "attempt", counting(loop.attempt))
        patch.setattr(Waiters, "_is_helped", counting(Waiters._is_helped))
        for event in watched:
            scheduler.apply(event)
            scheduler.schedule()
    assert scheduler._engine.loop.pending.lanes, "nothing waits any more"
    return len(counted)


@pytest.mark.parametrize("case", CASES)
def test_an_event_causes_no_more_work_beside_a_longer_backlog(case, monkeypatch):
    # Which sizes happen to fit makes a small difference.
    assert work(case, 120, monkeypatch) <= work(case, 30, monkeypatch) + 6


@pytest.mark.parametrize(
    "case", [name for name in CASES if name.startswith(("gang_with", "gang_in"))]
)
def test_a_gang_that_a_bound_rules_out_is_not_tried_after_each_bind(case, monkeypatch):
    prepared, watched = CASES[case](30, 66)
    scheduler, tried = moorage.Scheduler(), []
    for event in prepared:
        scheduler.apply(event)
    scheduler.schedule()
    attempt = loop.attempt
    monkeypatch.setattr(loop, "attempt", lambda u, r: tried.append(u.gang) or attempt(u, r))
    for event in watched:
        scheduler.apply(event)
        assert [type(each).__name__ for each in scheduler.schedule()] == ["Bind"]
    assert not any(tried)


def test_each_of_two_topology_keys_that_no_node_had_wakes_its_own_pod():
    scheduler, db = moorage.Scheduler(), {"app": "db"}
    near = [pod(key[-4:], affinity=pod_term("podAffinity", db, key)) for key in ("rack", ZONE)]
    for event in (node("a"), pod("db", "1", db, nodeName="a"), *near):
        scheduler.apply(event)
    scheduler.schedule()
    scheduler.apply(node("a", labels={ZONE: "z"}))
    assert [(each.pod, each.node) for each in scheduler.schedule()] == [("default/zone", "a")]


class Backlog:
    """Random events on a pool that stays full, with more lanes than the histories have."""

    def __init__(self, seed):
        self.random, self.count, self.nodes = random.Random(seed), 0, []
        self.running, self.victims = [], []
        self.specs = [self.spec() for _ in range(5)]
        self.priorities = self.random.choice([[0], [0, 0, 1], [0, 1, 2, 3]])

    def name(self):
        self.count += 1
        return f"x{self.count}"

    def node(self, name=None):
        pick = self.random.choice
        if name is None:
            self.nodes.append(name := self.name())
        labels = {ZONE: pick("aabbc"), "rack": pick("rrsstuv"), "pool": pick("ppq")}
        labels = {key: value for key, value in labels.items() if pick(range(15))}
        spec = pick([{}, {}, {}, {}, {"taints": NOT_READY}, {"unschedulable": True}])
        return node(name, pick("4468"), labels=labels | {"seen": pick("01")}, **spec)

    def spec(self):
        pick = self.random.choice
        app, other = {"app": pick("abc")}, {"app": pick("abc")}
        topology = pick([ZONE, ZONE, "rack", HOST])
        rules = [
            {"topologySpreadConstraints": spread_over(topology, app, pick([1, 2]))},
            {"affinity": pod_term("podAntiAffinity", pick([app, other]), topology)},
            {"affinity": pod_term("podAffinity", pick([app, other]), topology)},
            {"affinity": node_in(ZONE, ["a", pick("bc")])},
            {"affinity": pinned_to(f"x{pick(range(1, 12))}")},
            {"nodeSelector": {"pool": pick("pq")}},
            {"tolerations": [{"operator": "Exists"}]},
            {"preemptionPolicy": "Never"},
        ]
        chosen = self.random.choices(rules, [4, 3, 2, 1, 1, 2, 1, 2], k=pick([0, 1, 1, 2]))
        return app, {key: value for each in chosen for key, value in each.items()}

    def arrivals(self):
        pick = self.random.choice
        priority, (labels, spec) = pick(self.priorities), pick(self.specs)
        if pick(range(4)):
            cpu = f"{pick(range(500, 4001, 250))}m"
            made = pod(self.name(), cpu, labels, priority=priority, **spec)
            if not pick(range(8)):
                made["metadata"]["annotations"] = {"moorage/preemption-policy": "NonPreemptible"}
            return [made]
        members = [(pick("123"), labels, spec)] * pick([2, 3, 4])
        members += [(pick("12"), *pick(self.specs))] * pick([0, 1])
        minimum, events = len(members) - pick([0, 0, 1]), []
        for name in [self.name() for _ in range(pick([1, 2, 3]))]:
            events.append(group(minimum, name))
            events += [
                pod(self.name(), cpu, its | {GROUP_LABEL: name}, priority=priority, **more)
                for cpu, its, more in members
            ]
        return events

    def change(self):
        pick, kind = self.random.choice, self.random.randrange(13)
        ending = self.victims if kind < 4 and self.victims else self.running
        if kind < 6 and ending:
            return [deleted(pod(ending.pop(self.random.randrange(len(ending)))))]
        if kind == 12:
            app, status = pick("abc"), {"disruptionsAllowed": pick([0, 0, 1, 2])}
            spec = {"selector": {"matchLabels": {"app": app}}, "minAvailable": 2}
            return [thing("PodDisruptionBudget", app, spec=spec, status=pick([status, {}]))]
        if kind in (6, 7):
            return [self.node(pick([None, pick(self.nodes)]))]
        return [deleted(node(pick(self.nodes)))] if kind == 8 else self.arrivals()

    def note(self, decisions):
        for each in decisions:
            self.victims += [victim.pod[8:] for victim in getattr(each, "victims", ())]
            self.running += [each.pod[8:]] if type(each).__name__ == "Bind" else []


def waking_everything(scheduler):
    """The decisions, with every lane tried again after each of them."""
    engine, made = scheduler._engine, []
    while True:
        engine.loop.catch_up()
        for lane in engine.loop.pending.lanes.values():
            engine.loop.parking.wake(lane)
        made += (last := engine.schedule(1))
        if not last:
            return made
        if type(last[0]).__name__ == "Unschedulable" and not engine.machine.cluster.reserved:
            return made + engine.schedule()


@pytest.mark.parametrize("number", range(round(6 * LENGTH)))
def test_a_backlog_is_decided_as_if_every_lane_woke_at_every_change(number, monkeypatch):
    monkeypatch.setattr(NodeTable, "SPARE_ROWS", 2)
    monkeypatch.setattr(Waiters, "CELLS_PER_TEST", [8, 1000][number % 2])
    monkeypatch.setattr(Topologies, "MOST", [64, 64, 3][number % 3])
    backlog = Backlog(f"{SEED} {number}")
    config = {"preemption": {"nonPreemptibleQuota": {"*": {"cpu": "5"}}, "budgets": "strict"}}
    sparing, eager = moorage.Scheduler(config), moorage.Scheduler(config)
    events = [backlog.node() for _ in range(9)]
    events += [each for _ in range(20) for each in backlog.arrivals()]
    for _ in range(40):
        for event in events:
            sparing.apply(event)
            eager.apply(event)
        decisions = sparing.schedule()
        if backlog.random.random() < 0.1:
            sparing._engine.loop.drop_caches()
        assert decisions == waking_everything(eager)
        backlog.note(decisions)
        events = [e for _ in range(backlog.random.choice([1, 1, 3])) for e in backlog.change()]
    audit(sparing._engine)


def test_lanes_that_no_freed_node_could_take_are_not_weighed_node_by_node(monkeypatch):
    scheduler, cells, copies = moorage.Scheduler(), [], Room.copies

    def counted(*arguments):
        cells.append((matrix := copies(*arguments)).size)
        return matrix

    for n in range(20):
        scheduler.apply(node(f"n{n}", "4"))
        scheduler.apply(pod(f"stays{n}", "2", nodeName=f"n{n}"))
        scheduler.apply(pod(f"ends{n}", "1", nodeName=f"n{n}"))
    for n in range(30):
        scheduler.apply(pod(f"large{n}", f"{3000 + n}m"))
        scheduler.apply(pod(f"elsewhere{n}", "1", nodeSelector={"pool": f"p{n}"}))
    scheduler.schedule()
    monkeypatch.setattr(Room, "copies", counted)
    for n in range(20):
        scheduler.apply(deleted(pod(f"ends{n}", "1")))
    assert scheduler.schedule() == []
    assert cells and sum(cells) == 0
