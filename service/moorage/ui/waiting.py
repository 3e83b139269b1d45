"""The pods that are on no node, grouped by cause."""

from datetime import datetime
from itertools import chain

import msgspec

from moorage.core.engine import Engine
from moorage.core.load_views import held_pods
from moorage.core.views import GangView, gang_view, pod_view
from moorage.core.waits import Wait, Waits

_UNTRIED = Wait("Not tried yet", "the scheduler is still at work at this moment")


class Waiter(msgspec.Struct):
    pod: str
    message: str
    since: datetime | None
    queue: str
    node: str  # that it holds or has reserved


class WaitingGroup(msgspec.Struct, rename="camel"):
    """The first few pods are named, in the order of their turns."""

    cause: str
    is_counted: bool  # among the waiting, as pods that are untried or in no queue are not
    count: int = 0
    gang: GangView | None = None
    pods: list[Waiter] = []


def waiting_groups(engine: Engine, untried: set[str], listed: int) -> list[WaitingGroup]:
    """The largest first."""
    groups: dict[str, WaitingGroup] = {}
    waits, held = Waits(engine), dict.fromkeys(held_pods(engine))
    for key, found in chain(waits.of_queue(), ((key, waits.of(key)) for key in held)):
        wait = _UNTRIED if key in untried else found
        if not (group := groups.get(wait.cause)):
            is_counted = key not in untried and key not in held
            group = groups[wait.cause] = WaitingGroup(wait.cause, is_counted)
        group.count += 1
        if group.count <= listed and (pod := pod_view(engine, key)):
            node = pod.reserved_node or pod.held_node
            group.pods.append(Waiter(key, wait.message, pod.queued, pod.queue, node))
            if group.count == 1 and pod.gang and wait.cause == f"Gang {pod.gang}":
                group.gang = gang_view(engine, pod.gang)
    return sorted(groups.values(), key=lambda each: (not each.is_counted, -each.count))
