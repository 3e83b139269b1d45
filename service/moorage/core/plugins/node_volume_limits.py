"""Keeps the distinct volumes of each CSI driver on a node within the node's limit."""

from collections.abc import Iterator

import numpy as np

from moorage.core.occupancy import attached
from moorage.core.plugins.base import Check, Plugin, Reach
from moorage.core.pod import Pod
from moorage.core.rows import Column, Rows, Values
from moorage.core.storage import Attachment
from moorage.core.tally import domains_by_node


class NodeVolumeLimits(Plugin):
    def own_checks(self, pod: Pod) -> Iterator[Check]:
        by_driver: dict[str, list[Attachment]] = {}
        for each in self.cluster.storage.attachments(pod):
            by_driver.setdefault(each.driver, []).append(each)
        for driver, attachments in by_driver.items():
            if limits := self._limits(driver):
                yield self._within(limits, driver, attachments)

    def _within(self, limits: Column, driver: str, attachments: list[Attachment]) -> Check:
        occupancy = self.cluster.occupancy
        wanted = frozenset(map(attached, attachments))
        in_use = occupancy.attached_by(driver).over(self.nodes, domains_by_node(self.nodes))

        def passes(rows: Rows) -> Values:
            added = len(wanted) - occupancy.holders.held(wanted, rows)
            return (added == 0) | (in_use.of(rows) + added <= rows.read(limits))

        return Check("node(s) exceed max volume count", Reach.ROW, passes)

    def _limits(self, driver: str) -> Column | None:
        def collect() -> Column | None:
            limits = np.full(self.nodes.size, np.inf)
            for name, csi_node in self.cluster.storage.csi_nodes.items():
                for each in csi_node.spec.drivers if name in self.nodes.hosts else ():
                    count = each.allocatable.count if each.allocatable else None
                    if each.name == driver and count is not None:
                        limits[self.nodes.hosts[name].row] = count
            return Column(limits) if np.isfinite(limits).any() else None

        return self.nodes.memo((self.name, driver), collect)
