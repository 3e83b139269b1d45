"""A pod as the `filters` and `score` hooks see it."""

import msgspec

from moorage.core.model.names import HOSTNAME, ZONE
from moorage.core.model.selectors import EVERYTHING, Selector
from moorage.core.pods.pod_set import PodSet, Role
from moorage.core.pods.rules import PodSetFor, Rules, Spread
from moorage.core.state.controllers import Controller
from moorage.wire.config import Profile
from moorage.wire.rules import SpreadConstraint

_SYSTEM_SPREAD = (
    SpreadConstraint(3, HOSTNAME, "ScheduleAnyway"),
    SpreadConstraint(5, ZONE, "ScheduleAnyway"),
)


class ShapeKey(msgspec.Struct, frozen=True):
    """All that a `Shape` is built from. Pods are of one shape if these are equal."""

    rules: Rules
    pod_sets: tuple[PodSet, ...]  # those that the pod is in, which stand for its labels
    controller: Controller | None
    required_node: str  # set only if `Shape.reads_required_node`


class Shape:
    """All that pods have in common if they differ only in size, priority and what is per pod.

    It is built from its key and from nothing else of a pod, so no plugin can read anything in
    which two pods of one shape differ.
    """

    def __init__(self, key: ShapeKey, profile: Profile, pod_set_for: PodSetFor) -> None:
        self.rules, self.pod_sets, self.required_node = key.rules, key.pod_sets, key.required_node
        # Sizes, priority and all that `split_per_pod` takes out are blank in this spec.
        self.spec = key.rules.spec
        self.spreads = key.rules.spreads
        self.spreads_by_system_default = False
        self._selected_by_default = key.controller is None or key.controller.selects_pod
        if not self.spreads:
            self._spread_by_default(key.controller, profile, pod_set_for)
        # Spreading leaves out the nodes that a pod cannot use. Where that can change the answer,
        # pods that require different nodes cannot be of one shape.
        filtered = "NodeAffinity" in profile.filters
        self.reads_required_node = any(each.hard or not filtered for each in self.spreads)

    def counts_itself(self, spread: Spread) -> bool:
        if not self.rules.spreads:
            return self._selected_by_default
        return spread.selector == EVERYTHING or spread.pod_set in self.pod_sets

    def _spread_by_default(
        self, controller: Controller | None, profile: Profile, pod_set_for: PodSetFor
    ) -> None:
        services = [each.selector for each in self.pod_sets if each.query.role is Role.SERVICE]
        selector = Selector.all_of([controller.selector, *services] if controller else services)
        if selector == EVERYTHING:
            return
        self.spreads_by_system_default = system = profile.spread.defaulting_type == "System"
        self.spreads = tuple(
            Spread.of(each, selector, self.rules.namespace, pod_set_for)
            for each in (_SYSTEM_SPREAD if system else profile.spread.default_constraints)
        )
