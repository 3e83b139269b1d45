"""Taking a hold, and the causes for giving one up."""

import math
from dataclasses import replace

from .outlook import Outlook, outlook_of, still_fits, world_after
from .reading import dig, seconds
from .records import Hold
from .turns import Turn

OUT_OF_PATIENCE = "patience ran out"


def hold_unit(unit):
    """A gang holds room only for the members that it lacks, taken by arrival."""
    by_arrival = sorted(unit.pods, key=lambda pod: pod.arrival)
    return replace(unit, pods=[pod for pod in unit.pods if pod in by_arrival[: unit.needed]])


def is_blocked(moment, unit):
    outlook = outlook_of(moment, unit)
    return any(map(outlook.is_blocked, hold_unit(unit).pods))


def may_hold(moment, unit):
    cluster, pods = moment.cluster, hold_unit(unit).pods
    after = dig(cluster.config, "holds", "after")
    return (
        after
        and cluster.now >= min(pods, key=lambda pod: pod.arrival).waiting_since + seconds(after)
        and len(pods) == unit.needed
        and not unit.is_reserved
        and all(hold.leaf != unit.leaf for hold in cluster.holds)
        and all(cluster.now >= each.until for pod in pods for each in pod.failed_on.values())
        and not is_blocked(moment, unit)
    )


def by_end(cluster, gang):
    """The pods that a hold for a member of that gang may wait for."""
    ending = [
        pod
        for pod in cluster.pods.values()
        if pod.node and not (gang and pod.gang == gang)
        if pod.end(pod.bound_at) < math.inf or pod.spec.get("restartPolicy") != "Always"
    ]
    return sorted(ending, key=lambda pod: (pod.end(pod.bound_at), -pod.bound_order))


def find_hold(moment, unit):
    if not may_hold(moment, unit):
        return None
    cluster, in_quota = moment.cluster, outlook_of(moment, unit).in_quota
    ending = by_end(cluster, unit.pods[0].gang)
    for length in range(len(ending) + 1):
        prefix = ending[:length]
        if prefix and not moment.units.is_usage(prefix[-1]):
            continue  # it takes no room, so the world is that of the prefix before
        world = world_after(moment, prefix, cluster.holds)
        if seats := Turn(Outlook(moment, hold_unit(unit), world, in_quota=in_quota)).placement():
            everyone = by_end(cluster, gang=None)
            due = everyone[: everyone.index(prefix[-1]) + 1] if prefix else []
            return Hold(
                nodes={each.pod: each.node.name for each in seats},
                leaf=unit.leaf,
                taken=cluster.now,
                until=max([cluster.now, *(pod.end(pod.bound_at) for pod in prefix)]),
                prefix={pod.bound_order for pod in due},
                last_to_end=prefix[-1].key if prefix else None,
            )
    return None


def cause_to_give_up(moment, hold):
    cluster = moment.cluster
    unit = moment.units.of[min(hold.nodes, key=lambda pod: pod.arrival)]
    pods = hold_unit(unit).pods
    if not dig(cluster.config, "holds", "after"):
        return "holds are off"
    if unit.leaf != hold.leaf:
        return "its leaf changed"
    if set(pods) != set(hold.nodes) or len(pods) < unit.needed:
        return "its unit changed"
    if hold.is_outdated:
        return "a pod changed"
    if unit.is_reserved or is_blocked(moment, unit):
        return "it is blocked"
    if not still_fits(moment, hold):
        return "it would not fit"
    return None


def out_of_patience(moment, hold):
    cluster = moment.cluster
    unit = moment.units.of[min(hold.nodes, key=lambda pod: pod.arrival)]
    patience = seconds(dig(cluster.config, "holds", "patience", default="1h"))
    if cluster.now >= (hold.until if hold.until < math.inf else hold.taken) + patience:
        turn = Turn(outlook_of(moment, unit))
        if not (turn.binds() or turn.binds_found_by_preempting() or turn.preemptions()):
            return OUT_OF_PATIENCE
    return None
