"""What shares a class, what stays parked, and that nothing derived grows for ever."""

import gc
import random
import sys
from itertools import islice
from types import FunctionType, ModuleType

import pytest

import moorage
from moorage.core import kernel
from moorage.core.audit import audit
from moorage.core.cache import classes, similar_sizes
from moorage.core.columns.rows import Feasible
from moorage.core.cycle import RULES_VERSION, Cycle, fold
from moorage.core.engine import Engine
from moorage.core.model.errors import BrokenInvariant
from moorage.core.nodes.info import NodeInfo
from moorage.core.nodes.table import NodeTable
from moorage.core.scheduling import loop
from moorage.core.state.storage import Storage
from moorage.core.views import stats_of
from moorage.wire.events import parse_event
from tests.builders import (
    api_node,
    api_pod,
    at,
    avoiding,
    deleted,
    gang,
    group,
    member,
    node,
    pinned_to,
    pod,
    pod_term,
    service,
    spread_over,
)
from tests.core.plain.reading import ZONE
from tests.core.plain.records import GROUP_LABEL
from tests.core.schedulers import play


def feed(engine, *events):
    for event in events:
        engine.apply(parse_event(event))
    return engine.schedule()


def lookups(engine):
    stats = stats_of(engine)
    return stats.cache_computed + stats.cache_reused


def bound_claim(name):
    meta = {"name": name, "annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    return [
        {"kind": "PersistentVolume", "metadata": {"name": name}},
        {"kind": "PersistentVolumeClaim", "metadata": meta, "spec": {"volumeName": name}},
    ]


# What differs from one replica to the next.
PER_POD = {
    "labels that nothing selects": lambda n: {"labels": {"app": "web", "index": str(n)}},
    "a required node": lambda n: {"affinity": pinned_to(f"n{n}")},
    "a generated volume name": lambda n: {"volumes": [{"name": f"token-{n}", "projected": {}}]},
    "a claim": lambda n: {"volumes": [{"persistentVolumeClaim": {"claimName": f"c{n}"}}]},
    "fields that are not read": lambda n: {"labels": {"app": "web"}, "hostname": f"h{n}"},
}


@pytest.mark.parametrize("per_pod", PER_POD.values(), ids=PER_POD)
def test_what_differs_between_replicas_does_not_split_their_class(per_pod):
    engine = Engine()
    scenery = [each for n in range(30) for each in (node(f"n{n}"), *bound_claim(f"c{n}"))]
    feed(engine, *scenery, pod("shy", nodeName="n0", affinity=avoiding({"app": "web"})))
    feed(engine, pod("p0", **per_pod(0)), pod("p1", **per_pod(1)))
    known, computed = len(engine.classes), stats_of(engine).cache_computed
    decisions = feed(engine, *(pod(f"p{n}", **per_pod(n)) for n in range(2, 30)))
    assert [type(each).__name__ for each in decisions] == ["Bind"] * 28
    assert len(engine.classes) == known
    assert stats_of(engine).cache_computed <= computed + 1


def test_a_new_selector_splits_the_pods_that_it_concerns():
    engine = Engine()
    waiting = [pod(f"p{n}", labels={"index": str(n)}) for n in range(2)]
    feed(engine, node("n", "0"), *waiting)
    feed(engine, pod("shy", "0", nodeName="n", affinity=avoiding({"index": "0"})))
    assert [each.pod for each in feed(engine, node("n", "4"))] == ["default/p1"]


HOPELESS = {
    "pods": [pod(f"p{n}", "3") for n in range(20)],
    "preemptors": [pod(f"p{n}", "3", priority=5) for n in range(20)],
    "a gang": [group(2), member("a", "3"), member("b", "3")],
}


@pytest.mark.parametrize("waiting", HOPELESS.values(), ids=HOPELESS)
def test_pods_are_not_tried_again_on_changes_that_cannot_help(waiting):
    engine = Engine()
    large = pod("large", "2", nodeName="n", priority=9)
    feed(engine, node("n"), large, *waiting)
    before = lookups(engine)
    for n in range(10):
        small = pod(f"s{n}", "1", nodeName="n")
        assert feed(engine, small) + feed(engine, deleted(small)) == []
    assert lookups(engine) == before
    assert feed(engine, deleted(large), node("other"))


def size_of(root):
    """The bytes of all that `root` refers to, but for code."""
    seen, found, total = {id(root)}, [root], 0
    for each in found:
        total += sys.getsizeof(each)
        # A function's own references lead to its whole module.
        inner = each.__closure__ or () if type(each) is FunctionType else gc.get_referents(each)
        for other in inner:
            if id(other) not in seen and not isinstance(other, type | ModuleType):
                seen.add(id(other))
                found.append(other)
    return total


def generation(n):
    """Objects that share no name, label, selector, size or priority with any other generation's."""
    tag, spread = {f"key{n}": f"value{n}", "app": f"app{n}"}, {"topologyKey": f"rack{n}"}
    spread |= {"maxSkew": 1, "labelSelector": {"matchLabels": tag}}
    host = node(f"n{n}", "4", labels={ZONE: f"z{n}", f"rack{n}": "r"})
    host["status"]["allocatable"][f"example.com/r{n}"] = "1"
    host["status"]["images"] = [{"names": [f"image{n}:1"], "sizeBytes": 10**9}]
    volume, claim = bound_claim(f"c{n}")
    volume["spec"] = {"csi": {"driver": f"driver{n}"}}
    mounted = [{"persistentVolumeClaim": {"claimName": f"c{n}"}}]
    selector = {"selector": {"matchLabels": tag}}
    return [
        *(host, volume, claim),
        {"kind": "Service", "metadata": {"name": f"s{n}"}, "spec": {"selector": tag}},
        {"kind": "PodDisruptionBudget", "metadata": {"name": f"b{n}"}, "spec": selector},
        {"kind": "PodGroup", "metadata": {"name": f"g{n}"}, "spec": {"minMember": 2}},
        pod(f"low{n}", "4", tag, nodeName=f"n{n}", priority=-n, volumes=mounted),
        pod(f"high{n}", f"{n + 1}m", tag, priority=n + 1, topologySpreadConstraints=[spread]),
        pod(f"shy{n}", "1", tag, priority=n + 1, affinity=avoiding(tag), nodeSelector=tag),
        pod(f"member{n}", "1", {GROUP_LABEL: f"g{n}"}),
    ]


def test_memory_stays_flat_while_everything_comes_and_goes(monkeypatch):
    monkeypatch.setattr(Engine, "SWEEP_AFTER", 40)
    monkeypatch.setattr(NodeTable, "MOST_LABELS_NOTED", 5)
    monkeypatch.setattr(Storage, "RECENT_DELETIONS", 5)
    engine, sizes = Engine(), []
    feed(engine, node("lasting", "0"), pod("lasting", "99"))
    for n in range(600):
        objects = generation(n)
        assert feed(engine, *objects)
        feed(engine, *map(deleted, objects))
        if n % 200 >= 170:
            sizes.append(size_of(engine))
    # The least, because derived state builds up between sweeps. 400 leaked names would show.
    assert min(sizes[-30:]) - min(sizes[:30]) < 8000


def test_a_standby_that_once_led_keeps_no_growing_list_of_changes(monkeypatch):
    monkeypatch.setattr(Storage, "RECENT_DELETIONS", 5)
    engine, sizes = Engine(), []
    feed(engine, node("lasting", "0"), pod("parked", "99", affinity=avoiding({"app": "web"})))
    for n in range(300):
        objects = [node(f"n{n}"), pod(f"waiting{n}"), pod(f"running{n}", nodeName=f"n{n}")]
        events = [parse_event(each) for each in (*objects, *map(deleted, objects))]
        fold(engine, Cycle(engine.time, 1, RULES_VERSION, events, []))
        sizes.append(size_of(engine))
    assert min(sizes[-50:]) - min(sizes[50:100]) < 2000


@pytest.mark.parametrize("gang", [[], [group(40)]], ids=["singly", "as a gang"])
def test_each_of_many_like_pods_is_judged_once(gang):
    engine = Engine()
    pods = [(member if gang else pod)(f"p{n}") for n in range(40)]
    assert len(feed(engine, *map(node, "abcdefghij"), *gang, *pods)) == 40
    assert lookups(engine) == 40


def mixed_pods(count):
    """Each is of a size of its own, and between them they use every relative score."""
    web = {"app": "web"}
    preferred = [
        {"weight": 1, "preference": {"matchExpressions": [{"key": "a", "operator": "Exists"}]}}
    ]
    rules = [
        {},
        {"affinity": avoiding({"app": "absent"})},
        {"affinity": pod_term("podAntiAffinity", web, ZONE, weight=5)},
        {
            "affinity": {
                "nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}
            }
        },
        {"topologySpreadConstraints": spread_over(ZONE, web, 1)},
    ]
    taints = [{"key": "old", "effect": "PreferNoSchedule"}]
    size = {"cpu": "64", "memory": "64Gi"}
    nodes = [api_node(f"n{n}", size, {ZONE: f"z{n % 2}"}, taints=taints[:n]) for n in range(4)]
    pods = [api_pod(f"p{n}", {"cpu": f"{n + 1}m"}, web, **rules[n % 5]) for n in range(count)]
    return [*nodes, service("web", web), *pods]


def test_the_usual_plugins_are_recorded_once_for_all_sizes(calls, compiled_kernel):
    by_numpy = [calls(classes, "cached_total"), calls(Feasible, "read")]
    records = calls(compiled_kernel, "Record")
    feed(Engine(), *mixed_pods(5))
    of_few = len(records)
    assert len(feed(Engine(), *mixed_pods(50))) == 50
    assert len(records) == 2 * of_few > 0
    assert by_numpy == [[], []]


def similar_pods(seed):
    """Batches of events in which pods of close but unequal sizes overfill a pool, or leave."""
    dice, gpu = random.Random(seed), {"example.com/gpu": "1"}
    sizes = [{"cpu": dice.choice("248"), "memory": dice.choice(["4Gi", "16Gi"])} for _ in range(70)]
    yield [api_node(f"n{n}", size | (gpu if n % 2 else {})) for n, size in enumerate(sizes)]
    for n in range(450):
        requests = {"cpu": f"{dice.randint(770, 890)}m", "memory": f"{2**29 + n * 2**18}"}
        if n % 100 > 90:
            requests = {"cpu": requests["cpu"]} | gpu
        yield [api_pod(f"p{n}", requests), *([deleted(pod(f"p{n // 2}"))] if n % 9 == 8 else [])]


@pytest.mark.usefixtures("compiled_kernel")
def test_new_sizes_close_to_earlier_ones_are_placed_alike_without_judging_all_nodes(monkeypatch):
    engine = Engine()
    got = [feed(engine, *events) for events in similar_pods(1)]
    audit(engine)
    binds = sum(isinstance(each, moorage.Bind) for batch in got for each in batch)
    assert 300 < binds < 450
    assert stats_of(engine).cache_computed - (450 - binds) < binds / 2
    monkeypatch.setattr(kernel, "module", None)
    engine = Engine()
    assert [feed(engine, *events) for events in similar_pods(1)] == got


@pytest.mark.usefixtures("compiled_kernel")
def test_an_audit_finds_a_ceiling_that_is_too_low(monkeypatch):
    monkeypatch.setattr(similar_sizes, "upper_bound", lambda total: total * 0.0 + 1.0)
    engine = Engine()
    for events in islice(similar_pods(1), 10):
        feed(engine, *events)
    with pytest.raises(BrokenInvariant, match="above the ceiling"):
        audit(engine)


def test_what_a_change_to_a_node_outdates_is_freed_without_the_garbage_collector():
    feed(Engine(), *mixed_pods(10))  # NumPy imports some of its modules at their first use
    engine = Engine()
    while gc.collect():  # earlier tests' engines take more than one pass
        pass
    gc.disable()
    try:
        for events in (*islice(similar_pods(1), 30), mixed_pods(10), [node("new"), pod("last")]):
            feed(engine, *events)
        engine.loop.drop_caches()
        assert gc.collect() == 0
    finally:
        gc.enable()


def test_a_plain_pod_that_fits_takes_no_whole_turn(calls):
    turns = calls(loop, "unit_of")
    assert len(feed(Engine(), *mixed_pods(20))) == 20
    assert turns == []


def test_a_pod_that_does_not_fit_has_all_nodes_judged_only_once():
    engine = Engine()
    feed(engine, node("n"), pod("p", "99"))
    assert stats_of(engine).cache_computed == 1


def test_classes_that_are_used_once_keep_no_totals():
    engine = Engine()
    feed(engine, *mixed_pods(20))
    assert sum(bool(each.trusted_totals(each.entry.compiled())) for each in engine.classes) == 1


def test_a_scheduler_that_only_takes_events_keeps_no_deleted_node(monkeypatch):
    monkeypatch.setattr(Storage, "RECENT_DELETIONS", 5)
    engine, sizes = Engine(), []
    feed(engine, node("lasting", "0"), pod("parked", "99"))
    for n in range(300):
        for event in (node(f"n{n}"), deleted(node(f"n{n}"))):
            engine.apply(parse_event(event))
        sizes.append(size_of(engine))
    assert min(sizes[-50:]) - min(sizes[50:100]) < 2000


@pytest.mark.parametrize("seconds_later", [0, 100], ids=["backing off", "afterwards"])
def test_a_backlog_that_failed_on_one_node_takes_one_turn_when_room_is_freed(
    monkeypatch, seconds_later
):
    scheduler, backlog = moorage.Scheduler(), [pod(f"p{n}", nodeName="broken") for n in range(50)]
    failures = [{"type": "BIND_FAILED", "object": each} for each in backlog]
    play(scheduler, at(0, node("a", "1")), *backlog, *failures, at(seconds_later, node("a", "1")))
    turns, attempt = [], loop.attempt
    monkeypatch.setattr(loop, "attempt", lambda *given: turns.append(given) or attempt(*given))
    assert [each.pod for each in play(scheduler, deleted(backlog[0]))] == ["default/p1"]
    assert len(turns) == 2  # the bind, and the next pod's finding no room


def test_an_engine_that_is_dropped_leaves_no_node_behind():
    def nodes_alive():
        for _ in range(3):  # each frees what the one before has let go of
            gc.collect()
        return sum(isinstance(each, NodeInfo) for each in gc.get_objects())

    before, engine, app = nodes_alive(), Engine(), {"app": "web"}
    apart = {"affinity": avoiding(app)}
    feed(engine, *[node(f"n{n}") for n in range(40)])
    feed(engine, *[pod(f"low{n}", "3", app, **apart) for n in range(41)])
    high = [pod(f"high{n}", "3", app, priority=1, **apart) for n in range(3)]
    assert len(feed(engine, *high, *gang("g", 2, "3", priority=2))) == 5
    assert feed(engine, deleted(pod("low0")), pod("late", "3", priority=1))
    assert nodes_alive() == before + 40
    del engine
    assert nodes_alive() == before
