"""Read-only views of an engine, as plain data."""

from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from moorage.core.engine import Engine
from moorage.core.model.clock import time_at
from moorage.core.model.requests import PODS
from moorage.core.model.resource_kinds import in_devices
from moorage.core.nodes.resource import Resource
from moorage.core.pods.pod import Pod
from moorage.core.state.cluster import Cluster
from moorage.wire.devices import DeviceNumbers
from moorage.wire.objects import Node
from moorage.wire.resource_claims import AllocatedDevice
from moorage.wire.rules import Taint

# `held` is on no node and in no queue: gated, being deleted, set aside, or another scheduler's.
State = Literal["waiting", "preempting", "holding", "bound", "evicting", "finished", "held", "gone"]
# In millicores for cpu, and in whole units for the rest. Only a share of a device is a fraction.
Amounts = dict[str, float]


class View(msgspec.Struct, rename="camel", gc=False):
    pass


class PodView(View):
    pod: str
    uid: str
    state: State
    node: str
    reserved_node: str
    priority: int
    policy: str
    gang: str
    labels: dict[str, str]
    requests: Amounts
    arrival: int  # the log position of its first event
    queued: datetime | None  # when it arrived or last began to wait, if the log had times by then
    bind_seq: int  # of the bind that put it where it is, or 0
    reason: str = ""  # why it is on no node, where that was asked for
    queue: str = ""  # its leaf, unless it is outside or in no queue
    held_node: str = ""
    held_until: datetime | None = None
    nominated_node: str = ""
    devices: DeviceNumbers | None = None  # of the numbered resources, while it is on a node
    claims: dict[str, tuple[AllocatedDevice, ...]] | None = None  # by name; not from `view_of`


class QueueView(View):
    queue: str
    parent: str | None
    weight: int
    waiting: int  # the pods in it and below it
    guarantee: Amounts
    limit: Amounts
    demand: Amounts
    entitlement: Amounts  # rounded down, in the counted resources
    usage: Amounts
    problem: str  # why it is cut off from the top, or ""


class DeviceView(View):
    resource: str  # or, of a ResourceSlice's device, the driver
    device: int | str  # its number, or its name in the slice
    used: float
    pods: Amounts  # how much of it each has
    claim: str = ""
    unusable: bool = False  # the node lacks the number, or the device needs an unsupported feature


class NodeView(View):
    node: str
    labels: dict[str, str]
    taints: tuple[Taint, ...]
    cordoned: bool
    suspect: bool
    allocatable: Amounts
    requested: Amounts
    devices: list[DeviceView] | None = None  # where they were asked for


class GangView(View):
    gang: str
    minimum: int | None  # None while its PodGroup is unknown
    bound: int
    waiting: int
    succeeded: int
    lost: int  # bound, but being deleted or on a node that is not known


class Usage(View):
    nodes: int
    nodes_in_use: int
    waiting: int
    requested: Amounts
    allocatable: Amounts
    allocatable_in_use: Amounts  # of the nodes that have a pod


class Stats(msgspec.Struct):
    nodes: int
    suspect_nodes: int
    pods: int
    waiting: int
    oldest_waiting: datetime | None
    oldest_reservation: datetime | None
    sync_open_since: datetime | None
    sync_id: str
    ignored: int
    cache_reused: int  # answers brought up to date row by row
    cache_computed: int  # answers worked out for every node


class Summary(msgspec.Struct):
    nodes: int
    bound: int
    waiting: list[str]
    non_preemptible: list[str]  # of the bound pods
    is_syncing: bool
    without_profile: Counter[str]  # the pods on no node, by a schedulerName that no profile has


# Outside the core, a pod's record is good only for `view_of`.
PodRecord = Pod


def view_of(pod: PodRecord, queue: str = "") -> PodView:
    template = pod.template
    requests: Amounts = dict(template.requests.amounts)
    del requests[PODS]
    if template.devices:  # the record outlives any change to what is numbered
        requests |= {name: in_devices(amount) for name, amount in template.devices.items()}
    until_us = pod.hold.until_us if pod.hold else None
    return PodView(
        pod=pod.key,
        uid=pod.uid,
        state=_state(pod),
        node=pod.node,
        reserved_node=pod.reservation.node if pod.reservation else "",
        priority=pod.priority,
        policy=pod.policy,
        gang=pod.gang,
        labels=pod.labels,
        requests=requests,
        arrival=pod.arrival,
        queued=time_at(pod.since_us) if pod.since_us else None,
        bind_seq=pod.bind_seq if pod.bind_stands else 0,
        queue=queue,
        held_node=pod.hold.node if pod.hold else "",
        held_until=time_at(until_us) if until_us is not None else None,
        nominated_node=pod.nominated_node,
        devices=pod.devices,
    )


def _state(pod: Pod) -> State:
    if pod.finished:
        return "finished"
    if pod.node:
        return "evicting" if pod.evicting else "bound"
    if pod.waiting:
        return "preempting" if pod.reservation else "holding" if pod.hold else "waiting"
    return "held"


def pod_view(engine: Engine, key: str) -> PodView | None:
    pod = engine.machine.cluster.pods.get(key)
    return _whole_view(engine, pod) if pod else None


def _whole_view(engine: Engine, pod: Pod) -> PodView:
    view = view_of(pod, _leaf_name(engine, pod))
    if pod.resource_claims and not pod.finished:
        cluster, names = engine.machine.cluster, [each.claim for each in pod.resource_claims]
        view.claims = {n: devices_of_claim(cluster, pod.claim_key(n)) or () for n in names if n}
    return view


def devices_of_claim(cluster: Cluster, key: str) -> tuple[AllocatedDevice, ...] | None:
    """None while it has no allocation, of its own or from a bind."""
    claims = cluster.resource_claims
    if (claim := claims.claims.get(key)) and claim.status.allocation:
        return claim.status.allocation.devices.results
    return claims.assumed[key].allocated.devices if key in claims.assumed else None


def _leaf_name(engine: Engine, pod: Pod) -> str:
    ledger = engine.machine.cluster.ledger
    ledger.follow()
    leaf = ledger.leaf_of(pod)
    return leaf.name if leaf else ""


def queue_views(engine: Engine) -> list[QueueView]:
    """By name."""
    ledger = engine.machine.cluster.ledger
    ledger.settle()
    return [queue_view(engine, name) for name in sorted(ledger.tree.by_name)]


def queue_view(engine: Engine, name: str) -> QueueView:
    """The ledger has to be settled."""
    ledger = engine.machine.cluster.ledger
    tree, queue = ledger.tree, ledger.tree.by_name[name]
    shown = engine.machine.cluster.nodes.kinds.all_shown
    usage = {r: n for r, n in sorted(queue.usage.items()) if r != PODS or r in queue.limit}
    shares = [(r, *ledger.entitlements.share_of(queue, r)) for r in sorted(queue.demand)]
    return QueueView(
        queue=name,
        parent=tree.layout.specs[name].parent or None,
        weight=queue.weight,
        waiting=sum(each.waiting for each in queue.leaves()),
        guarantee=shown(queue.guarantee),
        limit=shown(queue.limit),
        demand=shown(dict(sorted(queue.demand.items()))),
        entitlement=shown({r: entitled // scale for r, entitled, scale in shares if entitled}),
        usage=shown(usage),
        problem=queue.problem,
    )


def pod_keys(engine: Engine) -> Iterator[str]:
    return iter(engine.machine.cluster.pods)


def pod_views(engine: Engine, node: str | None = None) -> Iterator[PodView]:
    """All pods, or those that are on a node, have reserved it or hold it."""
    for pod in engine.machine.cluster.pods.values():
        kept = pod.reservation or pod.hold
        if node in (None, pod.node) or (kept and kept.node == node):
            yield _whole_view(engine, pod)


def count_waiting(engine: Engine) -> int:
    return len(engine.machine.cluster.waiting)


def gang_view(engine: Engine, key: str) -> GangView:
    engine.machine.cluster.ledger.follow()
    gangs = engine.machine.cluster.gangs
    gang = gangs.by_key.get(key)
    bound, waiting, lost = (gang.bound, len(gang.waiting), gang.lost) if gang else (0, 0, 0)
    return GangView(key, gangs.minimums.get(key), bound, waiting, gangs.succeeded.get(key, 0), lost)


def gang_views(engine: Engine) -> list[GangView]:
    return [gang_view(engine, key) for key in engine.machine.cluster.gangs.by_key]


def nodes_in_preemption(engine: Engine) -> set[str]:
    cluster = engine.machine.cluster
    reserved = (pod.reservation.node for pod in cluster.reserved.values() if pod.reservation)
    return {*reserved, *(pod.node for pod in cluster.evicting.values())}


def node_objects(engine: Engine) -> list[Node]:
    return [node.object for node in engine.machine.cluster.nodes.by_name.values()]


class PodChanges(NamedTuple):
    """They can be read as the engine goes on."""

    records: dict[str, PodRecord | None]  # by key; None is a pod that is gone
    is_whole: bool  # these are all the pods that there are, whether or not they have changed
    queues: dict[str, str]  # the leaves of those of them that are in one


class PodFollower:
    """Gives the pods that have changed since it was last asked, or all of them if it cannot tell.

    An engine keeps the changes for one follower at a time.
    """

    def __init__(self) -> None:
        self._changed: dict[str, PodRecord | None] | None = None

    def take(self, engine: Engine) -> PodChanges:
        cluster, changed = engine.machine.cluster, self._changed
        cluster.ledger.follow()
        is_whole = changed is None or changed is not cluster.changed_pods
        records = dict[str, PodRecord | None](cluster.pods) if is_whole else changed or {}
        entries = cluster.ledger.books.entries
        leaves = [(key, entries[key].leaf) for key in records if key in entries] if entries else []
        self._changed = {}
        cluster.follow_pods(self._changed)
        return PodChanges(records, is_whole, {key: leaf.name for key, leaf in leaves if leaf})


class NodesView:
    """The nodes at one moment. It is quick to take, and can be read as the engine goes on."""

    def __init__(self, engine: Engine) -> None:
        cluster, nodes = engine.machine.cluster, engine.machine.cluster.nodes
        self._suspects, self._kinds = cluster.suspects.names.copy(), nodes.kinds
        self._used = {name: each.used.array.copy() for name, each in nodes.resources.items()}
        self._nodes = [(n.object, n.labels, n.allocatable, n.row) for n in nodes.by_name.values()]

    def __iter__(self) -> Iterator[NodeView]:
        """In the order in which they were added."""
        for node, labels, allocatable, row in self._nodes:
            requested = {name: int(self._used[name].item(row)) for name in allocatable}
            if PODS not in (node.status.allocatable or node.status.capacity):
                allocatable = {name: each for name, each in allocatable.items() if name != PODS}
            yield NodeView(
                node=node.metadata.name,
                labels=labels,
                taints=node.spec.taints,
                cordoned=node.spec.unschedulable,
                suspect=node.metadata.name in self._suspects,
                allocatable=self._kinds.all_shown(allocatable),
                requested=self._kinds.all_shown(requested),
            )


def usage_of(engine: Engine) -> Usage:
    nodes = engine.machine.cluster.nodes
    in_use = nodes.resource(PODS).used.array > 0
    resources = {name: each for name, each in nodes.resources.items() if name != PODS}

    def totals(total_of: Callable[[Resource], float]) -> Amounts:
        amounts = {name: int(total_of(each)) for name, each in resources.items()}
        return {name: float(nodes.kinds.shown(name, n)) for name, n in amounts.items()}

    return Usage(
        nodes=len(nodes.by_name),
        nodes_in_use=int(np.count_nonzero(in_use)),
        waiting=count_waiting(engine),
        requested=totals(lambda each: each.used.array.sum()),
        allocatable=totals(lambda each: each.capacity.array.sum()),
        allocatable_in_use=totals(lambda each: each.capacity.array.dot(in_use)),
    )


def stats_of(engine: Engine) -> Stats:
    cluster, sync = engine.machine.cluster, engine.machine.sync

    def earliest(times_us: list[int]) -> datetime | None:
        time_us = min(filter(None, times_us), default=0)  # 0 is from before the log had times
        return time_at(time_us) if time_us else None

    reservations = filter(None, [pod.reservation for pod in cluster.reserved.values()])
    return Stats(
        nodes=len(cluster.nodes.by_name),
        suspect_nodes=sum(name in cluster.nodes.by_name for name in cluster.suspects.names),
        pods=len(cluster.pods),
        waiting=len(cluster.waiting),
        oldest_waiting=earliest([cluster.pods[key].since_us for key in cluster.waiting]),
        oldest_reservation=earliest([each.since_us for each in reservations]),
        sync_open_since=time_at(sync.since_us) if sync else None,
        sync_id=sync.id if sync else "",
        ignored=engine.machine.ignored,
        cache_reused=engine.classes.reused,
        cache_computed=engine.classes.computed,
    )


def summary_of(engine: Engine) -> Summary:
    cluster = engine.machine.cluster
    unfinished = [pod for pod in cluster.pods.values() if not pod.finished]
    bound = [pod for pod in unfinished if pod.node]
    names = (pod.template.spec.scheduler_name for pod in unfinished if not pod.node)
    return Summary(
        nodes=len(cluster.nodes.by_name),
        bound=len(bound),
        waiting=list(cluster.waiting),
        non_preemptible=[pod.key for pod in bound if pod.non_preemptible],
        is_syncing=engine.is_syncing,
        without_profile=Counter(name for name in names if not cluster.profile_for(name)),
    )
