"""The part of a node's story that takes the state of the whole pool: its pods, and suspicion."""

from collections.abc import AsyncIterator, Iterator

from msgspec.structs import replace

from moorage.core.inventory import is_suspect
from moorage.core.views import PodView, pod_view, pod_views
from moorage.replay.effects import kept_node, pod_effect, room_text
from moorage.replay.history import History, Moment, Step
from moorage.replay.listing import concerns_node
from moorage.replay.story import StoryEntry
from moorage.wire import objects as wire
from moorage.wire.decisions import Bind, Hold, Preempt, Rejected
from moorage.wire.events import Event
from moorage.wire.fields import stated
from moorage.wire.wording import first_few

_MOST_NAMED = 5


async def pods_story(
    history: History, name: str, after: Moment, through: Moment
) -> AsyncIterator[StoryEntry]:
    engine = await history.state_at(after)
    # Those that are on the node, have reserved it or hold it.
    here, was_suspect = {each.pod for each in pod_views(engine, name)}, is_suspect(engine, name)
    async for step in history.steps(after, through, "following its pods"):
        engine, keys = step.engine, _pods_touched(step, name, here)
        if step.item and not keys:
            continue
        before = [pod_view(engine, key) for key in keys]
        step.take()
        for key, old in zip(keys, before, strict=True):
            new = pod_view(engine, key)
            (here.add if new and name in (new.node, kept_node(new)) else here.discard)(key)
            for entry in _entries(step, name, old, new):
                yield entry
        if was_suspect != is_suspect(engine, name):
            was_suspect = not was_suspect
            text = "became suspect" if was_suspect else "ceased to be suspect"
            yield _entry(step, "suspect" if was_suspect else "cleared", text)


def _pods_touched(step: Step, name: str, here: set[str]) -> list[str]:
    item = step.item
    if isinstance(item, Event):
        if isinstance(pod := item.object, wire.Pod):
            return [pod.key] if pod.key in here or pod.spec.node_name == name else []
        return sorted(here) if item.type == "SYNC_END" else []
    if item is None or isinstance(item, Rejected):
        return []
    return [item.pod] if item.pod in here or concerns_node(item, name) else []


def _entries(
    step: Step, name: str, before: PodView | None, after: PodView | None
) -> Iterator[StoryEntry]:
    item, is_same = step.item, before and after and before.arrival == after.arrival

    def entry(kind: str, pod: PodView, text: str) -> StoryEntry:
        return naming(_entry(step, kind, f"{pod.pod} {text}"), pod.pod, pod.uid)

    def is_on(pod: PodView | None) -> bool:
        return pod is not None and pod.node == name and pod.state != "finished"

    stays = is_same and is_on(before) and is_on(after)
    keeps_room = is_same and after and name in (after.node, kept_node(after))
    if before and kept_node(before) == name and not keeps_room:
        how = f": it {pod_effect(item, before, after)}" if isinstance(item, Event) else ""
        yield entry("released", before, f"gave up its {room_text(before)} here{how}")
    if isinstance(item, Event):
        if before and is_on(before) and not stays:
            is_back = is_same and after and after.state in ("waiting", "held")
            yield entry("failed" if is_back else "left", before, pod_effect(item, before, after))
        elif before and after and stays and before.state == "evicting" != after.state:
            yield entry("spared", before, pod_effect(item, before, after))
        if after and is_on(after) and not stays:
            yield entry("arrived", after, "was put here by the orchestrator")
    elif after and isinstance(item, Bind | Hold | Preempt) and concerns_node(item, name):
        if isinstance(item, Preempt):
            yield _preemption(step, item, name)
        elif isinstance(item, Hold):
            yield entry("holding", after, "took a hold here")
        elif not stays:  # or else a sync has had it said again
            yield entry("bound", after, "was bound here")


def _preemption(step: Step, decision: Preempt, name: str) -> StoryEntry:
    uids = {v.pod: v.uid for v in decision.victims if (v.node or decision.node) == name}
    where = "room here" if decision.node == name else decision.node
    victims = f", preempting {first_few([*uids], _MOST_NAMED)}" if uids else ""
    entry = _entry(step, "preempted", f"{decision.pod} reserved {where}{victims}")
    entry.uids = {decision.pod: decision.uid, **uids}
    entry.others = list(entry.uids)[: _MOST_NAMED + 1]
    return entry


def _entry(step: Step, kind: str, text: str) -> StoryEntry:
    engine, item = step.engine, step.item
    entry = StoryEntry(kind, text, stated(engine.time), engine.position, 0, step.moment)
    if isinstance(item, Event):
        entry.reason = item.reason
    elif item:
        entry.seq = item.seq
    return entry


def naming(entry: StoryEntry, key: str, uid: str) -> StoryEntry:
    return replace(entry, others=[key], uids={key: uid})
