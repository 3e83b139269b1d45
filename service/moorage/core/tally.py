"""Counts per node, and their sums per topology domain, kept up to date as pods come and go."""

from collections.abc import Callable, Hashable

import numpy as np

from moorage.core.nodes import Host, NodeTable
from moorage.core.rows import Array, Column, Rows, Values


class Domains:
    """How the nodes fall into domains. Code 0 is for a node that is in none."""

    def __init__(self, codes: Array, counted: Array) -> None:
        sizes = np.bincount(codes)
        self.per_node = bool(sizes[1:].max(initial=0) <= 1)
        if self.per_node:
            codes = np.arange(1, len(codes) + 1) * (codes > 0)
        self.length = len(codes) + 1 if self.per_node else len(sizes)
        self.codes = Column(codes)
        # Where a node's pods are counted, which may be nowhere although it is in a domain.
        self.counted_in = Column(codes * counted)
        self.populated = np.bincount(self.counted_in.array)[1:].nonzero()[0] + 1


def domains_by_label(nodes: NodeTable, key: str) -> Domains:
    present, label = nodes.present.array, nodes.label(key)
    return nodes.memo(("domains", label), lambda: Domains(label.codes * present, present))


def domains_by_node(nodes: NodeTable) -> Domains:
    present = nodes.present.array
    return nodes.memo("nodes", lambda: Domains(np.arange(1, nodes.size + 1) * present, present))


class DomainSums:
    def __init__(self, domains: Domains, tally: "Tally") -> None:
        self.domains, by_host = domains, tally.by_host
        # What makes one node's sum differ from another's.
        self.source = tally if domains.per_node else domains.codes
        rows = np.fromiter([host.row for host in by_host], np.intp, len(by_host))
        amounts = np.fromiter(by_host.values(), float, len(by_host))
        sums = np.bincount(domains.counted_in.array[rows], amounts, domains.length).astype(float)
        sums[0] = 0
        self.sums = Column(sums)
        self.total = int(sums.sum())
        self._by_row = Column(sums[1:]) if domains.per_node else None

    def add(self, row: int, amount: int) -> None:
        if code := self.domains.counted_in.cells[row]:
            self.sums.cells[code] += amount
            self.total += amount

    def of(self, rows: Rows) -> Values:
        """For each row, the sum in its domain."""
        if self._by_row:
            return rows.read(self._by_row)
        return rows.look_up(self.sums, rows.read(self.domains.codes))

    def holding(self, test: Callable[[Values], Values], rows: Rows) -> Values:
        """For each row, whether the sum in its domain passes the test."""
        if self._by_row or isinstance(rows, Host):
            return test(self.of(rows))
        return test(self.sums.array).take(rows.read(self.domains.codes), mode="clip")


class Tally:
    """A number for each node. Sums over domains are made on demand, then follow every change."""

    __slots__ = ("_sums", "by_host")

    def __init__(self) -> None:
        self.by_host: dict[Host, int] = {}
        self._sums: dict[Domains, DomainSums] = {}

    def add(self, host: Host, amount: int) -> None:
        if count := self.by_host.get(host, 0) + amount:
            self.by_host[host] = count
        else:
            del self.by_host[host]
        for sums in self._sums.values():
            sums.add(host.row, amount)

    def over(self, nodes: NodeTable, domains: Domains) -> DomainSums:
        if domains not in self._sums:
            self._sums[domains] = DomainSums(domains, self)
            nodes.derived_bytes += 8 * domains.length + 512
            nodes.on_new_version.append(self._sums.clear)
        return self._sums[domains]


class Holders:
    """Which nodes hold each of many things, such as a port, a disk or a claim."""

    def __init__(self) -> None:
        self._by_thing: dict[Hashable, dict[Host, int]] = {}
        self._by_host: dict[Host, set[Hashable]] = {}

    def of(self, thing: Hashable) -> dict[Host, int]:
        return self._by_thing.get(thing) or {}

    def held(self, things: frozenset[Hashable], rows: Rows) -> Values:
        """For each row, how many of the things its node holds."""
        if isinstance(rows, Host):
            # An intersection goes through the smaller side, and a preemption asks for each victim.
            return len(things.intersection(self._by_host.get(rows, ())))
        holding = [host.row for thing in things for host in self._by_thing.get(thing, ())]
        return rows.read(Column(np.bincount(holding, minlength=rows.size))) if holding else 0

    def add(self, thing: Hashable, host: Host, sign: int) -> bool:
        """Whether the node gained its first holder, or lost its last."""
        hosts = self._by_thing.setdefault(thing, {})
        hosts[host] = count = hosts.get(host, 0) + sign
        held = self._by_host.setdefault(host, set())
        if count:
            held.add(thing)
        else:
            del hosts[host]
            held.remove(thing)
            if not hosts:
                del self._by_thing[thing]
            if not held:
                del self._by_host[host]
        return count == (sign > 0)
