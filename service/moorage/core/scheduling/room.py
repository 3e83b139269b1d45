"""How many of a gang's members the nodes could hold, by resources and static filters alone.

The answers are upper bounds. They rule a gang or a domain out, and steer the search.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property

import numpy as np

from moorage.core.columns.rows import Array
from moorage.core.placement.context import PodContext
from moorage.core.placement.reclaimable import Reclaimables
from moorage.core.pods.pod import Pod
from moorage.core.policy.precedence import Level
from moorage.core.scheduling.unit import Unit, alike_key
from moorage.wire.quantity import LARGEST

Room = Callable[[str], Array]  # how much of a resource each node has to give
_ROUNDING = 1 + 1e-9  # sums over many nodes are floats


class Replicas:
    """Members that get the same answer from every node. `first` stands for them all."""

    def __init__(self, first: PodContext) -> None:
        self.first, self.needs = first, first.size.needs
        self.keys: list[str] = []

    @cached_property
    def eligible(self) -> Array:
        mask: Array = self.first.eligible(self.first.cluster.nodes.all)
        return mask

    def copies(self, room: Room) -> Array:
        """How many such pods each node has room for, whether or not it is eligible."""
        copies = np.full(1, LARGEST)
        for name, amount in self.needs:
            copies = np.minimum(
                copies, np.maximum(room(name), 0) // amount if amount <= LARGEST else 0
            )
        return copies

    def candidates(self, room: Room) -> Array:
        mask = self.eligible
        for name, amount in self.needs:
            mask = mask & (room(name) >= amount)
        return mask


def replicas_in(unit: Unit) -> list[Replicas]:
    precedence, found = unit.reservations.precedence, dict[Hashable, Replicas]()
    for member in unit.members:
        likeness = alike_key(precedence, member.pod, member.pod_class)
        if likeness not in found:
            found[likeness] = Replicas(member)
        found[likeness].keys.append(member.pod.key)
    return list(found.values())


def free_room(unit: Unit) -> Room:
    return lambda name: unit.reservations.cluster.nodes.resource(name).free.array


def reclaimable_room(unit: Unit, reclaimables: Reclaimables, level: Level | None) -> Room:
    """With all gone that the level may evict."""
    found = reclaimables.of(level)
    return (lambda name: found.room(name).array) if found else free_room(unit)


def room_if_empty(unit: Unit) -> Room:
    return lambda name: unit.reservations.cluster.nodes.resource(name).allocatable.array


def least_harmful(pod: Pod, among: Array, later: Sequence[Replicas], room: Room) -> Array:
    """The rows of that mask where the pod takes the fewest places from each of `later` in turn."""
    rows, amounts = among.nonzero()[0], pod.template.requests.amounts

    def before(name: str) -> Array:
        return room(name).take(rows)

    def after(name: str) -> Array:
        return np.subtract(before(name), min(amounts.get(name, 0), LARGEST))

    for each in later:
        if len(rows) < 2:
            break
        loss = (each.copies(before) - each.copies(after)) * each.eligible[rows]
        rows = rows[loss == loss.min()]
    return rows


def most_in_pool(groups: Sequence[Replicas], room: Room) -> int:
    one_domain = np.zeros(len(groups[0].eligible), np.intp)
    return int(most_by_domain({each: len(each.keys) for each in groups}, room, one_domain)[0])


def most_by_domain(counts: Mapping[Replicas, int], room: Room, codes: Array) -> Array:
    """By domain code, how many of these members could fit there together."""
    length = int(codes.max()) + 1
    most, usable = np.zeros(length), np.zeros(len(codes), bool)
    # Members that are exclusive in the same thing share one place on each node.
    sharing: dict[Hashable, tuple[int, Array]] = {}
    for each, count in counts.items():
        copies = np.minimum(each.copies(room), count) * each.eligible
        usable |= copies > 0
        if thing := each.first.exclusive_in:
            members, places = sharing.get(thing, (0, copies))
            sharing[thing] = members + count, (places > 0) | (copies > 0)
        else:
            most += np.minimum(np.bincount(codes, copies, length), count)
    for members, places in sharing.values():
        most += np.minimum(np.bincount(codes, places, length), members)

    # Each of them may have room alone, and yet not all at once.
    asked: dict[str, Counter[int]] = {}
    for each, count in counts.items():
        for name, amount in each.needs:
            asked.setdefault(name, Counter())[amount] += count
    for name, amounts in asked.items():
        smallest_first = np.cumsum(sorted(amounts.elements()), dtype=float)
        totals = np.bincount(codes, np.maximum(room(name), 0) * usable, length) * _ROUNDING
        asking_none = sum(counts.values()) - len(smallest_first)
        most = np.minimum(most, asking_none + np.searchsorted(smallest_first, totals, "right"))
    return most
