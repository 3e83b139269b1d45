"""How many of a gang's members the nodes could hold, by resources and static filters alone.

The answers are upper bounds. They rule a gang or a domain out, and steer the search.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from moorage.core.columns.rows import Array
from moorage.core.placement.context import PodContext
from moorage.core.placement.reclaimable import Reclaimables
from moorage.core.pods.pod import Pod
from moorage.core.policy.levels import Level
from moorage.core.scheduling.unit import Unit, likeness_of
from moorage.wire.quantity import LARGEST

Room = Callable[[str], Array]  # how much of a resource each node has to give
LOOKAHEAD = 16  # how many other groups of members are weighed against one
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
        likeness = likeness_of(precedence, member.pod, member.pod_class)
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
    rows = among.nonzero()[0]

    def before(name: str) -> Array:
        return room(name).take(rows)

    for each in later:
        if len(rows) < 2:
            break
        loss = (each.copies(before) - each.copies(_beside(pod, before))) * each.eligible[rows]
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
    most = np.minimum(most, _most_by_totals(counts, room, codes, usable))
    one_is_left_out = _crowd_each_other(counts, room, codes)
    most[:] = np.minimum(most, sum(counts.values()) - one_is_left_out)
    return most


def _most_by_totals(
    counts: Mapping[Replicas, int], room: Room, codes: Array, usable: Array
) -> Array:
    """As if each domain's usable nodes were one, and the smallest members went first."""
    asked: dict[str, Counter[int]] = {}
    for each, count in counts.items():
        for name, amount in each.needs:
            asked.setdefault(name, Counter())[amount] += count
    members = sum(counts.values())
    most = np.full(1, members)
    for name, amounts in asked.items():
        smallest_first = np.cumsum(sorted(amounts.elements()), dtype=float)
        totals = np.bincount(codes, np.maximum(room(name), 0) * usable) * _ROUNDING
        asking_none = members - len(smallest_first)
        most = np.minimum(most, asking_none + np.searchsorted(smallest_first, totals, "right"))
    return most


def _crowd_each_other(counts: Mapping[Replicas, int], room: Room, codes: Array) -> Array:
    """The domains where some member, on any node, takes a place that the largest group needs.

    That is how a launcher misses a rack that its workers fill exactly.
    """
    largest = max(counts, key=counts.__getitem__)
    count = counts[largest]
    on_one_node = 1 if largest.first.exclusive_in else count
    places = np.minimum(largest.copies(room), on_one_node) * largest.eligible
    spare = np.bincount(codes, places) - count
    crowded = np.zeros(len(spare), bool)
    for other in islice((each for each in counts if each is not largest), LOOKAHEAD):
        left = np.minimum(largest.copies(_beside(other.first.pod, room)), places)
        if _repels(largest.first, other.first) or _repels(other.first, largest.first):
            left = np.zeros_like(places)
        is_harmless = other.candidates(room) & (places - left <= spare[codes])
        crowded |= np.bincount(codes, is_harmless) == 0
    return crowded


def _repels(one: PodContext, other: PodContext) -> bool:
    """Under another profile, the other may pay no heed to it."""
    its_sets = other.pod_class.entry.shape.pod_sets
    is_heeded = one.pod_class.pipeline is other.pod_class.pipeline
    return is_heeded and any(each.repels in its_sets for each in one.shape.node_filters)


def _beside(pod: Pod, room: Room) -> Room:
    amounts = pod.template.requests.amounts
    return lambda name: np.subtract(room(name), min(amounts.get(name, 0), LARGEST))
