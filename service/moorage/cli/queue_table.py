"""What `moorage get queues` prints for people."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from moorage.cli.printing import Table, warn
from moorage.replay.wording import in_order
from moorage.wire.quantity import format_amount

if TYPE_CHECKING:
    from moorage.core.views import QueueView

_AMOUNTS = ("GUARANTEE", "LIMIT", "DEMAND", "ENTITLEMENT", "USAGE")


def print_queues(queues: list[QueueView]) -> None:
    counted = {name for queue in queues for name in queue.entitlement}
    table = Table("QUEUE", "PARENT", "WEIGHT", "WAITING", "RESOURCE", *_AMOUNTS)
    table.print(row for queue in queues for row in _rows(queue, counted))
    for queue in queues:
        if queue.problem:
            warn(f"queue {queue.queue} takes no pods: {queue.problem}")


def _rows(queue: QueueView, counted: set[str]) -> Iterator[list[object]]:
    """One for each resource that is counted, or that the queue states."""
    start = [queue.queue, queue.parent or "-", queue.weight, queue.waiting]
    resources = in_order({*counted, *queue.guarantee, *queue.limit})
    if not resources:
        yield [*start, *["-"] * (1 + len(_AMOUNTS))]
    for name in resources:
        amounts = [
            queue.guarantee.get(name) or None,
            queue.limit.get(name),
            queue.demand.get(name, None if name == "pods" else 0),
            queue.entitlement.get(name, 0) if name in counted and not queue.problem else None,
            queue.usage.get(name, 0),
        ]
        yield [*start, name, *("-" if n is None else format_amount(name, n) for n in amounts)]
