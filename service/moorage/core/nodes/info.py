"""One node, with the pods that are on it."""

from moorage.core.columns.rows import OneRow
from moorage.core.model.names import HOSTNAME
from moorage.core.model.requests import PODS, Amounts
from moorage.core.model.resource_kinds import ResourceKinds
from moorage.core.nodes.devices import Devices
from moorage.core.pods.pod import Pod
from moorage.wire.devices import MAX_DEVICES, WHOLE
from moorage.wire.objects import Node
from moorage.wire.quantity import LARGEST, in_units, thousandths

# Of one resource on one node: allocatable, requested, and requested as scores count it.
Totals = tuple[int, int, int]
NO_TOTALS: Totals = (0, 0, 0)


class NodeInfo(OneRow):
    """A node that exists. It is also the `Rows` of that one node, so a filter can be given it."""

    __slots__ = (
        "allocatable",
        "devices",
        "evicting",
        "labels",
        "name",
        "object",
        "pods",
        "reserved",
        "totals",
    )

    def __init__(self, written: Node, row: int, kinds: ResourceKinds) -> None:
        self.name = written.metadata.name
        self.row = row
        self.pods: dict[str, Pod] = {}  # the only one of these three that a transaction changes
        self.evicting: dict[str, Pod] = {}  # those of its pods that have been named as victims
        self.reserved: dict[str, Pod] = {}  # the waiting pods that have reserved room here
        self.totals: dict[str, Totals] = {}  # Python integers, so they never overflow or drift
        self.devices: dict[str, Devices] = {}  # only the numbered resources that are in use
        self.update(written, kinds)

    def update(self, written: Node, kinds: ResourceKinds) -> None:
        self.object = written
        self.labels = {HOSTNAME: self.name} | written.metadata.labels
        self.allocatable = allocatable_of(written, kinds)

    def device_count(self, name: str) -> int:
        return self.allocatable.get(name, 0) // WHOLE

    def room(self, name: str) -> int:
        """What is free, or by how much the node is overcommitted."""
        allocatable, requested, _ = self.totals.get(name, NO_TOTALS)
        return allocatable - requested


def allocatable_of(node: Node, kinds: ResourceKinds) -> Amounts:
    stated = node.status.allocatable or node.status.capacity
    units = {name: min(in_units(name, thousandths(q)), LARGEST) for name, q in stated.items()}
    for name in kinds.numbered:
        if name in units:
            units[name] = min(thousandths(stated[name]) // WHOLE, MAX_DEVICES) * WHOLE
    for name in kinds.pooled:
        units.pop(name, None)
    return {PODS: LARGEST} | units
