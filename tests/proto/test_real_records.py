"""Records that were not made from the structs: a real API server's, and the manual's."""

import gzip
import json
import re
from itertools import islice

import msgspec
import pytest
from google.protobuf.json_format import MessageToJson, Parse, ParseDict

from moorage.wire.decisions import Decision
from moorage.wire.events import INPUT_TYPES, Event, parse_event
from moorage.wire.objects import KINDS
from tests.proto.conftest import PROTO

RECORDINGS = PROTO.parent / "tests/conformance/recorded"
MANUAL = (PROTO.parent / "docs/protocol.md").read_text()


@pytest.mark.parametrize("topic", ["mixed", "pod-affinity", "preemption", "spread", "volumes"])
def test_an_api_servers_objects_mean_the_same_through_the_messages(messages, topic):
    with gzip.open(RECORDINGS / f"{topic}.jsonl.gz") as lines:
        steps = (step for line in lines for step in json.loads(line)["steps"])
        events = list(islice((step["apply"] for step in steps if "apply" in step), 500))
    assert events
    for event in events:
        message = messages[event["object"]["kind"] + "Event"]()
        printed = MessageToJson(ParseDict(event, message, ignore_unknown_fields=True))
        assert parse_event(printed) == parse_event(event)


def test_the_manuals_records_are_valid(messages):
    records = "".join(re.findall(r"```json\n(.*?)```", MANUAL, re.S)).splitlines()
    decisions = [each for each in records if json.loads(each).get("type", "ADDED").islower()]
    assert len(records) > len(decisions) > 0
    for record in records:
        if record in decisions:
            Parse(record, messages["Decision"]())
            decision = msgspec.json.decode(record, type=Decision)
            assert json.loads(msgspec.json.encode(decision)) == json.loads(record)
        else:
            assert isinstance(parse_event(record), Event)


def test_the_manual_names_every_kind_and_type():
    assert [name for name in (*KINDS, *INPUT_TYPES) if not re.search(rf"\b{name}\b", MANUAL)] == []
