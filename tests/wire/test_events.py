import json

import msgspec
import pytest

from moorage.wire.errors import InvalidEvent
from moorage.wire.events import IGNORED, parse_event
from moorage.wire.fields import MAX_EVENT_BYTES
from moorage.wire.mistakes import may_have_snake_case
from tests.builders import avoiding, group, node, pod, thing
from tests.core.plain.reading import REQUIRED


def requiring(**expression):
    terms = [{"matchExpressions": [{"key": "rack", **expression}]}]
    return pod("p", affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}})


def with_memory(amount):
    return pod("p", containers=[{"resources": {"requests": {"memory": amount}}}])


def queue(**spec):
    return thing("Queue", "q", spec=spec)


ALTERNATIVES = ("add a label", "SQL tables")
# What is wrong: (the record, what the message must say)
BAD = {
    "tombstone": (None, ["send a DELETED event"]),
    "empty": (b"", ["one JSON object"]),
    "truncated": (b'{"kind": "Pod"', ["one JSON object"]),
    "a list": (b"[1]", ["one JSON object"]),
    "not UTF-8": (b'{"kind": "Pod", "metadata": {"name": "\xff"}}', ["UTF-8"]),
    "not JSON data": (pod("p", priority=object()), ["JSON"]),
    "no kind": ({"metadata": {"name": "p"}}, ["kind", "missing"]),
    "kind in lower case": (pod("p") | {"kind": "pod"}, ["write Pod"]),
    "no name": ({"kind": "Pod", "metadata": {}}, ["metadata.name", "missing"]),
    "unknown type": ({"type": "UPDATED", "object": pod("p")}, ["type", "MODIFIED"]),
    "a placeholder's type": ({"type": "REJECTED", "object": pod("p")}, ["type", "MODIFIED"]),
    "no object": ({"type": "DELETED"}, ["object", "missing"]),
    "time without a zone": ({"type": "BOOKMARK", "time": "2026-01-05T10:00:00"}, ["time", "zone"]),
    "far future": ({"type": "BOOKMARK", "time": "9999-12-31T23:59:59Z"}, ["time", "9999"]),
    "failure without a node": ({"type": "BIND_FAILED", "object": pod("p")}, ["spec.nodeName"]),
    "failure of a node": ({"type": "PREEMPT_FAILED", "object": node("n")}, ["about a Pod"]),
    "a type of the log's own": ({"type": "EXPIRED", "object": pod("p")}, ["type", "MODIFIED"]),
    "requests under spec": (pod("p", requests={"cpu": 1}), ["spec.requests", "resources.requests"]),
    "limits under spec": ({"object": pod("p", limits={})}, ["spec.limits", "resources.limits"]),
    "snake case": (pod("p", node_selector={"a": "b"}), ["spec.node_selector", "nodeSelector"]),
    "snake case deep down": (
        pod("p", containers=[{}, {"ports": [{"host_ip": "::1"}]}]),
        ["spec.containers[1].ports[0].host_ip", "write hostIP"],
    ),
    "snake case in a gang": (group(2) | {"spec": {"min_member": 2}}, ["write minMember"]),
    "a number as a duration": (queue(minRuntime=600), ["minRuntime: 600 has no unit", "600s"]),
    "a fraction in a duration": (queue(minRuntime="1.5h"), ["spec.minRuntime", "write 1h30m"]),
    "part of a second": (queue(minRuntime="1m500ms"), ["write 1m1s"]),
    "words as a duration": (queue(minRuntime="ten minutes"), ["not a duration", "1h30m"]),
    "NUL in a sync's id": ({"type": "SYNC_BEGIN", "id": "\0"}, ["id", "NUL"]),
    "NUL in a name": (pod("a\0b"), ["metadata.name", "NUL"]),
    "NUL in a label": (pod("p", labels={"a\0": "b"}), ["metadata.labels", "NUL"]),
    "a number as a label": (pod("p", labels={"v": 1}), ["metadata.labels.v", "quotes"]),
    "near miss of a quantity": (
        with_memory("2GB"),
        ["Pod default/p", "spec.containers[0].resources.requests.memory", "write 2G or 2Gi"],
    ),
    "negative quantity": (with_memory(-1), ["requests.memory", "negative"]),
    "huge quantity": (node("n", memory="1e30"), ["Node n", "allocatable.memory", "8Ei"]),
    "huge priority": (pod("p", priority=2**31), ["spec.priority", "2147483647"]),
    "unknown policy": (pod("p", preemptionPolicy="Rarely"), ["preemptionPolicy", "NonPreemptible"]),
    "unknown operator": (requiring(operator="Regex", values=["r"]), ["operator", *ALTERNATIVES]),
    "wildcard": (requiring(operator="In", values=["r*"]), ["values", *ALTERNATIVES]),
    "pattern": (pod("p", affinity=avoiding({"app": "^web$"})), ["matchLabels.app", *ALTERNATIVES]),
    "In nothing": (requiring(operator="In"), ["values", "at least one"]),
    "too long": (b" " * (MAX_EVENT_BYTES + 1), [f"limit of {MAX_EVENT_BYTES} bytes"]),
    "too deep": (b'{"kind": "Pod", "x": ' + b"[" * 100_000 + b"]" * 100_000 + b"}", ["nested"]),
    "long name": (pod("p" * 5000), ["metadata.name", "limit of"]),
    "many labels": (pod("p", labels={f"k{n}": "" for n in range(5000)}), ["labels", "limit of"]),
    "many terms": (pod("p", tolerations=[{}] * 5000), ["spec.tolerations", "limit of"]),
}


@pytest.mark.parametrize(("record", "parts"), BAD.values(), ids=BAD)
def test_a_bad_record_is_refused_with_its_place_and_remedy(record, parts):
    error = parse_event(record)
    assert isinstance(error, InvalidEvent)
    assert [part for part in parts if part not in str(error)] == [], str(error)


def test_a_bare_object_is_added_whether_it_comes_as_a_dict_or_as_bytes():
    wrapped = parse_event({"type": "ADDED", "object": pod("p")})
    assert wrapped.object.key == "default/p"
    assert parse_event(pod("p")) == parse_event(json.dumps(pod("p")).encode()) == wrapped


def test_null_is_absent():
    nulls = pod("p", affinity=None, tolerations=None, nodeName=None) | {"status": None}
    assert parse_event(nulls) == parse_event(pod("p"))


def test_a_deletion_needs_only_a_name_however_bad_the_rest_is():
    event = parse_event({"type": "DELETED", "object": with_memory("2GB")})
    assert (event.type, event.object.key) == ("DELETED", "default/p")


@pytest.mark.parametrize(
    "subject",
    [
        {"kind": "Secret", "metadata": {"name": "s"}, "data": {"password": "hunter2"}},
        {
            "kind": "Service",
            "apiVersion": "serving.knative.dev/v1",
            "metadata": {"name": "hunter2"},
        },
    ],
)
def test_other_kinds_are_ignored_and_nothing_of_them_is_kept(subject):
    event = parse_event(subject)
    assert event.type == IGNORED
    assert b"hunter2" not in msgspec.json.encode(event)


def test_real_use_is_well_within_the_limits():
    labels = {f"example.com/label-{n}": "v" * 63 for n in range(200)}
    large = pod("p" * 253, labels=labels, tolerations=[{"operator": "Exists"}] * 100)
    large["metadata"]["annotations"] = {"applied": "x" * 256_000}
    assert parse_event(large).object.metadata.labels == labels


HARMLESS = {
    "a label": pod("p", labels={"node_name": "n1"}, nodeSelector={"node_selector": "x"}),
    "an unread field": pod("p", host_pid=True, securityContext={"node_name": "n1"}),
    "a null": pod("p", node_selector=None, requests=None),
    "a deletion": {"type": "DELETED", "object": pod("p", node_selector={"a": "b"}, requests={})},
    "another kind's limits": {
        "kind": "LimitRange",
        "metadata": {"name": "a"},
        "spec": {"limits": []},
    },
    "a producer's own id": {"type": "ADDED", "id": 17, "object": pod("p")},
}


@pytest.mark.parametrize("record", HARMLESS.values(), ids=HARMLESS)
def test_what_only_looks_like_a_mistake_is_accepted(record):
    assert not isinstance(parse_event(record), InvalidEvent)


def test_an_underscore_in_a_label_does_not_have_the_record_read_twice():
    assert not may_have_snake_case(json.dumps(pod("p", labels={"app_name": "my_app"})).encode())
