"""The topology domains that the nodes fall into, such as zones."""

import numpy as np

from moorage.core.columns.counts import Domains
from moorage.core.nodes.table import NodeTable


def domains_by_label(nodes: NodeTable, key: str) -> Domains:
    present, label = nodes.present.array, nodes.label(key)
    # Not by `label`: absent keys share one, and those who wait tell keys apart by their domains.
    return nodes.memo.get(("domains", key), lambda: Domains(label.codes * present, present))


def domains_by_node(nodes: NodeTable) -> Domains:
    present = nodes.present.array
    return nodes.memo.get("nodes", lambda: Domains(np.arange(1, nodes.size + 1) * present, present))
