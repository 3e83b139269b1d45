"""What Moorage decides. Each decision always carries every field that is not marked optional."""

import msgspec

from moorage.wire.resource_claims import AllocatedDevice
from moorage.wire.rules import NodeSelector

MAX_TEXT_BYTES = 1024
# A `preempt` has to fit in one record, so a node whose victims take more as JSON is passed over.
MAX_VICTIMS_BYTES = 512 * 1024
MAX_CLAIMS_BYTES = 512 * 1024  # the same, of the `claims` of a `bind`


class BaseDecision(msgspec.Struct, tag_field="type", rename="camel", omit_defaults=True, gc=False):
    seq: int
    event: int
    time: str


class AllocatedClaim(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    """The devices that a bind gives to a resource claim."""

    claim: str  # its name, without the namespace
    devices: tuple[AllocatedDevice, ...]
    node_selector: NodeSelector | None = None  # Optional. Absent if every node reaches them.
    uid: str = ""  # Optional. The claim's, if it has one.


class Bind(BaseDecision, tag="bind"):
    """Start the pod on the node."""

    pod: str
    uid: str
    node: str
    # Optional. Claim name to volume name, or to "" for "provision on that node".
    volumes: dict[str, str] | None = None
    queue: str = ""  # Optional. Only a queued pod has one, here and in the other decisions.
    # Optional. For each numbered resource, the devices that the pod has the whole or a share of.
    devices: dict[str, list[int]] | None = None
    # Optional. Those of the pod's resource claims that had no devices until now.
    claims: list[AllocatedClaim] | None = None


class Victim(msgspec.Struct, omit_defaults=True, gc=False):
    pod: str
    uid: str
    priority: int
    policy: str
    node: str = ""  # it need not be the preemptor's; logs of rules 1 and 2 lack it
    queue: str = ""  # Optional.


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
    queue: str = ""  # Optional.


class Hold(BaseDecision, tag="hold"):
    """The pod waits, and room on the node is kept for it as the pods there end."""

    pod: str
    uid: str
    node: str
    # Optional. It starts by then, if pods keep to their run times. Absent if one of them has none.
    until: str | None = None
    # Optional. Of the pods whose ends it waits for, the one that ends last.
    last_to_end: str = ""
    queue: str = ""  # Optional.


class Unschedulable(BaseDecision, tag="unschedulable"):
    """The pod waits. `reasons` counts the nodes that refuse it for each reason."""

    pod: str
    uid: str
    reasons: dict[str, int]
    message: str
    # Optional. The scheduler failed on this pod, and holds it until it changes or is synced.
    set_aside: bool = False
    # Optional. One of the pod's resource claims, which is unused and whose devices are in the way.
    # Clear the claim's allocation, and the pod is tried again.
    deallocate: str = ""


class Rejected(BaseDecision, tag="rejected"):
    """An event was refused; `source` says where it still lies."""

    source: str
    kind: str
    name: str
    message: str
    # Optional. The event may be valid, but the scheduler failed on it.
    set_aside: bool = False


Decision = Bind | Preempt | Hold | Unschedulable | Rejected


def is_set_aside(decision: Decision) -> bool:
    return isinstance(decision, Unschedulable | Rejected) and decision.set_aside


def clip(text: str) -> str:
    """Text that any topic and any database column will take."""
    encoded = text.replace("\0", "\\0").encode(errors="replace")
    return encoded[:MAX_TEXT_BYTES].decode(errors="ignore")
