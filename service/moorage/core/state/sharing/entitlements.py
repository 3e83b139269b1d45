"""Dividing the pool among the queues, from the top down.

Only the siblings whose wants, weights or parent's entitlement have changed are divided again, and
most changes of a want alter no share but that queue's own, or none.
"""

import operator
from collections.abc import Callable, Container, Iterable, Sequence
from fractions import Fraction

from moorage.core.model.requests import PODS, Amounts
from moorage.core.state.sharing.amounts import add
from moorage.core.state.sharing.queue import Queue, Share
from moorage.core.state.sharing.tree import Layout, amounts_of
from moorage.wire.config import Sharing

Weights = Callable[[Sequence[Queue], str], list[int]]  # of some siblings, in one resource
_ORDER_BITS = 256  # more than any two weights have together, so unequal ratios stay unequal


class _Everything:
    def __contains__(self, name: object) -> bool:
        return name != PODS


ALL_RESOURCES = _Everything()


def counted_resources(settings: Sharing, layout: Layout) -> Container[str]:
    if settings.resources is not None:
        return frozenset(settings.resources) - {PODS}
    guarantees = [amounts_of(spec.guarantee) for spec in layout.specs.values()]
    named = {name for each in guarantees for name, amount in each.items() if amount}
    return frozenset(named - {PODS}) or ALL_RESOURCES


def fill(amount: Share, wants: Sequence[int], weights: Sequence[int]) -> list[Share]:
    """Each gets its want, or the same multiple of its weight as all the others that do not."""
    shares: list[Share] = list(wants)
    wanting = [index for index, want in enumerate(wants) if want]
    wanting.sort(key=lambda index: (wants[index] << _ORDER_BITS) // weights[index])
    left, scale = amount.numerator, amount.denominator
    weight = sum([weights[index] for index in wanting])
    for met, index in enumerate(wanting):
        if wants[index] * scale * weight > left * weights[index]:
            unmet = {weights[each] for each in wanting[met:]}
            by_weight = {each: Fraction(left * each, scale * weight) for each in unmet}
            for each in wanting[met:]:
                shares[each] = by_weight[weights[each]]
            break
        left -= wants[index] * scale
        weight -= weights[index]
    return shares


class _Change:
    """What has happened to one parent's division of one resource."""

    __slots__ = ("amount", "terms", "wants")

    def __init__(self) -> None:
        self.wants: dict[Queue, int] = {}  # the children whose want changed, with what it was
        self.amount = False  # the parent's entitlement changed
        self.terms = False  # the children, or their weights or guarantees, may have changed


class Entitlements:
    """Keeps each queue's `demand` and, once `divide` has been called, its `entitlement`."""

    def __init__(self, top: Queue, weights: Weights) -> None:
        self._top, self._weights = top, weights
        self.counted: Container[str] = ALL_RESOURCES
        self._capacity: Amounts | None = None
        self._by_depth: dict[int, dict[tuple[Queue, str], _Change]] = {}

    def set_demand(self, leaf: Queue, demand: Amounts) -> None:
        if demand != leaf.demand:
            for name in leaf.demand.keys() | demand.keys():
                self._add_demand(leaf, name, demand.get(name, 0) - leaf.demand.get(name, 0))

    def set_capacity(self, capacity: Amounts) -> None:
        top = self._top
        if capacity is not self._capacity:
            self._capacity = capacity
            for name in capacity.keys() | top.entitlement.keys():
                if name in self.counted and capacity.get(name) != top.entitlement.get(name):
                    self._change(top, name).amount = True
            top.entitlement = dict(capacity)

    def start_over(self, queues: Sequence[Queue]) -> None:
        """After a change to the tree or the weights. A parent comes before its children."""
        self._by_depth.clear()
        for queue in reversed([self._top, *queues]):
            if queue.problem:
                queue.entitlement = {}
            if not queue.is_leaf:
                queue.demand, names = {}, set[str]()
                for child in queue.children:
                    add(queue.demand, [(name, child.want(name)) for name in child.demand])
                    names.update(child.demand, child.entitlement)
                queue.contended.clear()
                for name in names:
                    self._change(queue, name).terms = True

    def divide(self) -> list[Queue]:
        """Returns the leaves whose entitlement has changed, some of them more than once."""
        leaves: list[Queue] = []
        while self._by_depth:
            for (parent, name), change in self._by_depth.pop(min(self._by_depth)).items():
                for child, share in self._shares(parent, name, change):
                    if share != child.entitlement.get(name, 0):
                        child.entitlement[name] = share
                        if not share:
                            del child.entitlement[name]
                        if child.is_leaf:
                            leaves.append(child)
                        else:
                            self._change(child, name).amount = True
        return leaves

    def _add_demand(self, queue: Queue, name: str, change: int) -> None:
        while change:
            before = queue.want(name)
            add(queue.demand, [(name, change)])
            change = queue.want(name) - before
            if queue.parent is None:
                return
            if change and name in self.counted:
                self._change(queue.parent, name).wants.setdefault(queue, before)
            queue = queue.parent

    def _change(self, parent: Queue, name: str) -> _Change:
        level = self._by_depth.setdefault(len(parent.chain), {})
        return level.get((parent, name)) or level.setdefault((parent, name), _Change())

    def _shares(self, parent: Queue, name: str, change: _Change) -> Iterable[tuple[Queue, Share]]:
        children, amount = parent.children, parent.entitlement.get(name, 0)
        if name not in self.counted:
            return [(each, 0) for each in children]
        was_contended = name in parent.contended
        if amount >= parent.demand.get(name, 0):
            parent.contended.discard(name)
            changed = children if was_contended or change.terms else change.wants
            return [(each, each.want(name)) for each in changed]
        only_wants = was_contended and not (change.amount or change.terms)
        if only_wants and all(_is_unmet(*each, name) for each in change.wants.items()):
            return ()
        parent.contended.add(name)
        wants = [each.want(name) for each in children]
        guarantees = [each.guarantee.get(name, 0) for each in children]
        assured = list(map(min, wants, guarantees))
        if amount <= (total := sum(assured)):
            return zip(children, fill(amount, assured, guarantees), strict=True)
        rest = [want - first for want, first in zip(wants, assured, strict=True)]
        more = fill(amount - total, rest, self._weights(children, name))
        return zip(children, map(operator.add, assured, more) if total else more, strict=True)


def _is_unmet(queue: Queue, want_before: int, name: str) -> bool:
    """Whether it gets what it did, because it wanted more than that and than its guarantee."""
    least = min(want_before, queue.want(name))
    return least > queue.entitlement.get(name, 0) and least >= queue.guarantee.get(name, 0)
