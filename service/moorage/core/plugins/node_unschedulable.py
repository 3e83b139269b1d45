"""Keeps pods off cordoned nodes, unless they tolerate the cordon."""

from collections.abc import Iterable

from moorage.core.node_masks import tolerates
from moorage.core.plugins.base import Check, Plugin
from moorage.core.shape import Shape
from moorage.wire.rules import Taint

_CORDON = Taint("node.kubernetes.io/unschedulable", "NoSchedule")


class NodeUnschedulable(Plugin):
    def checks(self, shape: Shape) -> Iterable[Check]:
        if tolerates(shape.rules.tolerations, _CORDON):
            return ()
        return self.node_check("node(s) were unschedulable", None, lambda: ~self.nodes.cordoned())
