"""The nodes, as rows of NumPy columns.

Rows keep the order in which nodes were added, and argmax takes the first of equals. A deleted
node's row is therefore never reused, only closed up when the table is laid out again.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from moorage.core.demand import PODS, Amounts, Demand
from moorage.core.rows import AllRows, Array, Column, Journal, OneRow
from moorage.wire.objects import Node
from moorage.wire.quantity import LARGEST, in_units, thousandths
from moorage.wire.rules import Taint

if TYPE_CHECKING:
    from moorage.core.pod import Pod

HOSTNAME = "kubernetes.io/hostname"
_NO_LABEL = "\0"  # input with a NUL is refused
T = TypeVar("T")
# Of one resource on one node: allocatable, requested, and requested as scores count it.
Totals = tuple[int, int, int]
_NONE: Totals = (0, 0, 0)


class Host(OneRow):
    """A node that exists, with what is on it. It is also the `Rows` of that one node."""

    __slots__ = ("allocatable", "labels", "marked", "name", "node", "pods", "reserved", "totals")

    def __init__(self, node: Node, row: int) -> None:
        self.name = node.metadata.name
        self.row = row
        self.pods: dict[str, Pod] = {}  # a trial changes this one alone
        self.marked: dict[str, Pod] = {}
        self.reserved: dict[str, Pod] = {}
        self.totals: dict[str, Totals] = {}  # Python integers, so they never overflow or drift
        self.describe(node)

    def describe(self, node: Node) -> None:
        self.node = node
        self.labels = {HOSTNAME: self.name} | node.metadata.labels
        self.allocatable = allocatable_of(node)

    def room(self, name: str) -> int:
        """What is free, or by how much the node is overcommitted."""
        allocatable, requested, _ = self.totals.get(name, _NONE)
        return allocatable - requested


def allocatable_of(node: Node) -> Amounts:
    stated = node.status.allocatable or node.status.capacity
    units = {name: min(in_units(name, thousandths(q)), LARGEST) for name, q in stated.items()}
    return {PODS: LARGEST} | units


class Resource:
    """The totals of one resource as columns, with zeros for the nodes that offer none.

    `free` is exact. The columns for scores are floats, which NumPy divides far faster, and which
    are exact up to 81 TiB a node.
    """

    COLUMNS = ("allocatable", "capacity", "divisor", "free", "spare_x100", "used")
    __slots__ = (*COLUMNS, "stated_by")

    def __init__(self, size: int) -> None:
        self.stated_by = 0
        self.allocatable = Column(np.zeros(size, np.int64))
        self.free = Column(np.zeros(size, np.int64))
        self.capacity = Column(np.zeros(size))
        self.divisor = Column(np.ones(size))  # the capacity, or 1 where there is none
        self.used = Column(np.zeros(size))
        self.spare_x100 = Column(np.zeros(size))  # the capacity less the scored requests

    def offer(self, row: int, totals: Totals) -> None:
        allocatable = totals[0]
        self.allocatable.cells[row] = self.capacity.cells[row] = allocatable
        self.divisor.cells[row] = allocatable or 1
        self.fill(row, *(totals if allocatable else _NONE))

    def fill(self, row: int, allocatable: int, requested: int, scored: int) -> None:
        self.free.cells[row] = allocatable - requested if requested <= allocatable else -1
        self.used.cells[row] = requested
        self.spare_x100.cells[row] = (allocatable - scored) * 100


class Coded:
    """A property of the nodes as small integers, so that each distinct value is judged once."""

    def __init__(self, size: int, value_of: Callable[[Host], Hashable]) -> None:
        self._value_of = value_of
        self.code_of: dict[Any, int] = {None: 0}
        self.codes = np.zeros(size, np.intp)

    def update(self, host: Host) -> None:
        self.codes[host.row] = self.code_of.setdefault(self._value_of(host), len(self.code_of))

    def map(self, judge: Callable[[Any], object]) -> Array:
        return np.array([judge(value) for value in self.code_of]).take(self.codes)


class NodeTable:
    SPARE_ROWS = 16

    def __init__(self) -> None:
        self.hosts: dict[str, Host] = {}
        self.by_row: list[Host | None] = []
        self.resources: dict[str, Resource] = {}
        self.images: dict[str, dict[Host, int]] = {}
        self._labelled: dict[str, set[Host]] = {}  # by label key
        self.journal = Journal()
        self.layout = 0  # changes when rows are renumbered or columns replaced
        self.version = 0  # changes when anything that `memo` may hold is out of date
        self.derived_bytes = 0
        self._memo: dict[Hashable, Any] = {}
        self._coded: dict[Hashable, Coded] = {}
        self.on_new_version: list[Callable[[], None]] = []
        self._lay_out()

    def resource(self, name: str) -> Resource:
        return self.resources.get(name, self._unoffered)

    def load(self, host: Host, demand: Demand, sign: int) -> None:
        totals, resources, row = host.totals, self.resources, host.row
        for name, requested, scored in demand.entries if sign > 0 else demand.negated():
            allocatable, was_requested, was_scored = totals.get(name, _NONE)
            requested += was_requested
            scored += was_scored
            totals[name] = allocatable, requested, scored
            if allocatable:
                resources[name].fill(row, allocatable, requested, scored)
            elif not scored:
                del totals[name]

    def add(self, node: Node) -> Host:
        if len(self.by_row) == self.size:
            self._lay_out()
        host = self.hosts[node.metadata.name] = Host(node, len(self.by_row))
        self.by_row.append(host)
        self._enter(host)
        return host

    def update(self, host: Host, node: Node) -> None:
        before = host.allocatable
        self._withdraw(host)
        host.describe(node)
        self._enter(host)
        self._drop_unstated(before)

    def remove(self, host: Host) -> None:
        """The host has to be empty."""
        self._withdraw(host)
        self._drop_unstated(host.allocatable)
        del self.hosts[host.name]
        self.by_row[host.row] = None
        if 2 * len(self.hosts) + self.SPARE_ROWS < len(self.by_row):
            self._lay_out()

    def changed(self, host: Host) -> None:
        """Something about the node itself is different, not just the pods on it."""
        self.journal.append(host.row)
        self._new_version()

    def memo(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Share something that depends only on the nodes' own descriptions."""
        if key not in self._memo:
            self._memo[key] = computed = compute()
            self.derived_bytes += 512 + getattr(computed, "nbytes", 8 * self.size)
        known: T = self._memo[key]
        return known

    def label(self, key: str, default: str | None = None) -> Coded:
        """Keys that no node has share one column, however many of them rules name."""
        if key not in self._labelled:
            key = _NO_LABEL
        hosts = self._labelled.get(key, ()) if default is None else None
        return self._code((key, default), lambda host: host.labels.get(key, default), hosts)

    def by_taints(self, judge: Callable[[tuple[Taint, ...]], object]) -> Array:
        taints = self._code("taints", lambda host: host.node.spec.taints)
        return taints.map(lambda each: judge(each or ()))

    def cordoned(self) -> Array:
        return self._code("cordon", lambda host: host.node.spec.unschedulable).map(bool)

    def hosts_at(self, mask: Array) -> Iterator[Host]:
        return filter(None, map(self.by_row.__getitem__, mask.nonzero()[0].tolist()))

    def drop_derived(self) -> None:
        self._coded.clear()
        self._new_version()
        self.derived_bytes = 0

    def _code(
        self,
        key: Hashable,
        value_of: Callable[[Host], Hashable],
        hosts: Iterable[Host] | None = None,
    ) -> Coded:
        """`hosts` are those whose value is not None, if that is known."""
        coded = self._coded.get(key)
        if coded is None:
            coded = self._coded[key] = Coded(self.size, value_of)
            self.derived_bytes += coded.codes.nbytes
            for host in self.hosts.values() if hosts is None else hosts:
                coded.update(host)
        return coded

    def _new_version(self) -> None:
        self.version += 1
        self._memo.clear()
        while self.on_new_version:
            self.on_new_version.pop()()

    def _enter(self, host: Host) -> None:
        self.present.cells[host.row] = True
        for name, amount in host.allocatable.items():
            if name not in self.resources:
                self.resources[name] = Resource(self.size)
            self.resources[name].stated_by += 1
            self._offer(host, name, amount)
        for label in host.labels:
            self._labelled.setdefault(label, set()).add(host)
        for image in host.node.status.images:
            for name in image.names:
                self.images.setdefault(name, {}).setdefault(host, image.size_bytes)
        for key, coded in list(self._coded.items()):
            coded.update(host)
            # Values that no node has any more pile up as labels change.
            if len(coded.code_of) > 2 * self.size:
                del self._coded[key]
        self.changed(host)

    def _withdraw(self, host: Host) -> None:
        self.present.cells[host.row] = False
        for name in host.allocatable:
            self.resources[name].stated_by -= 1
            self._offer(host, name, 0)
        for label in host.labels:
            self._labelled[label].remove(host)
            if not self._labelled[label]:
                del self._labelled[label]
        for name in {name for image in host.node.status.images for name in image.names}:
            del self.images[name][host]
            if not self.images[name]:
                del self.images[name]
        self.changed(host)

    def _offer(self, host: Host, name: str, amount: int) -> None:
        _, requested, scored = host.totals.pop(name, _NONE)
        if amount or scored:
            host.totals[name] = amount, requested, scored
        self.resources[name].offer(host.row, (amount, requested, scored))

    def _drop_unstated(self, names: Amounts) -> None:
        for name in names:
            if not self.resources[name].stated_by:
                del self.resources[name]

    def _lay_out(self) -> None:
        """Close up the rows of deleted nodes, and leave room for a few more."""
        hosts = list(self.hosts.values())
        kept = [host.row for host in hosts]
        self.size = size = len(hosts) + len(hosts) // 16 + self.SPARE_ROWS
        self.all = AllRows(size)
        self.present = Column(np.arange(size) < len(hosts))
        self._unoffered = Resource(size)
        for name, old in self.resources.items():
            new = self.resources[name] = Resource(size)
            new.stated_by = old.stated_by
            for column in Resource.COLUMNS:
                getattr(new, column).array[: len(kept)] = getattr(old, column).array[kept]
        for row, host in enumerate(hosts):
            host.row = row
        self.by_row = [*hosts]
        self.layout += 1
        self.journal.forget()
        self.drop_derived()
