"""What takes a turn: one pod, or the waiting members of a gang that is below its minimum."""

from collections.abc import Hashable, Iterable, Mapping

import msgspec

from moorage.core.cache.classes import ClassCache, PodClass
from moorage.core.nodes.info import NodeInfo
from moorage.core.placement.context import PodContext
from moorage.core.pods.pod import Pod
from moorage.core.policy.levels import Level
from moorage.core.policy.precedence import Precedence
from moorage.core.policy.reservations import Reservations, reservations_for
from moorage.core.scheduling.domains import GangDomains
from moorage.core.state.sharing.queue import Limits, Queue


class Unit(msgspec.Struct, gc=False):
    """Pods of which at least `needed` are placed together, or else none. A lone pod is one too."""

    members: list[PodContext]  # each as if it came alone; the largest is first
    needed: int
    gang: str  # "" for a lone pod, even if it is of a gang that has its minimum
    reservations: Reservations
    domains: GangDomains | None = None  # set if its gang has a topology

    @property
    def head(self) -> Pod:
        return self.reservations.head

    @property
    def leaf(self) -> Queue | None:
        return self.reservations.precedence.leaf(self.reservations.head)

    @property
    def limits(self) -> Limits:
        """Those over any member."""
        ledger = self.reservations.cluster.ledger
        if not ledger.is_used:
            return ()
        pooled = (each.pod for each in self.members if each.pod.template.pooled)
        return ledger.limits_over(
            next(pooled, self.head) if ledger.pool.limit else self.head, self.leaf
        )

    @property
    def is_strict(self) -> bool:
        """Whether it is just the members that a queued or an indivisible gang lacks."""
        units = self.reservations.cluster.ledger.gangs.get(self.gang)
        return units is not None and units.is_strict

    def highest_level(self) -> Level | None:
        return self.reservations.precedence.highest([each.level for each in self.members])

    def reserved_nodes(self) -> dict[str, str]:
        """The node that each member has reserved, by the member's key."""
        pods = [each.pod for each in self.members]
        return {pod.key: pod.reservation.node for pod in pods if pod.reservation}

    def held_nodes(self) -> dict[str, str]:
        return {each.pod.key: each.pod.hold.node for each in self.members if each.pod.hold}

    def on_nodes(self, names: Mapping[str, str]) -> list[tuple[PodContext, NodeInfo]]:
        """Each member for whose key `names` gives a node that exists, with that node."""
        nodes = self.reservations.cluster.nodes.by_name
        named = ((each, names.get(each.pod.key)) for each in self.members)
        return [(each, nodes[name]) for each, name in named if name in nodes]


def unit_of(
    precedence: Precedence, classes: ClassCache, pod: Pod, pod_class: PodClass | None
) -> Unit:
    """The unit that a waiting pod belongs to. Giving the pod's class saves looking it up."""
    reservations = reservations_for(precedence, pod)
    cluster = precedence.cluster
    domains = GangDomains.of(cluster, pod.gang) if pod.gang else None
    if reservations.gang is None:
        context = PodContext(pod, pod_class or classes.class_of(pod), reservations)
        return Unit([context], 1, "", reservations, domains)
    party = map(cluster.pods.__getitem__, precedence.party(pod.gang))
    return Unit(
        members=_largest_first(party, classes, reservations),
        needed=cluster.gangs.to_be_bound(pod.gang) - cluster.gangs.by_key[pod.gang].bound,
        gang=pod.gang,
        reservations=reservations,
        domains=domains,
    )


def _largest_first(
    pods: Iterable[Pod], classes: ClassCache, reservations: Reservations
) -> list[PodContext]:
    def size_then_order(pod: Pod) -> tuple[int, int, int]:
        amounts, order = pod.template.requests.amounts, reservations.precedence.order(pod)
        return -amounts.get("cpu", 0), -amounts.get("memory", 0), order

    return [
        PodContext(pod, classes.class_of(pod), reservations)
        for pod in sorted(pods, key=size_then_order)
    ]


def lacks_members(precedence: Precedence, key: str) -> bool:
    """Whether the gang would stay below its minimum even if all that wait were bound."""
    gangs = precedence.cluster.gangs
    return gangs.by_key[key].bound + len(precedence.party(key)) < gangs.to_be_bound(key)


def likeness_of(precedence: Precedence, pod: Pod, pod_class: PodClass, gang: str = "") -> Hashable:
    """Equal for pods with no reservation that get the same answer from every node and limit.

    Leave out the pod's `gang` only to compare whole gangs, or what the filters say.
    """
    rank: Hashable = pod.priority
    if assigned := precedence.cluster.ledger.assignments.get(pod.key):
        # The members of a gang that start together have one place in the walk.
        rank = assigned, 0 if pod.gang and precedence.is_in_party(pod) else pod.first_hold
        if pod.run_time_us and precedence.cluster.config.holds.after:  # it may be backfilled
            rank = rank, pod.run_time_us, pod.start_us
    key = (pod_class, rank, pod.policy, pod.priority_known, pod.nominated_node, gang)
    if not pod_class.per_pod_plugins:
        return key
    # A pod that may preempt no more has failed to start, so `BindBackoff` brings it here.
    is_barred = bool(pod.failed_starts and pod.failed_starts.bar_preemption)
    return key, is_barred, *[plugin.likeness(pod) for plugin in pod_class.per_pod_plugins]
