"""The tree that the Queue objects make, with what each queue inherits or sums up."""

from collections.abc import Iterator, Mapping
from itertools import count
from typing import NamedTuple

import numpy as np

from moorage.core.columns.rows import Array
from moorage.core.model.clock import SECOND_US
from moorage.core.model.requests import Amounts
from moorage.core.model.resource_kinds import ResourceKinds
from moorage.core.state.sharing.queue import OUTSIDE, Queue
from moorage.wire.durations import seconds
from moorage.wire.quantity import Quantity
from moorage.wire.sharing import QueueSpec

MOST_LEVELS = 64
_IMPLIED_COHORT = QueueSpec(cohort=True)


class Position(NamedTuple):
    """All of a queue that decides where the pods that name it count, and when they are exposed."""

    path: tuple[str, ...]  # its name and those above it; empty if it is cut off
    problem: str
    is_leaf: bool
    min_runtime_us: int


class Layout(NamedTuple):
    specs: dict[str, QueueSpec]  # with the cohorts that have no object
    positions: dict[str, Position]  # a parent comes before its children


def lay_out(written: Mapping[str, QueueSpec]) -> Layout:
    specs = dict(written)
    children: dict[str, list[str]] = {}
    for spec in written.values():
        if spec.in_cohort and spec.parent:
            specs.setdefault(spec.parent, _IMPLIED_COHORT)
    for name in sorted(specs):
        children.setdefault(specs[name].parent, []).append(name)
    positions: dict[str, Position] = {}
    level = [(name, Position((), "", False, 0)) for name in children.get("", ())]
    while level:
        for name, above in level:
            spec = specs[name]
            least_us = above.min_runtime_us
            if spec.min_runtime is not None:
                least_us = seconds(spec.min_runtime) * SECOND_US
            is_leaf = not (spec.cohort or name in children)
            positions[name] = Position((name, *above.path), "", is_leaf, least_us)
        deeper = [name for name, above in level if len(above.path) + 1 < MOST_LEVELS]
        level = [(child, positions[name]) for name in deeper for child in children.get(name, ())]
    for name in sorted(specs.keys() - positions.keys()):
        positions[name] = Position((), _why_cut_off(name, specs), False, 0)
    return Layout(specs, positions)


def _why_cut_off(name: str, specs: Mapping[str, QueueSpec]) -> str:
    seen = {name}
    while len(seen) <= MOST_LEVELS and (parent := specs[name].parent):
        if parent not in specs:
            return f'queue "{name}" names the parent "{parent}", which is not found'
        if parent in seen:
            return f'queue "{parent}" is its own ancestor'
        seen.add(name := parent)
    return f"it is more than {MOST_LEVELS} levels deep"


class QueueTree:
    """`top` stands for the whole pool, and is in neither `by_name` nor `layout`."""

    def __init__(self) -> None:
        self.top = Queue("", OUTSIDE)
        self.top.chain = ()
        self.by_name: dict[str, Queue] = {}
        self.by_number: dict[int, Queue] = {OUTSIDE: self.top}
        self.layout = Layout({}, {})
        self.version = 0
        self._leaves_under: dict[Queue, Array] = {}

    def leaves_under(self, queue: Queue) -> Array:
        """Their numbers, in order. A leaf is under itself."""
        if queue not in self._leaves_under:
            self._leaves_under[queue] = np.array(sorted(e.number for e in queue.leaves()), np.intp)
        return self._leaves_under[queue]

    def moved_by(self, layout: Layout) -> list[str]:
        """The names whose pods have to be taken out before the layout is followed."""
        old, new = self.layout.positions, layout.positions
        return [name for name in {**old, **new} if old.get(name) != new.get(name)]

    def follow(self, layout: Layout, kinds: ResourceKinds) -> list[Queue]:
        """Returns the queues whose guarantee is now another, or any limit on or above them."""
        self.layout, self.version, self.top.children = layout, self.version + 1, []
        self._leaves_under.clear()
        for name in self.by_name.keys() - layout.positions.keys():
            del self.by_number[self.by_name.pop(name).number]
        numbers = self._free_numbers()
        for name, position in layout.positions.items():
            if name not in self.by_name:
                queue = self.by_name[name] = Queue(name, next(numbers))
                self.by_number[queue.number] = queue
            self._link(self.by_name[name], layout.specs[name], position)
        queues = [self.by_name[name] for name in layout.positions]
        changed = {
            each: None for each in reversed(queues) if _sum_up(each, layout.specs[each.name], kinds)
        }
        for queue in queues:
            before, queue.limited = queue.limited, tuple([q for q in queue.chain if q.limit])
            if before != queue.limited:
                changed[queue] = None
        return list(changed)

    def _free_numbers(self) -> Iterator[int]:
        return (number for number in count() if number not in self.by_number)

    def _link(self, queue: Queue, spec: QueueSpec, position: Position) -> None:
        queue.children, queue.weight = [], spec.weight
        _, queue.problem, queue.is_leaf, queue.min_runtime_us = position
        queue.parent, queue.chain = None, (queue,)
        if position.path:
            queue.parent = self.by_name[spec.parent] if spec.parent else self.top
            queue.parent.children.append(queue)
            queue.chain = (queue, *queue.parent.chain)


def _sum_up(queue: Queue, spec: QueueSpec, kinds: ResourceKinds) -> bool:
    """Set its guarantee and its limit, after its children's. Returns whether either changed."""
    guarantee: Amounts = {}
    own, limit = _amounts_of(spec.guarantee, kinds), _amounts_of(spec.limit, kinds)
    for part in [each.guarantee for each in queue.children] + [own] * spec.cohort:
        for name, amount in part.items():
            guarantee[name] = guarantee.get(name, 0) + amount
    if not spec.cohort:
        guarantee |= own
    elif not spec.parent:
        limit |= {name: min(total, limit.get(name, total)) for name, total in guarantee.items()}
    before = queue.guarantee, queue.limit
    queue.guarantee, queue.limit = guarantee, limit
    return before != (guarantee, limit)


def _amounts_of(written: Mapping[str, Quantity], kinds: ResourceKinds) -> Amounts:
    return {name: kinds.units(name, written[name]) for name in sorted(written)}
