"""Keeps a pod off the nodes where it has lately failed to start. No profile switches this off."""

from collections.abc import Hashable, Iterable

from moorage.core.plugins.base import Filter, Plugin, Scope
from moorage.core.pods.pod import Pod
from moorage.core.state.changes import WakeKey

_BACKING_OFF = "node(s) recently failed to start the pod"


class BindBackoff(Plugin):
    applies_if_set = ("bind_backoffs",)

    def pod_filters(self, pod: Pod) -> Iterable[Filter]:
        avoided = list(filter(None, map(self.nodes.by_name.get, _backing_off_from(pod))))
        return [
            Filter(_BACKING_OFF, Scope.STATIC, lambda rows: rows.outside(avoided), pre_filter=True)
        ]

    def likeness(self, pod: Pod) -> Hashable:
        # In a full pool the whole backlog may have failed on one broken node.
        return frozenset(_backing_off_from(pod))

    def wake_keys(self, pod: Pod) -> Iterable[WakeKey]:
        return ()  # the end of a back-off changes the pod's record


def _backing_off_from(pod: Pod) -> list[str]:
    return [name for name, each in (pod.bind_backoffs or {}).items() if each.until_us]
