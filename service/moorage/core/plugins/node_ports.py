"""Keeps a pod off nodes where one of its host ports is taken."""

from collections.abc import Iterable

from moorage.core.columns.counts import NodesUsing
from moorage.core.plugins.base import Filter, Plugin, Scope
from moorage.core.plugins.shape import Shape
from moorage.core.pods.exclusive import Exclusive


def exclusion(
    reason: str, wanted: tuple[Exclusive, ...], nodes_using: NodesUsing
) -> Iterable[Filter]:
    conflicts = frozenset(thing for each in wanted for thing in each.conflicts_with)
    if not conflicts:
        return []
    return [
        Filter(
            reason,
            Scope.NODE_PODS,
            lambda rows: nodes_using.count(conflicts, rows) == 0,
            helped_by=(),
            exclusive_in=next((x for each in wanted for x in each.uses if x in conflicts), None),
        )
    ]


class NodePorts(Plugin):
    def filters(self, shape: Shape) -> Iterable[Filter]:
        reason = "node(s) didn't have free ports for the requested pod ports"
        return exclusion(reason, shape.rules.ports, self.occupancy.nodes_using)
