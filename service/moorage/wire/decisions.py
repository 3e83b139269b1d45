"""What Moorage decides. Each decision always carries every field that is not marked optional."""

import msgspec

MAX_TEXT_BYTES = 1024


class BaseDecision(msgspec.Struct, tag_field="type", rename="camel", omit_defaults=True, gc=False):
    seq: int
    event: int
    time: str


class Bind(BaseDecision, tag="bind"):
    """Start the pod on the node."""

    pod: str
    uid: str
    node: str
    # Optional. Claim name to volume name, or to "" for "provision on that node".
    volumes: dict[str, str] | None = None


class Victim(msgspec.Struct, gc=False):
    pod: str
    uid: str
    priority: int
    policy: str


class Preempt(BaseDecision, tag="preempt"):
    """Stop the victims; the pod's bind follows once they are gone."""

    pod: str
    uid: str
    node: str
    victims: list[Victim]
    priority: int
    policy: str
    broken_budgets: list[str]
    critical_override: bool
    message: str
    # Optional. The pool has `budgets: strict`, so a victim that a budget protects has to stay.
    strict_budgets: bool = False


class Unschedulable(BaseDecision, tag="unschedulable"):
    """The pod waits. `reasons` counts the nodes that refuse it for each reason."""

    pod: str
    uid: str
    reasons: dict[str, int]
    message: str
    # Optional. The scheduler failed on this pod, and holds it until it changes or is synced.
    set_aside: bool = False


class Rejected(BaseDecision, tag="rejected"):
    """An event was refused; `source` says where it still lies."""

    source: str
    kind: str
    name: str
    message: str
    # Optional. The event may be valid, but the scheduler failed on it.
    set_aside: bool = False


Decision = Bind | Preempt | Unschedulable | Rejected


def is_set_aside(decision: Decision) -> bool:
    return isinstance(decision, Unschedulable | Rejected) and decision.set_aside


def clip(text: str) -> str:
    """Text that any topic and any database column will take."""
    encoded = text.replace("\0", "\\0").encode(errors="replace")
    return encoded[:MAX_TEXT_BYTES].decode(errors="ignore")
