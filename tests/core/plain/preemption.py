"""Choosing a node and victims for one pod."""

from dataclasses import dataclass
from datetime import datetime
from itertools import combinations

from .budgets import breaking
from .reading import dig
from .records import NON_PREEMPTIBLE, PREEMPTING, Node


@dataclass
class Candidate:
    node: Node
    victims: list  # most important first
    violations: int


def start_of(pod):
    started = dig(pod.obj, "status", "startTime")
    return (0, datetime.fromisoformat(started).timestamp()) if started else (1, pod.bound_order)


def by_importance(pods):
    return sorted(pods, key=lambda pod: (-pod.priority, start_of(pod), pod.bound_order))


def cost(candidate):
    victims = candidate.victims
    if not victims:
        return (0, 0, 0)
    return (
        sum(each.policy in NON_PREEMPTIBLE for each in victims),
        candidate.violations,
        1,
        victims[0].priority,
        sum(each.priority + 2**31 for each in victims),
        len(victims),
        [-part for part in start_of(victims[0])],
    )


def is_lower(other, pod):
    return other.priority is not None and other.priority < (pod.priority or 0)


def is_critical(pod, cluster):
    least = dig(cluster.config, "preemption", "criticalPriority", default=2e9)
    return (pod.priority or 0) >= least


def may_evict(pod, other, cluster, override):
    is_spared = cluster.now < other.spared.until or (
        other.policy in NON_PREEMPTIBLE and not override
    )
    return other.node and is_lower(other, pod) and not is_spared


def may_preempt(pod, cluster):
    allowed = pod.policy in PREEMPTING and cluster.profile_of(pod).preempts
    return allowed and not cluster.past.evicts_no_more(pod)


def awaits_victim(pod, node, cluster):
    """Whether a pod of lower priority is already on its way off the node."""
    return any(
        other.marked and other.node == node.name and is_lower(other, pod)
        for other in cluster.pods.values()
    )


def candidate_on(node, pod, future, cluster, already, override):
    def fits_without(gone):
        return not cluster.profile_of(pod).failures(pod, node, future.without(gone))

    lower = by_importance(
        other
        for other in future.pods_on(node)
        if may_evict(pod, other, cluster, override)
        if not pod.gang or other.gang != pod.gang
    )
    if not fits_without(lower):
        return None
    ordinary = [other for other in lower if other.policy not in NON_PREEMPTIBLE]
    protected = [other for other in reversed(lower) if other not in ordinary]
    subsets = (each for size in range(len(protected) + 1) for each in combinations(protected, size))
    forced = next(each for each in subsets if fits_without([*ordinary, *each]))
    victims = by_importance([*ordinary, *forced])
    violating = breaking(lower, cluster, already)
    for other in sorted(ordinary, key=lambda each: each not in violating):
        others = [each for each in victims if each is not other]
        if fits_without(others):
            victims = others
    if not victims and not awaits_victim(pod, node, cluster):
        return None
    if cluster.strict and breaking(victims, cluster, already):
        return None
    return Candidate(node, victims, sum(each in violating for each in victims))


def best_candidate(pod, future, cluster, already, avoided, within):
    """`already` are victims chosen earlier in the same trial, which are not marked yet."""
    if not may_preempt(pod, cluster):
        return None
    for override in (False, True) if is_critical(pod, cluster) else (False,):
        found = [candidate_on(n, pod, future, cluster, already, override) for n in within]
        if any(found):
            return min(
                filter(None, found), key=lambda each: (each.node.name in avoided, cost(each))
            )
    return None
