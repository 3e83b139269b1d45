"""A decision as a Kafka record that the broker is sure to take."""

import msgspec

from moorage.wire.decisions import Decision, Rejected

MAX_RECORD_BYTES = 512 * 1024  # half of a broker's default limit for a batch

encode = msgspec.json.Encoder().encode


def key_of(decision: Decision) -> bytes:
    return (decision.name if isinstance(decision, Rejected) else decision.pod).encode()


def truncated(decision: Decision) -> bytes:
    """Halve the longest list or map until the decision fits. The log keeps all of it."""
    fields = msgspec.to_builtins(decision)
    while len(value := encode(fields)) > MAX_RECORD_BYTES:
        collections = (name for name in fields if isinstance(fields[name], list | dict))
        name = max(collections, key=lambda name: len(encode(fields[name])))
        whole = fields[name]
        items = list(whole.items()) if isinstance(whole, dict) else whole
        fields[name] = type(whole)(items[: len(items) // 2])
    return value
