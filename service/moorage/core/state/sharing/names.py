"""Which queue a pod names, and whether it may wait there."""

import copy
from collections.abc import Mapping

from moorage.core.pods.pod import Pod
from moorage.core.state.gangs import Gangs
from moorage.core.state.sharing.tree import QueueTree
from moorage.wire.objects import AnyObject, LocalQueue
from moorage.wire.sharing import QUEUE_LABEL


class QueueNames:
    def __init__(self, objects: Mapping[str, Mapping[str, AnyObject]], gangs: Gangs) -> None:
        self._queues, self._local_queues = objects["Queue"], objects["LocalQueue"]
        self._groups = gangs.specs
        self.of_namespace: dict[str, str] = {}

    def copy(self) -> "QueueNames":
        """One that goes on giving the names as they are now."""
        other = copy.copy(self)
        other._queues, other._local_queues = dict(self._queues), dict(self._local_queues)
        other._groups, other.of_namespace = self._groups.copy(), self.of_namespace.copy()
        return other

    def name_of(self, pod: Pod) -> str | None:
        """It is "" if the pod names none, and None if it names a LocalQueue that leads nowhere."""
        group = self._groups.get(pod.gang) if pod.gang else None
        if name := pod.queue or (group and group.queue) or pod.labels.get(QUEUE_LABEL):
            return name
        if (group or pod.foreign) and self._queues:
            foreign = pod.foreign
            if name := (group and group.foreign_queue) or (foreign and foreign.queue):
                return name
            if foreign and foreign.local_queue:
                local = self._local_queues.get(f"{pod.namespace}/{foreign.local_queue}")
                return (local.spec.cluster_queue or None) if type(local) is LocalQueue else None
        return self.of_namespace.get(pod.namespace, "")

    def why_not(self, pod: Pod, name: str | None, tree: QueueTree) -> str:
        """Why the pod cannot wait in the queue that it names, or "" if it can."""
        if name is None:
            local = pod.foreign and pod.foreign.local_queue
            if f"{pod.namespace}/{local}" not in self._local_queues:
                return f'localqueue "{local}" not found'
            return f'localqueue "{local}" is stopped by its stopPolicy, or names no clusterQueue'
        position, allowed = tree.layout.positions.get(name), self.of_namespace.get(pod.namespace)
        if position is None:
            remedy = "; it is not built in, as it is in Volcano, so add it" * (name == "default")
            return f'queue "{name}" not found{remedy}'
        if position.problem:
            return f'queue "{name}" is cut off from the top: {position.problem}'
        if allowed and allowed not in position.path:
            return (
                f'queue "{name}" is forbidden: namespace {pod.namespace} may use only '
                f'"{allowed}" and the queues below it'
            )
        return "" if position.is_leaf else f'queue "{name}" is no leaf; name one below it'
