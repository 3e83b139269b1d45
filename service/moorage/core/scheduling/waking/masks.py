"""A mask over the nodes for each of many parked lanes, kept wide enough as nodes change."""

from collections.abc import Collection, Hashable, Mapping
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from moorage.core.columns.rows import Array, Values
from moorage.core.nodes.info import NodeInfo
from moorage.core.nodes.table import NodeTable
from moorage.core.plugins.base import NODE_NAME, Filter

_Labels = Mapping[str, frozenset[str]]


class Mask(NamedTuple):
    """Some nodes, and what is known of those that would join them."""

    nodes: Values
    labels: _Labels = MappingProxyType({})  # each has one of these values for every key
    # Each passes these filters, which are keyed by their `shared_by`.
    filters: Mapping[Hashable, Filter] = MappingProxyType({})

    @classmethod
    def behind(cls, nodes: Values, static_filters: Collection[Filter]) -> "Mask":
        labels = {key: values for f in static_filters for key, values in f.only_labels}
        return cls(nodes, labels, {f.shared_by: f for f in static_filters if f.shared_by})

    def widened_by(self, other: "Mask") -> "Mask":
        labels = {k: v | other.labels[k] for k, v in self.labels.items() if k in other.labels}
        filters = {key: each for key, each in self.filters.items() if key in other.filters}
        return Mask(self.nodes | other.nodes, labels, filters)


class Masks:
    """A matrix with a column for each mask, in which a byte holds eight nodes.

    A node that changes joins every mask whose labels it has. When one mask is set again, its
    filters take the nodes that they refuse out of all the other masks that share them.
    """

    MOST_IN_DOUBT = 256

    def __init__(self, nodes: NodeTable, arrays: dict[str, Array], name: str) -> None:
        self._nodes, self._arrays, self._name, self._keys = nodes, arrays, name, f"{name} keys"
        arrays[name] = np.zeros(((nodes.size + 7) // 8, 0), np.uint8)
        arrays[self._keys] = np.zeros(0, np.intp)  # how many keys each mask's `labels` has
        self._numbers: dict[Hashable, dict[int, None]] = {}  # by a label, or a filter's key
        self._listed: dict[int, list[Hashable]] = {}
        self._in_doubt: dict[int, None] = {}  # the rows that changed last
        self._asked: set[Hashable] = set()  # the filters that have been asked about those

    @property
    def bits(self) -> Array:
        return self._arrays[self._name]

    def set(self, number: int, mask: Mask) -> None:
        self.forget(number)
        is_array = isinstance(mask.nodes, np.ndarray)
        self.bits[:, number] = (
            np.packbits(mask.nodes, bitorder="little") if is_array else 255 * mask.nodes
        )
        self._arrays[self._keys][number] = len(mask.labels)
        labels = [(key, value) for key, values in mask.labels.items() for value in values]
        self._listed[number] = [*labels, *[(key,) for key in mask.filters]]
        for each in self._listed[number]:
            self._numbers.setdefault(each, {})[number] = None
        for key in mask.filters.keys() - self._asked if self._in_doubt else ():
            self._asked.add(key)
            self._take_out(mask.filters[key], as_array(self._numbers[key,]))

    def forget(self, number: int) -> None:
        for each in self._listed.pop(number, ()):
            del self._numbers[each][number]
            if not self._numbers[each]:
                del self._numbers[each]

    def may_join(self, node: NodeInfo) -> Array:
        """For each mask, whether the node has the labels that it asks for."""
        missing = self._arrays[self._keys].copy()
        for label in (*node.labels.items(), (NODE_NAME, node.name)):
            if label in self._numbers:
                missing[as_array(self._numbers[label])] -= 1
        found: Array = missing == 0
        return found

    def has(self, row: int) -> Array:
        found: Array = self.bits[row >> 3] >> (row & 7) & 1 > 0
        return found

    def put(self, row: int, joins: Array) -> None:
        """Put the row in these masks, and in no others."""
        self.bits[row >> 3] &= 255 ^ 1 << (row & 7)
        self.bits[row >> 3] |= joins.view(np.uint8) << (row & 7)
        self._in_doubt.pop(row, None)
        self._in_doubt[row] = None
        if len(self._in_doubt) > self.MOST_IN_DOUBT:
            del self._in_doubt[next(iter(self._in_doubt))]
        self._asked.clear()

    def renumber(self, old_rows: Array, new_rows: Array) -> None:
        old = self.bits
        new = self._arrays[self._name] = np.zeros(
            ((self._nodes.size + 7) // 8, old.shape[1]), np.uint8
        )
        for bit in range(8) if self._listed else ():
            chosen = new_rows & 7 == bit
            rows = old_rows[chosen]
            kept = old[rows >> 3] >> (rows & 7).astype(np.uint8)[:, None] & 1
            new[new_rows[chosen] >> 3] |= kept << bit
        is_new = np.ones(self._nodes.size, bool)
        is_new[new_rows] = False
        new |= np.packbits(is_new, bitorder="little")[:, None]
        self._in_doubt.clear()

    def _take_out(self, static: Filter, numbers: Array) -> None:
        for node in filter(None, map(self._nodes.by_row.__getitem__, self._in_doubt)):
            if not static.passes(node) and (self.has(node.row)[numbers]).any():
                self.bits[node.row >> 3, numbers] &= 255 ^ 1 << (node.row & 7)


def as_array(numbers: Collection[int]) -> Array:
    return np.fromiter(numbers, np.intp, len(numbers))
