"""The nodes that can reach a volume, and those on which a class can provision one."""

import numpy as np

from moorage.core.columns.rows import Array
from moorage.core.model.node_terms import required_terms
from moorage.core.model.selectors import EVERYTHING, Requirement, Selector
from moorage.core.nodes.masks import selected_by
from moorage.core.nodes.table import NodeTable
from moorage.wire.objects import CSIStorageCapacity, PersistentVolume, StorageClass

Reach = frozenset[Selector]  # the nodes whose labels meet any of these
_EVERYWHERE: Reach = frozenset([EVERYTHING])


def reach_of(source: PersistentVolume | StorageClass | CSIStorageCapacity) -> Reach:
    if isinstance(source, PersistentVolume):
        affinity = source.spec.node_affinity
        terms = required_terms(affinity.required if affinity else None)
        # kube-scheduler ignores `matchFields` here.
        return _EVERYWHERE if terms is None else frozenset(term.labels for term in terms)
    if isinstance(source, CSIStorageCapacity):
        return frozenset([Selector.of(source.node_topology)])
    if not source.allowed_topologies:
        return _EVERYWHERE
    return frozenset(
        Selector(frozenset(Requirement(e.key, "In", frozenset(e.values)) for e in expressions))
        for term in source.allowed_topologies
        if (expressions := term.match_label_expressions)
    )


def nodes_within(nodes: NodeTable, reach: Reach) -> Array:
    mask = np.zeros(nodes.size, bool)
    for selector in reach:
        mask |= selected_by(nodes, selector)
    return mask


def nodes_allowed_by(nodes: NodeTable, source: PersistentVolume | StorageClass) -> Array:
    """The answer is kept until the source or a node changes, since its terms may be very large."""
    known, name = _known(nodes, source), source.key
    if name not in known:
        known[name] = np.packbits(nodes_within(nodes, reach_of(source)))
        nodes.memo.charge(256 + known[name].nbytes)
    return np.unpackbits(known[name], count=nodes.size).view(bool)


def forget_nodes_of(nodes: NodeTable, source: PersistentVolume | StorageClass) -> None:
    _known(nodes, source).pop(source.key, None)


def _known(nodes: NodeTable, source: PersistentVolume | StorageClass) -> dict[str, Array]:
    return nodes.memo.get(type(source), dict)
