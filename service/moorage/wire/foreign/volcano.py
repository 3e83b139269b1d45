"""Volcano's Queue and PodGroup."""

from collections.abc import Iterator
from typing import Any

from msgspec import field

from moorage.wire.fields import Amounts, Count, Name, Wire, check_amounts, field_error
from moorage.wire.foreign.base import Data, ForeignSpec
from moorage.wire.objects import PodGroupSpec
from moorage.wire.quantity import thousandths
from moorage.wire.sharing import QueueSpec

# Volcano makes this queue itself, above all others. It stands for the pool, which needs no queue.
ROOT = "root"
_UNLIMITED_AT_ZERO = ("cpu", "memory")
_USE_OWN = "write a PodGroup of moorage/v1, whose spec.topology names node labels"


class Queue(ForeignSpec):
    parent: Name = ""
    weight: Count = 1
    capability: Amounts = field(default_factory=dict)
    deserved: Amounts = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_amounts("capability", self.capability)
        check_amounts("deserved", self.deserved)

    def translate(self, name: str) -> QueueSpec:
        return QueueSpec(
            parent="" if self.parent == ROOT else self.parent,
            weight=self.weight or 1,
            guarantee=self.deserved,
            limit={
                resource: amount
                for resource, amount in self.capability.items()
                if thousandths(amount) or resource not in _UNLIMITED_AT_ZERO
            },
        )


class _NetworkTopology(Wire):
    mode: Name = "hard"
    highest_tier_allowed: Count | None = None
    highest_tier_name: Name = ""


class PodGroup(ForeignSpec):
    min_member: Count = 0
    queue: Name = ""
    network_topology: _NetworkTopology | None = None
    sub_group_policy: tuple[Any, ...] = ()
    topology_affinity: Data = field(default_factory=dict)

    def translate(self, name: str) -> PodGroupSpec:
        if self.sub_group_policy:
            remedy = "remove it, and give the total as spec.minMember"
            raise field_error("spec.subGroupPolicy", f"a gang has only one minimum; {remedy}")
        if self.network_topology and self.network_topology.mode != "soft":
            raise field_error("spec.networkTopology", f"HyperNodes are not read; {_USE_OWN}")
        if self.topology_affinity:
            remedy = "give the pods affinity or anti-affinity instead"
            raise field_error("spec.topologyAffinity", f"HyperNodes are not read; {remedy}")
        return PodGroupSpec(min_member=self.min_member, foreign_queue=self.queue)

    def caveats(self) -> Iterator[str]:
        if self.network_topology:
            yield f"spec.networkTopology: is ignored, as HyperNodes are not read; {_USE_OWN}"
