"""The PodGroup of Kubernetes itself, and that of any scheduler which is not known by name."""

from typing import Annotated

from msgspec import field

from moorage.wire.fields import FEW, Count, Name, ShortName, Text, Wire, check_choice, field_error
from moorage.wire.foreign.base import ForeignSpec
from moorage.wire.objects import PodGroupSpec, SchedulingPolicy
from moorage.wire.sharing import Chosen, DisruptionMode, GangTopology

_SINGLE = DisruptionMode(single=Chosen())
_MODES_OF_V1ALPHA2 = {"Pod": _SINGLE, "PodGroup": DisruptionMode(all=Chosen())}


class _Level(Wire):
    key: Text


class _Constraints(Wire):
    topology: Annotated[tuple[_Level, ...], FEW] = ()


class PodGroup(ForeignSpec):
    scheduling_policy: SchedulingPolicy | None = None
    min_member: Count | None = None
    scheduling_constraints: _Constraints = field(default_factory=_Constraints)
    disruption_mode: DisruptionMode | ShortName = "Pod"  # as an API server would fill it in
    parent_composite_pod_group_name: Name = ""

    def translate(self, name: str) -> PodGroupSpec:
        levels, mode = self.scheduling_constraints.topology, self.disruption_mode
        if self.parent_composite_pod_group_name:
            problem = "gangs do not nest; give the pods that start together one PodGroup"
            raise field_error("spec.parentCompositePodGroupName", problem)
        if len(levels) > 1:
            problem = "a gang has one required level; keep the narrowest"
            raise field_error("spec.schedulingConstraints.topology", problem)
        if isinstance(mode, str):
            check_choice("spec.disruptionMode", mode, _MODES_OF_V1ALPHA2)
            mode = _MODES_OF_V1ALPHA2[mode]
        minimum = PodGroupSpec(self.min_member, self.scheduling_policy).minimum
        return PodGroupSpec(
            min_member=1 if minimum is None else minimum,
            disruption_mode=mode,
            topology=GangTopology(required=levels[0].key) if levels else None,
        )


class OtherPodGroup(ForeignSpec):
    """Those that descend from kube-batch share these two fields."""

    min_member: Count | None = None
    queue: Name = ""

    def translate(self, name: str) -> PodGroupSpec:
        return PodGroupSpec(min_member=self.min_member, foreign_queue=self.queue)
