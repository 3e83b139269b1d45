"""The nodes, sorted by all that some selectors and constraints could tell of their devices.

Nodes are in one *situation* if their own slices have the same kinds of device, with the same ones
in use and the same ones matching, and they share the same other slices. Demands that read the same
attributes share this sorting, so each has to look only at situations, and never at nodes.
"""

from collections.abc import Callable, Hashable
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
from msgspec.json import encode

from moorage.core.columns.rows import Array
from moorage.core.model.cel.reads import Path, Reads
from moorage.core.nodes.info import NodeInfo
from moorage.core.nodes.table import NodeTable
from moorage.core.state.claims.slices import Inventory, Offer, Slice, numbered

_SPARE_NUMBERS = 512


class Sight(NamedTuple):
    """What a demand looks at."""

    paths: frozenset[Path]  # that its selectors read
    attributes: tuple[str, ...]  # that its constraints match


class Situation(NamedTuple):
    """As the first node to be in it was."""

    offer: Offer
    uses: tuple[int | Slice, ...]  # by slice: its devices in use or, if it is shared, itself


class Situations:
    """Each has a number, which goes to another some time after its last node has left it.

    Number 0 is for the rows without a node. `charge` is told of the memory that is taken, in bytes.
    """

    def __init__(
        self, sight: Sight, inventory: Inventory, nodes: NodeTable, charge: Callable[[int], None]
    ) -> None:
        self._inventory, self._nodes, self._charge = inventory, nodes, charge
        self._reads, self._attributes = Reads(sight.paths, {}), sight.attributes
        self._layout = self._position = -1
        self._numbers: dict[Hashable, int] = {}
        self._unused: list[int] = []
        self._most_numbers = _SPARE_NUMBERS
        self.size_bytes = 0
        self.version = 0  # goes up when a situation gets its first node
        self.by_number = [Situation(Offer((), (), ""), ())]
        self.by_row: Array = np.zeros(0, np.intp)
        self.rows_in: Array = np.zeros(1, np.intp)  # by number
        self.made_in: Array = np.zeros(1, np.intp)  # by number: the version

    def refresh(self) -> None:
        journal, nodes = self._inventory.journal, self._nodes
        rows = journal.since(self._position) if self._layout == nodes.layout else None
        self._position = journal.position
        if rows is None:
            self._layout = nodes.layout
            self._grow(8 * (nodes.size - len(self.by_row)))
            numbers = [self._number_of(node) if node else 0 for node in nodes.by_row]
            self.by_row = np.array(numbers + [0] * (nodes.size - len(numbers)), np.intp)
            self.rows_in = np.bincount(self.by_row, minlength=len(self.made_in))
            self.version += 1
        else:
            for node in filter(None, map(nodes.by_row.__getitem__, dict.fromkeys(rows))):
                number = self._number_of(node)
                self.version += not self.rows_in[number]
                self.rows_in[self.by_row[node.row]] -= 1
                self.rows_in[number] += 1
                self.by_row[node.row] = number
        if len(self._numbers) > self._most_numbers:
            self._unused += [each for each in self._numbers.values() if not self.rows_in[each]]
            self._numbers = {key: each for key, each in self._numbers.items() if self.rows_in[each]}
            self._most_numbers = 2 * len(self._numbers) + _SPARE_NUMBERS

    def _number_of(self, node: NodeInfo) -> int:
        offer = self._inventory.offer_to(node)
        uses = tuple([each.in_use if each.spec.node_name else each for each in offer.slices])
        kinds = [each.kept(self._reads.key, self._digest) for each in offer.slices]
        matching = [
            numbered([each.values_of(name) for each in offer.slices]) for name in self._attributes
        ]
        key = uses, offer.invalid, offer.flaw, *kinds, *matching
        number = self._numbers.get(key)
        if number is None:
            if not self._unused:
                self._add_number(600 + 8 * sum([len(each) for of in matching for each in of]))
            number = self._numbers[key] = self._unused.pop()
            self.version += 1
            self.by_number[number], self.made_in[number] = Situation(offer, uses), self.version
        return number

    def _digest(self, listing: Slice) -> bytes:
        kinds = [self._reads.kind_of(listing.spec.driver, each) for each in listing.spec.devices]
        return blake2b(encode((kinds, hex(listing.unsupported), listing.size_bytes))).digest()

    def _add_number(self, size_bytes: int) -> None:
        self._unused.append(count := len(self.by_number))
        self.by_number.append(self.by_number[0])
        if count == len(self.made_in):
            self.rows_in = np.pad(self.rows_in, (0, count))
            self.made_in = np.pad(self.made_in, (0, count))
        self._grow(size_bytes)

    def _grow(self, size_bytes: int) -> None:
        self.size_bytes += size_bytes
        self._charge(size_bytes)
