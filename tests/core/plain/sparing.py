"""Taking back the evictions that a gang can do without."""

from dataclasses import replace

from .arrangements import victims_of
from .budgets import charged_for, overdrawn
from .preemption import by_importance
from .records import NON_PREEMPTIBLE


def spare(arranger, seats):
    while len(seats) > 1:
        before = seats
        for pod, group in candidates(arranger.cluster, seats):
            (owner,) = [each for each in seats if each.pod is pod]
            if back := [each for each in owner.victims if each in group]:
                seats = without_evicting(back, owner.node, arranger, seats) or seats
        if seats is before:
            break
        arranger.turn.met.add("victim spared")
    return seats


def candidates(cluster, seats):
    """(member, some of its victims): all of them or one, with the dearest victims first."""
    broken = overdrawn(victims_of(seats), cluster)

    def dearness(victim):
        return victim.policy not in NON_PREEMPTIBLE, not broken & {*charged_for(victim, cluster)}

    found, seen = [], []
    for victim in sorted(by_importance(victims_of(seats)), key=dearness):
        (owner,) = [each for each in seats if victim in each.victims]
        if owner not in seen and len(owner.victims) > 1:
            found.append((owner.pod, owner.victims))
        seen.append(owner)
        found.append((owner.pod, [victim]))
    return found


def without_evicting(back, node, arranger, seats):
    for step in (1, -1):
        moved = [replace(s, victims=[v for v in s.victims if v not in back]) for s in seats]
        if find_room([each for each in moved if each.node is node][::step], arranger, moved):
            nodes = {each.pod: each.node.name for each in moved}
            return moved if arranger.turn.would_hold(nodes, victims_of(moved)) else None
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
