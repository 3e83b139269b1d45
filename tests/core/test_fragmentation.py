"""The Fragmentation score: what it prefers, what it learns, and that the plain rule agrees."""

import random
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from moorage.core import snapshot
from moorage.core.audit import audit
from moorage.core.engine import Engine
from moorage.core.plugins import fragmentation
from moorage.core.state.pod_mix import HALF_LIFE_PODS, MOST_IN_FORCE
from moorage.wire.config import parse_config
from moorage.wire.decisions import Bind
from moorage.wire.errors import InvalidConfig
from moorage.wire.events import parse_event
from tests.builders import GROUP_LABEL, api_node, api_pod, deleted, group, node_in, pinned_to
from tests.core.plain import fragmentation as plain
from tests.core.plain.records import Node

ROOT = Path(__file__).parents[2]
GPU, TPU = "nvidia.com/gpu", "example.com/tpu"
PACKING = yaml.safe_load((ROOT / "examples" / "gpu-packing.yaml").read_text())
GATED = {"schedulingGates": [{"name": "later"}]}  # such a pod is learned from, and takes no room


def engine_with(config=PACKING):
    engine = Engine()
    engine.configure(parse_config(config))
    return engine


def accept(engine, *events):
    return [logged for each in events for logged in engine.accept(parse_event(each))[0]]


def binds(engine, *events):
    accept(engine, *events)
    return [(each.node, each.devices) for each in engine.schedule() if isinstance(each, Bind)]


def gpu_node(name, gpus, cpu=64, labels=None):
    return api_node(name, {"cpu": str(cpu), "memory": "64Gi", GPU: str(gpus)}, labels)


def gpu_pod(name, gpus, cpu=1, **spec):
    return api_pod(name, {"cpu": str(cpu), GPU: str(gpus)}, **spec)


def usual(count, gpus, cpu=1, **spec):
    return [gpu_pod(f"usual-{gpus}-{n}", gpus, cpu, **GATED, **spec) for n in range(count)]


def mix_of(engine):
    mix = engine.machine.cluster.pod_mixes.get(GPU)
    return [(kind.size[0], tally.pods) for kind, tally in mix.tallies.items()] if mix else []


def test_the_manuals_example():
    page = (ROOT / "docs" / "packing.md").read_text()
    config, objects = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)

    def numbers(settings):
        return [devices[GPU] for _, devices in binds(engine_with(settings), *events)]

    events = list(yaml.safe_load_all(objects))
    assert numbers(yaml.safe_load(config)) == [[0], [1], [0], [1]]
    assert numbers({"devices": PACKING["devices"]}) == [[0], [0], [1]]


def test_a_pod_without_gpus_leaves_the_cpu_that_free_gpus_need():
    nodes = gpu_node("tight", 2, cpu=16), gpu_node("ample", 2, cpu=32)
    found = binds(engine_with(), *nodes, *usual(4, 1, cpu=8), api_pod("p", {"cpu": "10"}))
    assert [name for name, _ in found] == ["ample"]


def test_whole_nodes_are_kept_for_the_pods_that_need_them():
    nodes = gpu_node("whole", 8), gpu_node("begun", 8), gpu_pod("running", 1, nodeName="begun")
    assert binds(engine_with(), *nodes, *usual(3, 8), gpu_pod("p", 1)) == [("begun", {GPU: [1]})]


def test_a_pod_that_may_run_anywhere_leaves_the_model_that_others_ask_for():
    nodes = gpu_node("wanted", 2, labels={"model": "a"}), gpu_node("other", 2)
    choosy = usual(4, 1, nodeSelector={"model": "a"})
    assert binds(engine_with(), *nodes, *choosy, gpu_pod("p", 1)) == [("other", {GPU: [0]})]


def test_a_gang_that_the_scores_led_astray_is_tried_again_when_the_mix_is_renewed():
    engine, sizes = engine_with(), [(2, 4), (1, 4), (2, 1), (1, 1)]
    members = [
        api_pod(f"m{n}", {GPU: str(gpus), "cpu": str(cpu)}, {GROUP_LABEL: "job"})
        for n, (gpus, cpu) in enumerate(sizes)
    ]
    assert not binds(engine, gpu_node("a", 4, cpu=5), gpu_node("b", 2, cpu=5), group(4), *members)
    assert len(binds(engine, *usual(32, 1, cpu=6))) == 4


def test_it_needs_numbered_devices():
    with pytest.raises(InvalidConfig, match=r"profiles\[0\].plugins: Fragm.*devices: {numbered"):
        parse_config({"profiles": PACKING["profiles"]})


def test_a_pod_is_counted_once_if_it_is_accepted_unfinished_and_typical():
    engine, waiting = engine_with(), gpu_pod("waiting", 1)
    accept(engine, waiting, waiting, gpu_pod("waiting", 1, nodeName="n"), deleted(waiting))
    accept(engine, gpu_pod("running", 2, nodeName="n"), api_pod("no-gpu", {"cpu": "1"}))
    accept(engine, gpu_pod("ended", 3) | {"status": {"phase": "Succeeded"}})
    accept(engine, gpu_pod("uneven", "3500m"), gpu_pod("uneven-and-running", "3500m", nodeName="n"))
    accept(engine, gpu_pod("daemon", 5, affinity=pinned_to("n")), gpu_pod("huge", 257))
    accept(engine, gpu_pod("long", 6, affinity=node_in("host", [f"n{n}" for n in range(999)])))
    assert mix_of(engine) == [(1000, 1), (2000, 1)]


def test_a_resource_that_becomes_numbered_starts_from_the_pods_that_are_there():
    engine = engine_with(None)
    accept(engine, gpu_pod("a", 2), gpu_pod("b", "500m", nodeName="n"), gpu_pod("c", 2))
    engine.configure(parse_config(PACKING))
    assert mix_of(engine) == [(2000, 2), (500, 1)]
    engine.configure(parse_config(None))
    assert mix_of(engine) == []


def test_the_mix_stays_small_and_follows_a_change_as_the_plain_one_does():
    engine, mixes, rng = engine_with(), {}, random.Random(1)
    for n in range(4 * HALF_LIFE_PODS):
        is_early = n < HALF_LIFE_PODS
        share = rng.randint(1, 999) if n % 2 else 300 if is_early else 700
        requests = {"cpu": rng.randint(4096, 6000), GPU: share}
        selector = {"team": str(rng.randrange(50 if n % 2 else 1))}
        written = api_pod("p", {k: f"{v}m" for k, v in requests.items()}, nodeSelector=selector)
        accept(engine, written, deleted(written))
        plain.learn(mixes, SimpleNamespace(spec=written["spec"], requests=requests), [GPU])
    mix = engine.machine.cluster.pod_mixes[GPU]
    assert [(k.size, t) for k, t in mix.in_force] == [
        (size, tally) for (size, _), tally in mixes[GPU].in_force.items()
    ]
    assert len(mix.tallies) < 10 and len({kind.size for kind, _ in mix.in_force}) <= MOST_IN_FORCE
    most = sorted([(tally.pods, kind.size[0]) for kind, tally in mix.in_force])[-2:]
    assert most == [(512 // 8, 300), (512 + 256 + 128, 700)]


def test_amounts_past_64_bits_overflow_nothing():
    engine, vast = engine_with(), {"cpu": "9e15", "memory": "7Ei"}
    nodes = [api_node(name, vast | {GPU: "256"}) for name in "ab"]
    pods = [api_pod(f"p{n}", vast | {GPU: "1m"}) for n in range(2)]
    assert len(binds(engine, *nodes, *pods, api_pod("q", {"memory": "1e30", GPU: "1e30"}))) == 2
    audit(engine)


class Pool:
    """Random nodes and pods, with the books that the plain rule needs."""

    def __init__(self, seed):
        self.rng, self.mixes, self.nodes, self.running = random.Random(seed), {}, {}, {}

    def node(self, name):
        rng, known = self.rng, self.nodes.get(name)
        sizes = {"cpu": rng.choice([8000, 32000]), "memory": rng.choice([16, 64]) << 30}
        sizes |= {GPU: rng.choice([0, 1000, 2000, 4000, 8000]), TPU: rng.choice([0, 0, 2000])}
        sizes = known.allocatable if known else sizes
        taints = [{"key": "own", "effect": "NoSchedule"}] * (rng.random() < 0.2)
        made = api_node(name, written(sizes), {"model": rng.choice("aab")}, taints=taints)
        self.nodes[name] = Node(name, made["metadata"]["labels"], sizes, made)
        return made

    def pod(self, name):
        rng = self.rng
        requests = {"cpu": rng.choice([500, 2100, 3000, 9000]), "memory": rng.choice([1, 9]) << 30}
        requests[GPU] = rng.choice([0, 100, 250, 300, 450, 700, 1000, 1000, 2000, 4000])
        requests[TPU] = rng.choice([0, 0, 0, 0, 400, 1000])
        spec = rng.choice(
            [
                {},
                {},
                {"nodeSelector": {"model": "a"}},
                {"affinity": node_in("model", ["b", "c"])},
                {"tolerations": [{"key": "own", "operator": "Exists"}, {"key": "own"}]},
            ]
        )
        made = api_pod(name, written(requests), **spec)
        plain.learn(self.mixes, SimpleNamespace(spec=made["spec"], requests=requests), [GPU, TPU])
        return made, requests

    def left_on(self, node):
        spare = dict(node.allocatable)
        free = {name: [1000] * (spare[name] // 1000) for name in (GPU, TPU)}
        for _, requests, bind in self.running.values():
            if bind.node == node.name:
                spare = {name: spare[name] - requests[name] for name in spare}
                for name, numbers in (bind.devices or {}).items():
                    free[name] = plain.without(free[name], numbers, requests[name])
        return spare, free

    def score(self, requests, name):
        node, nodes = self.nodes[name], self.nodes.values()
        return plain.node_score(self.mixes, requests, node, nodes, *self.left_on(node))

    def devices(self, requests, name):
        node, nodes, chosen = self.nodes[name], self.nodes.values(), {}
        for resource, free in self.left_on(node)[1].items():
            amount = requests[resource]
            numbers = plain.fitting_numbers(free, amount)
            ways = [[n] for n in numbers] if amount < 1000 else [numbers[: amount // 1000]]

            def merit(way, resource=resource, free=free):
                arguments = {resource: free}, {resource: way}
                return plain.choice_score(self.mixes, requests, node, nodes, *arguments)

            chosen |= {resource: max(ways, key=merit)} if amount else {}
        return chosen


def written(amounts):
    return {name: f"{n}" if name == "memory" else f"{n}m" for name, n in amounts.items() if n}


@pytest.mark.parametrize("seed", range(4))
def test_scores_and_choices_are_the_plain_rules_and_survive_recovery(seed, monkeypatch):
    if seed % 2:
        monkeypatch.setattr(fragmentation, "_MANY_NODES", 2)
    config = PACKING | {"devices": {"numbered": [GPU, TPU]}}
    pool, engine, standby, scored = Pool(seed), engine_with(config), engine_with(config), set()

    def send(*events):
        for event in accept(engine, *events):
            standby.apply(event)

    send(*[pool.node(f"n{n}") for n in range(8)])
    for step in range(100):
        made, requests = pool.pod(f"p{step}")
        send(made)
        feasible = engine.explain(f"p{step}")["feasible"]
        scores = {name: each["scores"].get("Fragmentation", 0) for name, each in feasible.items()}
        assert scores == {name: pool.score(requests, name) for name in scores}
        scored.update(scores.values())
        (decision,) = engine.schedule()
        standby.record(decision)
        if scores:
            assert decision.node == max(scores, key=scores.get)
            assert (decision.devices or {}) == pool.devices(requests, decision.node)
            pool.running[step] = made, requests, decision
        else:
            send(deleted(made))
        if len(pool.running) > 12:
            send(deleted(pool.running.pop(pool.rng.choice(list(pool.running)))[0]))
        if step % 5 == 0:
            send(pool.node(f"n{pool.rng.randrange(10)}"))
        if step % 16 == 0:
            audit(engine)
        if step == 70:
            engine = snapshot.fork(engine)
    assert len(scored) > 25
    assert list(snapshot.capture(engine)) == list(snapshot.capture(standby))


@pytest.mark.parametrize("change", ["the mix", "another node"])
def test_cached_scores_do_not_outlast(change):
    engine, choosy = engine_with(), {"nodeSelector": {"model": "a"}}
    accept(engine, gpu_node("a", 8, labels={"model": "a"}), gpu_node("b", 4))
    accept(engine, *usual(16, "300m", **choosy), *usual(16, 8))
    for n in range(3):
        assert binds(engine, gpu_pod(f"p{n}", "900m"), api_pod(f"between{n}", {"cpu": "1"}))
    for each in engine.classes:  # so that no row is left to be worked out again anyway
        each.totals(each.shape())
    before = engine.explain(gpu_pod("q", "900m"))["feasible"]["a"]
    accept(engine, *(usual(29, 1) if change == "the mix" else [gpu_node("c", 8)]))
    assert engine.explain(gpu_pod("q", "900m"))["feasible"]["a"] != before
    audit(engine)
