"""Taking back the evictions that a gang can do without."""

from dataclasses import replace

from .budgets import charged_for, overdrawn
from .moment import holders_of
from .preemption import by_importance
from .records import victims_of


def spare(arranger, seats):
    if len(seats) == 1:
        return seats
    turn = arranger.turn
    victims = turn.moment.units.units_of(victims_of(seats))
    is_limited = turn.unit.leaf or any(holders_of(name, turn.party) for name in turn.cluster.pool)
    is_free_to_move = not (is_limited or turn.layout.widest or turn.cluster.holds)
    if is_free_to_move and not any(each.is_of_indivisible_gang for each in victims):
        return spare_by_moving(arranger, seats)
    return spare_in_place(turn, seats)


def dearest_first(turn, seats):
    broken = overdrawn(victims_of(seats), turn.cluster)

    def dearness(victim):
        return not victim.is_protected, not broken & {*charged_for(victim, turn.cluster)}

    return sorted(by_importance(victims_of(seats), turn.moment.units), key=dearness)


def spare_in_place(turn, seats):
    dearest = turn.moment.units.units_of(dearest_first(turn, seats))
    with_minimums = (each for unit in dearest for each in (unit.minimum, unit) if each in dearest)
    nodes = {each.pod: each.node.name for each in seats}
    for unit in dict.fromkeys(with_minimums):
        if unit.minimum and unit.minimum.pods[0] in victims_of(seats):
            continue
        fewer = without_victims(seats, unit.pods)
        if (
            turn.would_be_valid(fewer)
            and turn.would_fit(nodes, victims_of(fewer), turn.outlook)
            and turn.outlook.holds_allow(fewer[-1], fewer[:-1], binding=False)
        ):
            turn.met.add("unit spared")
            seats = fewer
    return seats


def without_victims(seats, back):
    return [replace(each, victims=[v for v in each.victims if v not in back]) for each in seats]


def spare_by_moving(arranger, seats):
    while True:
        before = seats
        for pod, group in candidates(arranger.turn, seats):
            (owner,) = [each for each in seats if each.pod is pod]
            if back := [each for each in owner.victims if each in group]:
                seats = without_evicting(back, owner.node, arranger, seats) or seats
        if seats is before:
            return seats
        arranger.turn.met.add("victim spared")


def candidates(turn, seats):
    """(member, some of its victims): all of them or one, with the dearest victims first."""
    found, seen = [], []
    for victim in dearest_first(turn, seats):
        (owner,) = [each for each in seats if victim in each.victims]
        if owner not in seen and len(owner.victims) > 1:
            found.append((owner.pod, owner.victims))
        seen.append(owner)
        found.append((owner.pod, [victim]))
    return found


def without_evicting(back, node, arranger, seats):
    for step in (1, -1):
        moved = without_victims(seats, back)
        if find_room([each for each in moved if each.node is node][::step], arranger, moved):
            return moved if arranger.turn.would_be_valid(moved) else None
    return None


def find_room(neighbours, arranger, seats):
    """They stay if they can. One with no victims left may move to free room."""
    world = arranger.world_with(seats).without([each.pod for each in neighbours])
    for each in sorted(neighbours, key=lambda each: not each.victims):
        profile = arranger.cluster.profile_of(each.pod)
        feasible = [n for n in world.nodes if not profile.failures(each.pod, n, world)]
        if each.node not in feasible:
            if each.victims or not feasible:
                return False
            each.node = profile.best(each.pod, feasible, world, arranger.avoided)
        world = world.adding(each.pod, each.node)
    return True
