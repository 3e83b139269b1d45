"""A pod's story, and how the nodes stood just before its last decision."""

import difflib
from datetime import datetime
from itertools import islice, takewhile

import msgspec
from msgspec.structs import replace

from moorage.core.device_views import PodDevices, pod_devices
from moorage.core.engine import Engine
from moorage.core.views import PodView, pod_keys, pod_view
from moorage.core.waits import Waits
from moorage.log.rows import Row
from moorage.replay.history import History, Moment
from moorage.replay.node_verdicts import NodeVerdicts, verdicts_on
from moorage.replay.standing import Eviction, FullStanding, full_standing
from moorage.replay.story import Incarnation, PodFinder, PodHistoryBuilder, StoryEntry, is_reclaimed
from moorage.wire.decisions import Rejected, is_set_aside
from moorage.wire.errors import UnknownPod
from moorage.wire.events import REJECTED, UPSERTS

_LOOK_BACK_EVENTS = 50_000  # before a pod's arrival, for earlier pods of its name
_BACKWARD_ROWS = 256
_MOST_COMPARED = 500  # names, for a likely slip: difflib is slow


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
        pod = await _last_seen(history, finder, at, uid, _similar(engine, key))

    incarnations = await _incarnations(history, finder, pod, history.end if to_the_end else at)
    incarnation = next(each for each in reversed(incarnations) if each.arrival <= pod.arrival)
    if not is_there:
        pod = replace(pod, state="gone", node=incarnation.node)
        pod.reserved_node, pod.held_node, pod.held_until = "", "", None
        pod.devices = pod.claims = None
    earlier_pods = [_earlier_pod(each) for each in incarnations if each is not incarnation]
    return PodReport(
        pod=pod,
        story=incarnation.entries,
        decided=await _last_verdicts(history, key, incarnation, at),
        now=now,
        standing=standing,
        eviction=await _last_eviction(history, key, incarnation, at),
        devices=devices,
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


async def _last_eviction(
    history: History, key: str, incarnation: Incarnation, at: Moment
) -> Eviction | None:
    """None if the pod has been spared since, or has left that node in another way."""
    kinds = ("evicted", "spared", "failed", "moved")
    entries = [each for each in incarnation.entries if each.type in kinds and each.moment <= at]
    if not entries or entries[-1].type != "evicted":
        return None
    # A sync repeats a preemption, and by then the victim is marked.
    entry = list(takewhile(lambda each: each.type == "evicted", reversed(entries)))[-1]
    before, decision, victim = next(e for e in incarnation.evictions if e[1].seq == entry.seq)
    return Eviction(
        seq=entry.seq,
        time=entry.time,
        preemptor=decision.pod,
        queue=decision.queue,
        reclaimed=is_reclaimed(victim, decision),
        standing=full_standing(await history.state_at(before), key) if victim.queue else None,
    )


async def _incarnations(
    history: History, finder: PodFinder, pod: PodView, through: Moment
) -> list[Incarnation]:
    first = await history.log.cycle_with(pod.arrival - _LOOK_BACK_EVENTS)
    after = max(Moment(first - 1), history.start)
    is_older = history.base and pod.arrival <= history.base.position
    engine = await history.take_state_at(after) if is_older else Engine()
    builder = PodHistoryBuilder(finder, engine, after)
    async for row in history.rows(after.cycle, through.cycle, "reading its story"):
        builder.read(row, through.steps_in(row.cycle))
    return builder.incarnations


async def _last_seen(
    history: History, finder: PodFinder, at: Moment, uid: str | None, similar: list[str]
) -> PodView:
    """Search backward for a pod that is gone."""
    start, rejections = history.start.cycle, list[Rejected]()
    for last in range(at.cycle, start, -_BACKWARD_ROWS):
        history.progress("looking for the pod", (at.cycle - last) / (at.cycle - start))
        page = history.log.rows(max(start, last - _BACKWARD_ROWS), last)
        for row in reversed([row async for row in page if finder.may_be_in(row)]):
            for moment in reversed(_moments_present(row, finder, uid, rejections)):
                if moment <= at and (pod := pod_view(await history.state_at(moment), finder.key)):
                    return pod
    pod = pod_view(await history.state_at(history.start), finder.key)
    if pod and uid in (None, pod.uid):
        return pod

    subject = finder.key if uid is None else f'{finder.key} with uid "{uid}"'
    if rejections:
        rejection = max(rejections, key=lambda each: each.seq)
        raise UnknownPod(f"pod {subject} was rejected ({rejection.source}): {rejection.message}")
    advice = f"did you mean {' or '.join(similar)}?" if similar else "`moorage get pods` lists them"
    scope = " by then" if at < history.end else ""
    if history.base:
        scope += " since it was pruned"
    raise UnknownPod(f"the log has no pod {subject}{scope}; {advice}")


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
    others = [each for each in islice(pod_keys(engine), _MOST_COMPARED) if each != key]
    return elsewhere[:3] or difflib.get_close_matches(key, others, 1, 0.9)


def _earlier_pod(incarnation: Incarnation) -> EarlierPod:
    arrival = next(entry for entry in incarnation.entries if entry.type == "arrived")
    last_seq = incarnation.decisions[-1][1].seq if incarnation.decisions else 0
    return EarlierPod(incarnation.uid, arrival.time, last_seq, arrival.moment)
