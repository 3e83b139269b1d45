"""The change that let a waiting pod bind.

When a cycle ends at rest, no waiting pod fits. So the change lies between the last such cycle and
the bind, and is found by asking after each step there whether the pod fits where it went.
"""

from collections.abc import Collection
from datetime import timedelta

from moorage.core.inventory import pods_on
from moorage.core.views import PodView, pod_view, stats_of
from moorage.core.waits import fits_on, is_kept_off
from moorage.replay.effects import (
    Subject,
    kept_node,
    object_effect,
    pod_effect,
    room_text,
    subject_of,
    why,
)
from moorage.replay.history import History, Moment, Step
from moorage.replay.remarks import Remark
from moorage.wire import objects as wire
from moorage.wire.decisions import Bind, Hold, Preempt, Unschedulable
from moorage.wire.events import SYNC_CLOSES, Event
from moorage.wire.wording import first_few

_MOST_STEPS = 20_000  # to look back, if no cycle in so many came to rest
_MOST_NAMED = 3


async def what_let_it_bind(
    history: History, pod: PodView, before: Moment, bind: Bind
) -> Remark | None:
    """The text is a phrase. None if the pod only waited for its turn."""
    rest = await _last_rest(history, before.cycle)
    row = await history.log.row(rest.cycle)
    if not row or pod.arrival > row.position:
        return None
    nodes = {pod.pod: bind.node}
    if pod.gang:
        made = (await history.row(before.cycle)).decisions()
        nodes |= {each.pod: each.node for each in made if isinstance(each, Bind)}
    rest = await _before_any_sync(history, rest)
    fitted, found = fits_on(await history.state_at(rest), pod.pod, nodes), None
    async for step in history.steps(rest, before, "looking for the cause"):
        engine, was = step.engine, _subject(step)
        was_kept_off, config = is_kept_off(engine, pod.pod, bind.node), engine.config
        was_syncing = engine.is_syncing
        there = pods_on(engine, bind.node) if _closes_sync(step) else []
        step.take()
        if fitted and pod.gang and isinstance(step.item, Bind) and _is_of(was, pod.gang):
            continue  # its gang is starting, and the members may follow each other in any order
        fits = fits_on(engine, pod.pod, nodes)
        if not fits:
            found = None
        elif was_syncing and not engine.is_syncing and not (fitted and found):
            dropped = [key for key in there if not (fitted or pod_view(engine, key))]
            found = _sync_closed(step, dropped, bind.node)
        elif not fitted and step.item:
            if (found := _told(step, was, pod.pod, set(nodes.values()))) and was_syncing:
                found.text += ", during a sync"
        elif not fitted and config != engine.config:
            found = Remark("the configuration changed")
        elif not fitted and was_kept_off:
            found = Remark(f"its back-off from {bind.node} ran out", nodes=[bind.node])
        elif not fitted:
            found = Remark("time moved on, which ended a hold or changed a queue's share")
        if found and not found.moment:
            found.moment = step.moment
        fitted = fits
    return found


async def _last_rest(history: History, cycle: int) -> Moment:
    steps = 0
    while (cycle := cycle - 1) > history.start.cycle:
        earlier = (await history.row(cycle)).decode().cycle
        steps += len(earlier.events) + len(earlier.decisions) + 1
        if not earlier.full or steps > _MOST_STEPS:
            break
    return Moment(cycle)


async def _before_any_sync(history: History, rest: Moment) -> Moment:
    """Nothing is scheduled in a sync, so a cycle that ends in one has not come to rest."""
    engine = await history.state_at(rest)
    if not (since := engine.is_syncing and stats_of(engine).sync_open_since):
        return rest
    began = Moment(await history.log.cycle_at(since - timedelta(microseconds=1)))
    return max(began, await history.moved(rest, -_MOST_STEPS))


def _subject(step: Step) -> Subject:
    if isinstance(step.item, Event):
        return subject_of(step.engine, step.item)
    if isinstance(step.item, Bind | Preempt | Hold | Unschedulable):
        return pod_view(step.engine, step.item.pod)
    return None


def _is_of(subject: Subject, gang: str) -> bool:
    return isinstance(subject, PodView) and subject.gang == gang


def _closes_sync(step: Step) -> bool:
    return isinstance(step.item, Event) and step.item.type in SYNC_CLOSES


def _sync_closed(step: Step, dropped: list[str], node: str) -> Remark:
    event = step.item if isinstance(step.item, Event) else Event("SYNC_ABORT")
    text = "a sync ended" if event.type == "SYNC_END" else f"a sync was aborted{why(event)}"
    if not dropped:
        return Remark(text)
    text += f" without listing {first_few(dropped, _MOST_NAMED)}, on {node}"
    return Remark(text, dropped[:_MOST_NAMED], nodes=[node])


def _told(step: Step, before: Subject, key: str, nodes: Collection[str]) -> Remark | None:
    """`nodes` are those that the pod and its gang went to."""
    item, after = step.item, _subject(step)
    was, now = (each if isinstance(each, PodView) else None for each in (before, after))
    if not (pod := was or now):
        if not (isinstance(item, Event) and (written := item.object)):
            return None
        old, new = (None if isinstance(each, PodView) else each for each in (before, after))
        text = f"{written.kind} {written.key} {object_effect(item, old, new)}"
        return Remark(text, nodes=[written.key] if isinstance(written, wire.Node) else [])
    node, kept = was.node if was else "", kept_node(was)
    # It did not wait if it fitted as it came, or as soon as it had failed to start elsewhere.
    if pod.pod == key and (node or not was):
        return None
    if isinstance(item, Event):
        text = pod_effect(item, was, now)
    elif isinstance(item, Bind | Preempt | Hold) and (kept == item.node or kept not in nodes):
        text = _done(item)
    else:
        text, kept = f"gave up its {room_text(pod)} on {kept}", ""
    if pod.pod == key:
        return Remark(f"it {text}")
    where = f", on {node}," if node else f", with a {room_text(pod)} on {kept}," if kept else ""
    named = {node, kept_node(was), now.node if now else ""} - {""}
    return Remark(f"{pod.pod}{where} {text}", [pod.pod], {pod.pod: pod.uid}, sorted(named))


def _done(decision: Bind | Preempt | Hold) -> str:
    if isinstance(decision, Bind):
        return f"was bound to {decision.node}"
    return f"{'took a hold on' if isinstance(decision, Hold) else 'reserved'} {decision.node}"
