"""The selectors of ReplicaSets and their kin, by which pods are spread by default."""

from typing import NamedTuple

from moorage.core.model.selectors import Labels, Matcher, Selector
from moorage.core.pods.pod import Pod
from moorage.wire.objects import ReplicaSet, ReplicationController, StatefulSet
from moorage.wire.rules import LabelSelector

AnyController = ReplicaSet | StatefulSet | ReplicationController


class Controller(NamedTuple):
    """What default spreading needs to know of a pod's controller."""

    selector: Selector
    selects_pod: bool


class Controllers:
    """Keyed by kind and key, as `Pod.controller` is."""

    def __init__(self) -> None:
        self._written: dict[tuple[str, str], LabelSelector | Labels] = {}
        # A selector is compiled when a pod first needs it, since most controllers have no pod
        # waiting. It is then kept, since it may be far larger than any of those pods.
        self._compiled: dict[tuple[str, str], tuple[Selector, Matcher]] = {}

    def set(self, reference: tuple[str, str], new: AnyController | None) -> None:
        self._written.pop(reference, None)
        self._compiled.pop(reference, None)
        if new:
            self._written[reference] = new.spec.selector or {}

    def of(self, pod: Pod) -> Controller | None:
        reference = pod.controller
        if reference is None or reference not in self._written:
            return None
        if reference not in self._compiled:
            selector = Selector.of(self._written[reference])
            self._compiled[reference] = selector, Matcher(selector)
        selector, matcher = self._compiled[reference]
        return Controller(selector, matcher.matches(pod.labels))
