"""Writes asyncapi.yaml from the structs. Run it after changing one: python proto/asyncapi.py"""

from pathlib import Path
from typing import Any, get_args

import msgspec
import yaml

from moorage.wire.decisions import Decision
from moorage.wire.events import INPUT_TYPES, Event
from moorage.wire.objects import AnyObject

OUTLINE = """
asyncapi: 3.0.0
info:
  title: Moorage
  version: v1
  description: >-
    The two Kafka topics of a pool, as the scheduler sees them. Fields, kinds and types may be
    added, so skip what you do not know. The schemas give shapes and sizes; docs/protocol.md has
    the meaning and the remaining checks. Input may also give null for an absent field, and a
    whole number as text.
defaultContentType: application/json
channels:
  events:
    address: moorage.{pool}.events
    parameters:
      pool: {$ref: "#/components/parameters/pool"}
    messages:
      event: {$ref: "#/components/messages/event"}
  decisions:
    address: moorage.{pool}.decisions
    description: Consumers with isolation.level=read_committed see each decision once, in order.
    parameters:
      pool: {$ref: "#/components/parameters/pool"}
    messages:
      decision: {$ref: "#/components/messages/decision"}
operations:
  receiveEvents:
    action: receive
    channel: {$ref: "#/channels/events"}
  sendDecisions:
    action: send
    channel: {$ref: "#/channels/decisions"}
components:
  parameters:
    pool:
      description: The cluster.
      default: default
  messages:
    event:
      summary: A change to the cluster. A bare object means ADDED.
      bindings:
        kafka:
          key: {type: string, description: "The object, such as Pod/default/web-0."}
    decision:
      summary: What the scheduler decided.
      headers:
        type: object
        properties:
          moorage-log: {type: string, description: The id of the log that seq counts in.}
          moorage-truncated: {type: string, description: Set if a list or map was cut to fit.}
      bindings:
        kafka:
          key: {type: string, description: "The pod, or the name of a rejected object."}
"""


def document() -> dict[str, Any]:
    objects = get_args(AnyObject)
    references, schemas = msgspec.json.schema_components(
        [Event, *objects, *get_args(Decision)], ref_template="#/components/schemas/{name}"
    )
    inputs, decisions = references[: len(objects) + 1], references[len(objects) + 1 :]
    # The struct takes more, because it also reads bare objects and the log's own entries.
    schemas["Event"]["properties"]["type"] = {"enum": list(INPUT_TYPES)}
    schemas["Event"]["required"] = ["type"]
    whole: dict[str, Any] = yaml.safe_load(OUTLINE)
    components = whole["components"]
    components["messages"]["event"]["payload"] = {"anyOf": list(inputs)}
    components["messages"]["decision"]["payload"] = {"oneOf": list(decisions)}
    components["schemas"] = _portable(schemas)
    return whole


def _portable(schema: Any) -> Any:
    """Drop msgspec's `discriminator`, which is OpenAPI's; AsyncAPI means another thing by it."""
    if isinstance(schema, list | tuple):
        return [_portable(each) for each in schema]
    if isinstance(schema, dict):
        return {key: _portable(each) for key, each in schema.items() if key != "discriminator"}
    return schema


if __name__ == "__main__":
    text = yaml.safe_dump(document(), sort_keys=False, default_flow_style=None, width=100)
    Path(__file__).with_suffix(".yaml").write_text(
        f"# Written by asyncapi.py; do not edit.\n{text}"
    )
