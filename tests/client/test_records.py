import json

import pytest

from moorage.client import InvalidEvent
from moorage.client.records import to_record
from moorage.wire.events import parse_event
from moorage.wire.salvage import placeholder

CONTAINER = {"env": [{"name": "TOKEN", "value": "secret"}], "resources": {"requests": {"cpu": "1"}}}


def pod(**spec):
    metadata = {"name": "db", "annotations": {"note": "secret"}}
    return {"kind": "Pod", "metadata": metadata, "spec": {"containers": [CONTAINER]} | spec}


def test_only_the_fields_that_are_read_are_sent():
    key, value = to_record(pod())
    assert key == b"Pod/default/db"
    assert b"secret" not in value
    assert json.loads(value)["object"]["spec"] == {
        "containers": [{"resources": {"requests": {"cpu": "1"}}}]
    }


def test_other_kinds_are_not_sent():
    assert to_record({"kind": "Secret", "type": "Opaque", "metadata": {"name": "a"}}) is None


FAULTY = {
    "a rule of a running pod": pod(nodeName="n1", nodeSelector={"zone": "eu-*"}),
    "a quantity": pod(overhead={"memory": "2GB"}),
    "a mapping for a list": pod(containers=CONTAINER),
    "a list for a mapping": pod(resources=[CONTAINER]),
    "misplaced requests": pod(nodeName="n1", containers=[], requests={"cpu": "1"}),
    "snake case": pod(nodeName="n1", init_containers=[CONTAINER]),
    "the type": {"type": "CHANGED", "note": "secret", "object": pod()},
}


@pytest.mark.parametrize("event", FAULTY.values(), ids=FAULTY)
def test_an_unchecked_event_keeps_its_fault_but_not_its_secrets(event):
    with pytest.raises(InvalidEvent) as refusal:
        to_record(event)
    key, value = to_record(event, check=False)
    assert key == b"Pod/default/db"
    assert b"secret" not in value
    again = parse_event(value)
    assert again.message.split(":")[0] == refusal.value.message.split(":")[0]
    assert placeholder(again) == placeholder(refusal.value)


@pytest.mark.parametrize("event", [b"{", {"metadata": {"name": "a"}}, {"kind": "pod"}])
def test_what_cannot_be_trimmed_is_never_sent(event):
    with pytest.raises(InvalidEvent):
        to_record(event, check=False)
