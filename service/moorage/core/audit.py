"""Checking everything that is kept up to date step by step against the same built from nothing.

It takes as long as loading a snapshot, so it is for tests and debugging. It walks the attributes
of `Cluster` and of what that holds, so a new index is checked without being named here.
"""

from enum import Enum
from typing import Any

import msgspec
import numpy as np

from moorage.core.cache.classes import PodClass
from moorage.core.cache.compiled import CompiledShape, CompiledSize
from moorage.core.cache.evaluate import cached_total
from moorage.core.columns.counts import NodeCounts
from moorage.core.columns.rows import Column, Feasible
from moorage.core.engine import Engine
from moorage.core.model.errors import BrokenInvariant
from moorage.core.nodes.info import NodeInfo
from moorage.core.nodes.resource import Resource
from moorage.core.nodes.table import NodeTable
from moorage.core.placement.drift import drifted
from moorage.core.pods.pod import Pod
from moorage.core.pods.pod_set import PodSet
from moorage.core.scheduling.attempt import Blocked, attempt
from moorage.core.scheduling.unit import unit_of
from moorage.core.snapshot import fork
from moorage.core.state.attach_limits import AttachLimits
from moorage.core.state.budgets import Budgets
from moorage.core.state.claims.slices import Inventory, Slice
from moorage.core.state.claims.store import ResourceClaims
from moorage.core.state.cluster import Cluster
from moorage.core.state.controllers import Controllers
from moorage.core.state.gangs import Gang, Gangs
from moorage.core.state.occupancy import Occupancy
from moorage.core.state.ordered import OrderedKeys
from moorage.core.state.pod_sets import PodSets
from moorage.core.state.reaches import Reaches
from moorage.core.state.sharing.contents import contents_of
from moorage.core.state.sharing.holds import Holds
from moorage.core.state.shelf import Shelf
from moorage.core.state.suspects import SuspectNodes
from moorage.core.state.timers import Timers

# Attributes that may differ between two clusters in the same state, by the class that has them.
_NOT_COMPARED: dict[type, set[str]] = {
    Cluster: {
        "__weakref__",
        "changes",
        "changed_pods",
        "transactions",
        "in_hand",
        "templates",
        "ledger",
    },
    NodeTable: {
        "by_row",
        "size",
        "all",
        "present",
        "resources",
        "devices",
        "journal",
        "layout",
        "memo",
        "_categoricals",
        "_labels_read",
        "_unoffered",
    },
    NodeInfo: {"row"},
    NodeCounts: {"_sums"},
    PodSet: {"number", "_matcher", "_scopes"},
    PodSets: {"_memo", "_memo_keys", "_misses_left", "_numbers", "_changes", "_transactions"},
    Occupancy: {"_attached"},
    Controllers: {"_compiled"},
    Budgets: {"version"},
    Gang: {"_first"},
    Gangs: {"version", "_changes", "changed"},
    Holds: {"_changes"},
    ResourceClaims: {"_changes", "_outcomes"},
    Inventory: {"_offers", "journal", "shared_changes", "slice_changes"},
    Slice: {"known"},
    SuspectNodes: {"_changes"},
    Timers: {"_heap"},
}


def audit(engine: Engine) -> None:
    """Raise `BrokenInvariant` if an index, a lane or a cached total is wrong.

    It changes no state, but it refreshes caches as a turn would.
    """
    cluster, rebuilt = engine.machine.cluster, fork(engine).machine.cluster
    for query in cluster.pod_sets.by_query:  # a rebuild lacks those that only a class has needed
        rebuilt.pod_sets.get(query)
    if cluster.ledger.is_used:
        engine.loop.settle()
        rebuilt.ledger.use()
    rebuilt.ledger.settle()
    place = f"at event {engine.position} and decision {engine.seq}"
    _Comparison(cluster, rebuilt, place).compare_indexes()
    _check_lanes(engine, place)
    for pod_class in engine.classes:
        _check_totals(pod_class, place)
    if names := drifted(engine.precedence, engine.loop.reclaimables):
        raise BrokenInvariant(f"{place}, {' and '.join(names)} are not as a rebuild gives them")
    _check_parked(engine, place)


class _Comparison:
    def __init__(self, kept: Cluster, rebuilt: Cluster, place: str) -> None:
        self._kept, self._rebuilt, self._place = kept, rebuilt, place
        self._seen: set[int] = set()

    def compare_indexes(self) -> None:
        self._compare(self._kept, self._rebuilt, "cluster")
        self._compare(_by_node(self._kept), _by_node(self._rebuilt), "the columns")
        self._compare(contents_of(self._kept.ledger), contents_of(self._rebuilt.ledger), "ledger")

    def _compare(self, kept: Any, rebuilt: Any, path: str) -> None:
        if isinstance(kept, Pod):
            self._expect(kept is self._kept.pods.get(kept.key), path, "is an old record of its pod")
        elif isinstance(kept, OrderedKeys):
            self._compare(kept.ranks(), rebuilt.ranks(), path)
        elif isinstance(kept, Reaches | Shelf):
            self._expect_equal(kept.contents(), rebuilt.contents(), path)
        elif isinstance(kept, AttachLimits):
            for driver in list(kept.columns()):
                limits = _read(kept.of(driver), self._kept)
                self._expect_equal(limits, _read(rebuilt.of(driver), self._rebuilt), path)
        elif isinstance(kept, dict):
            ours, theirs = ({_name(k): v for k, v in each.items()} for each in (kept, rebuilt))
            self._expect_equal(set(ours), set(theirs), path)
            for key, value in ours.items():
                self._compare(value, theirs[key], f"{path}[{key!r}]")
        elif _is_ours(kept):
            if id(kept) not in self._seen:
                self._seen.add(id(kept))
                names = vars(kept) if hasattr(kept, "__dict__") else kept.__slots__
                for name in sorted(set(names) - _NOT_COMPARED.get(type(kept), set())):
                    self._compare(getattr(kept, name), getattr(rebuilt, name), f"{path}.{name}")
        else:
            self._expect_equal(_name(kept), _name(rebuilt), path)

    def _expect_equal(self, kept: object, rebuilt: object, path: str) -> None:
        if kept != rebuilt:
            self._expect(False, path, f"is {kept!r}, but a rebuild gives {rebuilt!r}")

    def _expect(self, condition: bool, path: str, fault: str) -> None:
        if not condition:
            raise BrokenInvariant(f"{self._place}, {path} {fault}")


def _is_ours(value: object) -> bool:
    """Whether it is an object of the core that is compared attribute by attribute."""
    is_value = isinstance(value, tuple | Enum | msgspec.Struct)
    return type(value).__module__.startswith("moorage.core.") and not is_value


def _name(value: Any) -> Any:
    """The value with nodes and sets of pods named, since each cluster has its own such objects."""
    if isinstance(value, NodeInfo):
        return value.name
    if isinstance(value, PodSet):
        return value.query
    if isinstance(value, set) or (type(value) is tuple and value and isinstance(value[0], PodSet)):
        return {_name(each) for each in value}
    return value


def _read(column: Column | None, cluster: Cluster) -> dict[str, object] | None:
    nodes = cluster.nodes.by_name
    return {name: node.read(column) for name, node in nodes.items()} if column else None


def _by_node(cluster: Cluster) -> dict[object, object]:
    """What is kept by row, keyed by name instead, since rows depend on past deletions."""
    nodes, found = cluster.nodes, dict[object, object]()
    found["order"] = [node.name for node in nodes.at(nodes.present.array)]
    for name, resource in nodes.resources.items():
        found[name] = resource.stated_by
        for node in nodes.by_name.values():
            found[name, node.name] = [node.read(getattr(resource, c)) for c in Resource.COLUMNS]
    for name, table in nodes.devices.items():
        for node in nodes.by_name.values():
            columns = node.read(table.wholly_free), node.read(table.largest_share)
            found["devices", name, node.name] = (
                *columns,
                np.trim_zeros(table.free[node.row], "b").tolist(),
            )
        found["undecided", name] = len(table.undecided)
    for driver in cluster.occupancy.drivers_in_use():
        found["attached", driver] = cluster.occupancy.attached_by(driver)
    return found


def _check_lanes(engine: Engine, place: str) -> None:
    """Each waiting pod is in the lane that it would be put in now, or is about to be put in one."""
    cluster, loop = engine.machine.cluster, engine.loop
    lanes = {key: lane for lane in loop.pending.lanes.values() for key in lane.pods.values()}
    placed = lanes.keys() - set(cluster.changes.left)
    if sorted([*placed, *cluster.changes.entered]) != sorted(cluster.waiting):
        raise BrokenInvariant(f"{place}, the lanes do not hold just the pods that wait")
    for key in sorted(placed):
        pod, lane = cluster.pods[key], lanes[key]
        lane_key, pod_class, leaf = loop.lane_key(pod)
        in_its_place = lane.pods.get(engine.precedence.order(pod)) == key and lane.leaf is leaf
        if not (in_its_place and lane.key in (lane_key, key) and lane.pod_class is pod_class):
            raise BrokenInvariant(f"{place}, {key} is in the wrong lane, or the wrong place in it")


def _check_parked(engine: Engine, place: str) -> None:
    """No lane that could do something is left parked."""
    cluster, loop = engine.machine.cluster, engine.loop
    loop.catch_up()
    if cluster.changes.entered:  # one of these may yet wake its gang's lane
        return
    for lane in loop.pending.lanes.values():
        if lane.parked and not loop.parking.is_due(lane):
            pod = cluster.pods[lane.pods[lane.first()]]
            unit = unit_of(engine.precedence, engine.classes, pod, lane.pod_class)
            if not isinstance(attempt(unit, loop.reclaimables, loop.cleared), Blocked):
                raise BrokenInvariant(
                    f"{place}, {pod.key} is parked but not blocked; look for a missing wake key"
                )


def _check_totals(pod_class: PodClass, place: str) -> None:
    """This is what shows a plugin that looks further than its scope admits."""
    nodes = pod_class.cache.nodes
    shape = CompiledShape(nodes, pod_class.pipeline, pod_class.entry.shape)
    size = CompiledSize(nodes, pod_class.pipeline, pod_class.template)
    fresh = cached_total(shape, size, nodes.all)
    for row, total in pod_class.trusted_totals(shape).items():
        if total != fresh[row]:
            raise BrokenInvariant(
                f"{place}, a class has cached {total} for row {row}, and not {fresh[row]}; "
                "look for a filter with too narrow a scope, or a score that reads other nodes"
            )
    if any(ceiling < fresh[row] for row, ceiling in pod_class.trusted_ceilings().items()):
        raise BrokenInvariant(f"{place}, a class's total is above the ceiling for similar sizes")
    if fresh.any():
        feasible = Feasible(fresh > 0)
        for name, _, score in (*size.scores, *shape.scores):
            values = np.asarray(score.of(feasible))
            if (values != np.floor(values).clip(0, 100)).any():
                raise BrokenInvariant(
                    f"{place}, {name} gives other than whole numbers from 0 to 100"
                )
