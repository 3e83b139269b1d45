"""The pods that a change to a controller, a PriorityClass or a RuntimeClass can alter."""

from collections.abc import Collection, Iterator

from moorage.core.pods.pod import Pod
from moorage.wire.objects import RuntimeClass

_Source = tuple[str, str]  # a controller's kind or what a class gives, and the object's key


class Dependents:
    """A pod is listed under an object only for as long as that can still change it."""

    def __init__(self) -> None:
        self._by_source: dict[_Source, dict[str, None]] = {}

    def index(self, pod: Pod, present: bool) -> None:
        for source in _sources_of(pod):
            if present:
                self._by_source.setdefault(source, {})[pod.key] = None
            else:
                del self._by_source[source][pod.key]
                if not self._by_source[source]:
                    del self._by_source[source]

    def waiting_under(self, controller: tuple[str, str]) -> Collection[str]:
        return self._by_source.get(controller, ())

    def ranked_by(self, priority_class: str) -> Collection[str]:
        return self._by_source.get(("priority", priority_class), ())

    def lacking_part_of(self, given: RuntimeClass) -> Collection[str]:
        parts = {"overhead": given.overhead, "scheduling": given.scheduling}
        lacking = [self._by_source.get((name, given.key), {}) for name in parts if parts[name]]
        return dict.fromkeys(key for keys in lacking for key in keys)


def _sources_of(pod: Pod) -> Iterator[_Source]:
    spec, additions = pod.template.written, pod.template.additions
    if pod.controller and pod.waiting:
        yield pod.controller
    if spec.priority_class_name and not (pod.node and pod.priority_known):
        yield "priority", spec.priority_class_name
    if spec.runtime_class_name and not additions.admitted:
        if not spec.overhead:
            yield "overhead", spec.runtime_class_name
        if not additions.scheduling:
            yield "scheduling", spec.runtime_class_name
