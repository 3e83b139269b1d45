"""The preemptions by which a unit could start."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from moorage.core.columns.rows import Array
from moorage.core.placement.given_nodes import Placement, victims_of
from moorage.core.placement.preemption import Preemption, find_preemption
from moorage.core.placement.reclaimable import Reclaimables
from moorage.core.pods.pod import Pod
from moorage.core.policy.allowances import Allowances
from moorage.core.policy.levels import Level
from moorage.core.policy.queue_limits import awaits_victim_under, overruns
from moorage.core.scheduling.placer import EvictingPlacer
from moorage.core.scheduling.room import Room, room_if_empty
from moorage.core.scheduling.search import domains_with_room, other_arrangements, place_greedily
from moorage.core.scheduling.sparing import spare_victims
from moorage.core.scheduling.unit import Unit
from moorage.core.scheduling.validity import would_start
from moorage.core.state.changes import ANYTHING, WakeKey
from moorage.core.state.sharing.amounts import requested
from moorage.core.state.transaction import Transaction


class Plan(NamedTuple):
    """A preemption for each member that is needed, or none."""

    preemptions: list[Preemption]
    blocked_by: Sequence[WakeKey]  # what other than room stood in the way
    useless: bool = False  # some were found, but they would not let the unit start
    # Nodes for the members, by their keys, if the arrangement that was found needs no eviction.
    free_nodes: Mapping[str, str] = MappingProxyType({})

    @property
    def evicts(self) -> bool:
        return any(each.victims for each in self.preemptions)


def best_plan(unit: Unit, reclaimables: Reclaimables) -> Plan:
    """Suspect nodes are avoided, unless that alone would make the unit wait or evict."""
    suspects = unit.reservations.cluster.suspects.names
    plan = _plan(unit, reclaimables, avoided=())
    if not suspects or not (plan.preemptions or plan.useless or unit.gang):
        return plan
    wary = _plan(unit, reclaimables, suspects)
    if wary.preemptions and (plan.evicts or not plan.preemptions or not wary.evicts):
        return wary._replace(free_nodes=plan.free_nodes)
    return plan._replace(blocked_by=[*plan.blocked_by, *wary.blocked_by])


def _plan(unit: Unit, reclaimables: Reclaimables, avoided: Collection[str]) -> Plan:
    precedence, level = unit.reservations.precedence, unit.highest_level()
    if len(unit.members) < unit.needed or level is None or not precedence.outranks_any(level):
        return Plan([], [])
    plan = (_for_gang if unit.gang else _for_lone_pod)(unit, reclaimables, avoided)
    # Once the unit is a holder, a different set of reservations counts against it. If its own were
    # useless in that light, it would preempt and give up by turns, for ever.
    if plan.preemptions and not _would_start_after(unit, plan.preemptions):
        return Plan([], [ANYTHING], useless=True)
    return plan


def _for_lone_pod(unit: Unit, reclaimables: Reclaimables, avoided: Collection[str]) -> Plan:
    context = unit.members[0]
    if context.blocker:
        return Plan([], [])
    allowances = Allowances(context.cluster)
    if unit.domains is None:
        found, blocked_by = find_preemption(context, reclaimables, allowances, avoided)
        return Plan([found] if found else [], blocked_by)
    domains = _required_domains(unit, room_if_empty(unit))
    tries = [find_preemption(context, reclaimables, allowances, avoided, each) for each in domains]
    best = min(
        filter(None, [each for each, _ in tries]),
        key=lambda p: _cost(unit, p.victims),
        default=None,
    )
    return Plan([best] if best else [], [key for _, keys in tries for key in keys])


def _for_gang(unit: Unit, reclaimables: Reclaimables, avoided: Collection[str]) -> Plan:
    cluster, precedence = unit.reservations.cluster, unit.reservations.precedence
    by_domain = []
    with Transaction(cluster, journalled=True) as transaction:
        placer = EvictingPlacer(unit, avoided, reclaimables, transaction)
        for domain in _required_domains(unit, placer.room()):
            placer.domain, placer.at_any_cost = domain, False
            if found := _arrangements(placer):
                by_domain.append(found)
    if not by_domain:
        return Plan([], list(placer.blocked_by))
    placed, *others = [_with_fewest_victims(unit, each, avoided) for each in by_domain]
    if others:
        placed = min(placed, *others, key=lambda each: _cost(unit, victims_of(each)))
    allowed = {each.pod.key for each in unit.members if each.may_preempt}
    preemptors = [each for each in placed if each.pod.key in allowed]
    if not any(
        each.victims or precedence.awaits_victim(precedence.level(each.pod), each.node)
        for each in preemptors
    ) and not _awaits_victim_under_limit(unit, placed, preemptors):
        # With no eviction to rely on, it reserves nothing. But which nodes it chose was a matter
        # of scores, so after any change it may choose one that has a victim.
        free_nodes = {} if unit.leaf else {each.pod.key: each.node.name for each in placed}
        return Plan([], [ANYTHING], free_nodes=free_nodes)
    preemptions, allowances = [], Allowances(cluster)
    for each in placed:
        broken = tuple(allowances.broken_by(each.victims))
        preemptions.append(Preemption(each.pod, each.node, each.victims, broken))
        for victim in each.victims:
            allowances.spend(victim)
    return Plan(preemptions, list(placer.blocked_by))


def _required_domains(unit: Unit, room: Room) -> Iterator[Array | None]:
    """A mask for each that is worth trying, or None for the whole cluster."""
    if not (unit.domains and unit.domains.required_key):
        yield None
        return
    codes = unit.domains.required_codes()
    yield from (codes == code for code in domains_with_room(unit, codes, room))


def _with_fewest_victims(
    unit: Unit, found: list[list[Placement]], avoided: Collection[str]
) -> list[Placement]:
    placed, *others = [spare_victims(unit, each, avoided) for each in found]
    for other in others:
        if _victim_keys(other) < _victim_keys(placed):
            placed = other
    return placed


def _cost(unit: Unit, victims: Sequence[Pod]) -> tuple[object, ...]:
    """Sorts domains as nodes are sorted."""
    precedence, allowances = unit.reservations.precedence, Allowances(unit.reservations.cluster)
    victims, violations = sorted(victims, key=precedence.importance), 0
    for victim in victims:
        allowances.spend(victim)
        violations += any(allowances[budget] < 0 for budget in allowances.covering(victim))
    cost = precedence.cost(victims, precedence.load_ranks(unit.head))
    return sum(each.non_preemptible for each in victims), violations, cost


def _awaits_victim_under_limit(
    unit: Unit, placed: list[Placement], preemptors: list[Placement]
) -> bool:
    reservations, total = unit.reservations, requested([each.pod for each in placed])
    passed = overruns(reservations.cluster, unit.limits, total, reservations, after_evictions=False)
    level_of, asking = reservations.precedence.level, dict[Level, set[str]]()
    for each in preemptors if passed else ():
        asking.setdefault(level_of(each.pod), set()).update(each.pod.template.requests.amounts)
    return any(
        awaits_victim_under(
            [e for e in passed if e.resource in names], reservations.precedence, level
        )
        for level, names in asking.items()
    )


def _arrangements(placer: EvictingPlacer) -> list[list[Placement]]:
    """The first is taken, unless another needs only some of its victims."""
    first = place_greedily(placer, placer.unit.members)
    if first and len(victims_of(first)) < 2:
        return [first]
    if found := list(filter(None, [first, *other_arrangements(placer)])):
        return found
    placer.at_any_cost = True
    return list(other_arrangements(placer))


def _victim_keys(placements: list[Placement]) -> set[str]:
    return {each.key for each in victims_of(placements)}


def _would_start_after(unit: Unit, preemptions: list[Preemption]) -> bool:
    first = unit.members[0]
    if not (unit.gang or first.topology_filters or first.node_filters):
        return True  # only room matters, and fewer reservations count against a holder
    nodes = {each.pod.key: each.node.name for each in preemptions}
    return would_start(unit, nodes, [victim for each in preemptions for victim in each.victims])
