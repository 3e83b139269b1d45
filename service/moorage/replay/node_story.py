"""What happened to a node, and to the pods on it.

Its own events are found in the whole log, by its name. Which pods came and went takes the state of
the whole cluster, so by default that is told only for the latest stretch of the log.
"""

from collections.abc import AsyncIterator, Iterator

import msgspec

from moorage.core.device_views import NodeDevices
from moorage.core.engine import Engine
from moorage.core.inventory import node_object
from moorage.core.views import NodesView, NodeView, PodView, node_objects, pod_views
from moorage.replay.effects import object_effect, why
from moorage.replay.excerpt import cycle_to_read, events_to_apply, needle, rejections_in
from moorage.replay.history import History, Moment
from moorage.replay.node_pods import naming, pods_story
from moorage.replay.remarks import Remark
from moorage.replay.story import StoryEntry
from moorage.replay.when import When
from moorage.replay.wording import at_time, likely_slip, sentence
from moorage.wire import objects as wire
from moorage.wire.errors import MoorageError
from moorage.wire.events import Event
from moorage.wire.fields import stated
from moorage.wire.wording import counted, first_few

STRETCH_EVENTS = 50_000
MOST_ENTRIES = 40  # each of its own, of failures and of other pods', unless a start is given
_MOST_NAMED = 5
_OWN = ("added", "changed", "deleted", "rejected", "suspect", "cleared")


class NodeReport(msgspec.Struct, rename="camel"):
    name: str
    node: NodeView | None  # None while it is not in the pool
    pods: list[PodView]  # those that are on it, have reserved it or hold it
    remarks: list[Remark]
    story: list[StoryEntry]
    left_out: int  # entries of the story, as it was too long
    pods_after: int  # the story has the pods' comings and goings after this event; 0 for all


async def explain_node(
    history: History, name: str, at: Moment, since: When | None = None, *, to_the_end: bool = False
) -> NodeReport:
    """`to_the_end` tells its story past that moment."""
    first, through = await history.before(since), history.end if to_the_end else at
    own = [each async for each in _own_story(history, name, first, through)]
    so_far = [each for each in own if each.moment <= at]
    last = next((each for each in reversed(so_far) if each.type in ("added", "deleted")), None)
    middle = last.moment if last and last.type == "deleted" else at
    end = through
    if since is None:
        first = await history.moved(middle, -STRETCH_EVENTS)
        end = min(await history.moved(middle, STRETCH_EVENTS), through)
    # Within the stretch, it is known which reports of a failure came late or twice.
    story = [each for each in own if each.type != "failed" or not first < each.moment <= end]
    story += [each async for each in pods_story(history, name, first, end)]
    story.sort(key=_in_order)

    engine = await history.state_at(at)
    node = next((each for each in NodesView(engine) if each.node == name), None)
    pods = [each for each in pod_views(engine, name) if each.state != "finished"]
    if node:
        node.devices = NodeDevices(engine).of(name)
    elif not (story or pods):
        scope = history.scope_of(at) if since is None else " between --since and --at"
        raise MoorageError(f"the log has no node {name}{scope}; {_advice(engine, name)}")
    remarks = list(_remarks(node, pods, [each for each in story if each.moment <= at]))
    if since is not None:
        return NodeReport(name, node, pods, remarks, story, left_out=0, pods_after=0)
    kept = _shortened(story, at)
    row = await history.log.row(first.cycle) if first > history.start else None
    left_out = len(story) - len(kept)
    return NodeReport(name, node, pods, remarks, kept, left_out, row.position if row else 0)


async def _own_story(
    history: History, name: str, after: Moment, through: Moment
) -> AsyncIterator[StoryEntry]:
    engine, named = await history.take_state_at(after), needle("name", name)
    # A pod's events name its node too, and most rows have one of those.
    failing = needle("nodeName", name), b'"BIND_FAILED"'

    def concerns(event: Event) -> bool:
        if isinstance(event.object, wire.Pod):
            return event.type == "BIND_FAILED" and event.object.spec.node_name == name
        return isinstance(event.object, wire.Node) and event.object.key == name

    def entry(kind: str, text: str, moment: Moment, position: int) -> StoryEntry:
        return StoryEntry(kind, text, stated(engine.time), position, 0, moment)

    if after == history.start and node_object(engine, name):
        text = "was already there where the log begins; the rest was pruned"
        yield entry("added", text, history.start, engine.position)
    async for row in history.rows(after.cycle, through.cycle, "reading its story"):
        if not (cycle := cycle_to_read(engine, row, [named], failing)):
            continue
        steps, rejections = through.steps_in(row.cycle), rejections_in(cycle)
        for event, moment, position in events_to_apply(engine, row, cycle, steps, concerns):
            if isinstance(pod := event.object, wire.Pod):
                text = f"{pod.key} was reported not to have started{why(event)}"
                yield naming(entry("failed", text, moment, position), pod.key, pod.metadata.uid)
                continue
            was = node_object(engine, name)
            engine.apply(event, position)
            now = node_object(engine, name)
            if was != now:
                kind = "changed" if was and now else "added" if now else "deleted"
                found = entry(kind, object_effect(event, was, now), moment, position)
                yield msgspec.structs.replace(found, reason=event.reason)
            rejection = rejections.get(position)
            if rejection and (rejection.kind, rejection.name) == ("Node", name):
                text = f"had an event rejected ({rejection.source}): {rejection.message}"
                yield entry("rejected", text, moment, position)


def _shortened(story: list[StoryEntry], at: Moment) -> list[StoryEntry]:
    """The entries nearest to the moment. Pods that come and go do not crowd out the rest."""
    by_sort: dict[object, list[StoryEntry]] = {}
    for each in story:
        by_sort.setdefault((each.type in _OWN, each.type == "failed"), []).append(each)
    kept = []
    for alike in by_sort.values():
        kept += [each for each in alike if each.moment <= at][-MOST_ENTRIES:]
        kept += [each for each in alike if each.moment > at][:MOST_ENTRIES]
    return sorted(kept, key=_in_order)


def _in_order(entry: StoryEntry) -> tuple[Moment, bool]:
    return entry.moment, entry.type == "suspect"  # which follows from the failure at that moment


def _remarks(
    node: NodeView | None, pods: list[PodView], story: list[StoryEntry]
) -> Iterator[Remark]:
    def last(kind: str) -> StoryEntry | None:
        return next((each for each in reversed(story) if each.type == kind), None)

    if not node:
        if deleted := last("deleted"):
            yield Remark(sentence(deleted.time, f"it {deleted.text}"), moment=deleted.moment)
        else:
            yield Remark("It was not there where this story begins, and was not added since.")
        if bound := {each.pod: each.uid for each in pods if each.node}:
            names = first_few([*bound], _MOST_NAMED)
            text = f"Still bound to it, and counted nowhere until it is added: {names}."
            yield Remark(text, [*bound][:_MOST_NAMED], bound)
    elif node.suspect:
        yield Remark("Pods have lately failed to start on it, so it is only a last resort.")
    if failure := last("failed"):
        count = counted(sum(each.type == "failed" for each in story), "failed start")
        text = f"{count}; the last{at_time(failure.time)}: {failure.text}."
        yield Remark(text, failure.others, failure.uids, moment=failure.moment)


def _advice(engine: Engine, name: str) -> str:
    similar = likely_slip(name, (each.key for each in node_objects(engine)), 0.8)
    return f"did you mean {similar[0]}?" if similar else "`moorage get nodes` lists them"
