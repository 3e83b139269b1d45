"""Keeps a pod off nodes where one of its host ports is taken."""

from collections.abc import Iterable
from functools import reduce
from operator import and_

from moorage.core.plugins.base import Check, Plugin, Reach
from moorage.core.rows import Rows, Values
from moorage.core.shape import Shape
from moorage.core.tally import Holders
from moorage.core.template import Exclusive


def exclusion(reason: str, wanted: tuple[Exclusive, ...], holders: Holders) -> Iterable[Check]:
    conflicts = {thing for each in wanted for thing in each.conflicts_with}

    def passes(rows: Rows) -> Values:
        taken = [rows.outside(hosts) for hosts in map(holders.of, conflicts) if hosts]
        return reduce(and_, taken) if taken else True

    return [Check(reason, Reach.ROW, passes)] if conflicts else []


class NodePorts(Plugin):
    def checks(self, shape: Shape) -> Iterable[Check]:
        reason = "node(s) didn't have free ports for the requested pod ports"
        return exclusion(reason, shape.rules.ports, self.cluster.occupancy.holders)
