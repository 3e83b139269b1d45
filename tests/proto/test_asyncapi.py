import runpy

import pytest
import yaml
from jsonschema import Draft7Validator

from tests.proto.conftest import PROTO
from tests.proto.samples import DECISIONS, OBJECTS

DOCUMENT = yaml.safe_load((PROTO / "asyncapi.yaml").read_text())


def validator(message):
    components = DOCUMENT["components"]
    return Draft7Validator(components["messages"][message]["payload"] | {"components": components})


def test_the_document_is_fresh():
    fresh = runpy.run_path(PROTO / "asyncapi.py")["document"]()
    assert fresh == DOCUMENT, "run: python proto/asyncapi.py"


def test_the_schemas_take_every_kind_and_every_decision():
    for each in OBJECTS.values():
        validator("event").validate(each)
        validator("event").validate({"type": "MODIFIED", "object": each})
    validator("event").validate({"type": "SYNC_BEGIN", "kinds": ["Pod"]})
    for each in DECISIONS.values():
        validator("decision").validate(each)


@pytest.mark.parametrize(
    ("message", "record"),
    [
        ("event", {"type": "REJECTED"}),
        ("event", {"kind": "Pod", "metadata": {}}),
        ("event", {"type": "ADDED", "object": OBJECTS["Pod"] | {"spec": {"priority": 2**31}}}),
        ("decision", DECISIONS["Bind"] | {"type": "preempt"}),
    ],
)
def test_the_schemas_refuse(message, record):
    assert not validator(message).is_valid(record)
