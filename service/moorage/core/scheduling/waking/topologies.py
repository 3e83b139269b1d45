"""Whether a change to the nodes has changed the domains that parked lanes count pods in.

Most do not: a node joins a zone that is there already, or gains a taint. Such a change can alter a
TOPOLOGY filter's answer only for the node itself.
"""

from collections.abc import Collection, Sequence

import numpy as np

from moorage.core.columns.counts import Domains
from moorage.core.nodes.info import NodeInfo
from moorage.core.nodes.table import NodeTable
from moorage.core.plugins.base import Filter, Scope
from moorage.core.state.changes import NODES, Changes, Notes, WakeKey

_Found = tuple[tuple[Domains, Scope], ...]


class Topology:
    """The domains of some filters. It is a wake key, for all the lanes whose filters have these."""

    def __init__(self, nodes: NodeTable, filters: Sequence[Filter]) -> None:
        self._nodes, self._layout, self._filters = nodes, nodes.layout, filters
        self.found = self._find()
        # For each row that last changed, one that was judged before as this one is now.
        self.like_rows: dict[int, int] = {}

    def follow(self, changed: Collection[NodeInfo]) -> bool:
        """Take in the nodes as they are now. False if the answer for other nodes may differ."""
        before, self.found, self.like_rows = self.found, self._find(), {}
        nodes, is_renumbered = self._nodes, self._layout != self._nodes.layout
        self._layout = nodes.layout
        moved = np.zeros(nodes.size, bool)
        for (old, scope), (new, _) in zip(before, self.found, strict=True):
            if old.per_node != new.per_node:
                return False
            if scope is Scope.TOPOLOGY:
                if is_renumbered or not np.array_equal(old.populated, new.populated):
                    return False
                moved |= old.codes.array != new.codes.array
                moved |= old.counted_in.array != new.counted_in.array
        if any(node.pods or node.reserved or node not in changed for node in nodes.at(moved)):
            return False
        for row in [node.row for node in changed]:
            alike = ~moved
            for domains, _ in self.found if moved[row] else ():
                alike &= domains.codes.array == domains.codes.cells[row]
            if alike.any():
                self.like_rows[row] = int(alike.argmax()) if moved[row] else row
        return True

    def domains_of(self, node: NodeInfo) -> tuple[int, ...]:
        """Those in which the TOPOLOGY filters count the node's pods."""
        return tuple(
            [node.read(d.counted_in) for d, scope in self.found if scope is Scope.TOPOLOGY]
        )

    def _find(self) -> _Found:
        return tuple([(d, f.scope) for f in self._filters if f.domains for d in f.domains()])


class Topologies:
    """Keeps each `Topology` for as long as it is watched."""

    def __init__(self, nodes: NodeTable, changes: Changes) -> None:
        self._nodes, self._changes = nodes, changes
        self.forget()

    def forget(self) -> None:
        self.all: list[Topology] = []
        self._by_domains: dict[_Found, Topology] = {}
        self._kept = 0

    def key_for(self, filters: Sequence[Filter]) -> WakeKey:
        """It is notified when a change to a node may alter their answers for other nodes."""
        if any(each.scope is Scope.TOPOLOGY and not each.domains for each in filters):
            return NODES
        new = Topology(self._nodes, filters)
        topology = self._by_domains.setdefault(new.found, new)
        if topology is new:
            self.all.append(new)
        return topology

    def follow(self, notes: Notes) -> None:
        """Add to the notes those that have changed."""
        if NODES in notes.notified or len(self.all) > 2 * self._kept + 64:
            self.all = [each for each in self.all if each in self._changes.watched]
            for each in self.all if NODES in notes.notified else ():
                if not each.follow(notes.changed_nodes):
                    notes.notified[each] = None
            self._by_domains, self._kept = {each.found: each for each in self.all}, len(self.all)
