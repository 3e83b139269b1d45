"""Whether a change to the nodes has changed the domains that parked lanes count pods in.

Most do not: a node joins a zone that is there already, or gains a taint. Such a change can alter a
TOPOLOGY filter's answer only for the node itself.
"""

from collections.abc import Collection, Sequence

import numpy as np

from moorage.core.columns.counts import Domains
from moorage.core.columns.rows import Array
from moorage.core.nodes.info import NodeInfo
from moorage.core.nodes.table import NodeTable
from moorage.core.plugins.base import Filter, Scope
from moorage.core.state.changes import NODES, Changes, Notes, WakeKey

Renumbering = tuple[Array, Array]  # the old and the new rows of the nodes that are still there
_Found = tuple[tuple[Domains, Scope], ...]


class Topology:
    """The domains of some filters. It is a wake key, for all the lanes whose filters have these."""

    def __init__(self, nodes: NodeTable, filters: Sequence[Filter]) -> None:
        self._nodes, self._filters = nodes, filters
        self.found, self._times_found = self._find(), 0
        # For each row that last changed, one that was judged before as this one is now.
        self.like_rows: dict[int, int] = {}

    def follow(self, changed: Collection[NodeInfo], renumbering: Renumbering | None) -> bool:
        """Take in the nodes as they are now. False if the answer for other nodes may differ."""
        before, self.found, self.like_rows = self.found, self._find(), {}
        self._times_found += bool(renumbering)
        nodes, moved = self._nodes, np.zeros(self._nodes.size, bool)
        for (old, scope), (new, _) in zip(before, self.found, strict=True):
            if old.per_node != new.per_node:
                return False
            if scope is Scope.TOPOLOGY:
                codes, counted_in, populated = _as_now(old, new, changed, renumbering)
                if not np.array_equal(populated, new.populated):
                    return False
                moved |= (codes != new.codes.array) | (counted_in != new.counted_in.array)
        if any(node.pods or node.reserved or node not in changed for node in nodes.at(moved)):
            return False
        for row in [node.row for node in changed]:
            alike = ~moved
            for domains, _ in self.found if moved[row] else ():
                alike &= domains.codes.array == domains.codes.cells[row]
            if alike.any():
                self.like_rows[row] = int(alike.argmax()) if moved[row] else row
        return True

    def find_again(self) -> None:
        """The nodes are the same, but their domains have been dropped and may get other codes."""
        self.found = self._find()
        self._times_found += 1

    def domains_of(self, node: NodeInfo) -> tuple[int, ...]:
        """Those in which the TOPOLOGY filters count the node's pods."""
        codes = [node.read(d.counted_in) for d, scope in self.found if scope is Scope.TOPOLOGY]
        return self._times_found, *codes

    def _find(self) -> _Found:
        return tuple([(d, f.scope) for f in self._filters if f.domains for d in f.domains()])


class Topologies:
    """Keeps each `Topology` for as long as it is watched."""

    MOST = 64  # each holds arrays over the nodes, and is gone through when one changes

    def __init__(self, nodes: NodeTable, changes: Changes) -> None:
        self._nodes, self._changes = nodes, changes
        self.forget()

    def forget(self) -> None:
        self.all: list[Topology] = []
        self._by_domains: dict[_Found, Topology] = {}

    def key_for(self, filters: Sequence[Filter]) -> WakeKey:
        """It is notified when a change to a node may alter their answers for other nodes."""
        if any(each.scope is Scope.TOPOLOGY and not each.domains for each in filters):
            return NODES
        new = Topology(self._nodes, filters)
        if new.found not in self._by_domains:
            if len(self.all) >= self.MOST:
                return NODES
            self.all.append(new)
        return self._by_domains.setdefault(new.found, new)

    def follow(self, notes: Notes, renumbering: Renumbering | None) -> None:
        """Add to the notes those that have changed."""
        if NODES in notes.notified:
            for each in self.all:
                if each in self._changes.watched and not each.follow(
                    notes.changed_nodes, renumbering
                ):
                    notes.notified[each] = None
            self._keep_watched()

    def make_room(self) -> None:
        """Call this only while every key that has been given out is watched, or never will be."""
        if len(self.all) >= self.MOST:
            self._keep_watched()

    def find_again(self) -> None:
        """For when the caches have been dropped, so that new lanes go on sharing with old ones."""
        self._keep_watched()
        for each in self.all:
            each.find_again()
        self._keep_watched()

    def _keep_watched(self) -> None:
        self.all = [each for each in self.all if each in self._changes.watched]
        self._by_domains = {each.found: each for each in self.all}


def _as_now(
    old: Domains, new: Domains, changed: Collection[NodeInfo], renumbering: Renumbering | None
) -> tuple[Array, Array, Array]:
    """The old `codes`, `counted_in` and `populated`, in the rows and the codes of the new."""
    if renumbering is None:
        return old.codes.array, old.counted_in.array, old.populated
    old_rows, new_rows = renumbering
    same = ~np.isin(new_rows, [node.row for node in changed])
    code_now = np.full(old.length, -1)
    code_now[old.codes.array[old_rows[same]]] = new.codes.array[new_rows[same]]
    code_now[0] = 0
    codes, counted_in = np.zeros((2, len(new.codes.array)), np.intp)
    codes[new_rows] = code_now[old.codes.array[old_rows]]
    counted_in[new_rows] = code_now[old.counted_in.array[old_rows]]
    return codes, counted_in, np.sort(code_now[old.populated])
