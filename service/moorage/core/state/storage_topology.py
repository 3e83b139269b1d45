"""The nodes that can reach a volume, and those on which a class can provision one."""

from typing import NamedTuple

import numpy as np

from moorage.core.columns.rows import Array
from moorage.core.model.node_terms import NodeTerm, only_labels, required_terms
from moorage.core.model.selectors import EVERYTHING, Requirement, Selector
from moorage.core.nodes.masks import selected_by
from moorage.core.nodes.table import NodeTable
from moorage.wire.objects import CSIStorageCapacity, PersistentVolume, StorageClass

Reach = frozenset[Selector]  # the nodes whose labels meet any of these
_EVERYWHERE: Reach = frozenset([EVERYTHING])
OnlyLabels = list[tuple[str, frozenset[str]]]


class _Allowed(NamedTuple):
    packed: Array  # a bit for each row
    labels: OnlyLabels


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
    return np.unpackbits(_allowed_by(nodes, source).packed, count=nodes.size).view(bool)


def labels_required_by(nodes: NodeTable, volume: PersistentVolume) -> OnlyLabels:
    """See `Filter.only_labels`."""
    return _allowed_by(nodes, volume).labels


def forget_nodes_of(nodes: NodeTable, source: PersistentVolume | StorageClass) -> None:
    _known(nodes, source).pop(source.key, None)


def _allowed_by(nodes: NodeTable, source: PersistentVolume | StorageClass) -> _Allowed:
    """The answer is kept until the source or a node changes, since its terms may be very large."""
    known, name = _known(nodes, source), source.key
    if name not in known:
        reach = reach_of(source)
        labels = only_labels(NodeTerm(each, frozenset()) for each in reach)
        known[name] = _Allowed(np.packbits(nodes_within(nodes, reach)), labels)
        nodes.memo.charge(512 + nodes.size // 8 + 64 * sum(len(values) for _, values in labels))
    return known[name]


def _known(nodes: NodeTable, source: PersistentVolume | StorageClass) -> dict[str, _Allowed]:
    return nodes.memo.get(type(source), dict)
