"""Keeps the distinct volumes of each CSI driver on a node within the node's limit."""

from collections.abc import Iterator

from moorage.core.columns.rows import Column, Rows, Values
from moorage.core.nodes.domains import domains_by_node
from moorage.core.plugins.base import Filter, Scope
from moorage.core.plugins.volumes import VolumePlugin
from moorage.core.pods.pod import Pod
from moorage.core.state.occupancy import attached
from moorage.core.state.storage import Attachment


class NodeVolumeLimits(VolumePlugin):
    applies_if_set = ("volume_claims", "template.spec.volumes")

    def pod_filters(self, pod: Pod) -> Iterator[Filter]:
        storage = self.storage
        by_driver: dict[str, list[Attachment]] = {}
        for each in storage.attachments(pod):
            by_driver.setdefault(each.driver, []).append(each)
        for driver, attachments in by_driver.items():
            if limits := storage.attach_limits.of(driver):
                yield self._within(limits, driver, attachments)

    def _within(self, limits: Column, driver: str, attachments: list[Attachment]) -> Filter:
        occupancy = self.occupancy
        wanted = frozenset(map(attached, attachments))
        in_use = occupancy.attached_by(driver).over(self.nodes.memo, domains_by_node(self.nodes))

        def passes(rows: Rows) -> Values:
            added = len(wanted) - occupancy.nodes_using.count(wanted, rows)
            return (added == 0) | (in_use.of(rows) + added <= rows.read(limits))

        # A volume that another pod brings to the node is one less for this pod to attach.
        reason = "node(s) exceed max volume count"
        return Filter(reason, Scope.NODE_PODS, passes, helped_by=tuple(wanted))
