"""The cluster at one moment, cut down to what the page draws."""

from collections import Counter
from datetime import datetime

import msgspec

from moorage.core.device_views import pool_resource_views
from moorage.core.engine import Engine
from moorage.core.views import (
    GangView,
    NodesView,
    NodeView,
    Usage,
    gang_views,
    nodes_in_preemption,
    usage_of,
)
from moorage.core.waits import Waits
from moorage.replay.history import History, Moment
from moorage.wire.decisions import Decision
from moorage.wire.fields import stated

MOST_GROUPS = 24  # a label with more values than this is no way to arrange the map
LISTED = 50
_RECENT_ROWS = 1024


class WaitingGroup(msgspec.Struct):
    """The pods that wait for one cause; the first few are named."""

    cause: str
    count: int = 0
    pods: list[tuple[str, str]] = []  # with the message


class Scene(msgspec.Struct, rename="camel"):
    moment: Moment
    seq: int
    time: datetime | None
    usage: Usage
    pool_resources: list[tuple[str, int, int]]  # each with its use and its capacity
    nodes: list[NodeView]
    group_labels: list[str]
    preempting: set[str]  # nodes
    waiting_groups: list[WaitingGroup]
    gangs: list[GangView]  # those with members that wait
    decisions: list[Decision]  # the latest first


async def scene_at(history: History, moment: Moment) -> Scene:
    decisions = await _latest_decisions(history, moment)
    engine = await history.state_at(moment)
    nodes = list(NodesView(engine))
    labels = _group_labels(nodes)
    for node in nodes:
        node.labels = {key: node.labels[key] for key in labels if key in node.labels}
    gangs = [each for each in gang_views(engine) if each.waiting]
    return Scene(
        moment=moment,
        seq=engine.seq,
        time=stated(engine.time),
        usage=usage_of(engine),
        pool_resources=[(v.resource, v.used, v.capacity) for v in pool_resource_views(engine)],
        nodes=nodes,
        group_labels=labels,
        preempting=nodes_in_preemption(engine),
        waiting_groups=_waiting_groups(engine),
        gangs=gangs[:LISTED],
        decisions=decisions,
    )


def _group_labels(nodes: list[NodeView]) -> list[str]:
    pairs = {pair for node in nodes for pair in node.labels.items()}
    values = Counter(key for key, _ in pairs)
    few = [key for key, count in values.items() if count <= min(MOST_GROUPS, len(nodes) - 1)]
    return sorted(few)[:LISTED]


def _waiting_groups(engine: Engine) -> list[WaitingGroup]:
    groups: dict[str, WaitingGroup] = {}
    for key, wait in Waits(engine).of_queue():
        group = groups.setdefault(wait.cause, WaitingGroup(wait.cause))
        group.count += 1
        if group.count <= LISTED:
            group.pods.append((key, wait.message))
    return sorted(groups.values(), key=lambda each: -each.count)


async def _latest_decisions(history: History, moment: Moment) -> list[Decision]:
    if moment <= history.start:
        return []
    # The cycle before has all that may be missing if the moment is early in its own.
    earlier = await history.log.row(moment.cycle - 1)
    first = await history.log.cycle_of((earlier.seq if earlier else 0) - LISTED + 1)
    after = max(history.start.cycle, first - 1, moment.cycle - _RECENT_ROWS)
    made: list[Decision] = []
    async for row in history.log.rows(after, moment.cycle):
        made += moment.decisions_in(row.cycle, row.decode().cycle)
    return made[::-1][:LISTED]
