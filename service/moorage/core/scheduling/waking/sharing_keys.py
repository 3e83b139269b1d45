"""What else can help a blocked unit that is queued, has a topology, or waits beside holds."""

from collections.abc import Iterator

from moorage.core.model.clock import NEVER_US
from moorage.core.model.requests import PODS
from moorage.core.nodes.info import NodeInfo
from moorage.core.placement.context import PodContext
from moorage.core.scheduling.unit import Unit
from moorage.core.scheduling.waking.wanted import Traits
from moorage.core.state.changes import (
    NODES,
    OVERDRAWN,
    SHARES,
    TOPOLOGIES,
    WakeKey,
    guarantee_wake_key,
)
from moorage.core.state.sharing.amounts import requested
from moorage.core.state.sharing.waiting import total_of


def is_sharing(unit: Unit) -> bool:
    """Whether it waits among the `Sharers`."""
    cluster = unit.reservations.cluster
    return cluster.ledger.is_used and bool(unit.leaf or cluster.config.holds.after)


def waking_keys(unit: Unit) -> Iterator[WakeKey]:
    """Each of these wakes it, whatever room there is."""
    if unit.domains:
        yield from (NODES, TOPOLOGIES)
    held = unit.on_nodes(unit.held_nodes())
    # It cannot start on its held nodes before each has room, so one that has none is enough.
    full = [n for each, n in held if any(n.room(name) < need for name, need in each.size.needs)]
    yield from full[-1:] or [node for _, node in held]
    if unit.leaf and unit.reservations.is_holder:
        yield OVERDRAWN
        if _rests_on_the_order(unit):
            yield SHARES


def limit_keys(context: PodContext) -> Iterator[WakeKey]:
    """These are notified when a queue above the pod gets a limit."""
    leaf = context.reservations.precedence.leaf(context.pod)
    return (guarantee_wake_key(queue.name) for queue in (leaf.chain if leaf else ()))


def traits_of(unit: Unit) -> Traits:
    pods = [each.pod for each in unit.members]
    # A start time that a waiting pod has already may be long past.
    run_times = [(pod.run_time_us or NEVER_US) * (pod.start_us is None) for pod in pods]
    return Traits(min(run_times), any(pod.hold for pod in pods), _is_limited(unit))


def _is_limited(unit: Unit) -> bool:
    """Evictions under a limit can also lift a filter, or let it rely on a marked victim."""
    cluster, leaf = unit.reservations.cluster, unit.leaf
    if not (leaf and leaf.limited):
        return False
    if cluster.evicting or any(each.watches for each in unit.members):
        return True
    total, held_under = (
        total_of(cluster.ledger, unit.head),
        unit.reservations.precedence.holds.held_under,
    )
    return any(
        sum([each.get(name, 0) for each in (total, queue.usage, held_under.get(queue, {}))]) > limit
        for queue in leaf.limited
        for name, limit in queue.limit.items()
    )


def _rests_on_the_order(unit: Unit) -> bool:
    """Whether it matters to a holder which other leaves' reservations come before its own."""
    cluster, leaf = unit.reservations.cluster, unit.leaf
    if leaf is None or leaf.reserved.get(PODS, 0) == len(cluster.reserved):
        return False
    if any(
        each.watches or each.pod.non_preemptible or each.pod.template.pooled
        for each in unit.members
    ):
        return True
    return any(_is_contested(each, node) for each, node in unit.on_nodes(unit.reserved_nodes()))


def _is_contested(context: PodContext, node: NodeInfo) -> bool:
    """It is not, if the node has no room for the pod now, and will have for all its holders."""
    leaf_of = context.reservations.precedence.leaf
    if all(leaf_of(pod) in (None, leaf_of(context.pod)) for pod in node.reserved.values()):
        return False
    coming, going = requested(node.reserved.values()), requested(node.evicting.values())
    rooms = [(name, amount, node.room(name)) for name, amount in context.size.needs]
    return (
        bool(context.node_filters)
        or all(room >= amount for _, amount, room in rooms)
        or any(room + going.get(name, 0) < coming.get(name, 0) for name, _, room in rooms)
    )
