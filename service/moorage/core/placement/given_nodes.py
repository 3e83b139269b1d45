"""Placing pods whose nodes are given, as those of reservations and holds are."""

from collections.abc import Callable, Iterable

import msgspec

from moorage.core.cache.classes import PodClass
from moorage.core.nodes.info import NodeInfo
from moorage.core.placement.context import PodContext
from moorage.core.pods.pod import Allocation, Pod
from moorage.core.policy.reservations import Reservations
from moorage.core.state.transaction import Transaction


class Placement(msgspec.Struct, gc=False):
    """A bind, a reservation or a hold that is yet to be made."""

    pod: Pod
    pod_class: PodClass
    node: NodeInfo
    allocation: Allocation
    victims: tuple[Pod, ...] = ()
    violations: int = 0  # how many of the victims go beyond a budget


def place_on_given_nodes(
    transaction: Transaction,
    reservations: Reservations,
    members: list[tuple[Pod, PodClass, NodeInfo]],
    fits: Callable[[PodContext, NodeInfo], bool],
) -> list[Placement]:
    """A member that does not fit is tried again after the others, since it may follow one."""
    placed: list[Placement] = []
    while True:
        left = []
        for pod, pod_class, node in members:
            context = PodContext(pod, pod_class, reservations)
            if fits(context, node):
                placed.append(Placement(pod, pod_class, node, context.allocate(node)))
                transaction.place(pod, node, placed[-1].allocation)
            else:
                left.append((pod, pod_class, node))
        if len(left) == len(members):
            return placed
        members = left


def victims_of(placements: Iterable[Placement]) -> list[Pod]:
    return [victim for each in placements for victim in each.victims]
