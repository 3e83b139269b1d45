"""One turn of one unit. It changes nothing: the loop makes decisions of the outcome."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import msgspec

from moorage.core.nodes.info import NodeInfo
from moorage.core.placement.choose import best_node
from moorage.core.placement.context import PodContext
from moorage.core.placement.diagnosis import FitError
from moorage.core.placement.preemption import Preemption, find_preemption
from moorage.core.placement.reclaimable import Reclaimables
from moorage.core.pods.pod import Pod
from moorage.core.policy.allowances import Allowances
from moorage.core.scheduling.fit import Placement, fit_error, placements
from moorage.core.scheduling.unit import Unit
from moorage.core.scheduling.wake import WakeCondition, wake_condition
from moorage.core.state.changes import ANYTHING, WakeKey
from moorage.core.state.transaction import Transaction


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

    until: WakeCondition
    # Its place in the queue was part of the cause, so a later pod just like it may fare better.
    by_its_place: bool = False


Outcome = Bound | Preempting | GaveUp | Blocked


def attempt(unit: Unit, reclaimables: Reclaimables) -> Outcome:
    """The unit does the first of these that it can.

    1. It binds, if it fits as things are.
    2. It goes on waiting for its victims, if its reservations still let it start after that.
    3. It preempts, if that gives it reservations that do.
    4. It gives up any reservations that it has.
    5. It is blocked.
    """
    if placed := placements(unit):
        return Bound(placed)
    reserved = unit.reserved_nodes()
    if reserved and _would_start(unit, reserved, victims=[]):
        return Blocked(wake_condition(unit, reclaimables, blocked_by=[]))

    preemptions, blocked_by, useless = _best_plan(unit, reclaimables)
    dropped = reserved.keys() - [each.pod.key for each in preemptions]
    gave_up = _give_up(unit, dropped) if dropped else None
    if preemptions:
        return Preempting(preemptions, gave_up)
    return gave_up or Blocked(wake_condition(unit, reclaimables, blocked_by), by_its_place=useless)


class _Plan(NamedTuple):
    preemptions: list[Preemption]
    blocked_by: list[WakeKey]
    useless: bool = False  # some were found, but they would not let the unit start

    @property
    def evicts(self) -> bool:
        return any(each.victims for each in self.preemptions)


def _best_plan(unit: Unit, reclaimables: Reclaimables) -> _Plan:
    """Suspect nodes are avoided, unless that alone would make the unit wait or evict."""
    suspects = unit.reservations.cluster.suspects.names
    plan = _plan(unit, reclaimables, avoided=())
    if not suspects or not (plan.preemptions or plan.useless or unit.gang):
        return plan
    wary = _plan(unit, reclaimables, suspects)
    if wary.preemptions and (plan.evicts or not plan.preemptions or not wary.evicts):
        return wary
    return plan._replace(blocked_by=plan.blocked_by + wary.blocked_by)


def _plan(unit: Unit, reclaimables: Reclaimables, avoided: Collection[str]) -> _Plan:
    preemptions, blocked_by = _preemptions(unit, reclaimables, avoided)
    # Once the unit is a holder, a different set of reservations counts against it. If its own were
    # useless in that light, it would preempt and give up by turns, for ever.
    if preemptions and not _would_start_after(unit, preemptions):
        return _Plan([], [ANYTHING], useless=True)
    return _Plan(preemptions, blocked_by)


def _preemptions(
    unit: Unit, reclaimables: Reclaimables, avoided: Collection[str]
) -> tuple[list[Preemption], list[WakeKey]]:
    """One for each member that is needed, or none; and what other than room stood in the way."""
    cluster, precedence = unit.reservations.cluster, unit.reservations.precedence
    level = precedence.highest([each.level for each in unit.members])
    if len(unit.members) < unit.needed or level is None or not precedence.outranks_any(level):
        return [], []
    found: list[Preemption] = []
    blocked_by: list[WakeKey] = []
    allowances, relies_on_eviction = Allowances(cluster), False
    with Transaction(cluster, journalled=True) as transaction:
        for context in _after_evictions(unit, transaction):
            if context.blocker:
                continue
            # Some of a gang's members may find free room, while others need victims.
            free = best_node(context, avoided) if unit.gang else None
            preemption = Preemption(context.pod, free) if free else None
            if preemption is None:
                preemption, keys = find_preemption(context, reclaimables, allowances, avoided)
                blocked_by += keys
            if preemption is None:
                continue
            found.append(preemption)
            node = preemption.node
            relies_on_eviction |= bool(preemption.victims) or (
                context.may_preempt and precedence.awaits_victim(context.level, node)
            )
            if len(found) == unit.needed:
                # With no eviction to rely on, the unit waits. But which nodes it chose was a
                # matter of scores, so after any change it may choose one that has a victim.
                return (found, blocked_by) if relies_on_eviction else ([], [ANYTHING])
            for victim in preemption.victims:
                transaction.remove(victim, node)
                allowances.spend(victim)
            transaction.place(context.pod, node, context.allocate(node))
    return [], blocked_by


def _after_evictions(unit: Unit, transaction: Transaction) -> Iterable[PodContext]:
    """Each member in turn, to be judged as things will be once the named victims have gone."""
    if not unit.gang:
        return unit.members  # the search for victims assumes that much, one node at a time
    reservations = unit.reservations.assume_all(transaction)
    return (PodContext(each.pod, each.pod_class, reservations) for each in unit.members)


def _would_start_after(unit: Unit, preemptions: list[Preemption]) -> bool:
    first = unit.members[0]
    if not (unit.gang or first.topology_filters or first.node_filters):
        return True  # only room matters, and fewer reservations count against a holder
    nodes = {each.pod.key: each.node.name for each in preemptions}
    return _would_start(unit, nodes, [victim for each in preemptions for victim in each.victims])


def _would_start(unit: Unit, names: dict[str, str], victims: list[Pod]) -> bool:
    """Whether members that reserve the nodes in `names` all fit there after evictions."""
    cluster, reservations = unit.reservations.cluster, unit.reservations.as_holder()
    members: list[tuple[PodContext, NodeInfo]] = []
    watches: frozenset[WakeKey] = frozenset()
    for member in unit.members:
        if member.pod.key in names:
            node = cluster.nodes.by_name.get(names[member.pod.key])
            if node is None:
                return False
            members.append((member, node))
            if not member.watches <= watches:
                watches |= member.watches
    if len(members) < unit.needed:
        return False
    with Transaction(cluster) as transaction:
        transaction.assume(victims + reservations.after_evictions_on_other_nodes(watches))
        for name in dict.fromkeys(names.values()):
            transaction.assume(reservations.after_evictions_on(cluster.nodes.by_name[name]))
        for index, (context, node) in enumerate(members):
            if unit.gang:  # the members before it may have taken volumes or quota
                context = PodContext(context.pod, context.pod_class, reservations)
            if context.blocker or not context.fits(node):
                return False
            if index < len(members) - 1:
                transaction.place(context.pod, node, context.allocate(node))
    return True


def _give_up(unit: Unit, dropped: Collection[str]) -> GaveUp:
    pods = [each.pod for each in unit.members if each.pod.key in dropped]
    return GaveUp(sorted(pods, key=unit.reservations.precedence.order), fit_error(unit))
