"""What the topics carry parses as the messages, and the messages' JSON means the same as input."""

import msgspec
import pytest
from google.protobuf.json_format import MessageToJson, Parse

from moorage.client.records import to_record
from moorage.wire.decisions import Decision
from moorage.wire.events import Event, parse_event
from tests.proto.samples import DECISIONS, OBJECTS, TIME

LEAST_SPECS = {
    "PodGroup": {"minMember": 0},
    "PoolResource": {"capacity": 0},
    "ResourceSlice": {"driver": "d", "pool": {"name": "p"}, "allNodes": True},
}


def thing(kind, **fields):
    return {"kind": kind, "metadata": {"name": "a"}, **fields}


def repelled_by(**selectors):
    terms = [{"topologyKey": "zone", **selectors}]
    rule = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
    return thing("Pod", spec={"affinity": rule})


def with_attribute(**value):
    devices = [{"name": "gpu", "attributes": {"index": value}}]
    return thing("ResourceSlice", spec=LEAST_SPECS["ResourceSlice"] | {"devices": devices})


def through(message, record, **printing):
    return MessageToJson(Parse(record, message()), **printing)


def accepted(record):
    event = parse_event(record)
    assert isinstance(event, Event), event
    return event


# Some libraries write out the fields that are unset, as zeros.
PRINTING = pytest.mark.parametrize("zeros", [False, True], ids=["terse", "with zeros"])


@PRINTING
@pytest.mark.parametrize("kind", OBJECTS)
def test_every_field_of_an_event_survives(messages, kind, zeros):
    event = {"type": "MODIFIED", "time": TIME, "object": OBJECTS[kind]}
    record = to_record(event).value
    for name in (f"{kind}Event", "Event"):
        printed = through(messages[name], record, always_print_fields_with_no_presence=zeros)
        assert accepted(printed) == accepted(event)


@PRINTING
@pytest.mark.parametrize("kind", OBJECTS)
def test_a_bare_object_with_little_set_gains_nothing(messages, kind, zeros):
    has_spec = "spec" in OBJECTS[kind]
    spec = LEAST_SPECS.get(kind, {})
    record = msgspec.json.encode(thing(kind, spec=spec) if has_spec else thing(kind))
    printed = through(messages[kind], record, always_print_fields_with_no_presence=zeros)
    assert accepted(printed) == accepted(record)


ZERO_AND_ABSENT = {
    "priority": (thing("Pod", spec={"priority": 0}), thing("Pod")),
    "disruptionsAllowed": (
        thing("PodDisruptionBudget", status={"disruptionsAllowed": 0}),
        thing("PodDisruptionBudget"),
    ),
    "maxUnavailable": (
        thing("PodDisruptionBudget", spec={"maxUnavailable": 0}),
        thing("PodDisruptionBudget"),
    ),
    "a budget's selector": (
        thing("PodDisruptionBudget", spec={"selector": {}}),
        thing("PodDisruptionBudget"),
    ),
    "labelSelector": (repelled_by(labelSelector={}), repelled_by()),
    "namespaceSelector": (repelled_by(namespaceSelector={}), repelled_by()),
    "an ephemeral volume": (
        thing("Pod", spec={"volumes": [{"name": "v", "ephemeral": {}}]}),
        thing("Pod", spec={"volumes": [{"name": "v"}]}),
    ),
    "an attach limit": (
        thing("CSINode", spec={"drivers": [{"name": "d", "allocatable": {"count": 0}}]}),
        thing("CSINode", spec={"drivers": [{"name": "d", "allocatable": {}}]}),
    ),
    "a claim's class": (
        thing("PersistentVolumeClaim", spec={"storageClassName": ""}),
        thing("PersistentVolumeClaim"),
    ),
    "nodeTopology": (thing("CSIStorageCapacity", nodeTopology={}), thing("CSIStorageCapacity")),
    "an attribute": (with_attribute(int=0), with_attribute(bool=False)),
    "an allocation": (thing("ResourceClaim", status={"allocation": {}}), thing("ResourceClaim")),
    "a request": (thing("Pod", spec={"resources": {"requests": {"cpu": 0}}}), thing("Pod")),
}


@PRINTING
@pytest.mark.parametrize("pair", ZERO_AND_ABSENT.values(), ids=ZERO_AND_ABSENT)
def test_zero_and_absent_stay_apart(messages, pair, zeros):
    message = messages[pair[0]["kind"]]
    zero, absent = (
        accepted(
            through(message, msgspec.json.encode(each), always_print_fields_with_no_presence=zeros)
        )
        for each in pair
    )
    assert [zero, absent] == [accepted(each) for each in pair]
    assert zero != absent


def test_quantities_may_be_text_or_numbers(messages):
    amounts = {"cpu": 0.5, "memory": 8 * 2**30, "pods": 110, "ephemeral-storage": "1Ti"}
    record = to_record(thing("Node", status={"allocatable": amounts})).value
    assert accepted(through(messages["NodeEvent"], record)).object.status.allocatable == amounts


@pytest.mark.parametrize(("written", "meant"), [("2", 2), ("2.0", 2), ('"50%"', "50%")])
def test_a_budget_is_read_however_a_library_prints_its_value(written, meant):
    record = '{"kind":"PodDisruptionBudget","metadata":{"name":"a"},"spec":{"minAvailable":%s}}'
    found = accepted(record % written).object.spec.min_available
    assert (found, type(found)) == (meant, type(meant))


def test_a_64_bit_number_is_exact_as_text(messages):
    seq = 2**53 + 1
    failure = messages["PodEvent"](
        type="BIND_FAILED", seq=seq, reason="full", object={"kind": "Pod"}
    )
    failure.object.metadata.name, failure.object.spec.node_name = "a", "n1"
    printed = MessageToJson(failure)
    assert f'"{seq}"' in printed
    event = accepted(printed)
    assert (event.seq, event.reason, event.object.spec.node_name) == (seq, "full", "n1")


def test_events_without_an_object(messages):
    begin = messages["Event"](type="SYNC_BEGIN", kinds=["Pod"])
    assert accepted(MessageToJson(begin)) == Event("SYNC_BEGIN", kinds=("Pod",))
    assert Parse(to_record({"type": "SYNC_BEGIN", "kinds": ["Pod"]}).value, type(begin)()) == begin


@pytest.mark.parametrize("name", DECISIONS)
def test_every_field_of_a_decision_survives(messages, name):
    decision = msgspec.convert(DECISIONS[name], Decision)
    printed = through(messages["Decision"], msgspec.json.encode(decision))
    assert msgspec.json.decode(printed, type=Decision, strict=False) == decision
