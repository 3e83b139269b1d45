"""The nodes that can reach a volume, and those on which a class can or has room to provision one.

A pod may weigh thousands of volumes, so their rows are the bits of an integer, which is an eighth
of a mask and far quicker to combine.
"""

import numpy as np

from moorage.core.columns.rows import Array
from moorage.core.model.node_terms import NodeTerm, NodeTerms, required_terms
from moorage.core.model.selectors import Requirement, Selector
from moorage.core.nodes.masks import selected_by_any
from moorage.core.nodes.table import NodeTable
from moorage.wire.objects import CSIStorageCapacity, PersistentVolume, StorageClass

RowSet = int
_Source = PersistentVolume | StorageClass | CSIStorageCapacity


def as_row_set(mask: Array) -> RowSet:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def as_mask(rows: RowSet, size: int) -> Array:
    packed = (rows & ((1 << size) - 1)).to_bytes((size + 7) // 8, "little")
    return np.unpackbits(np.frombuffer(packed, np.uint8), count=size, bitorder="little").view(bool)


def rows_allowed_by(nodes: NodeTable, source: _Source) -> RowSet:
    """The answer is kept until the source or a node changes, since its terms may be very large."""
    known, name = _known(nodes, source), source.key
    if name not in known:
        known[name] = as_row_set(selected_by_any(nodes, _terms(source)))
        nodes.memo.charge(128 + nodes.size // 8)
    return known[name]


def forget_rows_of(nodes: NodeTable, source: _Source) -> None:
    _known(nodes, source).pop(source.key, None)


def _known(nodes: NodeTable, source: _Source) -> dict[str, RowSet]:
    return nodes.memo.get(type(source), dict)


def _terms(source: _Source) -> NodeTerms:
    if isinstance(source, PersistentVolume):
        affinity = source.spec.node_affinity
        terms = required_terms(affinity.required if affinity else None)
        # kube-scheduler ignores `matchFields` here.
        return terms and frozenset(term._replace(names=frozenset()) for term in terms)
    if isinstance(source, CSIStorageCapacity):
        return frozenset([NodeTerm(Selector.of(source.node_topology), frozenset())])
    if not source.allowed_topologies:
        return None
    selectors = (
        frozenset(Requirement(e.key, "In", frozenset(e.values)) for e in expressions)
        for term in source.allowed_topologies
        if (expressions := term.match_label_expressions)
    )
    return frozenset(NodeTerm(Selector(each), frozenset()) for each in selectors)
