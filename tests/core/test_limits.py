"""Large valid objects cost work in step with their size, and those past a total are refused."""

import gc
import sys

import msgspec
import pytest

from moorage.core.cycle import Cycle, OpenCycle, fold
from moorage.core.engine import Engine
from moorage.core.model.selectors import Requirement
from moorage.core.nodes import masks
from moorage.core.nodes.table import Categorical
from moorage.core.pods.pod_set import PodSet
from moorage.core.snapshot import capture, restore
from moorage.wire import salvage, totals
from moorage.wire.errors import InvalidEvent
from moorage.wire.events import Event, parse_event
from tests.builders import deleted, node, pod
from tests.core.plain.reading import HOST, REQUIRED
from tests.core.schedulers import RealScheduler, play
from tests.core.test_cache import feed


def names(count, prefix="v"):
    return [f"{prefix}{n}" for n in range(count)]


def expression(key, operator, values=()):
    return {"key": key, "operator": operator, "values": values}


def term(*expressions, **more):
    return {"topologyKey": HOST, "labelSelector": {"matchExpressions": expressions}} | more


def repelled_by(*terms):
    return {"podAntiAffinity": {REQUIRED: terms}}


def broad_terms(count):
    return repelled_by(*[term(expression("app", "NotIn", [each])) for each in names(count)])


def node_terms(requirements):
    """Terms that every node meets, with this many requirements between them."""
    absent = [expression(key, "DoesNotExist") for key in names(requirements)]
    terms = [{"matchExpressions": absent[n : n + 256]} for n in range(0, requirements, 256)]
    return {"nodeSelectorTerms": terms}


def asking(count):
    """Containers that ask for this many resources between them, with 4 cpus last."""
    wanted = [*names(count - 1, "example.com/r"), "cpu"]
    sets = [dict.fromkeys(wanted[n : n + 128], 4) for n in range(0, count, 128)]
    return [{"resources": {"requests": each}} for each in sets]


def with_ports(count):
    ports = [{"hostPort": n + 1} for n in range(count)]
    rest = [{"ports": ports[n : n + 4096]} for n in range(0, count, 4096)]
    return [*pod("", "4")["spec"]["containers"], *rest]


def with_images(count):
    images = names(count)
    listed = [{"names": images[n : n + 256]} for n in range(0, count, 256)]
    return node("n") | {"status": {"images": listed}}


def named(kind, name="x", **fields):
    return {"kind": kind, "metadata": {"name": name}} | fields


def topologies(count):
    terms = node_terms(count)["nodeSelectorTerms"]
    return [{"matchLabelExpressions": each["matchExpressions"]} for each in terms]


def placed(decisions):
    return [(each.pod.removeprefix("default/"), getattr(each, "node", None)) for each in decisions]


def test_namespaces_and_values_do_not_multiply():
    engine = Engine()
    wide = term(expression("app", "In", names(1000)), namespaces=[*names(999), "default"])
    feed(engine, node("a"), node("b", "2"), pod("wide", nodeName="a", affinity=repelled_by(wide)))
    branches = [engine.machine.cluster.pod_sets._selectors]
    for branch in branches:
        branches += branch.slots.values()
    assert len(branches) == 3
    elsewhere = pod("elsewhere", "2", {"app": "v7"})
    elsewhere["metadata"]["namespace"] = "other"
    decisions = feed(engine, pod("named", "3", {"app": "v999"}), elsewhere)
    assert placed(decisions) == [("other/elsewhere", "a"), ("named", None)]


def test_a_match_reads_only_the_requirements_on_the_pods_labels(calls):
    engine = Engine()
    others = [expression(key, "DoesNotExist") for key in names(100)]
    same = [expression("app", "NotIn", names(20, f"{n}-")) for n in range(100)]
    feed(engine, node("n"), pod("wide", nodeName="n", affinity=repelled_by(term(*others, *same))))
    asked = calls(Requirement, "admits")
    decisions = feed(engine, pod("a", labels={"app": "99-19"}), pod("b", labels={"app": "web"}))
    assert placed(decisions) == [("a", "n"), ("b", None)]
    assert len(asked) == 2


def test_a_pods_terms_are_matched_once_against_pods_that_are_alike_to_them(calls):
    engine = Engine()
    running = [pod(each, "0", {"app": each}, nodeName="a") for each in names(200, "p")]
    feed(engine, node("a", "8"), node("b"), *running)
    asked = calls(PodSet, "includes")
    wide = pod("wide", affinity=broad_terms(totals.MAX_POD_RULES))
    assert placed(feed(engine, wide)) == [("wide", "b")]
    # For the running pods and for itself: each term, and all of them at once.
    assert len(asked) == 2 * (totals.MAX_POD_RULES + 1)
    pod_sets = engine.machine.cluster.pod_sets
    assert len({id(pod_sets.of[f"default/{each}"]) for each in names(200, "p")}) == 1


def test_a_few_large_pods_that_are_gone_are_swept():
    engine = Engine()
    for n in range(3):
        values = [each.ljust(4000, "x") for each in names(200, f"{n}-")]
        wide = pod("wide", affinity=repelled_by(term(expression("app", "In", values))))
        feed(engine, wide, deleted(wide))
    assert not engine.machine.cluster.pod_sets.by_query


def test_label_keys_cost_only_the_nodes_that_have_them(calls):
    engine = Engine()
    feed(engine, node("odd", labels={"v0": ""}), *map(node, names(20, "n")))
    updated = calls(Categorical, "update")
    wide = pod("wide", affinity={"nodeAffinity": {REQUIRED: node_terms(256)}})
    assert placed(feed(engine, wide)) == [("wide", "n0")]
    assert len(updated) < 3 * 21


def test_a_nodes_number_is_read_once_for_all_bounds(calls):
    engine = Engine()
    feed(engine, *[node(f"n{n}", labels={"size": str(90 + n)}) for n in range(20)])
    read = calls(masks, "integer")
    bounds = [expression("size", "Gt", [str(n)]) for n in range(100)]
    affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": bounds}]}}}
    assert placed(feed(engine, pod("wide", affinity=affinity))) == [("wide", "n10")]
    assert len(read) < 2 * (20 + 100)


def test_a_controllers_selector_is_read_once_for_all_its_pods(calls):
    engine = Engine()
    selector = {"matchExpressions": [expression("app", "In", names(100))]}
    feed(engine, node("a"), node("b"), named("ReplicaSet", spec={"selector": selector}))
    replicas = [pod(each, "0", {"app": each}) for each in names(4)]
    for each in replicas:
        each["metadata"]["ownerReferences"] = [
            {"kind": "ReplicaSet", "name": "x", "controller": True}
        ]
    read = calls(Requirement, "of")
    assert [each.node for each in feed(engine, *replicas)] == ["a", "b", "a", "b"]
    assert len(read) == 1


def test_a_volumes_affinity_is_read_once_for_all_claims(calls):
    engine, claims = Engine(), names(50)
    spec, read = {"storageClassName": "x"}, calls(Requirement, "of")
    feed(
        engine,
        node("n"),
        named("StorageClass", provisioner="p", volumeBindingMode="WaitForFirstConsumer"),
        named("PersistentVolume", spec=spec | {"nodeAffinity": {"required": node_terms(10)}}),
        *[named("PersistentVolumeClaim", each, spec=spec) for each in claims],
    )
    mounts = [{"persistentVolumeClaim": {"claimName": each}} for each in claims]
    (bind,) = feed(engine, pod("wide", volumes=mounts))
    assert bind.volumes == dict.fromkeys(claims, "") | {"v0": "x"}
    assert len(read) == 10


def test_each_field_of_a_rejected_running_pod_is_read_once(calls):
    affinity = repelled_by(term(expression("app", "In", ["marker"])))
    bad = pod("bad", nodeName="n", affinity=affinity, tolerations=1, hostNetwork=True, volumes=[])
    read = calls(salvage, "_read")
    spec = salvage.placeholder(parse_event(bad)).object.spec
    assert spec.affinity
    assert spec.host_network
    assert sum("marker" in str(each) for each in read) == 1


# What is counted: (its limit, the field that is named, the object with so many)
POD_TOTALS = {
    "terms": (totals.MAX_POD_RULES, "spec.affinity", lambda n: {"affinity": broad_terms(n)}),
    "terms and constraints": (
        totals.MAX_POD_RULES,
        "spec.topologySpreadConstraints",
        lambda n: {
            "affinity": repelled_by(term(expression("app", "Exists"))),
            "topologySpreadConstraints": [{"maxSkew": 1, "topologyKey": HOST}] * (n - 1),
        },
    ),
    "requirements": (
        totals.MAX_REQUIREMENTS,
        "spec.nodeSelector",
        lambda n: {
            "nodeSelector": {HOST: "n"},
            "affinity": {"nodeAffinity": {REQUIRED: node_terms(n - 1)}},
        },
    ),
    "resources": (totals.MAX_POD_RESOURCES, "spec.containers", lambda n: {"containers": asking(n)}),
    "ports": (totals.MAX_POD_PORTS, "spec.containers", lambda n: {"containers": with_ports(n)}),
}
TOTALS = {
    what: (limit, field, lambda n, spec=spec: pod("wide", **spec(n)))
    for what, (limit, field, spec) in POD_TOTALS.items()
} | {
    "image names": (totals.MAX_IMAGE_NAMES, "status.images", with_images),
    "a volume's requirements": (
        totals.MAX_REQUIREMENTS,
        "spec.nodeAffinity",
        lambda n: named("PersistentVolume", spec={"nodeAffinity": {"required": node_terms(n)}}),
    ),
    "a storage class's requirements": (
        totals.MAX_REQUIREMENTS,
        "allowedTopologies",
        lambda n: named("StorageClass", allowedTopologies=topologies(n)),
    ),
    "overhead": (
        totals.MAX_ADDED_RESOURCES,
        "overhead.podFixed",
        lambda n: named("RuntimeClass", overhead={"podFixed": dict.fromkeys(names(n), 1)}),
    ),
}


@pytest.mark.parametrize(("limit", "field", "make"), TOTALS.values(), ids=TOTALS)
def test_an_object_is_refused_just_past_a_total(limit, field, make):
    assert isinstance(parse_event(make(limit)), Event)
    error = parse_event(make(limit + 1))
    assert isinstance(error, InvalidEvent)
    assert field in error.message
    assert f"past the limit of {limit}; " in error.message
    assert parse_event(deleted(make(limit + 1))).type == "DELETED"


@pytest.mark.parametrize(("limit", "field", "make"), TOTALS.values(), ids=TOTALS)
def test_a_log_and_a_snapshot_past_a_total_still_open(limit, field, make):
    engine = Engine()
    row = msgspec.to_builtins(OpenCycle(engine, engine.time).close(1))
    row["events"] = [{"type": "ADDED", "object": make(limit + 1)}]
    fold(engine, msgspec.json.decode(msgspec.json.encode(row), type=Cycle))
    cluster = restore(capture(engine)).machine.cluster
    assert len(cluster.pods) + sum(map(len, cluster.objects.values())) == 1


@pytest.mark.parametrize(("limit", "field", "spec"), POD_TOTALS.values(), ids=POD_TOTALS)
def test_a_running_pod_past_a_total_holds_its_room_and_is_listed(limit, field, spec):
    scheduler, wide = RealScheduler(), pod("wide", "4", nodeName="n", **spec(limit + 1))
    play(scheduler, node("n"), {"type": "SYNC_BEGIN", "kinds": ["Pod"]})
    with pytest.raises(InvalidEvent, match=field) as caught:
        scheduler.apply(wide)
    (decision,) = play(scheduler, {"type": "SYNC_END"}, pod("next"))
    assert decision["reasons"] == {"Insufficient cpu": 1}
    kept = msgspec.json.encode(salvage.placeholder(caught.value).object)
    assert isinstance(parse_event(kept), Event)


def calls_for_next_decision(engine):
    calls, was_collecting = [], gc.isenabled()
    gc.disable()  # a collection would add the calls of other tests' finalizers and callbacks
    sys.setprofile(lambda _frame, event, _argument: calls.append(event))
    try:
        assert len(engine.schedule(1)) == 1
    finally:
        sys.setprofile(None)
        if was_collecting:
            gc.enable()
    return len(calls)


@pytest.mark.parametrize("cpu", ["0", "5"], ids=["repeated binds", "unschedulable"])
def test_a_cycle_that_was_cut_goes_on_at_a_cost_that_is_not_that_of_what_is_left(cpu):
    def cost(count):
        engine, pods = Engine(), [pod(name, cpu) for name in names(count)]
        feed(engine, node("n"), *(pods if cpu == "0" else ()))
        for event in ({"type": "SYNC_BEGIN"}, node("n"), *pods, {"type": "SYNC_END"}):
            engine.apply(parse_event(event))
        engine.schedule(2)
        engine.apply(parse_event(pod("late", "5")))
        return calls_for_next_decision(engine)

    assert cost(100) == cost(10)
