"""Where a pod stands among those that share its pool, in sentences for its owner."""

from collections.abc import Iterator

import msgspec

from moorage.core.views import PodView, QueueView
from moorage.replay.history import Moment
from moorage.replay.standing import Eviction, FullStanding
from moorage.replay.wording import clock, in_order
from moorage.wire.quantity import format_amount

_QUEUES_NAMED = 5
_OUTSIDE = "no limit counts it, and no queued pod evicts it"


class Remark(msgspec.Struct):
    text: str
    others: list[str] = []  # the pods that it names
    uids: dict[str, str] = {}  # of those, where they are known
    nodes: list[str] = []  # that it names
    moment: Moment | None = None  # just after what it tells of


def remarks_on(
    pod: PodView, standing: FullStanding | None, eviction: Eviction | None = None
) -> Iterator[Remark]:
    if eviction and eviction.standing and eviction.standing.queue:
        yield _evicted(eviction, eviction.standing)
        yield from _figures(eviction.standing.queue, then=True)
    if not standing:
        return
    if standing.queue:
        yield from _figures(standing.queue)
        if pod.state != "evicting":
            yield Remark(_coverage(pod, standing))
    elif why := standing.outside_because:
        yield Remark(f"It is outside the queues, as {why}: {_OUTSIDE}.")
    if pod.state in ("waiting", "holding"):
        yield _ahead(standing)
        yield from _hold(pod, standing)
    yield from (Remark(f"Warning: {each}") for each in standing.warnings)


def _evicted(eviction: Eviction, standing: FullStanding) -> Remark:
    whose = f"of queue {eviction.queue}" if eviction.queue else "from outside the queues"
    action = "reclaimed its room" if eviction.reclaimed else "evicted it by priority"
    was = "covered" if standing.covered and not eviction.reclaimed else "borrowing"
    text = f"At seq {eviction.seq}, {eviction.preemptor} {whose} {action}. It was {was} then."
    return Remark(text, [eviction.preemptor], {eviction.preemptor: eviction.preemptor_uid})


def _figures(queue: QueueView, then: bool = False) -> Iterator[Remark]:
    uses, is_entitled = ("then used", "was entitled") if then else ("uses", "is entitled")
    for name in in_order({*queue.entitlement, *queue.limit}):
        terms = {"guarantee": queue.guarantee, "limit": queue.limit, "demand": queue.demand}
        besides = ", ".join(
            f"{term} {format_amount(name, each[name])}"
            for term, each in terms.items()
            if name in each
        )
        text = f"Queue {queue.queue} {uses} {name} {format_amount(name, queue.usage.get(name, 0))}"
        if name in queue.entitlement:
            text += f", and {is_entitled} to {format_amount(name, queue.entitlement[name])}"
        yield Remark(f"{text} ({besides})." if besides else f"{text}.")


def _coverage(pod: PodView, standing: FullStanding) -> str:
    has_room = pod.node or pod.reserved_node
    if standing.covered and has_room:
        return "It is covered by its queue's entitlement, so no other queue can take its room."
    if standing.covered and not standing.may_preempt:
        return "It would be covered, but it may not preempt, so it waits for room to come free."
    if standing.covered and not standing.reclaims:
        return "It requests no counted resource, so it cannot evict pods of other queues."
    if standing.covered:
        text = "It would be covered, and may evict other queues' borrowers"
        at = standing.reclaims_more_at
        return f"{text} after their minRuntime; the next ends at {clock(at)}." if at else f"{text}."
    if not has_room:
        return "It would be borrowing, so it cannot evict pods of other queues."
    until = standing.protected_until
    when = f", once its minRuntime is over at {clock(until)}" if until else ""
    return f"It is borrowing, so a covered pod of another queue may reclaim its room{when}."


def _ahead(standing: FullStanding) -> Remark:
    count, first = standing.ahead, standing.first_ahead
    if not count:
        return Remark("No waiting pod is ahead of it.")
    by_queue = sorted(standing.ahead_by_queue.items(), key=lambda each: (-each[1], each[0]))
    parts = [f"{n:,} of {queue}" if queue else f"{n:,} outside" for queue, n in by_queue]
    whose = _listed(parts[:_QUEUES_NAMED], len(parts))
    pods = "1 waiting pod is" if count == 1 else f"{count:,} waiting pods are"
    return Remark(f"{pods} ahead of it ({whose}): {_listed(first, count)}.", first)


def _listed(first: list[str], count: int) -> str:
    return ", ".join([*first, "…"] if count > len(first) else first)


def _hold(pod: PodView, standing: FullStanding) -> Iterator[Remark]:
    if pod.held_node and pod.held_until:
        when = f"by {clock(pod.held_until)}, if pods keep to their run times"
        yield Remark(f"With its hold, it expects to start {when}.")
    elif pod.held_node:
        yield Remark("Its hold waits for a pod that states no run time.")
    elif holder := standing.leaf_holder:
        whose = "Its queue has" if standing.queue else "The pods outside the queues have"
        yield Remark(f"{whose} one hold at a time, and {holder} has it.", [holder])
    elif standing.hold_from:
        when = f"may take a hold from {clock(standing.hold_from)},"
        if standing.hold_is_due:
            when = "has waited long enough for a hold, but takes one only"
        yield Remark(f"It {when} if it would fit once running pods have ended.")
