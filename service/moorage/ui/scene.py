"""The cluster at one moment, cut down to what the page draws."""

from collections import Counter
from datetime import datetime

import msgspec

from moorage.core.device_views import (
    ClaimView,
    NodeDevices,
    PoolResourceView,
    claim_views,
    pool_resource_views,
)
from moorage.core.engine import Engine
from moorage.core.load_views import Load, PoolLoad, QueueLoads, nodes_with_holds, untried_pods
from moorage.core.views import (
    NodesView,
    NodeView,
    QueueView,
    nodes_in_preemption,
    pod_view,
    queue_views,
)
from moorage.replay.history import History, Moment
from moorage.replay.pitfalls import pitfalls
from moorage.ui.moments import label_of
from moorage.ui.waiting import WaitingGroup, waiting_groups
from moorage.wire.decisions import Decision, Rejected
from moorage.wire.fields import stated

MOST_GROUPS = 24  # a label with more values than this is no way to arrange the map
MOST_CARDS = 24  # more nodes than this are drawn as squares, without their devices
_RECENT_ROWS = 1024


class DeviceCount(msgspec.Struct):
    """The devices of one numbered resource or driver."""

    free: int = 0
    shared: int = 0  # partly free
    full: int = 0
    unusable: int = 0


class Scene(msgspec.Struct, rename="camel"):
    moment: Moment
    label: str
    seq: int
    first_seq: int
    last_seq: int
    time: datetime | None
    loads: dict[str, Load]
    nodes: list[NodeView]
    as_cards: bool
    group_labels: list[str]
    preempting: set[str]  # nodes
    holding: set[str]  # nodes on which a pod has a hold
    waiting_groups: list[WaitingGroup]
    queues: list[QueueView]
    queue_loads: dict[str, dict[str, Load]]
    warnings: list[str]
    devices: dict[str, DeviceCount]
    claims: list[ClaimView]  # those without devices first
    claim_count: int
    pool_resources: list[PoolResourceView]
    decisions: list[Decision]  # the latest first
    outlived: list[int]  # the seqs of those whose pod has gone since, or has been replaced


async def scene_at(history: History, moment: Moment, listed: int) -> Scene:
    """`listed` is how long each list may be."""
    moment, label = await label_of(history, moment)
    decisions = await _latest_decisions(history, moment, listed)
    is_at_rest = await _is_at_rest(history, moment)
    engine = await history.state_at(moment)
    nodes = list(NodesView(engine))
    labels = _group_labels(nodes)
    for node in nodes:
        node.labels = {key: node.labels[key] for key in labels if key in node.labels}
    queue_loads: dict[str, dict[str, Load]] = {}
    for queue, name, load in QueueLoads(engine).read():
        queue_loads.setdefault(queue, {})[name] = load
    claims = sorted(claim_views(engine), key=lambda each: each.state == "allocated")
    return Scene(
        moment=moment,
        label=label,
        seq=engine.seq,
        first_seq=history.base.seq if history.base else 0,
        last_seq=history.head.seq if history.head else 0,
        time=stated(engine.time),
        loads=PoolLoad(engine).read(),
        nodes=nodes,
        as_cards=len(nodes) <= MOST_CARDS,
        group_labels=labels,
        preempting=nodes_in_preemption(engine),
        holding=nodes_with_holds(engine),
        waiting_groups=waiting_groups(
            engine, set() if is_at_rest else untried_pods(engine), listed
        ),
        queues=queue_views(engine),
        queue_loads=queue_loads,
        warnings=[each.text for each in pitfalls(engine)],
        devices=_count_devices(engine, nodes),
        claims=claims[:listed],
        claim_count=len(claims),
        pool_resources=pool_resource_views(engine),
        decisions=decisions,
        outlived=[each.seq for each in decisions if _is_outlived(engine, each)],
    )


def _group_labels(nodes: list[NodeView]) -> list[str]:
    pairs = {pair for node in nodes for pair in node.labels.items()}
    values = Counter(key for key, _ in pairs)
    return sorted(key for key, n in values.items() if n <= min(MOST_GROUPS, len(nodes) - 1))


def _count_devices(engine: Engine, nodes: list[NodeView]) -> dict[str, DeviceCount]:
    """Nodes that are drawn as cards also keep their own."""
    devices, counts = NodeDevices(engine), dict[str, DeviceCount]()
    for node in nodes:
        own = devices.of(node.node)
        node.devices = own if len(nodes) <= MOST_CARDS else None
        for each in own:
            count = counts.get(each.resource) or counts.setdefault(each.resource, DeviceCount())
            if each.unusable:
                count.unusable += 1
            elif each.used >= 1:
                count.full += 1
            elif each.used:
                count.shared += 1
            else:
                count.free += 1
    return counts


def _is_outlived(engine: Engine, decision: Decision) -> bool:
    pod = None if isinstance(decision, Rejected) else pod_view(engine, decision.pod)
    return pod is None or pod.arrival > decision.event


async def _is_at_rest(history: History, moment: Moment) -> bool:
    """Whether the scheduler had done all that it could, or time went on before it had."""
    if moment <= history.start:
        return True
    if moment != Moment(moment.cycle):
        return False
    row, later = await history.row(moment.cycle), await history.log.row(moment.cycle + 1)
    return not row.decode().cycle.full or bool(later and later.time > row.time)


async def _latest_decisions(history: History, moment: Moment, listed: int) -> list[Decision]:
    if moment <= history.start:
        return []
    log, row = history.log, await history.row(moment.cycle)
    made = moment.decisions_in(row.cycle, row.decode().cycle)[::-1]
    earlier = await log.row(moment.cycle - 1)
    seq, first_seq = earlier.seq if earlier else 0, history.base.seq if history.base else 0
    # Each step goes straight to the cycle of the decision before, however far back that lies.
    while len(made) < listed and seq > first_seq:
        last = await log.cycle_of(seq)
        first = max(
            await log.cycle_of(max(seq - listed + len(made), first_seq) + 1), last - _RECENT_ROWS
        )
        found = [d async for each in log.rows(first - 1, last) for d in each.decisions()]
        made += found[::-1]
        seq -= len(found)
    return made[:listed]
