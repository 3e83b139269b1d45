"""How many volumes of each CSI driver a node can attach."""

import numpy as np

from moorage.core.columns.rows import Column
from moorage.core.nodes.table import NodeTable
from moorage.wire.objects import CSINode


class AttachLimits:
    """A driver's column is made when a pod first needs it, and then follows every change."""

    MOST_COLUMNS = 64

    def __init__(self, nodes: NodeTable, csi_nodes: dict[str, CSINode]) -> None:
        self._nodes, self._csi_nodes = nodes, csi_nodes
        self._columns: dict[str, Column] = {}
        self._layout = nodes.layout

    def of(self, driver: str) -> Column | None:
        """None if no node has a limit for the driver."""
        if driver not in self.columns():
            if len(self._columns) == self.MOST_COLUMNS:
                self._columns.clear()
            self._columns[driver] = Column(np.full(self._nodes.size, np.inf))
            for name in self._csi_nodes:
                self._write(driver, name)
        column = self._columns[driver]
        return column if np.isfinite(column.array[self._nodes.present.array]).any() else None

    def follow(self, name: str) -> None:
        """The node has arrived, or its CSINode has changed."""
        for driver in self.columns():
            self._write(driver, name)

    def columns(self) -> dict[str, Column]:
        if self._layout != self._nodes.layout:
            self._layout, self._columns = self._nodes.layout, {}
        return self._columns

    def _write(self, driver: str, name: str) -> None:
        node, csi_node = self._nodes.by_name.get(name), self._csi_nodes.get(name)
        limit = np.inf
        for each in csi_node.spec.drivers if csi_node else ():
            if each.name == driver and each.allocatable and each.allocatable.count is not None:
                limit = each.allocatable.count
        if node:
            self._columns[driver].cells[node.row] = limit
