"""What has to change before a blocked unit is worth trying again.

Waking too often costs only time. Waking too seldom would change decisions, so each condition here
has to cover every change that could help.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import reduce

import msgspec
from msgspec.structs import replace

from moorage.core.cache.compiled import CompiledShape
from moorage.core.cache.evaluate import passing
from moorage.core.columns.rows import Values
from moorage.core.placement.context import PodContext
from moorage.core.placement.reclaimable import Reclaimables
from moorage.core.plugins.base import Supply
from moorage.core.policy.levels import Level, QueuedLevel
from moorage.core.policy.limits import Excess, excess_of, limit_wake_keys, pool_excess_of
from moorage.core.scheduling.attraction import Attraction
from moorage.core.scheduling.cleared import ClearedRoom
from moorage.core.scheduling.ever_passing import rests_on_order_of_ends
from moorage.core.scheduling.prefix import unit_to_hold_for
from moorage.core.scheduling.room import Replicas, replicas_in
from moorage.core.scheduling.search import order_matters
from moorage.core.scheduling.unit import Unit, likeness_of
from moorage.core.scheduling.waking.candidates import Candidates
from moorage.core.scheduling.waking.hold_seekers import RoomForHolds
from moorage.core.scheduling.waking.masks import Mask
from moorage.core.scheduling.waking.prospects import helpful_nodes, unrefused_by_node_pods
from moorage.core.scheduling.waking.sharing_keys import (
    is_sharing,
    limit_keys,
    traits_of,
    waking_keys,
)
from moorage.core.scheduling.waking.topologies import Topologies
from moorage.core.scheduling.waking.wanted import Room, RoomWanted, Use
from moorage.core.state.changes import (
    ANYTHING,
    BUDGETS,
    HOLDS,
    LOWEST_PRIORITY,
    OBJECTS,
    WakeKey,
    gang_wake_key,
    resource_wake_key,
)
from moorage.wire.quantity import LARGEST

_PLACES = "\0places"  # each node has one, for pods that cannot share a node
_MOST_WEIGHED = 16  # of a gang's groups of like members, the largest pods first


class WakeCondition(msgspec.Struct):
    """The unit wakes if a key is notified, or if it has the room that it wants after a change."""

    keys: Iterable[WakeKey]
    room: RoomWanted | None = None  # None if no room on any node can help
    # For a holder, the counts of pods on other nodes that its reservations rest on.
    counts: frozenset[WakeKey] = frozenset()
    excess: Excess | None = None  # instead of `room`: it wakes once this is within its limit
    likeness: Hashable = None  # units that are equal in this are blocked as long as this one is
    hold_room: RoomWanted | None = None  # it also wakes if it could take a hold on this


class Conditions:
    """Works out the `WakeCondition` of a unit that has just been found blocked."""

    def __init__(
        self, reclaimables: Reclaimables, topologies: Topologies, cleared: ClearedRoom
    ) -> None:
        self._reclaimables, self._topologies, self._cleared = reclaimables, topologies, cleared
        # Those of the last shape that only its STATIC filters speak for. Its holders come in runs.
        self._plain: tuple[CompiledShape, Candidates] | None = None

    def of(self, unit: Unit, blocked_by: Sequence[WakeKey]) -> WakeCondition:
        """`blocked_by` is what other than room stood in the way of a preemption."""
        first, reservations = unit.members[0], unit.reservations
        reservations.memos.clear()  # they are of this turn alone, and `reservations` is kept
        if is_sharing(unit):
            return self._in_shared_pool(unit, blocked_by)
        if first.pod.reservation and (condition := self._of_plain_holder(first)):
            return condition
        condition = self._of(unit, blocked_by)
        if unit.domains:
            return replace(condition, keys={*condition.keys, *waking_keys(unit)}, likeness=None)
        return condition

    def _in_shared_pool(self, unit: Unit, blocked_by: Sequence[WakeKey]) -> WakeCondition:
        if unit.reservations.precedence.holds.unplain:
            blocked_by = [*blocked_by, HOLDS]
        condition = self._of(unit, blocked_by)
        keys, room = {*condition.keys, *waking_keys(unit)}, condition.room
        if condition.excess and unit.leaf:  # `Limited` has only the order of the outside lanes
            keys.add(condition.excess.key)
        held = unit_to_hold_for(unit) if not any(each.pod.hold for each in unit.members) else None
        return WakeCondition(
            keys,
            room and replace(room, traits=traits_of(unit)),
            condition.counts,
            None if unit.leaf else condition.excess,
            hold_room=self._for_hold(held, keys) if held else None,
        )

    def _for_hold(self, unit: Unit, own_keys: set[WakeKey]) -> RoomWanted | None:
        groups = replicas_in(unit)
        if not all(_room_could_help(each.first, own_keys) for each in groups):
            return None
        keys = frozenset[WakeKey]().union(*[self._keys(each.first) for each in groups])
        keys |= {HOLDS} if any(each.first.watches for each in groups) else set()
        within = unit.domains.required_key if unit.domains else ""
        self._cleared.refresh()
        for part in (*[[each] for each in groups[:_MOST_WEIGHED]], groups):
            wanted = _for_holds(_wanted_by(unit, part, keys, 0, within))
            if RoomForHolds(wanted, self._reclaimables, self._cleared).lacks(wanted) > 0:
                return wanted
        # The room is there. Scores may have led a gang astray, or a node may lack storage.
        has_own_filters = any(each.first.pod_class.per_pod_plugins for each in groups)
        # A pod that it relies on may end too soon, until others are bound that end before it.
        is_fragile = any(rests_on_order_of_ends(each, unit) for each in groups)
        if has_own_filters or is_fragile or (unit.gang and order_matters(groups)):
            return _for_holds(_wanted_by(unit, groups, keys | {ANYTHING}, 0))
        return wanted

    def _of(self, unit: Unit, blocked_by: Sequence[WakeKey]) -> WakeCondition:
        first, reservations = unit.members[0], unit.reservations
        keys = {gang_wake_key(first.pod.gang)} if first.pod.gang else set()
        if not reservations.is_holder and (excess := _excess(unit)):
            return WakeCondition(keys, excess=excess)
        groups = []  # those that room could help
        for group in replicas_in(unit):
            if _room_could_help(group.first, keys):
                groups.append(group)
        room = None
        if sum(len(each.keys) for each in groups) >= unit.needed:
            gated = frozenset(blocked_by).union(*[self._keys(each.first) for each in groups])
            room = self._for_gang(unit, groups, gated) if unit.gang else self._for_pod(unit, gated)
        if reservations.is_holder:
            return WakeCondition(keys.union(self._validity_keys(unit)), room, _counts(unit))
        if room and not unit.gang and (supplies := _supplies(first)):
            keys.update([each.holds_until for each in supplies if each.holds_until])
            amounts = dict(sorted((each.name, each.amount) for each in supplies))
            by_name = {each.name: each for each in supplies}
            room = replace(room, needs=[*room.needs, *amounts.items()], supplies=by_name)
        shared = unit.gang and ANYTHING not in blocked_by
        return WakeCondition(keys, room, likeness=_gang_likeness(unit) if shared else None)

    def _of_plain_holder(self, context: PodContext) -> WakeCondition | None:
        """A shortcut for one that only its node, and room elsewhere, can affect."""
        pod, shape = context.pod, context.shape
        if pod.gang or pod.non_preemptible or context.pod_class.per_pod_plugins:
            return None
        if shape.node_filters or shape.watches or pod.template.pooled:
            return None
        if self._plain is None or self._plain[0] is not shape:
            entry = context.pod_class.entry
            self._plain = (
                shape,
                Candidates(entry, _eligible(context), Mask(True), frozenset(), True),
            )
        use, needs = Use.FREE_TO_A_HOLDER, context.size.needs
        room = RoomWanted(use, context.reservations, self._plain[1], needs)
        return WakeCondition([context.cluster.nodes.by_name[pod.intended_node]], room)

    def _keys(self, context: PodContext) -> Iterator[WakeKey]:
        """What can change the answer for the pod, other than a node changing or gaining room."""
        if context.watches:
            yield self._topologies.key_for(context.topology_filters)
            yield from context.watches
            yield from limit_keys(context)
        for each in context.node_filters:
            yield from each.helped_by
        yield from keys_of_its_own(context)

    def _validity_keys(self, unit: Unit) -> Iterator[WakeKey]:
        """What can make a holder's reservations useless, other than `_counts`."""
        for name in unit.reserved_nodes().values():
            yield unit.reservations.cluster.nodes.by_name[name]
        for context in [each.first for each in replicas_in(unit)]:
            yield from keys_of_its_own(context)
            # A node may join a domain that had only the reserved one, so NODE_PODS filters count.
            if filters := context.topology_filters + [f for f in context.node_filters if f.domains]:
                yield self._topologies.key_for(filters)

    def _for_pod(self, unit: Unit, keys: frozenset[WakeKey]) -> RoomWanted:
        context, use = unit.members[0], _use(unit)
        pod_class, is_open = context.pod_class, _by_its_own_filters(context)
        shared_by: Hashable = pod_class.entry
        if context.watches:
            is_open = is_open._replace(nodes=is_open.nodes & self._open_to_topology(context, use))
        if pod_class.per_pod_plugins:
            shared_by = likeness_of(unit.reservations.precedence, context.pod, pod_class), use
        elif (context.watches or context.node_filters) and use is Use.RECLAIMABLE:
            shared_by = shared_by, _reach(context), context.pod.gang
        by_domain = not pod_class.per_pod_plugins
        unrefused = self._unrefused(context, use)
        candidates = Candidates(shared_by, _eligible(context), is_open, keys, by_domain, unrefused)
        return RoomWanted(use, unit.reservations, candidates, context.size.needs)

    def _unrefused(self, context: PodContext, use: Use) -> Values:
        """All but the nodes that refuse the pod, at any size, until some pod leaves them."""
        evicts = use is Use.RECLAIMABLE and context.node_filters
        victims = self._reclaimables.of(_reach(context)) if evicts else None
        unrefused = unrefused_by_node_pods(context, victims)
        if victims and not any(each.helped_by for each in context.node_filters):
            override = context.reservations.precedence.is_critical(context.level)
            if refusals := self._reclaimables.refusals(context, override):
                return unrefused & ~refusals.known(context)
        return unrefused

    def _open_to_topology(self, context: PodContext, use: Use) -> Values:
        """Until a watched count changes, only an eviction can lift a TOPOLOGY filter's refusal."""
        evicts, reservations = use is Use.RECLAIMABLE, context.reservations
        if evicts and reservations.after_evictions_on_other_nodes(context.watches):
            return True
        limits = reservations.precedence.limits(context.pod)
        if evicts and (context.cluster.ledger.books.indivisible or limits):
            return True  # the victims may be on other nodes
        passed = passing(context.topology_filters, context.cluster.nodes.all)
        reclaimable = self._reclaimables.of(_reach(context)) if evicts else None
        return passed | reclaimable.has_victim.array if reclaimable else passed

    def _for_gang(self, unit: Unit, groups: list[Replicas], keys: frozenset[WakeKey]) -> RoomWanted:
        """Of the kinds of room that any arrangement needs, the one that it lacks most of."""
        use, keys = _use(unit), keys | {LOWEST_PRIORITY}
        spare = sum(len(each.keys) for each in groups) - unit.needed
        of_all = _wanted_by(unit, groups, keys, spare)

        def lacking(wanted: RoomWanted) -> int:
            return Room(wanted, self._reclaimables).lacks(wanted)

        for each in (max(_parts(unit, groups, keys, spare), key=lacking, default=of_all), of_all):
            if lacking(each) > 0:
                return each
        level = _reach(unit.members[0]) if unit.leaf else unit.highest_level()
        victims = self._reclaimables.of(level) if use is Use.RECLAIMABLE else None
        helpful = helpful_nodes(unit, groups, victims) if order_matters(groups) else True
        if helpful is True:
            return of_all
        if helpful is not None:
            is_open = of_all.candidates.open._replace(nodes=of_all.candidates.open.nodes & helpful)
            candidates = replace(of_all.candidates, shared_by=object(), open=is_open)
            return replace(of_all, candidates=candidates, count=1)
        if is_sharing(unit):
            return _wanted_by(unit, groups, keys | {ANYTHING}, spare)
        keys = keys.union([OBJECTS, BUDGETS], *[_counts_in_scores(each.first) for each in groups])
        return replace(_wanted_by(unit, groups, keys, spare), use=Use.ANY, needs=(), count=1)


def _excess(unit: Unit) -> Excess | None:
    pods, reservations = [each.pod for each in unit.members], unit.reservations
    excess = excess_of(reservations.cluster, pods, unit.needed, reservations)
    if excess or unit.leaf or not unit.limits:
        return excess
    return pool_excess_of(pods, unit.needed, reservations)


def _reach(context: PodContext) -> Level:
    """A level that may evict all that the pod ever may, for as long as it stays in its lane."""
    level = context.level
    return context.reservations.precedence.widest() if isinstance(level, QueuedLevel) else level


def _for_holds(wanted: RoomWanted) -> RoomWanted:
    return replace(wanted, use=Use.FREE)


def _use(unit: Unit) -> Use:
    if unit.reservations.is_holder:  # it evicts no more for as long as its reservations stand
        return Use.FREE_TO_A_HOLDER
    return Use.RECLAIMABLE if any(each.may_preempt for each in unit.members) else Use.FREE


def _parts(
    unit: Unit, groups: list[Replicas], keys: frozenset[WakeKey], spare: int
) -> Iterator[RoomWanted]:
    """What each group of like members needs by itself. Room in one domain comes first."""
    groups = [each for each in groups[:_MOST_WEIGHED] if len(each.keys) > spare]
    if unit.domains and (key := unit.domains.required_key):
        yield from (_wanted_by(unit, [group], keys, spare, key) for group in groups)
    for party in Attraction([each for each in unit.members if not each.blocker]).confined():
        confined = {each.pod.key for each in party.members}
        for group in groups:
            if confined.issuperset(group.keys):
                yield from (_wanted_by(unit, [group], keys, spare, key) for key in party.keys)
    yield from (_wanted_by(unit, [group], keys, spare) for group in groups)


def _wanted_by(
    unit: Unit, groups: list[Replicas], keys: frozenset[WakeKey], spare: int, within: str = ""
) -> RoomWanted:
    """Room for all but `spare` of these members, as if each were as small as any."""
    needs = groups[0].needs
    for group in groups[1:]:
        its_needs = dict(group.needs)
        needs = [(name, min(n, its_needs[name])) for name, n in needs if name in its_needs]
    contexts = [each.first for each in groups]
    is_plain = not any(each.pod_class.per_pod_plugins for each in contexts)
    is_shared = is_plain and not within  # or else another gang could vouch for `within` too soon
    candidates = Candidates(
        frozenset(each.pod_class.entry for each in contexts) if is_shared else object(),
        reduce(Mask.widened_by, map(_eligible, {c.pod_class.entry: c for c in contexts}.values())),
        reduce(Mask.widened_by, map(_by_its_own_filters, contexts)),
        keys,
    )
    count = sum(len(each.keys) for each in groups) - spare
    supplies = {} if is_plain else _used_up_by_all(contexts)
    if len(contexts) == 1 and contexts[0].exclusive_in:
        nodes = unit.reservations.cluster.nodes
        supplies[_PLACES] = Supply(_PLACES, 1, lambda: nodes.present.array.astype(int))
    needs = [*needs, *[(name, each.amount) for name, each in supplies.items()]]
    return RoomWanted(_use(unit), unit.reservations, candidates, needs, count, within, supplies)


def _used_up_by_all(contexts: list[PodContext]) -> dict[str, Supply]:
    """Each in the least amount that any of them takes."""
    first, *others = ({s.name: s for s in _supplies(each) if s.is_used_up} for each in contexts)
    for its in others:
        common = [name for name in first if name in its]
        first = {name: min(first[name], its[name], key=lambda s: s.amount) for name in common}
    return first


def _eligible(context: PodContext) -> Mask:
    return Mask.behind(context.shape.eligible.array, context.shape.static_filters)


def _by_its_own_filters(context: PodContext) -> Mask:
    if not (plugins := context.pod_class.per_pod_plugins):
        return Mask(True)
    filters = context.pod_class.pipeline.static_pod_filters(plugins, context.pod)
    return Mask.behind(context.eligible(context.cluster.nodes.all), filters)


def _room_could_help(context: PodContext, keys: set[WakeKey]) -> bool:
    """If it could not, this adds the keys of what could."""
    if context.blocker:
        keys.update(keys_of_its_own(context))
        return False
    for name, amount in context.size.needs:
        if name not in context.cluster.nodes.resources:
            keys.add(resource_wake_key(name))
            return False
        if amount > LARGEST:
            return False
    return True


def keys_of_its_own(context: PodContext) -> Iterator[WakeKey]:
    context.cluster.in_hand = context.pod
    yield from limit_wake_keys(context.cluster, context.pod)
    for plugin in context.pod_class.per_pod_plugins:
        yield from plugin.wake_keys(context.pod)


def _supplies(context: PodContext) -> list[Supply]:
    plugins = context.pod_class.per_pod_plugins
    return [each for plugin in plugins for each in plugin.supplies(context.pod)]


def _counts(unit: Unit) -> frozenset[WakeKey]:
    return frozenset().union(*{each.watches for each in unit.members})


def _counts_in_scores(context: PodContext) -> Iterator[WakeKey]:
    """All the counts of pods that a plugin could reach through the pod's shape."""
    shape = context.pod_class.entry.shape
    for pod_set in (*shape.pod_sets, *shape.rules.pod_sets(), *[s.pod_set for s in shape.spreads]):
        yield from (pod_set.members_by_node, pod_set.term_owners)


def _gang_likeness(unit: Unit) -> Hashable:
    """None if it has members on nodes, since it is the only one that may not evict those."""
    precedence, gangs = unit.reservations.precedence, unit.reservations.cluster.gangs
    gang = gangs.by_key[unit.gang]
    if gang.bound or gang.lost:
        return None
    members = [likeness_of(precedence, each.pod, each.pod_class) for each in unit.members]
    return unit.needed, _use(unit), *members
