"""A decision as a Kafka record that the broker is sure to take."""

import msgspec

from moorage.wire.decisions import Decision, Preempt, Rejected

MAX_RECORD_BYTES = 512 * 1024  # half of a broker's default limit for a batch
# A victim that was cut would never be stopped. This is within that limit too, and leaves room for
# `MAX_VICTIMS_BYTES` and the longest that the other fields can be, which is under 256 KiB.
MAX_PREEMPT_BYTES = 1_000_000

encode = msgspec.json.Encoder().encode


def key_of(decision: Decision) -> bytes:
    return (decision.name if isinstance(decision, Rejected) else decision.pod).encode()


def most_bytes(decision: Decision) -> int:
    return MAX_PREEMPT_BYTES if isinstance(decision, Preempt) else MAX_RECORD_BYTES


def truncated(decision: Decision) -> bytes:
    """Halve the longest list or map until the decision fits. The log keeps all of it."""
    fields = msgspec.to_builtins(decision)
    while len(value := encode(fields)) > most_bytes(decision):
        collections = (name for name in fields if isinstance(fields[name], list | dict))
        name = max(collections, key=lambda name: len(encode(fields[name])))
        whole = fields[name]
        items = list(whole.items()) if isinstance(whole, dict) else whole
        fields[name] = type(whole)(items[: len(items) // 2])
    return value
