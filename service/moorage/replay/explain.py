"""A pod's story, and how the nodes stood just before its last decision."""

from datetime import datetime
from itertools import takewhile
from operator import attrgetter

import msgspec
from msgspec.structs import replace

from moorage.core.asks import asks_of
from moorage.core.device_views import PodDevices, pod_devices
from moorage.core.engine import Engine
from moorage.core.inventory import node_object
from moorage.core.views import PodView, pod_keys, pod_view
from moorage.core.waits import Waits
from moorage.log.rows import Row
from moorage.replay.causes import (
    Cause,
    config_changes,
    its_configuration,
    its_delays,
    its_end,
    its_preemption,
)
from moorage.replay.history import History, Moment
from moorage.replay.node_verdicts import NodeVerdicts, verdicts_on
from moorage.replay.standing import Eviction, FullStanding, full_standing
from moorage.replay.story import Incarnation, PodFinder, PodHistoryBuilder, StoryEntry, is_reclaimed
from moorage.replay.wording import likely_slip
from moorage.wire.decisions import Preempt, Rejected, Victim, is_set_aside
from moorage.wire.errors import UnknownPod
from moorage.wire.events import REJECTED, UPSERTS
from moorage.wire.fields import stated

_LOOK_BACK_EVENTS = 50_000  # before a pod's arrival, for earlier pods of its name
_BACKWARD_ROWS = 256


class EarlierPod(msgspec.Struct, rename="camel"):
    uid: str
    arrived: datetime | None
    last_seq: int  # of its last decision, or 0
    moment: Moment  # just after its arrival


class PodReport(msgspec.Struct, rename="camel"):
    pod: PodView
    story: list[StoryEntry]
    decided: NodeVerdicts | None  # just before its last decision
    now: NodeVerdicts | None  # for a pod that is not where a bind in the log put it
    standing: FullStanding | None  # if the pool is shared, and the pod is still in it
    eviction: Eviction | None  # if it is, or went as, a victim
    devices: PodDevices | None  # if it has or asks for any, or for a pool resource
    asks: list[str]  # what its selector, affinities and spreading ask for
    causes: list[Cause]
    earlier_pods: list[EarlierPod] = msgspec.field(name="namesakes")


async def explain(
    history: History, key: str, at: Moment, uid: str | None = None, *, to_the_end: bool = False
) -> PodReport:
    """About the latest pod of that name by `at`. `to_the_end` tells its story past that moment."""
    finder, engine, now = PodFinder(key), await history.state_at(at), None
    pod = pod_view(engine, key)
    is_there = pod is not None and uid in (None, pod.uid)
    standing = full_standing(engine, key) if is_there else None
    devices = pod_devices(engine, key) if is_there else None
    if pod and is_there:
        has_bind = pod.bind_seq > (history.base.seq if history.base else 0)
        if pod.state != "finished" and not has_bind:
            now = verdicts_on(engine, pod)
            pod.reason = "" if pod.node else Waits(engine).of(key).message
    else:
        pod, engine = await _last_seen(history, finder, at, uid, _similar(engine, key))
    asks = asks_of(engine, key)
    lacks_node = is_there and pod.state != "finished" and not node_object(engine, pod.node)

    builder = await _read_story(history, finder, pod, history.end if to_the_end else at)
    incarnations = builder.incarnations
    incarnation = next(each for each in reversed(incarnations) if each.arrival <= pod.arrival)
    await _confirm_node_entries(history, incarnation)
    configured = await config_changes(history, builder.configs)
    _add_config_changes(incarnation, configured)
    causes = [
        *its_end(incarnation, at, pod.node if lacks_node else ""),
        *await its_delays(history, pod, incarnation, at),
        *its_configuration(incarnation, configured, at),
    ]
    decided = await _last_verdicts(history, key, incarnation, at)
    eviction = _last_eviction(incarnation, at)
    causes += await its_preemption(history, key, incarnation, eviction, at)
    if not is_there:
        pod = replace(pod, state="gone", node=incarnation.node)
        pod.reserved_node, pod.held_node, pod.held_until = "", "", None
        pod.devices = pod.claims = None
    earlier_pods = [_earlier_pod(each) for each in incarnations if each is not incarnation]
    return PodReport(
        pod=pod,
        story=incarnation.entries,
        decided=decided,
        now=now,
        standing=standing,
        eviction=await _eviction(history, key, *eviction) if eviction else None,
        devices=devices,
        asks=asks,
        causes=causes,
        earlier_pods=earlier_pods,
    )


async def _last_verdicts(
    history: History, key: str, incarnation: Incarnation, at: Moment
) -> NodeVerdicts | None:
    for before, decision in reversed(incarnation.decisions):
        if before < at:
            if is_set_aside(decision):  # the core failed on this pod, and would fail again
                return None
            engine = await history.state_at(before)
            return verdicts_on(engine, pod, decision) if (pod := pod_view(engine, key)) else None
    return None


def _last_eviction(incarnation: Incarnation, at: Moment) -> tuple[Moment, Preempt, Victim] | None:
    """None if the pod has been spared since, or has left that node in another way."""
    kinds = ("evicted", "spared", "failed", "moved")
    entries = [each for each in incarnation.entries if each.type in kinds and each.moment <= at]
    if not entries or entries[-1].type != "evicted":
        return None
    # A sync repeats a preemption, and by then the victim is marked.
    entry = list(takewhile(lambda each: each.type == "evicted", reversed(entries)))[-1]
    return next(each for each in incarnation.evictions if each[1].seq == entry.seq)


async def _eviction(
    history: History, key: str, before: Moment, decision: Preempt, victim: Victim
) -> Eviction:
    engine = await history.state_at(before)
    return Eviction(
        seq=decision.seq,
        time=stated(engine.time),
        preemptor=decision.pod,
        preemptor_uid=decision.uid,
        queue=decision.queue,
        reclaimed=is_reclaimed(victim, decision),
        standing=full_standing(engine, key) if victim.queue else None,
    )


async def _read_story(
    history: History, finder: PodFinder, pod: PodView, through: Moment
) -> PodHistoryBuilder:
    first = await history.log.cycle_with(pod.arrival - _LOOK_BACK_EVENTS)
    after = max(Moment(first - 1), history.start)
    is_older = history.base and pod.arrival <= history.base.position
    engine = await history.take_state_at(after) if is_older else Engine()
    builder = PodHistoryBuilder(finder, engine, after)
    async for row in history.rows(after.cycle, through.cycle, "reading its story"):
        builder.read(row, through.steps_in(row.cycle))
    return builder


async def _confirm_node_entries(history: History, incarnation: Incarnation) -> None:
    """The story was told without the node's earlier events, so it may have lost none.

    If the first loss of a node is real, the story has known that node rightly since.
    """
    is_real: dict[str, bool] = {}
    kept = []
    for entry in incarnation.entries:
        if entry.type in ("nodeDeleted", "nodeAdded"):
            [name], (cycle, steps) = entry.nodes, entry.moment
            if not is_real.get(name):
                was = node_object(await history.state_at(Moment(cycle, steps - 1)), name)
                now = node_object(await history.state_at(entry.moment), name)
                is_real[name] = (was is None) != (now is None)
            if not is_real[name]:
                continue
        kept.append(entry)
    incarnation.entries = kept


def _add_config_changes(incarnation: Incarnation, changes: list[StoryEntry]) -> None:
    """Those of the pod's lifetime."""
    entries = incarnation.entries
    ends = (each.moment for each in entries if each.type in ("finished", "gone"))
    first, end = incarnation.arrived.moment, next(ends, None)
    entries += [e for e in changes if first < e.moment and (end is None or e.moment < end)]
    entries.sort(key=attrgetter("moment"))


async def _last_seen(
    history: History, finder: PodFinder, at: Moment, uid: str | None, similar: list[str]
) -> tuple[PodView, Engine]:
    """Search backward for a pod that is gone, and for a state that has it."""
    start, rejections = history.start.cycle, list[Rejected]()
    for last in range(at.cycle, start, -_BACKWARD_ROWS):
        history.progress("looking for the pod", (at.cycle - last) / (at.cycle - start))
        page = history.log.rows(max(start, last - _BACKWARD_ROWS), last)
        for row in reversed([row async for row in page if row.may_have(finder.needles)]):
            for moment in reversed(_moments_present(row, finder, uid, rejections)):
                if moment <= at:
                    engine = await history.state_at(moment)
                    if pod := pod_view(engine, finder.key):
                        return pod, engine
    engine = await history.state_at(history.start)
    if (pod := pod_view(engine, finder.key)) and uid in (None, pod.uid):
        return pod, engine

    subject = finder.key if uid is None else f'{finder.key} with uid "{uid}"'
    if rejections:
        rejection = max(rejections, key=lambda each: each.seq)
        raise UnknownPod(f"pod {subject} was rejected ({rejection.source}): {rejection.message}")
    advice = f"did you mean {' or '.join(similar)}?" if similar else "`moorage get pods` lists them"
    raise UnknownPod(f"the log has no pod {subject}{history.scope_of(at)}; {advice}")


def _moments_present(
    row: Row, finder: PodFinder, uid: str | None, rejections: list[Rejected]
) -> list[Moment]:
    """The moments in a cycle at which the pod surely exists. Adds its rejections to the list."""
    cycle, steps = row.decode().cycle, []
    for step, event in enumerate(cycle.events, 1):
        written = finder.written_in(event)
        if not written or uid not in (None, written.metadata.uid):
            continue
        if event.type in UPSERTS or (event.type == REJECTED and written.spec.node_name):
            steps.append(step)
    for step, decision in enumerate(cycle.decisions, len(cycle.events)):
        if (named := finder.uid_in(decision)) is not None and uid in (None, named):
            steps.append(step)  # just before it, where its verdicts are wanted too
        elif isinstance(decision, Rejected) and (decision.kind, decision.name) == (
            "Pod",
            finder.key,
        ):
            rejections.append(decision)
    return [Moment(row.cycle, step) for step in steps]


def _similar(engine: Engine, key: str) -> list[str]:
    name = "/" + key.partition("/")[2]
    elsewhere = [each for each in pod_keys(engine) if each.endswith(name) and each != key]
    return elsewhere[:3] or likely_slip(key, (e for e in pod_keys(engine) if e != key), 0.9)


def _earlier_pod(incarnation: Incarnation) -> EarlierPod:
    arrival = incarnation.arrived
    last_seq = incarnation.decisions[-1][1].seq if incarnation.decisions else 0
    return EarlierPod(incarnation.uid, arrival.time, last_seq, arrival.moment)
