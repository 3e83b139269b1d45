"""How much of what is free on a node's devices a mix of pods could use.

All of it is in integers, in thousandths of a device times the mix's `total_weight`. An array has
the nodes along its last axis, and any devices or sizes along its first.
"""

from typing import NamedTuple

import numpy as np

from moorage.core.columns.rows import Array
from moorage.core.nodes.masks import selected_by, selected_by_any, tolerated
from moorage.core.nodes.table import NodeTable
from moorage.core.state.pod_mix import MOST_COUNTED, MOST_IN_FORCE, InForce
from moorage.wire.devices import MAX_DEVICES, WHOLE

HOST_RESOURCES = ("cpu", "memory")
_MOST = MAX_DEVICES * WHOLE
# Smaller pods weigh more, as they are what fills a node's last gaps. Below this share they do not,
# or a few tiny ones would outweigh all the rest.
_HEAVIEST_SHARE = WHOLE // 4
_MOST_SCARCITY = 64


class Taken(NamedTuple):
    """What a pod leaves free on each device, on the nodes where it `fits`."""

    free: Array
    fits: Array


class UsableDevices:
    """For one resource and its mix. It holds only until a node object changes.

    Nodes are in one *group* if the same kinds of pod could run on them when they are empty.
    """

    def __init__(self, nodes: NodeTable, resource: str, mix: InForce) -> None:
        sizes = sorted({kind.size for kind, _ in mix})
        rules = list(dict.fromkeys(kind.rules for kind, _ in mix))
        tallies = np.zeros((3, len(sizes), len(rules)), np.int64)
        for kind, tally in mix:
            tallies[:, sizes.index(kind.size), rules.index(kind.rules)] = tally
        pods, totals = tallies[0], tallies.sum(2)
        amounts = np.array([amount for amount, _, _ in sizes])
        self._needs = (totals[1:] // totals[0])[:, :, None]  # each size's mean cpu and memory
        per_pod = _MOST // np.maximum(amounts, _HEAVIEST_SHARE)
        self.total_weight = int(totals[0] @ per_pod)
        # By what a pod could have of the devices: how many sizes, from the smallest, that is enough
        # for. A share is at its own place, and N whole devices at WHOLE - 1 + N.
        reaches = np.concatenate([np.arange(WHOLE), np.arange(WHOLE, _MOST + 1, WHOLE)])
        self._sizes_within = amounts.searchsorted(reaches, "right")

        allowed = np.array(
            [
                selected_by(nodes, selector) & selected_by_any(nodes, terms) & tolerated(nodes, its)
                for selector, terms, its in rules
            ]
        )
        offered = nodes.resource(resource).allocatable.array
        # A pod that may use only one device in N needs each of those N times as much. This is all
        # that one node's measure owes to the others, and being whole it seldom changes.
        scarcity = np.minimum(offered.sum() // np.maximum(allowed @ offered, 1), _MOST_SCARCITY)
        self.scarcity: tuple[int, ...] = tuple(scarcity.tolist())
        fits = offered >= amounts[:, None]
        for name, needs in zip(HOST_RESOURCES, self._needs, strict=True):
            fits &= nodes.resource(name).allocatable.array >= needs
        codes = _as_bits(allowed) << MOST_IN_FORCE | _as_bits(fits)
        _, firsts, self.groups = np.unique(codes, return_index=True, return_inverse=True)
        welcome = (pods * scarcity @ allowed[:, firsts]) * fits[:, firsts]  # by size and group
        self._weights = (welcome * per_pod[:, None]).astype(np.int32)
        self._running_weights = _running_sums(self._weights)
        # By group, the cpu and memory that its pods ask for with each device. The products need
        # Python's integers.
        asked = self._needs[:, :, 0].astype(object) @ welcome * WHOLE
        self._per_device = (asked // np.maximum(amounts @ welcome, 1)).astype(np.int64)
        self.nbytes = self.groups.nbytes + 3 * self._weights.nbytes + self._sizes_within.nbytes

    def usable(self, rows: Array, free: Array, spare: Array) -> Array:
        """`free` is by device, and `spare` is the cpu and the memory that are left."""
        groups, spare = self.groups.take(rows), np.minimum(np.maximum(spare, 0), MOST_COUNTED)
        weights = self._weights.take(groups, 1)
        weights *= (spare[0] >= self._needs[0]) & (spare[1] >= self._needs[1])
        is_whole = free == WHOLE
        reach = free + is_whole * (is_whole.sum(0) - 1)
        places = self._sizes_within.take(reach) * len(rows) + np.arange(len(rows))
        fitting = (free * _running_sums(weights).take(places)).sum(0)
        per_device = self._per_device.take(groups, 1)
        fed = np.where(per_device, spare * WHOLE // np.maximum(per_device, 1), _MOST)
        fed = np.minimum(fed.min(0), _MOST) * self.total_weight
        usable: Array = (fitting + np.minimum(fitting, fed)) // 2
        return usable

    def share_losses(self, rows: Array, free: Array, share: int) -> Array:
        """What the share would cost on each device that it fits, were cpu and memory ample."""
        groups, weights = self.groups.take(rows), self._running_weights

        def weight_within(reach: Array) -> Array:
            places: Array = self._sizes_within.take(reach) * weights.shape[1] + groups
            return weights.take(places)

        is_whole, left = free == WHOLE, np.maximum(free - share, 0)
        wholes = is_whole.sum(0)
        with_all = wholes * weight_within(wholes + (WHOLE - 1))
        with_one_less = (wholes - 1) * weight_within(wholes + (WHOLE - 2))
        before = np.where(is_whole, (with_all - with_one_less) * WHOLE, free * weight_within(free))
        losses: Array = before - left * weight_within(left)
        return losses

    def take(self, rows: Array, free: Array, amount: int) -> Taken:
        """A share takes the device where it costs least, and of equals the fullest."""
        if amount >= WHOLE:
            is_whole, count = free == WHOLE, amount // WHOLE
            so_far = is_whole.cumsum(0)
            return Taken(free * ~(is_whole & (so_far <= count)), so_far[-1] >= count)
        costs = self.share_losses(rows, free, amount) * (WHOLE + 1) + free
        costs[free < amount] = np.iinfo(np.int64).max
        chosen, after = (costs.argmin(0), np.arange(len(rows))), free.copy()
        left = free[chosen] - amount
        after[chosen] = np.maximum(left, 0)
        return Taken(after, left >= 0)


def _as_bits(masks: Array) -> Array:
    """For each node, one number with a bit for each mask."""
    codes = np.zeros(masks.shape[1], np.uint64)
    for mask in masks:
        codes = codes << 1 | mask
    return codes


def _running_sums(weights: Array) -> Array:
    """The weight of none of the sizes, of the smallest, of the two smallest, and so on."""
    sums = np.zeros((len(weights) + 1, weights.shape[1]), np.int32)
    np.add.accumulate(weights, out=sums[1:])
    return sums
