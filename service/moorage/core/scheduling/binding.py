"""The last step before a unit is bound: what each member is given on its node."""

from msgspec.structs import replace

from moorage.core.model.errors import BrokenInvariant
from moorage.core.nodes.info import NodeInfo
from moorage.core.placement.beside_holds import choices_beside_holds
from moorage.core.placement.given_nodes import Placement
from moorage.core.pods.pod import Allocation
from moorage.core.policy.reservations import Reservations
from moorage.core.state.transaction import Transaction


def with_choices(reservations: Reservations, placements: list[Placement]) -> list[Placement]:
    choosing: dict[NodeInfo, list[Placement]] = {}
    for each in placements:
        if each.pod_class.has_choices:
            choosing.setdefault(each.node, []).append(each)
    if not choosing:
        return placements
    first = placements[0]
    if len(placements) == 1 and not (first.node.reserved or reservations.heeds_holds):
        best, *_ = first.pod_class.choices(first.pod, first.node, first.allocation)
        return [replace(first, allocation=best)]
    chosen: dict[str, Allocation] = {}
    with Transaction(reservations.cluster) as transaction:
        for each in placements:
            transaction.place(each.pod, each.node, each.allocation)
        for node, here in choosing.items():
            keys = [each.pod.key for each in here]
            chosen.update(zip(keys, _on(reservations, node, here), strict=True))
    return [replace(p, allocation=chosen.get(p.pod.key, p.allocation)) for p in placements]


def _on(reservations: Reservations, node: NodeInfo, here: list[Placement]) -> list[Allocation]:
    """On its own nodes, fewer reservations count against a holder, and no holds."""
    alone = replace(reservations, reserved={}, heeds_holds=False)  # if a search has given up
    for each in (reservations, reservations.as_holder(), alone):
        if found := choices_beside_holds(each, node, here):
            return found
    raise BrokenInvariant(f"{here[0].pod.key} passed the filters of {node.name}, but has no choice")
