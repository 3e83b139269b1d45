"""Why pods are on no node, as things stand. The answers come from the code that schedules them."""

from collections.abc import Hashable, Iterator, Mapping
from itertools import chain

import numpy as np

from moorage.core.columns.rows import Array
from moorage.core.device_views import NodeDevices
from moorage.core.engine import Engine
from moorage.core.model.clock import time_at, time_text
from moorage.core.placement.context import PodContext
from moorage.core.pods.pod import Pod
from moorage.core.policy.reservations import reservations_for
from moorage.core.scheduling.fit import fit_error, placements, placements_on
from moorage.core.scheduling.unit import Unit, unit_of
from moorage.core.standing import turn_of_pod
from moorage.core.state.cluster import Cluster
from moorage.core.state.pod_reader import why_not_waiting
from moorage.core.state.transaction import Transaction
from moorage.core.views import Amounts, DeviceView, View


class Wait(View):
    cause: str  # the same for pods that wait for the same kind of thing
    message: str


class Miss(View):
    """Everything that keeps a pod off one node, where a verdict gives the first failure only."""

    node: str
    short: Amounts
    reasons: list[str]  # other than room
    devices: list[DeviceView]  # those of the kinds that the pod asks for
    too_small: list[str]  # the resources of which it would lack some even if it were empty


_NOT_TRIED = Wait("Fits, and its turn has not come", "fits, and its turn has not come")


class Waits:
    """It remembers its answers, so use it only while the engine stays as it is."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._cluster = engine, engine.machine.cluster
        self._by_lane: dict[Hashable, Wait] = {}
        engine.loop.settle()

    def of_queue(self) -> Iterator[tuple[str, Wait]]:
        waiting = map(self._cluster.pods.__getitem__, self._cluster.waiting)
        for pod in sorted(
            waiting,
            key=lambda pod: (
                turn_of_pod(self._engine, pod)[:-1],
                self._engine.precedence.order(pod),
            ),
        ):
            yield pod.key, self.of(pod.key)

    def of(self, key: str) -> Wait:
        pod, loop = self._cluster.pods[key], self._engine.loop
        if not pod.waiting:
            return Wait("Not in the queue", why_not_waiting(self._cluster, pod))
        if pod.reservation:
            message = f"has reserved {pod.reservation.node}, and binds once its victims have left"
            return Wait("Preempting, with a node reserved", message)
        if pod.hold:
            until_us = pod.hold.until_us
            when = (
                "once enough pods have ended"
                if until_us is None
                else f"by {time_text(time_at(until_us))}"
            )
            return Wait("Holding a node", f"holds {pod.hold.node}, and expects to start {when}")
        if self._engine.is_syncing:
            return Wait("A sync is open", "nothing is scheduled until SYNC_END")
        lane_key, pod_class, _ = loop.lane_key(pod)
        if lane_key not in self._by_lane:
            unit = unit_of(self._engine.precedence, self._engine.classes, pod, pod_class)
            self._by_lane[lane_key] = _why_waiting(unit)
        return self._by_lane[lane_key]


def _why_waiting(unit: Unit) -> Wait:
    if placements(unit):
        return _NOT_TRIED
    error = fit_error(unit)
    cause = f"Gang {unit.gang}" if unit.gang else ", ".join(error.reasons) or "No nodes"
    return Wait(cause, error.message)


def fits_on(engine: Engine, key: str, nodes: Mapping[str, str]) -> bool:
    """Whether the pod waits and could start, with its gang, on the nodes given by the pods' keys.

    An open sync is not looked at, nor whose turn it is.
    """
    pod = engine.machine.cluster.pods.get(key)
    if not (pod and pod.waiting):
        return False
    engine.loop.settle()
    unit = unit_of(engine.precedence, engine.classes, pod, None)
    is_own = unit.reserved_nodes().items() & nodes.items()
    return bool(placements_on(unit, nodes, unit.reservations.as_holder() if is_own else None))


def is_kept_off(engine: Engine, key: str, node: str) -> bool:
    """Whether the pod is in its back-off after failing to start on the node."""
    pod = engine.machine.cluster.pods.get(key)
    backoff = (pod.bind_backoffs or {}).get(node) if pod else None
    return bool(backoff and backoff.until_us)


def nearest_misses(engine: Engine, key: str, count: int) -> list[Miss]:
    """The refusing nodes that come closest to taking the pod.

    A failed filter weighs as much as lacking a whole request. Room that is reserved against the
    pod counts as taken.
    """
    cluster = engine.machine.cluster
    pod, nodes = cluster.pods[key], cluster.nodes
    engine.loop.settle()
    pod_class = engine.classes.class_of(pod, cluster.pod_sets.matching(pod))
    context = PodContext(pod, pod_class, reservations_for(engine.precedence, pod))
    if context.blocker or context.over_limit:
        return []  # no node is to blame
    devices = NodeDevices(engine)
    need_of = {
        id(each): need for each, need in zip(context.size.filters, context.size.needs, strict=True)
    }
    with Transaction(cluster) as transaction:
        transaction.assume(context.reservations.all())
        failures = [
            (
                each.reason,
                need_of.get(id(each)),
                np.logical_not(each.passes(nodes.all)) & nodes.present.array,
            )
            for each in chain.from_iterable(context.stages())
        ]
        distance = np.zeros(nodes.size)
        for _, need, failed in failures:
            at_hand = nodes.resource(need[0]).free.array / float(need[1]) if need else 0
            distance += failed * (1 - at_hand)
        order = np.lexsort((-_device_room(cluster, pod, devices), distance))
        closest = [row for row in order.tolist() if distance[row]]
        misses = []
        for node in filter(None, map(nodes.by_row.__getitem__, closest[:count])):
            here = [(reason, need) for reason, need, failed in failures if failed[node.row]]
            short = {need[0]: need[1] - node.room(need[0]) for _, need in here if need}
            # Where too little is free in all, it is no news that too little is on one device.
            implied = tuple(f"Insufficient {name} " for name in short)
            reasons = {r: None for r, need in here if not (need or r.startswith(implied))}
            small = [n[0] for _, n in here if n and node.allocatable.get(n[0], 0) < n[1]]
            misses.append(Miss(node.name, nodes.kinds.all_shown(short), list(reasons), [], small))
    for miss in misses:
        numbered = devices.numbered(miss.node)
        miss.devices = [each for each in numbered if each.resource in pod.template.devices]
        miss.devices += devices.in_slices(miss.node) if pod.resource_claims else []
    return misses


def _device_room(cluster: Cluster, pod: Pod, devices: NodeDevices) -> Array:
    """Of nodes that are equally far from taking the pod, those with more of this come first."""
    room = np.zeros(cluster.nodes.size)
    for name in pod.template.devices:
        room += cluster.nodes.devices[name].largest_share.array
    if pod.resource_claims:
        room[[node.row for node in devices.nodes_with_slices()]] += 1
    return room
