"""What a plugin asks for is either honoured, by `schedule` and `explain` alike, or refused."""

import importlib
import pkgutil
import re
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from moorage.core import plugins
from moorage.core.audit import audit
from moorage.core.cache import pipeline
from moorage.core.columns.counts import NodeCounts
from moorage.core.columns.rows import Column
from moorage.core.engine import Engine
from moorage.core.model.errors import BrokenInvariant, BrokenPlugin
from moorage.core.nodes.masks import labelled
from moorage.core.plugins import ALWAYS_FIRST, ALWAYS_LAST, PLUGINS, check_names
from moorage.core.plugins.base import (
    Filter,
    Need,
    Plugin,
    PreFilterFailed,
    RelativeScore,
    Scope,
    Score,
)
from moorage.core.state.changes import claim_wake_key
from moorage.wire.config import DEFAULT_WEIGHTS, FILTERS, Config, Profile
from moorage.wire.decisions import Bind
from tests.builders import deleted, node, pinned_to, pod, thing
from tests.core.test_cache import feed


@pytest.fixture
def engine_with(monkeypatch):
    """Gives an engine with one more plugin, which is the last filter and the heaviest score."""

    def make(plugin):
        filters = (*FILTERS, plugin.name)
        monkeypatch.setattr(pipeline, "PLUGINS", (*PLUGINS, plugin))
        monkeypatch.setattr(pipeline, "FILTERS", filters)
        engine, weights = Engine(), DEFAULT_WEIGHTS | {plugin.name: 50}
        engine.configure(Config(fallback=Profile(filters=filters, weights=weights)))
        return engine

    return make


def nodes_of(decisions):
    return [each.node if isinstance(each, Bind) else each.reasons for each in decisions]


@pytest.mark.parametrize("scope", Scope)
@pytest.mark.parametrize("hook", ["filters", "pod_filters"])
def test_a_filter_that_refuses_every_node_is_heeded(engine_with, hook, scope):
    watches = (claim_wake_key("default/any"),) if scope is Scope.TOPOLOGY else ()
    never = Filter("no", scope, lambda rows: False, watches)
    engine = engine_with(type("Never", (Plugin,), {hook: lambda *_: [never]}))
    low = pod("low", "4", nodeName="full")
    decisions = feed(engine, node("free"), node("full"), low, pod("p", priority=9))
    assert nodes_of(decisions) == [{"Insufficient cpu": 1, "no": 1}]
    assert engine.explain("p")["infeasible"] == {"free": ["no"], "full": ["Insufficient cpu"]}


def test_a_need_is_heeded_in_binding_explaining_and_preempting(engine_with):
    class Headroom(Plugin):
        def needs(self, template):
            return [Need("cpu", template.requests.amounts["cpu"] + 2000, "no headroom")]

    engine = engine_with(Headroom)
    running = [pod(f"low{n}", "1", nodeName="n") for n in range(2)]
    assert nodes_of(feed(engine, node("n", "4"), *running, pod("p"))) == [{"no headroom": 1}]
    assert engine.explain("p")["infeasible"] == {"n": ["no headroom"]}
    (preempt,) = feed(engine, pod("high", priority=9))
    assert [each.pod for each in preempt.victims] == ["default/low1"]


def test_a_pod_filter_tells_replicas_apart(engine_with):
    class NotFirst(Plugin):
        def pod_filters(self, pod):
            if pod.key == "default/p0":
                raise PreFilterFailed("not the first")
            return ()

    decisions = feed(engine_with(NotFirst), node("n"), pod("p0"), pod("p1"))
    assert nodes_of(decisions) == ["n", {"not the first": 1}]


def test_a_pod_filter_that_names_no_wake_keys_is_asked_again_after_any_change(engine_with):
    class NeedsDriver(Plugin):
        def pod_filters(self, pod):
            if "elsewhere" not in self.storage.csi_nodes:
                raise PreFilterFailed("no driver")
            return ()

    engine = engine_with(NeedsDriver)
    assert nodes_of(feed(engine, node("n"), pod("p"))) == [{"no driver": 1}]
    assert nodes_of(feed(engine, thing("CSINode", "elsewhere"))) == ["n"]


def test_what_a_plugin_allocates_is_in_the_bind(engine_with):
    class Scratch(Plugin):
        def allocate(self, pod, node, so_far):
            return replace(so_far, volumes={"scratch": f"disk-of-{node.name}"})

    claim = thing("PersistentVolumeClaim", "scratch")
    (bind,) = feed(engine_with(Scratch), node("n"), claim, pod("p"))
    assert bind.volumes == {"scratch": "disk-of-n"}


def test_a_size_score_may_read_more_of_a_node_than_its_resources(engine_with):
    class Fast(Plugin):
        def size_score(self, template):
            fast = Column(labelled(self.nodes, ["fast"]) * 100.0)
            return Score(lambda rows: rows.read(fast))

    engine = engine_with(Fast)
    feed(engine, node("slow"), node("fast", labels={"fast": ""}), pod("a", "0"), pod("b", "0"))
    feed(engine, deleted(pod("a")), deleted(pod("b")))
    # The two nodes now change alike, so only the label can set them apart.
    running = [pod(f"on-{name}", nodeName=name) for name in ("slow", "fast")]
    assert nodes_of(feed(engine, *running, pod("c", "0"))) == ["fast"]


def test_pods_that_differ_in_any_field_of_the_spec_are_shown_apart(engine_with):
    class NoSandbox(Plugin):
        def filters(self, shape):
            if shape.spec.runtime_class_name:  # no plugin of ours reads this from a shape
                raise PreFilterFailed("no sandbox")
            return ()

    pods = [pod("a"), pod("b", runtimeClassName="sandbox"), pod("c")]
    assert nodes_of(feed(engine_with(NoSandbox), node("n"), *pods)) == ["n", "n", {"no sandbox": 1}]


def by_pods_on_node(nodes, judge):
    def passes(rows):
        verdicts = np.zeros(nodes.size, bool)
        for each in nodes.by_name.values():
            verdicts[each.row] = judge(each.pods.values())
        return rows.read(Column(verdicts))

    return Filter("no", Scope.NODE_PODS, passes)


def neighbour(ready):
    status = {"conditions": [{"type": "Ready", "status": str(ready)}]}
    return pod("neighbour", nodeName="n") | {"status": status}


@pytest.mark.parametrize("before", [[], [neighbour(ready=False)]], ids=["arrives", "changes"])
def test_a_pod_is_woken_when_another_on_the_node_helps_it(engine_with, before):
    class NeedsNeighbour(Plugin):
        def filters(self, shape):
            return [by_pods_on_node(self.nodes, lambda pods: any(each.ready for each in pods))]

    engine = engine_with(NeedsNeighbour)
    assert nodes_of(feed(engine, node("n"), *before, pod("p"))) == [{"no": 1}]
    assert nodes_of(feed(engine, neighbour(ready=True))) == ["n"]


def test_a_relative_score_may_read_what_is_free(engine_with):
    class MostFree(Plugin):
        def score(self, shape):
            free = self.nodes.resource("cpu").free
            return RelativeScore(
                lambda rows: (rows.read(free) == rows.read(free).max()) * 100.0, [free]
            )

    engine = engine_with(MostFree)
    feed(engine, node("a", "8"), node("b", "8"), pod("first", "10m"))
    hungry = pod(
        "hungry", nodeName="b", containers=[{"resources": {"requests": {"memory": "6Gi"}}}]
    )
    assert nodes_of(feed(engine, pod("busy", nodeName="a"), hungry, pod("p", "10m"))) == ["b"]


def test_both_scores_of_one_plugin_are_in_the_explanation(engine_with):
    hooks = {"score": lambda *_: Score(lambda _: 1), "size_score": lambda *_: Score(lambda _: 2)}
    engine = engine_with(type("Both", (Plugin,), hooks))
    feed(engine, node("n"))
    assert engine.explain(pod("p"))["feasible"]["n"]["scores"]["Both"] == 150


def test_a_static_filter_is_not_shared_between_shapes_unless_it_asks_to_be(engine_with):
    class ByClass(Plugin):
        def filters(self, shape):
            wanted = [shape.spec.runtime_class_name]
            return self.static_filter("no", lambda: labelled(self.nodes, wanted))

    nodes = [node(name, labels={name: ""}) for name in "ab"]
    pods = [pod(name, runtimeClassName=name) for name in "ba"]
    assert nodes_of(feed(engine_with(ByClass), *nodes, *pods)) == ["b", "a"]


def test_a_filter_that_reads_changing_state_is_asked_each_time_by_default(engine_with):
    class OneEach(Plugin):
        def filters(self, shape):
            return [by_pods_on_node(self.nodes, lambda pods: not pods)]

    events = [node("large", "64"), node("small"), pod("a"), pod("b"), pod("c")]
    assert nodes_of(feed(engine_with(OneEach), *events)) == ["large", "small", {"no": 2}]


@pytest.mark.usefixtures("compiled_kernel")
def test_an_audit_finds_a_filter_that_is_not_recordable_as_it_says(engine_with):
    class OneEach(Plugin):
        def filters(self, shape):
            return [replace(by_pods_on_node(self.nodes, lambda pods: not pods), recordable=True)]

    engine = engine_with(OneEach)
    feed(engine, node("m"), node("n"), pod("a"), pod("b"))
    with pytest.raises(BrokenInvariant, match="has cached"):
        audit(engine)


LARGE = {
    "by arithmetic": lambda template: (template.requests.amounts["cpu"] > 1000) * 100.0,
    "by a branch": lambda template: 100.0 if template.requests.amounts["cpu"] > 1000 else 0.0,
    "by its spec": lambda template: ("'2'" in repr(template.spec.containers)) * 100.0,
}


@pytest.mark.parametrize("points_for", LARGE.values(), ids=LARGE)
def test_a_recordable_size_score_tells_sizes_apart_however_it_reads_them(engine_with, points_for):
    class LargeOnFast(Plugin):
        def size_score(self, template):
            fast, points = Column(labelled(self.nodes, ["fast"])), points_for(template)
            return Score(lambda rows: rows.read(fast) * points, recordable=True)

    nodes = [node("slow", "64"), node("fast", "8", labels={"fast": ""})]
    pods = [pod("a", "1"), pod("b", "2"), pod("c", "500m")]
    assert nodes_of(feed(engine_with(LargeOnFast), *nodes, *pods)) == ["slow", "fast", "slow"]


def fail_without_reason(*_):
    raise PreFilterFailed("")


def inverted(plugin, shape):
    used = plugin.nodes.resource("cpu").used
    return [Filter("busy", Scope.NODE_PODS, lambda rows: ~(rows.read(used) > 0))]


def watching(scope, *watches):
    return {"filters": lambda *_: [Filter("no", scope, bool, watches)]}


MISTAKES = {
    "if and only if the scope": watching(Scope.TOPOLOGY),
    "give `watches` if": watching(Scope.NODE_PODS, claim_wake_key("default/any")),
    "only claims and the counts of a PodSet": watching(Scope.TOPOLOGY, NodeCounts()),
    "is for 0": {"needs": lambda *_: [Need("example.com/x", 0, "no")]},
    "needs a reason": {"filters": fail_without_reason},
    "not `~`": {"filters": inverted},
    "'requiredNode', which `Pod` does not have": {"applies_if_set": ("requiredNode",)},
    "Mistaken.filter is no hook": {"filter": lambda *_: ()},
}


@pytest.mark.parametrize("message", MISTAKES)
def test_what_cannot_be_honoured_is_refused(engine_with, message):
    with pytest.raises(BrokenPlugin, match=message):
        engine = engine_with(type("Mistaken", (Plugin,), MISTAKES[message]))
        feed(engine, node("n"), pod("p", affinity=pinned_to("n")))


@pytest.mark.parametrize("score", [RelativeScore(int, []), Score(int, reads_all_nodes=True)])
def test_a_size_score_cannot_depend_on_other_nodes(engine_with, score):
    engine = engine_with(type("Wide", (Plugin,), {"size_score": lambda *_: score}))
    with pytest.raises(BrokenPlugin, match=r"Wide\.size_score"):
        feed(engine, node("n"), pod("p"))


def test_a_costly_score_is_asked_once_about_each_changed_node_that_fits(engine_with):
    asked = []

    class Costly(Plugin):
        def size_score(self, template):
            numbers = Column(np.arange(self.nodes.size))

            def of(rows):
                asked.append(rows.read(numbers).tolist())
                return rows.read(numbers)

            return Score(of, costly=True)

    engine = engine_with(Costly)
    nodes = [node("a"), node("small", "100m"), node("b")]
    assert nodes_of(feed(engine, *nodes, pod("p"))) == ["b"]
    running = [pod(f"r{n}", "1m", nodeName=name) for n, name in enumerate(["b", "small", "b"])]
    assert nodes_of(feed(engine, *running, pod("q"))) == ["b"]
    assert asked == [[0, 2], [2]]


def test_only_a_size_score_can_be_costly(engine_with):
    engine = engine_with(type("Slow", (Plugin,), {"score": lambda *_: Score(int, costly=True)}))
    with pytest.raises(BrokenPlugin, match=r"Slow\.score is `costly`"):
        feed(engine, node("n"), pod("p"))


def test_the_plugins_and_the_names_in_the_configuration_have_to_agree():
    with pytest.raises(BrokenPlugin, match="Unnamed would never run; add it to SCORES"):
        check_names([*PLUGINS, type("Unnamed", (Plugin,), {"score": lambda *_: None})])
    with pytest.raises(BrokenPlugin, match="names ImageLocality, but PLUGINS"):
        check_names([each for each in PLUGINS if each.name != "ImageLocality"])


def test_every_plugin_in_the_folder_is_listed():
    found = set()
    for each in pkgutil.iter_modules(plugins.__path__, f"{plugins.__name__}."):
        members = vars(importlib.import_module(each.name)).values()
        found.update(m for m in members if isinstance(m, type) and issubclass(m, Plugin))
    leaves = {kind for kind in found if not found.intersection(kind.__subclasses__())}
    assert leaves == {*PLUGINS, *ALWAYS_FIRST, *ALWAYS_LAST}


def test_an_audit_finds_a_filter_that_looks_further_than_its_scope(engine_with):
    class OnePerPool(Plugin):
        def filters(self, shape):
            nodes = self.nodes.by_name.values()
            return [Filter("no", Scope.NODE_PODS, lambda _: sum(len(n.pods) for n in nodes) < 3)]

    engine = engine_with(OnePerPool)
    feed(engine, *map(node, "abcdefgh"), pod("p0"), pod("p1"), pod("p2"))
    with pytest.raises(BrokenInvariant, match="too narrow a scope"):
        audit(engine)


def test_an_audit_finds_a_filter_that_is_helped_by_more_than_it_says(engine_with):
    class NeedsNeighbour(Plugin):
        def filters(self, shape):
            return [replace(by_pods_on_node(self.nodes, bool), helped_by=())]

    engine = engine_with(NeedsNeighbour)
    feed(engine, node("n"), pod("p"))
    feed(engine, neighbour(ready=True))
    with pytest.raises(BrokenInvariant, match="default/p is parked but not blocked"):
        audit(engine)


@pytest.mark.parametrize("score", [Score(lambda _: 101), RelativeScore(lambda _: 0.5, [])])
def test_an_audit_finds_a_score_that_is_no_whole_number_up_to_100(engine_with, score):
    engine = engine_with(type("Loud", (Plugin,), {"score": lambda *_: score}))
    feed(engine, node("n"), pod("p"))
    with pytest.raises(BrokenInvariant, match="Loud gives other than whole numbers"):
        audit(engine)


def test_the_example_in_the_guide_does_what_it_says(engine_with):
    guide = (Path(__file__).parents[2] / "CONTRIBUTING.md").read_text()
    names = {}
    exec(re.search(r"```python\n(.*?)```", guide, re.DOTALL)[1], names)
    nodes = [node("large", "64", labels={"isolated": ""}), node("small")]
    pods = [pod("a", hostNetwork=True), pod("b")]
    assert nodes_of(feed(engine_with(names["NodeIsolation"]), *nodes, *pods)) == ["small", "large"]
