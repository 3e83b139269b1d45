"""Read-only views of an engine, as plain data. Whatever judges a pod is asked, never restated."""

from collections.abc import Hashable, Iterator
from datetime import datetime
from itertools import chain
from typing import Literal

import msgspec
import numpy as np

from moorage.core.applicant import Applicant, has_own_checks
from moorage.core.demand import PODS, Amounts
from moorage.core.engine import Engine
from moorage.core.gangs import GangTurn
from moorage.core.lifecycle import EPOCH, MICROSECOND
from moorage.core.occupancy import Trial
from moorage.core.outlook import Outlook
from moorage.core.pod import Pod
from moorage.core.verdicts import Verdicts
from moorage.wire.objects import Node
from moorage.wire.rules import Taint

# `held` is on no node and in no queue: gated, being deleted, set aside, or another scheduler's.
State = Literal["waiting", "preempting", "bound", "evicting", "finished", "held", "gone"]


class View(msgspec.Struct, rename="camel", gc=False):
    """Amounts are in millicores for cpu, and in whole units for the rest."""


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


class NodeView(View):
    node: str
    labels: dict[str, str]
    taints: tuple[Taint, ...]
    cordoned: bool
    allocatable: Amounts
    requested: Amounts


class GangView(View):
    gang: str
    minimum: int | None  # None while its PodGroup is unknown
    bound: int
    waiting: int


class Usage(View):
    nodes: int
    nodes_in_use: int
    waiting: int
    requested: dict[str, float]
    allocatable: dict[str, float]
    allocatable_in_use: dict[str, float]  # of the nodes that have a pod


class Wait(View):
    cause: str  # the same for pods that wait for the same kind of thing
    message: str


class Miss(View):
    """Everything that keeps a pod off one node, where a verdict gives the first failure only."""

    node: str
    short: Amounts
    reasons: list[str]  # other than room


_NOT_TRIED = Wait("Fits, and its turn has not come", "fits, and its turn has not come")


def view_of(pod: Pod) -> PodView:
    requests = pod.template.demand.requests.copy()
    del requests[PODS]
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
        queued=EPOCH + pod.since_us * MICROSECOND if pod.since_us else None,
        bind_seq=pod.bind_seq if pod.bind_stands else 0,
    )


def _state(pod: Pod) -> State:
    if pod.finished:
        return "finished"
    if pod.node:
        return "evicting" if pod.marked else "bound"
    if pod.waiting:
        return "preempting" if pod.reservation else "waiting"
    return "held"


def pod_view(engine: Engine, key: str) -> PodView | None:
    pod = engine.cluster.pods.get(key)
    return view_of(pod) if pod else None


def pod_keys(engine: Engine) -> Iterator[str]:
    return iter(engine.cluster.pods)


def pod_views(engine: Engine, node: str | None = None) -> Iterator[PodView]:
    """All pods, or those that are on a node or have reserved it."""
    for pod in engine.cluster.pods.values():
        if node in (None, pod.node) or (pod.reservation and pod.reservation.node == node):
            yield view_of(pod)


def count_waiting(engine: Engine) -> int:
    return len(engine.cluster.waiting)


def gang_view(engine: Engine, key: str) -> GangView:
    gang = engine.cluster.gangs.by_key.get(key)
    bound, waiting = (gang.bound, len(gang.waiting)) if gang else (0, 0)
    return GangView(key, engine.cluster.gangs.minimums.get(key), bound, waiting)


def gang_views(engine: Engine) -> list[GangView]:
    return [gang_view(engine, key) for key in engine.cluster.gangs.by_key]


def nodes_in_preemption(engine: Engine) -> set[str]:
    cluster = engine.cluster
    reserved = (pod.reservation.node for pod in cluster.reserved.values() if pod.reservation)
    return {*reserved, *(pod.node for pod in cluster.marked.values())}


def node_objects(engine: Engine) -> list[Node]:
    return [host.node for host in engine.cluster.nodes.hosts.values()]


class Still:
    """The pods and nodes at one moment. It is quick to take, and can be read as the engine goes on.

    A pod's record is immutable, so one that is the same object in two stills has not changed.
    """

    def __init__(self, engine: Engine) -> None:
        nodes = engine.cluster.nodes
        self.pods = engine.cluster.pods.copy()
        self._used = {name: each.used.array.copy() for name, each in nodes.resources.items()}
        self._hosts = [(h.node, h.labels, h.allocatable, h.row) for h in nodes.hosts.values()]

    def nodes(self) -> Iterator[NodeView]:
        """In the order in which they were added."""
        for node, labels, allocatable, row in self._hosts:
            requested = {name: int(self._used[name].item(row)) for name in allocatable}
            if PODS not in (node.status.allocatable or node.status.capacity):
                allocatable = {name: each for name, each in allocatable.items() if name != PODS}
            name, spec = node.metadata.name, node.spec
            yield NodeView(name, labels, spec.taints, spec.unschedulable, allocatable, requested)


def usage_of(engine: Engine) -> Usage:
    nodes = engine.cluster.nodes
    in_use = nodes.resource(PODS).used.array > 0
    resources = {name: each for name, each in nodes.resources.items() if name != PODS}
    return Usage(
        *(len(nodes.hosts), int(np.count_nonzero(in_use)), count_waiting(engine)),
        {name: float(each.used.array.sum()) for name, each in resources.items()},
        {name: float(each.capacity.array.sum()) for name, each in resources.items()},
        {name: float(each.capacity.array.dot(in_use)) for name, each in resources.items()},
    )


class Waits:
    """Why pods are on no node, as things stand. Use it only while the engine stays as it is."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._known: dict[Hashable, Wait] = {}

    def of_queue(self) -> Iterator[tuple[str, Wait]]:
        cluster = self._engine.cluster
        for pod in sorted(map(cluster.pods.__getitem__, cluster.waiting), key=lambda p: p.order):
            yield pod.key, self.of(pod.key)

    def of(self, key: str) -> Wait:
        engine, cluster = self._engine, self._engine.cluster
        pod = cluster.pods[key]
        if not pod.waiting:
            return Wait("Not in the queue", self._why_held(pod))
        if pod.reservation:
            message = f"has reserved {pod.reservation.node}, and binds once its victims have left"
            return Wait("Preempting, with a node reserved", message)
        if engine.sync:
            return Wait("A sync is open", "nothing is scheduled until SYNC_END")
        if pod.gang and cluster.gangs.gathering(pod.gang):
            if pod.gang not in self._known:
                self._known[pod.gang] = self._of_gang(pod.gang)
            return self._known[pod.gang]
        own = pod.key if has_own_checks(pod) or pod.gang else None
        applicant = _applicant(engine, pod)
        alike = (applicant.pod_class, pod.priority, pod.policy, pod.ranked, own)
        if alike not in self._known:
            self._known[alike] = self._of_single(applicant)
        return self._known[alike]

    def _why_held(self, pod: Pod) -> str:
        spec = pod.template.spec
        if pod.terminating:
            return "is being deleted"
        if pod.set_aside:
            return "was set aside after a fault in Moorage, until it changes or is synced"
        if not self._engine.cluster.profile_for(spec.scheduler_name):
            return f'no profile has schedulerName "{spec.scheduler_name}"'
        return "has schedulingGates: " + ", ".join(gate.name for gate in spec.scheduling_gates)

    def _of_gang(self, gang: str) -> Wait:
        turn = GangTurn(self._engine.cluster, self._engine.classes, gang)
        return _NOT_TRIED if turn.placements() else Wait(f"Gang {gang}", turn.shortfall()[1])

    def _of_single(self, applicant: Applicant) -> Wait:
        outlook = Outlook(self._engine.cluster, applicant.pod)
        refusal = applicant.refusal or outlook.over_quota(applicant.pod)
        verdicts = Verdicts(applicant, outlook, refusal)
        if verdicts.feasible.any():
            return _NOT_TRIED
        return Wait(", ".join(verdicts.reasons()) or "No nodes", verdicts.summary())


def nearest_misses(engine: Engine, key: str, count: int) -> list[Miss]:
    """The refusing nodes that come closest. A broken rule weighs as much as lacking a whole
    request, and room that the pod sees reserved counts as taken."""
    cluster, nodes = engine.cluster, engine.cluster.nodes
    applicant = _applicant(engine, cluster.pods[key])
    outlook = Outlook(cluster, applicant.pod)
    if applicant.refusal or outlook.over_quota(applicant.pod):
        return []  # no node is to blame
    with Trial(cluster.occupancy) as trial:
        outlook.take_up(trial, list(filter(outlook.sees, cluster.reserved.values())))
        checks = list(chain.from_iterable(applicant.stages()))
        failures = [nodes.present.array > check.passes(nodes.all) for check in checks]
        distance = np.zeros(nodes.size)
        for check, failed in zip(checks, failures, strict=True):
            name, amount = check.need
            at_hand = nodes.resource(name).free.array / float(amount) if name else 0
            distance += failed * (1 - at_hand)
        closest = [row for row in distance.argsort(kind="stable").tolist() if distance[row]]
        misses = []
        for host in filter(None, map(nodes.by_row.__getitem__, closest[:count])):
            failing = [c for c, failed in zip(checks, failures, strict=True) if failed[host.row]]
            needs = dict(check.need for check in failing if check.need[0])
            short = {name: n - host.room(name) for name, n in needs.items()}
            reasons = dict.fromkeys(check.reason for check in failing if not check.need[0])
            misses.append(Miss(host.name, short, list(reasons)))
    return misses


def _applicant(engine: Engine, pod: Pod) -> Applicant:
    cluster = engine.cluster
    return Applicant(cluster, pod, engine.classes.class_of(pod, cluster.selections.matching(pod)))
