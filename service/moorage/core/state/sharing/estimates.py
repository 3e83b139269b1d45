"""Every leaf's entitlement and load in floats, to tell which few have to be worked out exactly.

When a level moves, so do the entitlements of all the leaves that want more than they get. But a
leaf's units and lanes stay covered or borrowing as they were, for as long as its entitlement stays
between the amounts at which some comparison would come out otherwise. No decision rests on a float:
whatever is close is left to the exact numbers.
"""

from collections.abc import Callable, Sequence
from math import inf

import numpy as np

from moorage.core.columns.rows import Array
from moorage.core.state.sharing.amounts import HUGE
from moorage.core.state.sharing.coverage import Walk
from moorage.core.state.sharing.division import Division, Share
from moorage.core.state.sharing.entitlements import Entitlements
from moorage.core.state.sharing.queue import OUTSIDE, Queue

_CLOSE = 2.0**-40  # far more than the rounding of a few operations
CLOSE_RANKS = 1 << 16  # the same, between the bits of two floats
_TERMS = ("assured", "guarantee", "rest", "weight", "usage", "least", "beyond")


class _OneResource:
    """Each array is by the number of a queue."""

    def __init__(self, size: int) -> None:
        self.terms = np.zeros((len(_TERMS), size))  # of the leaves; see `Estimates._flush`
        self.terms[_TERMS.index("beyond")] = inf
        self.likeness = np.zeros(size, np.int64)  # equal for leaves whose loads in it are equal
        self.levels = np.full((2, size), inf)  # of the parents
        self.entered: set[int] = set()  # the queues whose terms or levels are not as at first

    def offered(self, parents: Array) -> Array:
        """What each leaf would get, if it wanted no less than that."""
        assured, guarantee, rest, weight = self.terms[:4]
        first, second = self.levels.take(parents, 1)
        offered: Array = np.where(rest > 0, assured + second * np.maximum(weight, 1), inf)
        if len(short := (first < inf).nonzero()[0]):  # the guarantees there cannot all be met
            most = np.where(rest[short] > 0, assured[short], inf)
            offered[short] = np.minimum(first[short] * guarantee[short], most)
        return offered

    def loads(self, parents: Array) -> Array:
        assured, _, rest, _, usage = self.terms[:5]
        entitled = np.minimum(assured + rest, self.offered(parents))
        with np.errstate(divide="ignore", over="ignore"):
            loads: Array = np.divide(usage, entitled, np.zeros(len(usage)), where=usage > 0)
        return loads.clip(max=HUGE)


class Estimates:
    def __init__(self, entitlements: Entitlements, walk_of: Callable[[Queue], Walk]) -> None:
        self._entitlements, self._walk_of = entitlements, walk_of
        self.changed: dict[Queue, None] = {}  # the leaves whose terms are out of date here
        self.start_over([])

    def start_over(self, queues: Sequence[Queue]) -> None:
        self._size = max([each.number for each in queues], default=OUTSIDE) + 1
        self._parents = np.zeros(self._size, np.intp)
        for queue in queues:
            self._parents[queue.number] = queue.parent.number if queue.parent else OUTSIDE
        self._resources: dict[str, _OneResource] = {}
        self._loads: Array = np.zeros(self._size)
        # As of the last call of `ranks`: equal only for leaves whose loads are exactly so.
        self.kinds: Array = np.zeros(self._size, np.int64)
        self._have_moved = False
        self.changed.clear()

    def follow(self, moved: list[tuple[Queue, str, Division]]) -> list[int]:
        """The numbers of the leaves, other than the `changed`, that may have to be walked again."""
        self._have_moved, by_resource = True, dict[str, list[int]]()
        for parent, name, division in moved:
            resource = self._resource(name)
            resource.levels[:, parent.number] = tuple(map(_as_float, division.levels))
            resource.entered.add(parent.number)
            by_resource.setdefault(name, []).append(parent.number)
        in_doubt = np.zeros(self._size, bool)
        for name, parents in by_resource.items():
            has_moved, resource = np.zeros(self._size, bool), self._resources[name]
            has_moved[parents] = True
            offered, (least, beyond) = resource.offered(self._parents), resource.terms[-2:]
            is_outside = (offered < least * (1 + _CLOSE)) | (offered > beyond * (1 - _CLOSE))
            in_doubt |= is_outside & has_moved.take(self._parents)
        for parent, name, division in moved:
            if not any(division.levels):
                self._leave(name, parent.number)
        numbers: list[int] = in_doubt.nonzero()[0].tolist()
        return numbers

    def ranks(self) -> Array:
        """By number: sorts the outside, and then the leaves by load, but for `CLOSE_RANKS`."""
        self.flush()
        if self._have_moved:
            self._estimate_loads()
        # The bits of floats that are not negative are in the same order.
        ranks: Array = self._loads.view(np.uint64) + np.uint64(2 * CLOSE_RANKS)
        ranks[OUTSIDE] = 0
        return ranks

    def flush(self) -> None:
        """Take in the terms of the changed leaves, which have to be up to date."""
        while self.changed:
            leaf = self.changed.popitem()[0]
            number, walk = leaf.number, self._walk_of(leaf)
            self._loads[number], self.kinds[number] = min(leaf.load[0], HUGE), hash(leaf.load[1])
            for name in self._resources.keys() - [name for name, _, _ in leaf.shares]:
                self._resources[name].terms[:, number] = 0, 0, 0, 0, 0, 0, inf
                self._resources[name].likeness[number] = 0
                self._leave(name, number)
            for name, entitled, scale in leaf.shares:
                self._enter(leaf, name, walk, is_met=entitled == leaf.want(name) * scale)

    def _estimate_loads(self) -> None:
        by_resource = [(each, each.loads(self._parents)) for each in self._resources.values()]
        self._have_moved, self._loads = False, np.zeros(self._size)
        for _, loads in by_resource:
            np.maximum(self._loads, loads, out=self._loads)
        close, self.kinds = self._loads * (1 - _CLOSE), np.zeros(self._size, np.int64)
        for resource, loads in by_resource:
            self.kinds = self.kinds * 1_000_003 + resource.likeness * (loads >= close)

    def _enter(self, leaf: Queue, name: str, walk: Walk, is_met: bool) -> None:
        resource, division = self._resource(name), self._entitlements.division_above(leaf, name)
        want, guarantee = leaf.want(name), leaf.guarantee.get(name, 0)
        assured, usage = min(want, guarantee), leaf.usage.get(name, 0)
        weight = division.weights[leaf.number] if division else 0
        likeness: tuple[int, ...] = usage, want
        least, beyond = float(want), inf
        if not is_met:
            likeness = usage, assured, guarantee, weight, self._parents.item(leaf.number)
            guarded = walk.guarded.get(name, 0)
            least = float(walk.least[name] + guarded if name in walk.least else 0)
            beyond = float(min(walk.beyond[name] + guarded, want) if name in walk.beyond else want)
        terms = assured, guarantee, want - assured, weight, usage, least, beyond
        resource.terms[:, leaf.number] = tuple(map(float, terms))
        resource.likeness[leaf.number] = hash(likeness)
        resource.entered.add(leaf.number)

    def _leave(self, name: str, number: int) -> None:
        """Pods may each ask for a resource of their own, so one that nobody wants is dropped."""
        self._resources[name].entered.discard(number)
        if not self._resources[name].entered:
            del self._resources[name]

    def _resource(self, name: str) -> _OneResource:
        if name not in self._resources:
            self._resources[name] = _OneResource(self._size)
        return self._resources[name]


def _as_float(level: Share | None) -> float:
    return inf if level is None else level[0] / level[1]
