"""A pod's story, and how the nodes stood just before its last decision."""

import difflib
from datetime import datetime
from itertools import islice

import msgspec
from msgspec.structs import replace

from moorage.core.engine import Engine
from moorage.core.inspection import PodView, Waits, pod_keys, pod_view
from moorage.log.rows import Row
from moorage.replay.history import History, Moment
from moorage.replay.judgement import Judgement, judge
from moorage.replay.story import Beat, Chronicler, Life, Name
from moorage.wire.decisions import Rejected, is_set_aside
from moorage.wire.errors import UnknownPod
from moorage.wire.events import REJECTED, UPSERTS

_LOOK_BACK_EVENTS = 50_000  # before a pod's arrival, for earlier pods of its name
_BACKWARD_ROWS = 256
_MOST_COMPARED = 500  # names, for a likely slip: difflib is slow


class Namesake(msgspec.Struct, rename="camel"):
    uid: str
    arrived: datetime | None
    last_seq: int  # of its last decision, or 0
    moment: Moment  # just after its arrival


class Account(msgspec.Struct, rename="camel"):
    pod: PodView
    story: list[Beat]
    decided: Judgement | None  # just before its last decision
    now: Judgement | None  # for a pod that is not where a bind in the log put it
    namesakes: list[Namesake]


def key_of(name: str) -> str:
    return name if "/" in name else f"default/{name}"


async def explain(
    history: History, key: str, at: Moment, uid: str | None = None, *, to_the_end: bool = False
) -> Account:
    """About the latest pod of that name by `at`. `to_the_end` tells its story past that moment."""
    name, engine, now = Name(key), await history.state_at(at), None
    pod = pod_view(engine, key)
    is_there = pod is not None and uid in (None, pod.uid)
    if pod and is_there:
        has_bind = pod.bind_seq > (history.base.seq if history.base else 0)
        if pod.state != "finished" and not has_bind:
            now = judge(engine, pod)
            pod.reason = "" if pod.node else Waits(engine).of(key).message
    else:
        pod = await _last_seen(history, name, at, uid, _similar(engine, key))

    lives = await _lives(history, name, pod, history.end if to_the_end else at)
    life = next(each for each in reversed(lives) if each.arrival <= pod.arrival)
    if not is_there:
        pod = replace(pod, state="gone", node=life.node, reserved_node="")
    namesakes = [_namesake(each) for each in lives if each is not life]
    return Account(pod, life.beats, await _judge_last(history, key, life, at), now, namesakes)


async def _judge_last(history: History, key: str, life: Life, at: Moment) -> Judgement | None:
    for before, decision in reversed(life.decisions):
        if before < at:
            if is_set_aside(decision):  # judging it is what failed
                return None
            engine = await history.state_at(before)
            return judge(engine, pod, decision) if (pod := pod_view(engine, key)) else None
    return None


async def _lives(history: History, name: Name, pod: PodView, through: Moment) -> list[Life]:
    first = await history.log.cycle_with(pod.arrival - _LOOK_BACK_EVENTS)
    after = max(Moment(first - 1), history.start)
    is_older = history.base and pod.arrival <= history.base.position
    engine = await history.take_state_at(after) if is_older else Engine()
    chronicler = Chronicler(name, engine, after)
    async for row in history.rows(after.cycle, through.cycle, "reading its story"):
        chronicler.read(row, through.steps_in(row.cycle))
    return chronicler.lives


async def _last_seen(
    history: History, name: Name, at: Moment, uid: str | None, similar: list[str]
) -> PodView:
    """Search backward for a pod that is gone."""
    start, rejections = history.start.cycle, list[Rejected]()
    for last in range(at.cycle, start, -_BACKWARD_ROWS):
        history.progress("looking for the pod", (at.cycle - last) / (at.cycle - start))
        page = history.log.rows(max(start, last - _BACKWARD_ROWS), last)
        for row in reversed([row async for row in page if name.may_be_in(row)]):
            for moment in reversed(_sightings(row, name, uid, rejections)):
                if moment <= at and (pod := pod_view(await history.state_at(moment), name.key)):
                    return pod
    pod = pod_view(await history.state_at(history.start), name.key)
    if pod and uid in (None, pod.uid):
        return pod

    subject = name.key if uid is None else f'{name.key} with uid "{uid}"'
    if rejections:
        rejection = max(rejections, key=lambda each: each.seq)
        raise UnknownPod(f"pod {subject} was rejected ({rejection.source}): {rejection.message}")
    advice = f"did you mean {' or '.join(similar)}?" if similar else "`moorage get pods` lists them"
    scope = " by then" * (at < history.end) + " since it was pruned" * bool(history.base)
    raise UnknownPod(f"the log has no pod {subject}{scope}; {advice}")


def _sightings(row: Row, name: Name, uid: str | None, rejections: list[Rejected]) -> list[Moment]:
    """The moments in a cycle at which the pod surely exists. Adds its rejections to the list."""
    cycle, steps = row.decode().cycle, []
    for step, event in enumerate(cycle.events, 1):
        written = name.written_in(event)
        if not written or uid not in (None, written.metadata.uid):
            continue
        if event.type in UPSERTS or (event.type == REJECTED and written.spec.node_name):
            steps.append(step)
    for step, decision in enumerate(cycle.decisions, len(cycle.events)):
        if (named := name.uid_in(decision)) is not None and uid in (None, named):
            steps.append(step)  # just before it, where its verdicts are wanted too
        elif isinstance(decision, Rejected) and (decision.kind, decision.name) == ("Pod", name.key):
            rejections.append(decision)
    return [Moment(row.cycle, step) for step in steps]


def _similar(engine: Engine, key: str) -> list[str]:
    name = "/" + key.partition("/")[2]
    elsewhere = [each for each in pod_keys(engine) if each.endswith(name) and each != key]
    others = [each for each in islice(pod_keys(engine), _MOST_COMPARED) if each != key]
    return elsewhere[:3] or difflib.get_close_matches(key, others, 1, 0.9)


def _namesake(life: Life) -> Namesake:
    arrival = next(beat for beat in life.beats if beat.type == "arrived")
    last_seq = life.decisions[-1][1].seq if life.decisions else 0
    return Namesake(life.uid, arrival.time, last_seq, arrival.moment)
