"""One turn of one unit. It changes nothing: the loop makes decisions of the outcome."""

from collections.abc import Collection, Sequence
from operator import attrgetter

import msgspec

from moorage.core.placement.diagnosis import FitError
from moorage.core.placement.given_nodes import Placement
from moorage.core.placement.preemption import Preemption
from moorage.core.placement.reclaimable import Reclaimables
from moorage.core.pods.pod import Pod
from moorage.core.scheduling.binding import with_choices
from moorage.core.scheduling.cleared import ClearedRoom
from moorage.core.scheduling.fit import fit_error, placements, placements_on
from moorage.core.scheduling.patience import awaits_nominated_room, awaits_shared_claim
from moorage.core.scheduling.placer import placement_of
from moorage.core.scheduling.plan import Plan, best_plan
from moorage.core.scheduling.prefix import Holding, find_hold
from moorage.core.scheduling.unit import Unit
from moorage.core.scheduling.validity import would_start
from moorage.core.state.changes import ANYTHING, WakeKey


class Bound(msgspec.Struct, gc=False):
    """Enough of the members fit now."""

    placements: list[Placement]


class GaveUp(msgspec.Struct):
    """These members' reservations would no longer let the unit start."""

    pods: list[Pod]
    error: FitError


class Preempting(msgspec.Struct):
    """Enough of the members will fit once the victims have gone."""

    preemptions: list[Preemption]
    gave_up: GaveUp | None  # members of a gang whose old reservations are not replaced


class Blocked(msgspec.Struct):
    """The unit can do nothing, and there is no decision to make."""

    by: Sequence[WakeKey] = ()  # what other than room stood in the way of a preemption
    # Its place in the queue was part of the cause, so a later pod just like it may fare better.
    by_its_place: bool = False


Outcome = Bound | Preempting | GaveUp | Holding | Blocked


def attempt(unit: Unit, reclaimables: Reclaimables, cleared: ClearedRoom) -> Outcome:
    """The unit does the first of these that it can.

    1. It binds, if it fits as things are, but not on a device that was cleared for another.
    2. It goes on waiting for its victims, if its reservations still let it start after that.
    3. It preempts, if that gives it reservations that do, unless the victims would go in vain.
    4. It gives up any reservations that it has.
    5. It takes a hold, if it has waited for long enough and its leaf has none.
    6. It is blocked.
    """
    if placed := placements(unit):
        return _bound(unit, placed)
    reserved = unit.reserved_nodes()
    if reserved and would_start(unit, reserved, victims=[]):
        return Blocked()

    plan = best_plan(unit, reclaimables)
    if plan.free_nodes and (placed := placements_on(unit, plan.free_nodes)):
        return _bound(unit, placed)
    if plan.evicts and (awaits_nominated_room(unit) or awaits_shared_claim(unit)):
        plan = Plan([], [ANYTHING])
    preemptions, blocked_by, useless, _ = plan
    dropped = reserved.keys() - [each.pod.key for each in preemptions]
    gave_up = _give_up(unit, dropped) if dropped else None
    if preemptions:
        return Preempting(preemptions, gave_up)
    holding = find_hold(unit, cleared) if unit.reservations.cluster.config.holds.after else None
    return gave_up or holding or Blocked(blocked_by, by_its_place=useless)


def _bound(unit: Unit, placed: list[Placement]) -> Bound | Blocked:
    chosen = with_choices(unit.reservations, placed)
    if not (chosen or unit.head.gang):
        # The pod need not wait for its own device if another node has one.
        avoided = {placed[0].node.name, *unit.reservations.cluster.suspects.names}
        other = placement_of(unit.members[0], avoided)
        if other and other.node.name not in avoided:
            chosen = with_choices(unit.reservations, [other])
    return Bound(chosen) if chosen else Blocked([ANYTHING])


def _give_up(unit: Unit, dropped: Collection[str]) -> GaveUp:
    pods = [each.pod for each in unit.members if each.pod.key in dropped]
    return GaveUp(sorted(pods, key=attrgetter("order")), fit_error(unit))
