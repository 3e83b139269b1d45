"""What shares a class, what stays parked, and that nothing derived grows for ever."""

import gc
import sys
from types import FunctionType, ModuleType

import pytest

import moorage
from moorage.core.cycle import RULES_VERSION, Cycle, fold
from moorage.core.engine import Engine
from moorage.core.nodes.table import NodeTable
from moorage.core.scheduling import loop
from moorage.core.state.storage import Storage
from moorage.core.views import stats_of
from moorage.wire.events import parse_event
from tests.builders import at, avoiding, deleted, group, member, node, pinned_to, pod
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
    classes, computed = len(engine.classes), stats_of(engine).cache_computed
    decisions = feed(engine, *(pod(f"p{n}", **per_pod(n)) for n in range(2, 30)))
    assert [type(each).__name__ for each in decisions] == ["Bind"] * 28
    assert len(engine.classes) == classes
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
