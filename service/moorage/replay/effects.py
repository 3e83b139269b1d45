"""What an event did to its object, in words."""

from collections.abc import Iterator

import msgspec

from moorage.core.engine import Engine
from moorage.core.inventory import fields_of, stored_object
from moorage.core.views import PodView, pod_view
from moorage.replay.wording import taint_text
from moorage.wire import objects as wire
from moorage.wire.changes import Change, changes_between, leaves
from moorage.wire.events import EXPIRED, Event
from moorage.wire.quantity import format_amount
from moorage.wire.rules import Taint
from moorage.wire.wording import first_few

Subject = PodView | wire.AnyObject | None

_MOST_CHANGES = 6
_LONGEST_CHANGE = 160


def subject_of(engine: Engine, event: Event) -> Subject:
    """What the engine has under the name that the event gives."""
    if (written := event.object) is None:
        return None
    if isinstance(written, wire.Pod):
        return pod_view(engine, written.key)
    return stored_object(engine, written.kind, written.key)


def why(event: Event) -> str:
    return f": {event.reason}" if event.reason else ""


def node_marks(node: wire.Node) -> str:
    return ", ".join(["cordoned"] * node.spec.unschedulable + [*map(taint_text, node.spec.taints)])


def kept_node(pod: PodView | None) -> str:
    """The one that it has reserved or holds, or ""."""
    return pod.reserved_node or pod.held_node if pod else ""


def room_text(pod: PodView) -> str:
    return "reservation" if pod.reserved_node else "hold"


def how_it_went(event: Event, successor: PodView | None = None) -> str:
    if successor:
        return f"was replaced by a pod of the same name, with uid {successor.uid}"
    if event.type == "SYNC_END":
        return "was dropped, as a sync did not list it"
    if event.type == EXPIRED:
        return "was dropped, as the oldest of the finished pods that nobody had deleted"
    return f"was deleted{why(event)}"


def how_it_ended(event: Event) -> str:
    written = event.object
    phase = isinstance(written, wire.Pod) and written.status and written.status.phase
    return f"ended in phase {phase}{why(event)}"


def object_effect(event: Event, before: wire.AnyObject | None, after: wire.AnyObject | None) -> str:
    """To follow the object's name."""
    if not after:
        return how_it_went(event)
    if not before:
        marks = node_marks(after) if isinstance(after, wire.Node) else ""
        return f"was added ({marks})" if marks else "was added"
    return _told(changes_between(fields_of(before), fields_of(after))) or "changed"


def pod_effect(event: Event, before: PodView | None, after: PodView | None) -> str:
    """To follow the pod's name."""
    if not before:
        return f"arrived, already on {after.node}" if after and after.node else "arrived"
    if not (after and after.arrival == before.arrival):
        return how_it_went(event, after)
    if after.state == "finished":
        return how_it_ended(event)
    if after.node != before.node:
        if after.node:
            return f"was put on {after.node} by the orchestrator"
        return f"could not start{why(event)}"
    if before.state == "evicting" != after.state:
        return f"was not stopped after all{why(event)}"
    if before.state == "held" != after.state:
        return "joined the queue"
    old, new = (dict(leaves("", _sizes_and_names(each))) for each in (before, after))
    return _told(changes_between(old, new)) or "changed its spec or status"


def _sizes_and_names(pod: PodView) -> dict[str, object]:
    return {"labels": pod.labels, "requests": pod.requests, "gang": pod.gang, "queue": pod.queue}


def _told(changes: list[Change]) -> str:
    return first_few([text for each in changes for text in change_texts(each)], _MOST_CHANGES)


def change_texts(change: Change) -> Iterator[str]:
    """Each to follow the object's name."""
    field, before, after = change
    if field == "spec.unschedulable":
        yield "was cordoned" if after else "was uncordoned"
    elif field == "spec.taints":
        old, new = (msgspec.convert(each or (), list[Taint]) for each in (before, after))
        yield from (f"got the taint {taint_text(each)}" for each in new if each not in old)
        yield from (f"lost the taint {taint_text(each)}" for each in old if each not in new)
    elif field == "suspect":
        yield "became suspect" if after else "ceased to be suspect"
    elif field.startswith("requests."):
        name = field.removeprefix("requests.")
        old_amount, new_amount = (
            format_amount(name, each) if isinstance(each, int | float) else None
            for each in (before, after)
        )
        yield f"changed {Change(field, old_amount, new_amount)}"
    else:  # a list of images or rules would fill the screen
        yield f"changed {change if len(str(change)) <= _LONGEST_CHANGE else field}"
