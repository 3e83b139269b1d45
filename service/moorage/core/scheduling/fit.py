"""Where a unit fits as things are, or else why it does not.

A gang's members are placed greedily, in a journalled transaction. So each sees those before it
through the ordinary filters and the ordinary cache.
"""

from collections.abc import Iterator

import msgspec

from moorage.core.nodes.info import NodeInfo
from moorage.core.placement.choose import best_node, reserved_node
from moorage.core.placement.context import PodContext
from moorage.core.placement.diagnosis import Diagnosis, FitError
from moorage.core.pods.pod import NO_ALLOCATION, Allocation, Pod
from moorage.core.scheduling.unit import Unit
from moorage.core.state.transaction import Transaction


class Placement(msgspec.Struct, gc=False):
    """A bind that is yet to be made."""

    pod: Pod
    node: NodeInfo
    allocation: Allocation


def placements(unit: Unit) -> list[Placement]:
    """One for each member that fits now, or none if those are fewer than the unit needs."""
    count = len(unit.members)
    if count < unit.needed:
        return []
    if count == 1:  # no later member has to see it, so no transaction is needed
        only = _placement(unit.members[0])
        return [] if only is None else [only]
    with Transaction(unit.reservations.cluster, journalled=True) as transaction:
        placed = [each for _, each in _place_each(unit, transaction) if each]
    return placed if len(placed) >= unit.needed else []


def fit_error(unit: Unit) -> FitError:
    """For a gang, this says how many members fit, and what stops the first that does not."""
    if not unit.gang:
        return Diagnosis(unit.members[0]).fit_error()
    cluster = unit.reservations.cluster
    minimum, first = cluster.gangs.minimums[unit.gang], None
    fitting = minimum - unit.needed
    with Transaction(cluster, journalled=True) as transaction:
        for context, placement in _place_each(unit, transaction):
            if placement:
                fitting += 1
            elif first is None:
                error = Diagnosis(context).fit_error()
                first = FitError(error.reasons, f"{context.pod.key}: {error.message}")
    reasons, cause = first or FitError({}, "no more members are waiting.")
    headline = f'gang "{unit.gang.partition("/")[2]}": {fitting} of the {minimum} pods needed fit'
    return FitError({headline: len(cluster.nodes.by_name)} | reasons, f"{headline}; {cause}")


def _placement(context: PodContext) -> Placement | None:
    if context.blocker:
        return None
    node = (context.pod.reservation and reserved_node(context)) or best_node(context)
    if node is None:
        return None
    allocation = context.allocate(node) if context.pod_class.per_pod_plugins else NO_ALLOCATION
    return Placement(context.pod, node, allocation)


def _place_each(
    unit: Unit, transaction: Transaction
) -> Iterator[tuple[PodContext, Placement | None]]:
    for member in unit.members:
        context = PodContext(member.pod, member.pod_class, unit.reservations)
        if placement := _placement(context):
            transaction.place(member.pod, placement.node, placement.allocation)
        yield context, placement
