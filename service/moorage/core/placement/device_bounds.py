"""What the devices add to `EvictionBounds`: sums cannot tell which pods are on the same one."""

from typing import NamedTuple

import numpy as np

from moorage.core.columns.rows import Array
from moorage.core.columns.runs import Runs
from moorage.core.model.packing import devices_needed
from moorage.core.placement.bound_pods import BoundPods
from moorage.core.placement.context import PodContext
from moorage.wire.devices import WHOLE

MOST_DEVICES = 32  # on any node. Beyond that, the arrays would cost more than the searches.


class _Asked(NamedTuple):
    loads: Array  # by pod and device
    spare: Array  # by row and device: how much of the evictable pods can stay. It may be negative.
    needed: int  # how many devices


class DeviceBounds:
    """It leaves reservations out, and so errs toward fewer victims."""

    def __init__(self, context: PodContext, pods: BoundPods, gone: Array) -> None:
        """`gone` is a mask of the pods that may be evicted, or have been named."""
        nodes, self._asked = context.cluster.nodes, list[_Asked]()
        self.possible = np.ones(nodes.size, bool)  # by row: it would fit with those gone
        for name, amount in context.pod.template.devices.items() if len(gone) else ():
            offered = nodes.resource(name).allocatable.array // WHOLE
            width, count = int(offered.max()), devices_needed(amount)
            if name not in context.cluster.templates.shared or not count <= width <= MOST_DEVICES:
                continue
            loads = pods.device_loads(name, width)
            spare = (np.arange(width) < offered[:, None]) * WHOLE - min(amount, WHOLE)
            staying = loads * ~gone[:, None]
            spare[pods.runs.keys] -= np.add.reduceat(staying, pods.runs.starts, dtype=np.int64)
            self.possible &= (spare >= 0).sum(1) >= count
            self._asked.append(_Asked(loads, spare, count))

    def least_victims(self, chosen: Array, runs: Runs) -> tuple[Array, Array]:
        """For each run of evictable pods: a position up to which one has to go, and how many must.

        The position is the run's end if none need.
        """
        top, number = runs.ends, np.zeros(len(runs.keys), np.int64)
        for all_loads, spare, count in self._asked:
            loads = all_loads[chosen].astype(np.int64)
            # A pod of several devices counts as a part of one victim on each.
            parts = WHOLE // np.maximum(np.count_nonzero(loads, 1), 1)
            tops, victims = [], []
            for shares, left in zip(loads.T, spare[runs.keys].T, strict=True):
                first = runs.first(runs.running_sums(shares) > runs.spread(left))
                going = -((left - runs.sums(shares)) // np.maximum(runs.highest(shares), 1))
                each = runs.sums(parts * (shares > 0)) if count > 1 else WHOLE * going
                tops.append(np.where(left >= 0, first, -1))
                victims.append(np.where(left >= 0, np.maximum(each, 0), 2**40))
            top = np.minimum(top, np.sort(tops, 0)[-count])
            number = np.maximum(number, -(-np.sort(victims, 0)[:count].sum(0) // WHOLE))
        return top, number
