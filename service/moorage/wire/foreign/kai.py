"""The KAI scheduler's Queue and PodGroup."""

import math
from collections.abc import Iterator
from typing import Annotated, Any

from msgspec import Meta, field

from moorage.wire.fields import Amounts, Count, Name, Text, Wire, field_error
from moorage.wire.foreign.base import ForeignSpec
from moorage.wire.objects import PodGroupSpec
from moorage.wire.quantity import format_amount
from moorage.wire.sharing import GangTopology, QueueSpec

GPU = "nvidia.com/gpu"
_UNSET = -1
# By KAI's name: the resource, and how many of the scheduler's units KAI's own unit has.
_RESOURCES = {"cpu": ("cpu", 1), "memory": ("memory", 10**6), "gpu": (GPU, 1)}
_Number = Annotated[float, Meta(ge=-(10**12), le=10**12)]  # as memory, that is within 8Ei


class _Share(Wire):
    quota: _Number = _UNSET
    limit: _Number | None = None
    over_quota_weight: Annotated[float, Meta(ge=-(2**31), le=2**31 - 1)] = 0


class _Shares(Wire):
    cpu: _Share = field(default_factory=_Share)
    memory: _Share = field(default_factory=_Share)
    gpu: _Share = field(default_factory=_Share)

    def by_name(self) -> dict[str, _Share]:
        return {"cpu": self.cpu, "memory": self.memory, "gpu": self.gpu}


class Queue(ForeignSpec):
    parent_queue: Name = ""
    resources: _Shares = field(default_factory=_Shares)

    def translate(self, name: str) -> QueueSpec:
        weights = [each.over_quota_weight for each in self.resources.by_name().values()]
        return QueueSpec(
            parent=self.parent_queue,
            weight=max(math.ceil(max(weights)), 1),
            guarantee=self._amounts("quota"),
            limit=self._amounts("limit"),
        )

    def caveats(self) -> Iterator[str]:
        for name, share in self.resources.by_name().items():
            if share.limit is None:
                problem = "is missing, which is 0 to KAI but no limit here; write 0 or -1"
                yield f"spec.resources.{name}.limit: {problem}"

    def _amounts(self, bound: str) -> Amounts:
        amounts: Amounts = {}
        for name, share in self.resources.by_name().items():
            number, path = getattr(share, bound), f"spec.resources.{name}.{bound}"
            if number in (None, _UNSET):
                continue
            if number < 0:
                raise field_error(path, f"{number:g} is negative; write 0 or more, or -1 for none")
            resource, unit = _RESOURCES[name]
            amounts[resource] = format_amount(
                resource, number if name == "gpu" and number % 1 else round(number * unit)
            )
        return amounts


class _TopologyConstraint(Wire):
    required_topology_level: Text = ""
    preferred_topology_level: Text = ""


class PodGroup(ForeignSpec):
    min_member: Count = 1
    queue: Name = ""
    topology_constraint: _TopologyConstraint = field(default_factory=_TopologyConstraint)
    sub_groups: tuple[Any, ...] = ()

    def translate(self, name: str) -> PodGroupSpec:
        if self.sub_groups:
            remedy = "remove them, and give their total as spec.minMember"
            raise field_error("spec.subGroups", f"a gang has only one minimum; {remedy}")
        levels = self.topology_constraint
        topology = GangTopology(levels.required_topology_level, levels.preferred_topology_level)
        return PodGroupSpec(
            min_member=self.min_member,
            foreign_queue=self.queue,
            topology=topology if topology.required or topology.preferred else None,
        )
