"""Where a unit fits as things are, or else why it does not.

A gang's members are placed greedily, in a journalled transaction. So each sees those before it
through the ordinary filters and the ordinary cache.
"""

from collections.abc import Collection, Iterator

import msgspec

from moorage.core.nodes.info import NodeInfo
from moorage.core.placement.choose import best_node, reserved_or_best_node
from moorage.core.placement.context import PodContext
from moorage.core.placement.diagnosis import Diagnosis, FitError
from moorage.core.pods.pod import MOST_PREEMPTIONS_IN_VAIN, NO_ALLOCATION, Allocation, Pod
from moorage.core.scheduling.unit import Unit
from moorage.core.state.transaction import Transaction

_EVICTS_NO_MORE = (
    f"failed to start after {MOST_PREEMPTIONS_IN_VAIN} preemptions, and takes only free room"
)


class Placement(msgspec.Struct, gc=False):
    """A bind that is yet to be made."""

    pod: Pod
    node: NodeInfo
    allocation: Allocation


def placements(unit: Unit) -> list[Placement]:
    """One for each member that fits now, or none if those are fewer than the unit needs."""
    count, suspects = len(unit.members), unit.reservations.cluster.suspects.names
    if count < unit.needed:
        return []
    if count == 1:  # no later member has to see it, so no transaction is needed
        only = _placement(unit.members[0], suspects)
        return [] if only is None else [only]
    placed = _place_all(unit, suspects)
    if suspects and len(placed) < count:  # avoiding them must make no member wait
        placed = max(placed, _place_all(unit, avoided=()), key=len)
    return placed if len(placed) >= unit.needed else []


def fit_error(unit: Unit) -> FitError:
    error, cluster = _why_no_fit(unit), unit.reservations.cluster
    if not cluster.failed_starts_of(unit.members[0].pod).bar_preemption:
        return error
    # First, so that it is not what gets cut from a long message.
    message = f"{_EVICTS_NO_MORE}, until its spec changes; {error.message}"
    return FitError(error.reasons | {_EVICTS_NO_MORE: len(cluster.nodes.by_name)}, message)


def _why_no_fit(unit: Unit) -> FitError:
    """For a gang, this says how many members fit, and what stops the first that does not."""
    if not unit.gang:
        return Diagnosis(unit.members[0]).fit_error()
    cluster = unit.reservations.cluster
    minimum, first = cluster.gangs.minimums[unit.gang], None
    fitting = minimum - unit.needed
    with Transaction(cluster, journalled=True) as transaction:
        for context, placement in _place_each(unit, transaction, avoided=()):
            if placement:
                fitting += 1
            elif first is None:
                error = Diagnosis(context).fit_error()
                first = FitError(error.reasons, f"{context.pod.key}: {error.message}")
    reasons, cause = first or FitError({}, "no more members are waiting.")
    headline = f'gang "{unit.gang.partition("/")[2]}": {fitting} of the {minimum} pods needed fit'
    return FitError({headline: len(cluster.nodes.by_name)} | reasons, f"{headline}; {cause}")


def _placement(context: PodContext, avoided: Collection[str]) -> Placement | None:
    if context.blocker:
        return None
    if reservation := context.pod.reservation:
        node = reserved_or_best_node(context, reservation.node, avoided)
    else:
        node = best_node(context, avoided)
    if node is None:
        return None
    allocation = context.allocate(node) if context.pod_class.per_pod_plugins else NO_ALLOCATION
    return Placement(context.pod, node, allocation)


def _place_all(unit: Unit, avoided: Collection[str]) -> list[Placement]:
    with Transaction(unit.reservations.cluster, journalled=True) as transaction:
        return [each for _, each in _place_each(unit, transaction, avoided) if each]


def _place_each(
    unit: Unit, transaction: Transaction, avoided: Collection[str]
) -> Iterator[tuple[PodContext, Placement | None]]:
    for member in unit.members:
        context = PodContext(member.pod, member.pod_class, unit.reservations)
        if placement := _placement(context, avoided):
            transaction.place(member.pod, placement.node, placement.allocation)
        yield context, placement
