"""What scheduling does not read reaches neither the log nor a snapshot."""

from datetime import UTC, datetime

import msgspec
import pytest

from moorage.core.cycle import OpenCycle
from moorage.core.engine import Engine
from moorage.core.snapshot import capture
from moorage.wire.events import parse_event
from tests.builders import node, pod

SECRET = "hunter2"
CONTAINER = {
    "image": "visible-image",
    "env": [{"name": "PASSWORD", "value": SECRET}],
    "args": [SECRET],
    "command": [SECRET],
}
VARIANTS = {
    "accepted": {},
    "accepted on the slow path": {"nodeSelector": {"empty": None}},
    "rejected": {"preemptionPolicy": "Rarely"},
    "rejected, but holding its room": {"preemptionPolicy": "Rarely", "nodeName": "n"},
    "with a mapping for its containers": {"containers": CONTAINER},
    "with a list for a container": {"containers": [[CONTAINER]]},
}


@pytest.mark.parametrize("spec", VARIANTS.values(), ids=VARIANTS)
def test_env_arguments_and_foreign_annotations_are_dropped(spec):
    volumes = [{"name": "v", "secret": {"secretName": SECRET}}]
    subject = pod("visible", **{"containers": [CONTAINER], "volumes": volumes} | spec)
    subject["metadata"]["annotations"] = {"example.com/token": SECRET}
    engine = Engine()
    cycle = OpenCycle(engine, datetime(2026, 1, 5, tzinfo=UTC))
    for record in (node("n"), subject):
        cycle.take(parse_event(record), "test")
    stored = msgspec.json.encode(cycle.close(100)) + b"".join(capture(engine))
    assert b"visible" in stored
    assert SECRET.encode() not in stored
