"""Keeps a pod off nodes where one of its host ports is taken."""

from collections.abc import Iterable

from moorage.core.plugins.base import Check, Plugin, Reach
from moorage.core.shape import Shape
from moorage.core.tally import Holders
from moorage.core.template import Exclusive


def exclusion(reason: str, wanted: tuple[Exclusive, ...], holders: Holders) -> Iterable[Check]:
    conflicts = frozenset(thing for each in wanted for thing in each.conflicts_with)
    if not conflicts:
        return []
    return [Check(reason, Reach.ROW, lambda rows: holders.held(conflicts, rows) == 0)]


class NodePorts(Plugin):
    def checks(self, shape: Shape) -> Iterable[Check]:
        reason = "node(s) didn't have free ports for the requested pod ports"
        return exclusion(reason, shape.rules.ports, self.cluster.occupancy.holders)
