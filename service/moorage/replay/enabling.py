"""The change that let a waiting pod bind.

When a cycle ends at rest, no waiting pod fits. So the change lies between the last such cycle and
the bind, and is found by asking after each step there whether the pod fits where it went.
"""

from msgspec.structs import replace

from moorage.core.views import PodView, pod_view
from moorage.core.waits import fits_on, is_kept_off
from moorage.replay.effects import Subject, object_effect, pod_effect, subject_of, why
from moorage.replay.history import History, Moment, Step
from moorage.replay.remarks import Remark
from moorage.wire import objects as wire
from moorage.wire.decisions import Bind, Hold, Preempt, Unschedulable
from moorage.wire.events import Event

_MOST_STEPS = 20_000  # to look back, if no cycle in so many came to rest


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
    engine = await history.state_at(rest)
    fitted, found = not engine.is_syncing and fits_on(engine, pod.pod, nodes), None
    moment = rest
    async for step in history.steps(rest, before, "looking for the cause"):
        engine, item = step.engine, step.item
        was = _subject(step)
        was_kept_off, config = is_kept_off(engine, pod.pod, bind.node), engine.config
        step.take()
        if fitted and pod.gang and isinstance(item, Bind) and _is_of(was, pod.gang):
            continue  # its gang is starting, and the members may follow each other in any order
        fits = not engine.is_syncing and fits_on(engine, pod.pod, nodes)
        if fits and not fitted:
            if item:
                found = _told(step, was, pod.pod)
            elif config != engine.config:
                found = Remark("the configuration changed")
            elif was_kept_off:
                found = Remark(f"its back-off from {bind.node} ran out", nodes=[bind.node])
            else:
                found = Remark("time moved on, and a hold, a sync or a queue's share ran out")
            moment = step.moment
        fitted = fits
    return replace(found, moment=moment) if found and fitted else None


async def _last_rest(history: History, cycle: int) -> Moment:
    steps = 0
    while (cycle := cycle - 1) > history.start.cycle:
        earlier = (await history.row(cycle)).decode().cycle
        steps += len(earlier.events) + len(earlier.decisions) + 1
        if not earlier.full or steps > _MOST_STEPS:
            break
    return Moment(cycle)


def _subject(step: Step) -> Subject:
    if isinstance(step.item, Event):
        return subject_of(step.engine, step.item)
    if isinstance(step.item, Bind | Preempt | Hold | Unschedulable):
        return pod_view(step.engine, step.item.pod)
    return None


def _is_of(subject: Subject, gang: str) -> bool:
    return isinstance(subject, PodView) and subject.gang == gang


def _told(step: Step, before: Subject, key: str) -> Remark | None:
    item, after = step.item, _subject(step)
    was, now = (each if isinstance(each, PodView) else None for each in (before, after))
    if not (pod := was or now):
        return _told_of_object(item, before, after) if isinstance(item, Event) else None
    if isinstance(item, Event):
        text = pod_effect(item, was, now)
    elif isinstance(item, Bind):
        text = f"was bound to {item.node}"
    elif isinstance(item, Preempt | Hold):
        text = f"{'took a hold on' if isinstance(item, Hold) else 'reserved'} {item.node}"
    else:
        text = f"gave up its room on {pod.reserved_node or pod.held_node}"
    node = was.node if was else ""
    if pod.pod == key:  # if it has just failed to start elsewhere, it did not wait
        return None if node else Remark(f"it {text}")
    where = f", on {node}," if node else ""
    nodes = {node, now.node if now else ""} - {""}
    return Remark(f"{pod.pod}{where} {text}", [pod.pod], {pod.pod: pod.uid}, sorted(nodes))


def _told_of_object(event: Event, before: Subject, after: Subject) -> Remark:
    if (written := event.object) is None:
        how = "ended" if event.type == "SYNC_END" else f"was aborted{why(event)}"
        return Remark(f"the sync {how}")
    old, new = (None if isinstance(each, PodView) else each for each in (before, after))
    text = f"{written.kind} {written.key} {object_effect(event, old, new)}"
    return Remark(text, nodes=[written.key] if isinstance(written, wire.Node) else [])
