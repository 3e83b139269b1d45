"""The last step before a unit is bound: what each member is given on its node."""

from msgspec.structs import replace

from moorage.core.cache.classes import PodClass
from moorage.core.nodes.info import NodeInfo
from moorage.core.placement.beside_holds import choices_beside_holds
from moorage.core.placement.given_nodes import Placement
from moorage.core.pods.pod import NO_ALLOCATION, Allocation, Pod
from moorage.core.policy.reservations import Reservations
from moorage.core.state.transaction import Transaction

_Holders = dict[PodClass, Pod]  # one for each class


def with_choices(reservations: Reservations, placements: list[Placement]) -> list[Placement] | None:
    """None if the unit has to wait after all."""
    choosing: dict[NodeInfo, list[Placement]] = {}
    for each in placements:
        if each.pod_class.has_choices:
            choosing.setdefault(each.node, []).append(each)
    if not choosing:
        return placements
    first = placements[0]
    if len(placements) == 1 and not (first.node.reserved or reservations.heeds_holds):
        ways = first.pod_class.choices(first.pod, first.node, first.allocation)
        return [replace(first, allocation=ways[0])]
    class_of, chosen = first.pod_class.cache.class_of, dict[str, Allocation]()
    holders = {
        node: {class_of(pod): pod for pod in _others_reserving(reservations, node)}
        for node in choosing
    }
    with Transaction(reservations.cluster) as transaction:
        for each in placements:
            transaction.place(each.pod, each.node, each.allocation)
        for node, here in choosing.items():
            if (found := _on(reservations, node, here, holders[node])) is None:
                return None
            chosen.update(found)
    return [replace(p, allocation=chosen.get(p.pod.key, p.allocation)) for p in placements]


def _on(
    reservations: Reservations, node: NodeInfo, here: list[Placement], holders: _Holders
) -> dict[str, Allocation] | None:
    def leaves_holders() -> bool:
        """Whether every reservation could still be met after evictions, even one it may ignore."""
        with Transaction(reservations.cluster) as transaction:
            transaction.assume([*node.evicting.values(), *_others_reserving(reservations, node)])
            choosing = [(each, pod) for each, pod in holders.items() if each.has_choices]
            return all(each.choices(pod, node, NO_ALLOCATION) for each, pod in choosing)

    # On its own nodes, fewer reservations count against a holder, and no holds.
    views = [reservations, reservations.as_holder()] if reservations.is_holder else [reservations]
    if holders and leaves_holders():
        for each in views:
            if found := choices_beside_holds(each, node, here, leaves_holders):
                return found
        # Room of one size is as good as any other, but the device that was cleared for another
        # holder is not. This one's own is still being cleared.
        if node.evicting and any(each.pod.key in node.reserved for each in here):
            return None
    for each in views:
        if found := choices_beside_holds(each, node, here):
            return found
    # A search has run out of steps. In this order, each is a part of the one that the filter made.
    largest_first = sorted(here, key=lambda each: -sum(each.pod.template.devices.values()))
    alone = replace(reservations, reserved={}, heeds_holds=False)
    return choices_beside_holds(alone, node, largest_first)


def _others_reserving(reservations: Reservations, node: NodeInfo) -> list[Pod]:
    return [pod for pod in node.reserved.values() if not reservations.is_own(pod)]
