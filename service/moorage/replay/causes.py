"""Why a pod fared as it did, in sentences for whoever is on call."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from msgspec.structs import astuple

from moorage.core.engine import Engine
from moorage.core.victim_views import RunnerUp, runner_up, victim_choice
from moorage.core.views import PodView
from moorage.log.rows import Row
from moorage.replay.enabling import what_let_it_bind
from moorage.replay.history import History, Moment
from moorage.replay.remarks import Remark
from moorage.replay.story import Incarnation, StoryEntry
from moorage.replay.wording import at_time, clock, sentence
from moorage.wire.config import Config
from moorage.wire.decisions import Bind, Preempt, Victim
from moorage.wire.fields import stated
from moorage.wire.settings import changed_settings
from moorage.wire.wording import first_few, length

_MOST_NAMED = 4
_MOST_SETTINGS = 20
_UNTIL_THEN = " It counts nowhere until that node is added, and is not placed again."
_NOT_BEHIND = " The leader was not behind, so look at the producer's clock, or at Kafka."
_ENDS = ("finished", "gone")
_IDLE = timedelta(seconds=5)  # between two cycles of one leader; one that is behind makes more


class Cause(Remark, kw_only=True):
    type: str


def its_end(incarnation: Incarnation, at: Moment, missing_node: str) -> Iterator[Cause]:
    """`missing_node` is the one that the pod is bound to, if that is not in the pool."""
    entries = [each for each in incarnation.entries if each.moment <= at]
    kinds = ("nodeDeleted", "nodeAdded", "moved", "failed")
    lost = next((each for each in reversed(entries) if each.type in kinds), None)
    if lost and lost.type == "nodeDeleted":
        text = sentence(lost.time, f"it {lost.text}") + (_UNTIL_THEN if missing_node else "")
        yield Cause(text, nodes=lost.nodes, moment=lost.moment, type="nodeDeleted")
    elif missing_node:
        text = f"Its node {missing_node} is not in the pool.{_UNTIL_THEN}"
        yield Cause(text, nodes=[missing_node], type="nodeDeleted")
    ends = [each for each in entries if each.type in _ENDS]
    # The deletion of a pod that had finished is only tidying up, unless it says why.
    for end in ends[:1] + [each for each in ends[1:] if each.reason]:
        text = sentence(end.time, f"it {end.text}")
        yield Cause(text, end.others, end.uids, moment=end.moment, type="ended")


async def its_delays(
    history: History, pod: PodView, incarnation: Incarnation, at: Moment
) -> list[Cause]:
    causes = [await _time_in_kafka(history, incarnation.arrived.moment, "Its first event")]
    binds = [(m, each) for m, each in incarnation.decisions if isinstance(each, Bind) and m < at]
    if binds and (found := await what_let_it_bind(history, pod, *binds[-1])) and found.moment:
        when = at_time(stated((await history.row(found.moment.cycle)).time))
        found.text = f"What let it bind{when}: {found.text}."
        causes.append(Cause(*astuple(found), type="enabled"))
        causes.append(await _time_in_kafka(history, found.moment, "That event"))
    return [each for each in causes if each]


async def _time_in_kafka(history: History, moment: Moment, subject: str) -> Cause | None:
    if moment <= history.start:
        return None
    row = await history.row(moment.cycle)
    entry = row.decode()
    produced = entry.produced_at(moment.steps) if moment.steps <= len(entry.cycle.events) else None
    if not produced:
        return None
    took = length((row.time - produced).total_seconds())
    text = f"{subject} was produced at {clock(produced)}, and lay in Kafka for {took}."
    return Cause(text + await _why_late(history, row, produced), moment=moment, type="kafka")


async def _why_late(history: History, row: Row, produced: datetime) -> str:
    previous = await history.log.row(row.cycle - 1)
    is_same_leader = previous and previous.epoch == row.epoch
    if previous and is_same_leader and (row.time - previous.time > _IDLE or _kept_up(previous)):
        return _NOT_BEHIND
    takeover = await history.row(await history.log.first_cycle_of_epoch(row.epoch))
    if takeover.time <= produced:
        return " The leader was working off a backlog."
    if takeover.cycle <= history.start.cycle:  # how it came to lead was pruned
        return ""
    if not (last := await history.log.row(takeover.cycle - 1)):
        return f" The service was down: its first leader started at {clock(takeover.time)}."
    if last.time - produced > _IDLE and _kept_up(last):
        return _NOT_BEHIND
    return (
        f" The service was down: it stopped some time after {clock(last.time)}, and a leader took "
        f"over at {clock(takeover.time)}."
    )


def _kept_up(row: Row) -> bool:
    entry = row.decode()
    return bool(entry.cycle.events and not entry.produced)


async def config_changes(history: History, logged: list[tuple[Row, Config]]) -> list[StoryEntry]:
    """A leader logs its configuration whether or not that is new."""
    entries, previous = [], None
    for row, config in logged:
        if previous is None and row.cycle > 1:
            previous = (await history.state_at(Moment(row.cycle - 1))).config
        if previous and (changes := changed_settings(previous, config)):
            settings = first_few(list(map(str, changes)), _MOST_SETTINGS)
            text, time = f"saw the configuration change: {settings}", stated(row.time)
            position, moment = row.position - len(row.decode().cycle.events), Moment(row.cycle, 0)
            entries.append(
                StoryEntry("configured", text, time, position, 0, moment, reason=settings)
            )
        previous = config
    return entries


def its_configuration(
    incarnation: Incarnation, changes: list[StoryEntry], at: Moment
) -> Iterator[Cause]:
    """The latest change that any decision about the pod was made under."""
    decided = [each[0] for each in incarnation.decisions if each[0] < at]
    decided += [each[0] for each in incarnation.evictions if each[0] < at]
    if decided and (earlier := [each for each in changes if each.moment <= max(decided)]):
        change = earlier[-1]
        text = f"Before its last decision, the configuration changed{at_time(change.time)}"
        yield Cause(f"{text}: {change.reason}.", moment=change.moment, type="configured")


async def its_preemption(
    history: History,
    key: str,
    incarnation: Incarnation,
    eviction: tuple[Moment, Preempt, Victim] | None,
    at: Moment,
) -> list[Cause]:
    """Why it was the victim, or else why its own victims were those of that node."""
    own = [(m, each) for m, each in incarnation.decisions if isinstance(each, Preempt) and m < at]
    if not (found := eviction[:2] if eviction else own[-1] if own else None):
        return []
    before, decision = found
    engine, causes = await history.state_at(before), list[Cause]()
    if eviction:
        has_ended = any(e.type in _ENDS and e.moment <= at for e in incarnation.entries)
        causes += _as_victim(engine, decision, eviction[2], has_ended)
    if decision.victims and (other := runner_up(engine, decision)):
        causes.append(_other_node(decision, other))
    for each in causes:
        each.moment = before
    return causes


def _as_victim(engine: Engine, decision: Preempt, victim: Victim, has_ended: bool) -> list[Cause]:
    """The cause of a pod's end names the preemptor already."""
    texts, choice = [] if has_ended else [f"It was named a victim of {decision.pod}."], None
    if victim.node not in ("", decision.node):
        texts += [f"{decision.pod} needed {decision.node}; it went with its gang, or for a limit."]
    elif (choice := victim_choice(engine, decision, victim.pod)).in_the_way:
        refusals = "; ".join(choice.in_the_way)
        texts += [f"While it stayed, no eviction could let {decision.pod} in: {refusals}."]
    uids = {decision.pod: decision.uid}
    causes = [Cause(text, [decision.pod], uids, [decision.node], type="victim") for text in texts]
    return causes + [_spared(*each) for each in choice.spared.items()] if choice else causes


def _spared(reason: str, uids: dict[str, str]) -> Cause:
    named = [*uids][:_MOST_NAMED]
    more = f" and {len(uids) - len(named):,} more" if len(uids) > len(named) else ""
    text = f"Its neighbour{'s' * (len(uids) > 1)} {', '.join(named)}{more} stayed, as"
    text += " each" if len(uids) > 1 else " that"
    return Cause(f"{text} {reason}.", named, {key: uids[key] for key in named}, type="victim")


def _other_node(decision: Preempt, other: RunnerUp) -> Cause:
    if not other.node:
        text = f"No eviction on another node would have made room for {decision.pod}."
        return Cause(text, [decision.pod], {decision.pod: decision.uid}, type="runnerUp")
    named = [*other.victims][:_MOST_NAMED]
    victims = f" ({first_few([*other.victims], _MOST_NAMED)})" if named else ""
    text = f"The next best node to evict from was {other.node}{victims}, but {other.because}."
    return Cause(text, named, {k: other.victims[k] for k in named}, [other.node], type="runnerUp")
