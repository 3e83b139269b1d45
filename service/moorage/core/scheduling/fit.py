"""Where a unit fits as things are, or else why it does not."""

from collections.abc import Callable, Mapping

from moorage.core.placement.beside_reservations import fits_now
from moorage.core.placement.diagnosis import Diagnosis, FitError
from moorage.core.pods.pod import MOST_PREEMPTIONS_IN_VAIN
from moorage.core.scheduling.attraction import Attraction
from moorage.core.scheduling.placer import Placement, Placer, place_on_given_nodes, placement_of
from moorage.core.scheduling.search import place_greedily, search
from moorage.core.scheduling.unit import Unit, lacks_members
from moorage.core.state.cluster import Cluster
from moorage.core.state.transaction import Transaction

MOST_TRIED_WHILE_INCOMPLETE = 16
_NO_MORE_MEMBERS = "no more members are waiting."
_EVICTS_NO_MORE = (
    f"failed to start after {MOST_PREEMPTIONS_IN_VAIN} preemptions, and takes only free room"
)


def placements(unit: Unit) -> list[Placement]:
    """One for each member that fits now, or none if those are fewer than the unit needs."""
    count, suspects = len(unit.members), unit.reservations.cluster.suspects.names
    if count < unit.needed:
        return []
    if count == 1:  # no later member has to see it, so no transaction is needed
        context = unit.members[0]
        only = None if context.blocker else placement_of(context, suspects)
        return [] if only is None else [only]
    if placed := _avoiding_suspects(unit, lambda placer: place_greedily(placer, unit.members)):
        return placed
    # Whatever order found the reservations, the gang has to start on them.
    intended = {each.pod.key: each.pod.intended_node for each in unit.members}
    return placements_on(unit, intended) or _avoiding_suspects(unit, search)


def placements_on(unit: Unit, names: Mapping[str, str]) -> list[Placement]:
    """The same, with each member allowed only the node that `names` gives for its key."""
    members = unit.on_nodes(names)
    if len(members) < unit.needed:
        return []
    with Transaction(unit.reservations.cluster) as transaction:
        placed = place_on_given_nodes(transaction, unit.reservations, members, fits_now)
    return placed if len(placed) >= unit.needed else []


def fit_error(unit: Unit) -> FitError:
    error, cluster = _why_no_fit(unit), unit.reservations.cluster
    if not cluster.failed_starts_of(unit.members[0].pod).bar_preemption:
        return error
    # First, so that it is not what gets cut from a long message.
    message = f"{_EVICTS_NO_MORE}, until its spec changes; {error.message}"
    return FitError(error.reasons | {_EVICTS_NO_MORE: len(cluster.nodes.by_name)}, message)


def too_few_members(cluster: Cluster, key: str) -> FitError | None:
    """The reason of a gang that lacks members, if it has too many to try out at each arrival."""
    gang = cluster.gangs.by_key.get(key)
    if not (
        gang and len(gang.waiting) > MOST_TRIED_WHILE_INCOMPLETE and lacks_members(cluster, key)
    ):
        return None
    minimum = cluster.gangs.minimums[key]
    arrived = minimum - cluster.gangs.to_be_bound(key) + gang.bound + len(gang.waiting)
    headline = (
        f'gang "{key.partition("/")[2]}": {arrived} of the {minimum} pods needed have arrived'
    )
    return FitError({headline: len(cluster.nodes.by_name)}, f"{headline}; {_NO_MORE_MEMBERS}")


def _avoiding_suspects(unit: Unit, place: Callable[[Placer], list[Placement]]) -> list[Placement]:
    suspects = unit.reservations.cluster.suspects.names
    placed = place(Placer(unit, suspects))
    if suspects and len(placed) < len(unit.members):  # avoiding them must make no member wait
        placed = max(placed, place(Placer(unit, avoided=())), key=len)
    return placed


def _why_no_fit(unit: Unit) -> FitError:
    """For a gang, this says how many members fit, and what stops the first that does not."""
    if not unit.gang:
        return Diagnosis(unit.members[0]).fit_error()
    cluster, placer = unit.reservations.cluster, Placer(unit, avoided=())
    minimum, first = cluster.gangs.minimums[unit.gang], None
    fitting = minimum - unit.needed
    with Transaction(cluster, journalled=True) as transaction:
        for context in map(placer.context, Attraction(unit.members).leaders_first(unit.members)):
            if not context.blocker and (placement := placer.find(context, None)):
                placer.put(transaction, placement)
                fitting += 1
            elif first is None:
                error = Diagnosis(context).fit_error()
                first = FitError(error.reasons, f"{context.pod.key}: {error.message}")
    reasons, cause = first or FitError({}, _NO_MORE_MEMBERS)
    headline = f'gang "{unit.gang.partition("/")[2]}": {fitting} of the {minimum} pods needed fit'
    return FitError({headline: len(cluster.nodes.by_name)} | reasons, f"{headline}; {cause}")
