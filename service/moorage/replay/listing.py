"""What `get` lists: the objects and decisions that meet some conditions."""

from collections.abc import AsyncIterator
from typing import NamedTuple

from moorage.core.device_views import (
    ClaimView,
    NodeDevices,
    PoolResourceView,
    claim_views,
    pool_resource_views,
)
from moorage.core.engine import Engine
from moorage.core.model.selectors import Selector
from moorage.core.views import (
    NodesView,
    NodeView,
    PodView,
    QueueView,
    pod_view,
    pod_views,
    queue_views,
)
from moorage.core.waits import Waits
from moorage.log.replica import Replica
from moorage.replay.history import History, Moment, Playhead
from moorage.replay.when import When
from moorage.wire.decisions import Decision, Preempt, Rejected

_BATCH = 1000


class Filter(NamedTuple):
    at: Moment
    selector: Selector | None = None
    node: str | None = None
    since: When | None = None
    types: frozenset[str] = frozenset()  # of events; all if empty
    kinds: frozenset[str] = frozenset()  # of objects, likewise


async def list_pods(history: History, wanted: Filter) -> list[PodView]:
    """By name. `since` keeps those that arrived or were bound since then."""
    engine = await history.state_at(wanted.at)
    pods = [pod for pod in pod_views(engine, wanted.node) if _selects(wanted, pod.labels)]
    if wanted.since is not None:
        row = await history.log.row((await history.before(wanted.since)).cycle)
        position, seq = (row.position, row.seq) if row else (0, 0)
        if isinstance(wanted.since, int):
            seq = max(wanted.since - 1, 0)
        pods = [pod for pod in pods if pod.arrival > position or pod.bind_seq > seq]
    waits = Waits(engine)
    for pod in pods:
        if not pod.node and pod.state != "finished":
            pod.reason = waits.of(pod.pod).message
    return sorted(pods, key=lambda pod: pod.pod)


async def list_nodes(history: History, wanted: Filter) -> list[NodeView]:
    engine = await history.state_at(wanted.at)
    named = (each for each in NodesView(engine) if wanted.node in (None, each.node))
    nodes, devices = [each for each in named if _selects(wanted, each.labels)], NodeDevices(engine)
    for node in nodes:
        node.devices = devices.of(node.node)
    return sorted(nodes, key=lambda node: node.node)


async def list_queues(history: History, wanted: Filter) -> list[QueueView]:
    return queue_views(await history.state_at(wanted.at))


async def list_claims(history: History, wanted: Filter) -> list[ClaimView]:
    return claim_views(await history.state_at(wanted.at))


async def list_pool_resources(history: History, wanted: Filter) -> list[PoolResourceView]:
    return pool_resource_views(await history.state_at(wanted.at))


async def list_decisions(history: History, wanted: Filter) -> AsyncIterator[list[Decision]]:
    """In batches. A selector reads the labels that the decision's pod had at the time."""
    after, at = await history.before(wanted.since), wanted.at
    first_seq = wanted.since if isinstance(wanted.since, int) else 0
    playhead, batch = None, []
    if wanted.selector:  # only this needs the state
        playhead = Playhead(Replica(await history.take_state_at(after), after.cycle))
    async for row in history.rows(after.cycle, at.cycle, "reading"):
        cycle = playhead.enter(row) if playhead else row.decode().cycle
        found = [
            each
            for each in at.decisions_in(row.cycle, cycle)
            if each.seq >= first_seq and (wanted.node is None or concerns_node(each, wanted.node))
        ]
        if playhead:
            playhead.play()
            found = [each for each in found if _is_about(wanted, playhead.engine, each)]
        batch += found
        if len(batch) >= _BATCH or (batch and row.cycle == at.cycle):
            yield batch
            batch = []


def _selects(wanted: Filter, labels: dict[str, str]) -> bool:
    return wanted.selector is None or wanted.selector.matches(labels)


def concerns_node(decision: Decision, node: str) -> bool:
    victims = decision.victims if isinstance(decision, Preempt) else ()
    # A victim in an older log names no node, and is on its preemptor's.
    return getattr(decision, "node", None) == node or any(
        each.node == node for each in victims if each.node
    )


def _is_about(wanted: Filter, engine: Engine, decision: Decision) -> bool:
    pod = None if isinstance(decision, Rejected) else pod_view(engine, decision.pod)
    return pod is not None and _selects(wanted, pod.labels)
