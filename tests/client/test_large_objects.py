"""Objects that are past a limit as written, and what a scheduler makes of their records."""

import contextlib
import json

import msgspec
import pytest

import moorage
from moorage.client import Bind, InvalidEvent, Unschedulable
from moorage.client.oversize import MAX_RECORD_BYTES
from moorage.client.records import to_record
from moorage.wire.events import parse_event
from moorage.wire.salvage import placeholder
from tests.builders import REQUIRED, deleted, node, pod, thing

MANY_LABELS = {f"key-{n}": "x" * 300 for n in range(4500)}
LONG_LABELS = {f"key-{n}": "x" * 4000 for n in range(300)}
NOT_THERE = {"key": "rack", "operator": "NotIn", "values": [f"{n:0300}" for n in range(4000)]}
LONG_AFFINITY = {
    "nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [NOT_THERE]}]}}
}


def asking(cpu, **fields):
    return {"resources": {"requests": {"cpu": cpu}}} | fields


def sent(event):
    """As an adapter sends it: through the outbox, and then through the client."""
    value = to_record(to_record(event, check=False).value, check=False).value
    assert len(value) <= MAX_RECORD_BYTES
    return value


def scheduler_with(*events):
    scheduler = moorage.Scheduler()
    for event in events:
        with contextlib.suppress(InvalidEvent):
            scheduler.apply(sent(event))
    return scheduler


def with_images(images):
    subject = node("n1")
    subject["status"]["images"] = images
    return subject


def owned(subject, owners):
    return subject | {"metadata": subject["metadata"] | {"ownerReferences": owners}}


ONLY_UNREAD_IS_LARGE = {
    "args": pod("p", containers=[asking("1", args=["x" * 3_000_000])]),
    "ports": pod("p", containers=[asking("1", ports=[{"containerPort": 80}] * 5000)]),
    "volumes": pod("p", volumes=[{"name": f"v{n}", "emptyDir": {}} for n in range(5000)]),
    "conditions": pod("p") | {"status": {"conditions": [{"type": "Gate"}] * 300}},
    "owners": owned(pod("p"), [{"kind": "ConfigMap", "name": "c"}] * 300),
    "a service's labels": thing("Service", "web", MANY_LABELS, spec={"selector": {"a": "b"}}),
    "a claim's labels": thing("PersistentVolumeClaim", "data", LONG_LABELS),
    "a class's config": thing("DeviceClass", "gpu", spec={"config": [{"a": "x" * 3_000_000}]}),
    "many images": with_images([{"names": [f"image-{n}"]} for n in range(12_000)]),
    "long images": with_images([{"names": ["x" * 500] * 3}] * 1000),
    "a deletion": deleted(pod("p", labels=MANY_LABELS | LONG_LABELS, affinity=LONG_AFFINITY)),
}


@pytest.mark.parametrize("event", ONLY_UNREAD_IS_LARGE.values(), ids=ONLY_UNREAD_IS_LARGE)
def test_what_is_not_read_counts_toward_no_limit(event):
    value = to_record(event).value
    assert len(value) < 100_000
    moorage.Scheduler().apply(value)


def test_a_large_object_of_another_kind_is_ignored():
    assert to_record(thing("ConfigMap", "big", data={"text": "x" * 3_000_000})) is None


def test_another_schedulers_object_is_translated_before_it_is_trimmed():
    spec = {"deserved": {"cpu": "2"}, "unread": "x" * 3_000_000}
    queue = thing("Queue", "lab", apiVersion="scheduling.volcano.sh/v1beta1", spec=spec)
    assert scheduler_with(queue).queues()[0].guarantee == {"cpu": 2000}


def test_a_node_keeps_its_largest_images():
    images = [{"names": [f"image-{n}"], "sizeBytes": n} for n in range(12_000)]
    kept = json.loads(sent(with_images(images)))["object"]["status"]["images"]
    assert kept == images[:-51:-1]


def test_trimming_keeps_a_host_port():
    ports = [*[{"containerPort": 80}] * 5000, {"containerPort": 80, "hostPort": 80}]
    first, second = (pod(name, containers=[asking("1", ports=ports)]) for name in "ab")
    decisions = scheduler_with(node("n1"), first, second).schedule()
    assert list(map(type, decisions)) == [Bind, Unschedulable]


def test_an_object_that_is_still_too_large_is_rejected_by_its_largest_field():
    huge = pod("p", affinity=LONG_AFFINITY)
    with pytest.raises(InvalidEvent, match=r"Pod default/p: spec.affinity: 1,2.* shorten this"):
        to_record(huge)
    with pytest.raises(InvalidEvent, match=r"Pod default/p: spec.affinity: .* too many to send"):
        moorage.Scheduler().apply(sent(huge))


def test_in_a_sync_it_keeps_its_last_version_and_the_unlisted_still_go():
    scheduler = scheduler_with(
        node("kept"),
        node("unlisted"),
        {"type": "SYNC_BEGIN"},
        node("kept", labels=LONG_LABELS | MANY_LABELS | {"more": "x" * 3_000_000}),
        {"type": "SYNC_END"},
    )
    assert list(scheduler.explain(pod("p"))["feasible"]) == ["kept"]


SIDECAR = {"restartPolicy": "Always"}
RUNNING_WITH_3_CPU = {
    "labels": pod("p", "3", LONG_LABELS),
    "affinity": pod("p", "3", affinity=LONG_AFFINITY),
    "both": pod("p", "3", LONG_LABELS, affinity=LONG_AFFINITY),
    "an image": pod("p", containers=[asking("3", image="x" * 3_000_000)]),
    "images": pod("p", containers=[asking("12m", image="é" * 4000)] * 250),
    "containers": pod("p", containers=[asking("10m")] * 300),
    "limits": pod("p", containers=[{"resources": {"limits": {"cpu": "10m"}}}] * 300),
    "sidecars": pod("p", "0", initContainers=[*[asking("5m", **SIDECAR)] * 400, asking("1")]),
    "kinds of resource": pod(
        "p",
        containers=[{"resources": {"requests": {f"a/{n}": 1 for n in range(200)} | {"cpu": 3}}}],
    ),
}


@pytest.mark.parametrize("running", RUNNING_WITH_3_CPU.values(), ids=RUNNING_WITH_3_CPU)
def test_a_running_pod_that_is_too_large_holds_its_room_and_its_priority(running):
    running = running | {"spec": running["spec"] | {"nodeName": "n1", "priority": 9}}
    scheduler = scheduler_with(node("n1", "4"), running, pod("more", "1001m", priority=9))
    assert list(map(type, scheduler.schedule())) == [Unschedulable]
    assert "n1" in scheduler.explain(pod("rest", "1"))["feasible"]


def test_trimming_keeps_a_pods_resource_claims():
    entry, made = {"name": "gpu"}, {"name": "gpu", "resourceClaimName": "p-gpu-x"}
    spec = {"resourceClaims": [entry | {"resourceClaimTemplateName": "one-gpu"}]}
    large = pod("p", containers=[asking("1", args=["x" * 3_000_000])], **spec)
    kept = json.loads(sent(large | {"status": {"resourceClaimStatuses": [made]}}))["object"]
    assert kept["spec"]["resourceClaims"] == spec["resourceClaims"]
    assert kept["status"] == {"resourceClaimStatuses": [made]}


LONG_REQUEST = {"deviceClassName": "gpu", "selectors": [{"cel": {"expression": "x" * 10_000}}] * 32}
UNREADABLE_CLAIMS = {
    "too large": {"requests": [{"name": f"r{n}", "exactly": LONG_REQUEST} for n in range(32)]},
    "no way to serve a request": {"requests": [{"name": "r0"}]},
}


@pytest.mark.parametrize("devices", UNREADABLE_CLAIMS.values(), ids=UNREADABLE_CLAIMS)
def test_an_unreadable_claim_is_rejected_and_keeps_its_devices(devices):
    result = {"request": "r0", "driver": "a.test", "pool": "n1", "device": "gpu-0"}
    status = {"allocation": {"devices": {"results": [result]}}}
    refusal = parse_event(
        sent(thing("ResourceClaim", "c", spec={"devices": devices}, status=status))
    )
    assert refusal.message.startswith("spec.devices")
    assert msgspec.to_builtins(placeholder(refusal).object.status.allocation.devices.results) == (
        result,
    )


def test_trimming_cuts_no_selector_short():
    selectors = [{"cel": {"expression": "true" + " " * 10_000 + "&& false"}}]
    spec = {"selectors": selectors, "config": [{"a": "x" * 3_000_000}]}
    kept = json.loads(sent(thing("DeviceClass", "gpu", spec=spec)))["object"]["spec"]
    assert kept == {"selectors": selectors}
