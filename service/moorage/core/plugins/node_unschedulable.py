"""Keeps pods off cordoned nodes, unless they tolerate the cordon."""

from collections.abc import Iterable

from moorage.core.model.node_terms import tolerates
from moorage.core.plugins.base import Filter, Plugin
from moorage.core.plugins.shape import Shape
from moorage.wire.rules import Taint

_CORDON = Taint("node.kubernetes.io/unschedulable", "NoSchedule")


class NodeUnschedulable(Plugin):
    def filters(self, shape: Shape) -> Iterable[Filter]:
        if tolerates(shape.rules.tolerations, _CORDON):
            return ()
        return self.static_filter(
            "node(s) were unschedulable", lambda: ~self.nodes.cordoned(), shared_by=()
        )
