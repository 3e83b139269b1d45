"""The commonest event: a pod arrives that is on no node, under a name with no past."""

from msgspec.structs import replace

from moorage.core.pods.pod import Pod
from moorage.core.state.machine import StateMachine
from moorage.core.state.mix_learning import learn_from
from moorage.core.state.pod_reader import read_pod
from moorage.wire import objects as wire
from moorage.wire.events import UPSERTS, Event
from moorage.wire.objects import GANG_LABEL

_NO_LABELS: dict[str, str] = {}


class Arrivals:
    """A shortcut past `Intake` and `StateMachine.apply`, which fold the event to the same state.

    A pod that differs from an earlier one, its *model*, only in name, uid and labels gets a copy of
    that one's record. Its spec has to be the same object, as the parser makes it for equal bytes.
    """

    MOST_MODELS = 1024

    def __init__(self, machine: StateMachine) -> None:
        self._machine, self._cluster = machine, machine.cluster
        self._models = machine.cluster.templates.models

    def take(self, event: Event, written: wire.Pod) -> bool:
        """Apply the event if it is such an arrival, or else change nothing."""
        cluster, machine = self._cluster, self._machine
        meta, spec, status = written.metadata, written.spec, written.status
        if spec.node_name or event.type not in UPSERTS or machine.sync:
            return False
        key, past = written.key, cluster.past_attempts
        if (
            key in cluster.pods
            or key in past.left_out
            or (meta.uid and past.has_ended(key, meta.uid))
        ):
            return False
        if status and status.phase not in ("", "Pending"):
            return False
        position = machine.position + 1
        rest = (
            meta.namespace,
            meta.owner_references,
            meta.annotations,
            meta.deletion_timestamp,
            status,
        )
        model, labels = self._models.get(id(spec)), meta.labels
        if model and model[1] == rest and GANG_LABEL not in labels:
            pod, now_us = model[2], cluster.now_us
            cluster.add_waiting(
                replace(
                    pod,
                    key=key,
                    uid=meta.uid,
                    labels=labels,
                    arrival=position,
                    since_us=now_us,
                ),
                pod,
            )
        else:
            pod = read_pod(cluster, written, key, position)
            if pod.template.uneven:
                return False
            self._add(pod, written, rest)
        if pod.template.devices:
            learn_from(cluster, pod, pod.template.devices)
        machine.position = position
        return True

    def _add(self, pod: Pod, written: wire.Pod, rest: tuple[object, ...]) -> None:
        if pod.gang or pod.volume_claims or pod.resource_claims or not pod.waiting:
            self._cluster.put(None, pod)
            return
        self._cluster.add_waiting(pod)
        # A model with hundreds of owners or of containers' statuses would take too much memory.
        status, owners = written.status, written.metadata.owner_references
        is_large = len(owners) > 1 or (status and status.has_containers)
        if not (is_large or pod.template.rules.reads_labels):
            if len(self._models) >= self.MOST_MODELS:
                self._models.clear()
            self._models[id(written.spec)] = written.spec, rest, replace(pod, labels=_NO_LABELS)
