"""Where a unit fits as things are, or else why it does not."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from moorage.core.columns.rows import Array
from moorage.core.placement.beside_reservations import fits_now
from moorage.core.placement.context import PodContext
from moorage.core.placement.diagnosis import Diagnosis, FitError
from moorage.core.placement.given_nodes import Placement, place_on_given_nodes
from moorage.core.pods.pod import MOST_PREEMPTIONS_IN_VAIN
from moorage.core.policy.precedence import Precedence
from moorage.core.policy.queue_limits import Overrun, overruns
from moorage.core.policy.reservations import Reservations
from moorage.core.scheduling.attraction import Attraction
from moorage.core.scheduling.domains import OUT_OF_DOMAIN, GangDomains, room_by_domain
from moorage.core.scheduling.placer import Placer, placement_of
from moorage.core.scheduling.room import Replicas, free_room
from moorage.core.scheduling.search import domains_with_room, place_greedily, search
from moorage.core.scheduling.unit import Unit, lacks_members
from moorage.core.state.sharing.waiting import total_of
from moorage.core.state.transaction import Transaction

MOST_TRIED_WHILE_INCOMPLETE = 16
_NO_MORE_MEMBERS = "no more members are waiting."
_EVICTS_NO_MORE = (
    f"failed to start after {MOST_PREEMPTIONS_IN_VAIN} preemptions, and takes only free room"
)


def placements(unit: Unit) -> list[Placement]:
    """One for each member that fits now, or none if those are fewer than the unit needs."""
    reservations = unit.reservations
    if len(unit.members) < unit.needed:
        return []
    if not reservations.cluster.ledger.is_used:
        return arrangement(unit)
    if (held := unit.held_nodes()) and (placed := placements_on(unit, held)):
        return placed
    if not reservations.is_holder:
        return arrangement(unit)

    def on_own_nodes() -> list[Placement]:
        return placements_on(unit, reserved, reservations.as_holder())

    reserved = unit.reserved_nodes()
    is_all_or_none = not unit.gang or unit.is_strict or unit.domains
    if is_all_or_none and reservations.cluster.suspects.names.isdisjoint(reserved.values()):
        return on_own_nodes() or arrangement(unit)
    return arrangement(unit, on_own_nodes)


def arrangement(
    unit: Unit, before_searching: Callable[[], list[Placement]] = list
) -> list[Placement]:
    """As `placements`, but on the nodes that suit the members best."""
    if unit.gang and _overruns(unit):
        return before_searching()
    if unit.domains:
        return next(filter(None, _by_domain(unit, unit.domains)), []) or before_searching()
    if len(unit.members) == 1:  # no later member has to see it, so no transaction is needed
        context, suspects = unit.members[0], unit.reservations.cluster.suspects.names
        only = None if context.blocker else placement_of(context, suspects)
        return before_searching() if only is None else [only]
    if placed := _avoiding_suspects(unit, lambda placer: place_greedily(placer, unit.members)):
        return placed
    # Whatever order found the reservations, the gang has to start on them.
    intended = {each.pod.key: each.pod.intended_node for each in unit.members}
    return placements_on(unit, intended) or before_searching() or _avoiding_suspects(unit, search)


def placements_on(
    unit: Unit, names: Mapping[str, str], reservations: Reservations | None = None
) -> list[Placement]:
    """The same, with each member allowed only the node that `names` gives for its key."""
    members = [(each.pod, each.pod_class, node) for each, node in unit.on_nodes(names)]
    if len(members) < unit.needed:
        return []
    if unit.domains and not unit.domains.allow([node for _, _, node in members]):
        return []
    reservations = reservations or unit.reservations
    with Transaction(reservations.cluster) as transaction:
        placed = place_on_given_nodes(transaction, reservations, members, fits_now)
    return placed if len(placed) >= unit.needed else []


def fit_error(unit: Unit) -> FitError:
    error, cluster = _why_no_fit(unit), unit.reservations.cluster
    if not cluster.failed_starts_of(unit.members[0].pod).bar_preemption:
        return error
    # First, so that it is not what gets cut from a long message.
    message = f"{_EVICTS_NO_MORE}, until its spec changes; {error.message}"
    return FitError(
        error.reasons | {_EVICTS_NO_MORE: len(cluster.nodes.by_name)}, message, error.deallocate
    )


def too_few_members(precedence: Precedence, key: str) -> FitError | None:
    """The reason of a gang that lacks members, if it has too many to try out at each arrival."""
    cluster, waiting = precedence.cluster, len(precedence.party(key))
    if not (waiting > MOST_TRIED_WHILE_INCOMPLETE and lacks_members(precedence, key)):
        return None
    minimum = cluster.gangs.minimums[key]
    arrived = minimum - cluster.gangs.to_be_bound(key) + cluster.gangs.by_key[key].bound + waiting
    headline = (
        f'gang "{key.partition("/")[2]}": {arrived} of the {minimum} pods needed have arrived'
    )
    return FitError({headline: len(cluster.nodes.by_name)}, f"{headline}; {_NO_MORE_MEMBERS}")


def _overruns(unit: Unit) -> list[Overrun]:
    """The limits that a queued gang would pass as a whole."""
    reservations = unit.reservations
    if not (unit.leaf and (limits := unit.limits)):
        return []
    cluster = reservations.cluster
    total = total_of(cluster.ledger, unit.head)
    return overruns(cluster, limits, total, reservations, reservations.victims_are_gone)


def _by_domain(unit: Unit, domains: GangDomains) -> Iterator[list[Placement]]:
    """What each domain gives: the narrowest level first, and at each the least room first."""
    room, largest = free_room(unit), Replicas(unit.members[0])
    copies = largest.copies(room) * largest.eligible
    for level, codes in domains.levels():
        if roomy := domains_with_room(unit, codes, room):
            ranks = domains.ranks(level, copies)
            for code in sorted(roomy, key=room_by_domain(codes, copies).__getitem__):
                domain = codes == code
                yield _avoiding_suspects(
                    unit, lambda p: place_greedily(p, unit.members), domain, ranks
                )
                yield _avoiding_suspects(unit, search, domain)


def _avoiding_suspects(
    unit: Unit,
    place: Callable[[Placer], list[Placement]],
    domain: Array | None = None,
    ranks: Array | None = None,
) -> list[Placement]:
    suspects = unit.reservations.cluster.suspects.names
    placed = place(Placer(unit, suspects, domain, ranks))
    if suspects and len(placed) < len(unit.members):  # avoiding them must make no member wait
        placed = max(placed, place(Placer(unit, (), domain, ranks)), key=len)
    return placed


def _roomiest_domain(unit: Unit) -> Array | None:
    """A mask of the required domain that comes closest to holding the unit."""
    if not (unit.domains and unit.domains.required_key):
        return None
    largest, codes = Replicas(unit.members[0]), unit.domains.required_codes()
    rooms = room_by_domain(codes, largest.copies(free_room(unit)) * largest.eligible)
    code = max(np.unique(codes[codes > 0]).tolist(), key=rooms.__getitem__, default=-1)
    domain: Array = codes == code
    return domain


def _diagnosed(context: PodContext, domain: Array | None) -> FitError:
    diagnosis = Diagnosis(context)
    if domain is not None:
        diagnosis.restrict(OUT_OF_DOMAIN, domain)
    return diagnosis.fit_error()


def _why_no_fit(unit: Unit) -> FitError:
    """For a gang, this says how many members fit, and what stops the first that does not."""
    domain = _roomiest_domain(unit)
    if not unit.gang:
        return _diagnosed(unit.members[0], domain)
    cluster, placer = unit.reservations.cluster, Placer(unit, (), domain)
    minimum, first = cluster.gangs.minimums[unit.gang], None
    fitting = minimum - unit.needed
    with Transaction(cluster, journalled=True) as transaction:
        for context in map(placer.context, Attraction(unit.members).leaders_first(unit.members)):
            if not context.blocker and (placement := placer.find(context, None)):
                placer.put(transaction, placement)
                fitting += 1
            elif first is None:
                error = _diagnosed(context, domain)
                first = error._replace(message=f"{context.pod.key}: {error.message}")
    reasons, cause, deallocate = first or FitError({}, _NO_MORE_MEMBERS)
    headline = f'gang "{unit.gang.partition("/")[2]}": {fitting} of the {minimum} pods needed fit'
    if unit.domains and unit.domains.required_key:
        headline += f" in one {unit.domains.required_key}"
        if cluster.nodes.by_name and (missing := unit.domains.missing_label()):
            cause = f'no node is labelled with the topology level "{missing}"'
    return FitError(
        {headline: len(cluster.nodes.by_name)} | reasons, f"{headline}; {cause}", deallocate
    )
