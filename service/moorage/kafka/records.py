"""A decision as a Kafka record that the broker is sure to take."""

import msgspec

from moorage.wire.decisions import Bind, Decision, Preempt, Rejected

MAX_RECORD_BYTES = 512 * 1024  # half of a broker's default limit for a batch
# A victim that was cut would never be stopped, and a pod would start without its devices. This is
# within that limit too. It leaves room for `MAX_VICTIMS_BYTES` or `MAX_CLAIMS_BYTES`, and for the
# longest that the other fields but `volumes` can be, which is under 256 KiB.
MAX_ACTION_BYTES = 1_000_000
_CUT_LAST = ("devices", "claims")

encode = msgspec.json.Encoder().encode


def key_of(decision: Decision) -> bytes:
    return (decision.name if isinstance(decision, Rejected) else decision.pod).encode()


def most_bytes(decision: Decision) -> int:
    return MAX_ACTION_BYTES if isinstance(decision, Preempt | Bind) else MAX_RECORD_BYTES


def truncated(decision: Decision) -> bytes:
    """Halve the longest list or map until the decision fits. The log keeps all of it."""
    fields = msgspec.to_builtins(decision)
    while len(value := encode(fields)) > most_bytes(decision):
        collections = (name for name, each in fields.items() if each and type(each) in (list, dict))
        name = max(collections, key=lambda n: (n not in _CUT_LAST, len(encode(fields[n]))))
        whole = fields[name]
        items = list(whole.items()) if isinstance(whole, dict) else whole
        fields[name] = type(whole)(items[: len(items) // 2])
    return value
