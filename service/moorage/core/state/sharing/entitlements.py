"""Dividing the pool among the queues, from the top down.

Only the siblings whose wants, weights or parent's entitlement have changed are divided again. That
yields levels, from which a leaf's own entitlement is read when it is wanted.
"""

from collections.abc import Callable, Container, Sequence

from moorage.core.model.requests import PODS, Amounts
from moorage.core.state.sharing.amounts import add
from moorage.core.state.sharing.division import NOTHING, Division, Share, lowest_terms
from moorage.core.state.sharing.queue import Queue
from moorage.core.state.sharing.tree import Layout
from moorage.wire.config import Sharing
from moorage.wire.quantity import thousandths

Weights = Callable[[Sequence[Queue], str], list[int]]  # of some siblings, in one resource


class _Everything:
    def __contains__(self, name: object) -> bool:
        return name != PODS


ALL_RESOURCES = _Everything()


def counted_resources(settings: Sharing, layout: Layout) -> Container[str]:
    if settings.resources is not None:
        return frozenset(settings.resources) - {PODS}
    guarantees = [spec.guarantee for spec in layout.specs.values()]
    named = {name for each in guarantees for name, amount in each.items() if thousandths(amount)}
    return frozenset(named - {PODS}) or ALL_RESOURCES


class Entitlements:
    """Keeps each queue's `demand` and, once `divide` has been called, the levels."""

    def __init__(self, top: Queue, weights: Weights) -> None:
        self._top, self._weights = top, weights
        self.counted: Container[str] = ALL_RESOURCES
        self._capacity: Amounts = {}
        self._divisions: dict[Queue, dict[str, Division]] = {}  # by parent and resource
        self._inner: dict[Queue, list[Queue]] = {}  # by parent, its children that have children
        # By depth: the divisions to go through, each with the inner children whose want changed.
        self._stale: dict[int, dict[tuple[Queue, str], list[Queue]]] = {}

    def set_demand(self, leaf: Queue, demand: Amounts) -> None:
        if demand != leaf.demand:
            for name in leaf.demand.keys() | demand.keys():
                self._add_demand(leaf, name, demand.get(name, 0) - leaf.demand.get(name, 0))

    def start_over(self, queues: Sequence[Queue]) -> None:
        """After a change to the tree or the weights. A parent comes before its children."""
        self._divisions, self._inner, self._stale = {}, {}, {}
        for queue in reversed([self._top, *queues]):
            if not queue.is_leaf:
                queue.demand = {}
                self._inner[queue] = [each for each in queue.children if each.children]
                for child in queue.children:
                    for name in child.demand:
                        add(queue.demand, [(name, child.want(name))])
                        self._set_want(queue, child, name)

    def divide(self, capacity: Amounts) -> list[tuple[Queue, str, Division]]:
        """Returns those whose levels have moved, each with its parent and its resource."""
        if capacity is not self._capacity:
            before, self._capacity = self._capacity, capacity
            for name in self._divisions.get(self._top, ()):
                if capacity.get(name) != before.get(name):
                    self._note(self._top, name)
        moved = []
        while self._stale:
            for (parent, name), changed in self._stale.pop(min(self._stale)).items():
                division = self._divisions[parent][name]
                if division.divide(lowest_terms(*self.share_of(parent, name))):
                    moved.append((parent, name, division))
                    changed = self._inner[parent]
                for child in changed:
                    if name in self._divisions.get(child, ()):
                        self._note(child, name)
                if not division.is_wanted:
                    del self._divisions[parent][name]
        return moved

    def rest_on_weights(self) -> bool:
        """Whether other weights could give other entitlements, as of the last `divide`."""
        return any(d.rests_on_weights for each in self._divisions.values() for d in each.values())

    def division_above(self, queue: Queue, name: str) -> Division | None:
        """None unless the resource is counted, and a sibling wants some."""
        divisions = self._divisions.get(queue.parent) if queue.parent else None
        return divisions.get(name) if divisions else None

    def share_of(self, queue: Queue, name: str) -> Share:
        """Its entitlement, which need not be in its lowest terms."""
        if queue is self._top:
            return self._capacity.get(name, 0), 1
        division = self.division_above(queue, name)
        if division is None:
            return NOTHING
        return division.share_of(queue.number, queue.want(name), queue.guarantee.get(name, 0))

    def _add_demand(self, queue: Queue, name: str, change: int) -> None:
        while change:
            before = queue.demand.get(name, 0)
            add(queue.demand, [(name, change)])
            if name in queue.limit:
                change = queue.want(name) - min(before, queue.limit[name])
            if queue.parent is None:
                return
            if change:
                self._set_want(queue.parent, queue, name)
            queue = queue.parent

    def _set_want(self, parent: Queue, child: Queue, name: str) -> None:
        if name not in self.counted:
            return
        divisions = self._divisions.setdefault(parent, {})
        if name not in divisions:
            numbers = [each.number for each in parent.children]
            weights = self._weights(parent.children, name)
            divisions[name] = Division(dict(zip(numbers, weights, strict=True)))
        divisions[name].set(child.number, child.want(name), child.guarantee.get(name, 0))
        changed = self._note(parent, name)
        if child.children:
            changed.append(child)

    def _note(self, parent: Queue, name: str) -> list[Queue]:
        return self._stale.setdefault(len(parent.chain), {}).setdefault((parent, name), [])
