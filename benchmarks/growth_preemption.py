"""Cases in which one turn of a preemptor must not cost more as the pool or its backlog grows.

Each takes the factor, 1 or 10, and returns the events that prepare a scheduler and those to time.
"""

import random
from collections.abc import Callable

from tests.builders import (
    GROUP_LABEL,
    ZONE,
    Object,
    avoiding,
    gang,
    group,
    node,
    pod,
    spread_over,
    thing,
)

Case = tuple[list[Object], list[Object]]
WEB = {"app": "web"}


def full_nodes(count: int) -> list[Object]:
    """Nodes of 16 cpu, each filled by four pods of priority 0."""
    nodes = [node(f"n{i}", "16", labels={ZONE: f"z{i % 3}"}) for i in range(count)]
    return nodes + [pod(f"b{i}", "4", nodeName=f"n{i // 4}") for i in range(4 * count)]


def mixed_nodes(count: int) -> list[Object]:
    """Full nodes whose pods are of mixed sizes and priorities, and of 50 applications."""
    rng = random.Random(1)
    events = [node(f"n{i}", "16", labels={ZONE: f"z{i % 3}"}) for i in range(count)]
    for i in range(count):
        left = 16
        while left:
            cpu, labels = min(left, rng.choice([1, 2, 4, 8])), {"app": f"a{rng.randrange(50)}"}
            priority = rng.choice([0, 0, 10, 20, 5000])
            events.append(
                pod(f"b{i}-{left}", str(cpu), labels, nodeName=f"n{i}", priority=priority)
            )
            left -= cpu
    return events


def unlike_preemptors(count: int) -> list[Object]:
    return [pod(f"p{i}", f"{3000 + 171 * i}m", priority=200 - i) for i in range(count)]


def resource_names(factor: int) -> Case:
    """The first pod to preempt, on 1,000 nodes with 100 or 1,000 names of resources."""
    events = full_nodes(1000)
    for i, each in enumerate(events[:1000]):
        each["status"]["allocatable"][f"example.com/r{i % (100 * factor)}"] = "4"
    return events, [pod("p", "4", priority=9)]


def own_priorities(factor: int) -> Case:
    """A pod of a new size and priority preempts, on 200 or 2,000 nodes of mixed pods."""
    first, *others = unlike_preemptors(41)
    return [*mixed_nodes(200 * factor), first], others


def budgets(factor: int) -> Case:
    """The same, with each running pod under one of 50 budgets that allow few victims or none."""
    events, timed = own_priorities(factor)
    for i in range(50):
        spec = {"selector": {"matchLabels": {"app": f"a{i}"}}}
        status = {"disruptionsAllowed": i % 3}
        events.append(thing("PodDisruptionBudget", f"a{i}", spec=spec, status=status))
    return events, timed


def spread_preemptors(factor: int) -> Case:
    """A pod with a zone spread preempts, while 90 or 900 of its replicas hold reservations."""
    rule = spread_over(ZONE, WEB, 1)
    pods = [
        pod(f"w{i}", "4", WEB, priority=9, topologySpreadConstraints=rule)
        for i in range(90 * factor + 30)
    ]
    return full_nodes(1000) + pods[:-30], pods[-30:]


def refused_among_reservations(factor: int) -> Case:
    """A pod is told why it has to wait, while 100 or 1,000 others hold reservations."""
    holders = [pod(f"w{i}", "16", priority=9) for i in range(100 * factor)]
    return full_nodes(1000) + holders, [pod(f"p{i}", f"{4000 + i}m") for i in range(30)]


def one_to_a_node(factor: int) -> Case:
    """A pod of a new size that avoids its replicas preempts, while 90 or 900 hold reservations."""
    holders = [
        pod(f"w{i}", "4", WEB, priority=9, affinity=avoiding(WEB)) for i in range(90 * factor)
    ]
    timed = [
        pod(f"p{i}", f"{3000 + i}m", WEB, priority=9, affinity=avoiding(WEB)) for i in range(30)
    ]
    return full_nodes(1000) + holders, timed


def unlike_gang(factor: int) -> Case:
    """The last member comes of a gang of 8 unlike pods that preempts, on 200 or 2,000 nodes."""
    members = [pod(f"m{i}", f"{4000 - i}m", {GROUP_LABEL: "job"}, priority=9) for i in range(8)]
    events = [*full_nodes(200 * factor), pod("first", "4", priority=9), group(8), *members[:-1]]
    return events, members[-1:]


def gang_among_reservations(factor: int) -> Case:
    """A member comes of a gang of two that then preempts, while 90 or 900 hold reservations."""
    holders = [pod(f"w{i}", "16", priority=9) for i in range(90 * factor)]
    gangs = [gang(f"g{i}", 2, "16", priority=9) for i in range(20)]
    prepared = [event for each in gangs for event in each[:-1]]
    return full_nodes(1000) + holders + prepared, [each[-1] for each in gangs]


CASES: dict[str, Callable[[int], Case]] = {
    "resource-names": resource_names,
    "own-priorities": own_priorities,
    "budgets": budgets,
    "spread-preemptors": spread_preemptors,
    "refused-among-reservations": refused_among_reservations,
    "one-to-a-node": one_to_a_node,
    "unlike-gang": unlike_gang,
    "gang-among-reservations": gang_among_reservations,
}
