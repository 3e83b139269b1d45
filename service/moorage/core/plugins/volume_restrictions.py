"""Keeps two pods from one disk that they cannot share, or from one ReadWriteOncePod claim."""

from collections.abc import Iterable

from moorage.core.columns.rows import Rows, Values
from moorage.core.plugins.base import Filter, Scope
from moorage.core.plugins.node_ports import exclusion
from moorage.core.plugins.shape import Shape
from moorage.core.plugins.volumes import VolumePlugin, named_claims
from moorage.core.pods.pod import Pod
from moorage.core.state.changes import claim_wake_key

_IN_USE = (
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode "
    "already in-use by another pod"
)


class VolumeRestrictions(VolumePlugin):
    def filters(self, shape: Shape) -> Iterable[Filter]:
        nodes_using = self.occupancy.nodes_using
        return exclusion("node(s) had no available disk", shape.rules.disks, nodes_using)

    def pod_filters(self, pod: Pod) -> Iterable[Filter]:
        nodes_using = self.occupancy.nodes_using
        single = tuple(
            claim_wake_key(claim.key)
            for claim in named_claims(self.storage, pod)
            if "ReadWriteOncePod" in claim.spec.access_modes
        )
        if not single:
            return ()

        def unused(rows: Rows) -> Values:
            return not any(map(nodes_using.of, single))

        return [Filter(_IN_USE, Scope.TOPOLOGY, unused, watches=single)]
