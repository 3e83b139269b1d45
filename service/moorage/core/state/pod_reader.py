"""Making a pod's record from its object, and working out its priority and whether it waits."""

from msgspec.structs import replace

from moorage.core.model.clock import microseconds
from moorage.core.pods.admission import split_per_pod
from moorage.core.pods.pod import Pod
from moorage.core.state.cluster import Cluster
from moorage.wire import fields
from moorage.wire import objects as wire
from moorage.wire.pods import FINAL_PHASES, PodSpec

_CONTROLLERS = ("ReplicaSet", "StatefulSet", "ReplicationController")


def read_pod(
    cluster: Cluster, written: wire.Pod, key: str, position: int, old: Pod | None = None
) -> Pod:
    """The record that the pod would have if it were new. The cluster is not given it.

    From `old` it takes only what an API server fixes when a pod arrives: the overhead, and the
    labels that `matchLabelKeys` reads.
    """
    meta, status = written.metadata, written.status
    namespace, labels = meta.namespace or "default", meta.labels
    spec, required_node, volume_claims = split_per_pod(written.spec, meta.name)
    if spec.runtime_class_name and not spec.overhead:
        known = old.template.spec if old else spec
        same_class = known.runtime_class_name == spec.runtime_class_name
        overhead = (same_class and known.overhead) or overhead_for(cluster, spec)
        spec = replace(spec, overhead=overhead)
    annotated_policy = meta.annotations.preemption_policy if meta.annotations else ""
    priority, policy, priority_known = cluster.priorities.resolve(spec, annotated_policy)
    pod = Pod(
        key=key,
        namespace=namespace,
        uid=meta.uid,
        labels=labels,
        template=cluster.templates.get(namespace, spec, first_labels_of(old) if old else labels),
        arrival=position,
        since_us=cluster.now_us,
        waiting=True,
        priority=priority,
        policy=policy,
        priority_known=priority_known,
        node=written.spec.node_name,
        required_node=required_node,
        volume_claims=volume_claims,
        annotated_policy=annotated_policy,
    )
    if gang := labels.get(wire.GANG_LABEL):
        pod = replace(pod, gang=f"{namespace}/{gang}")
    if meta.owner_references:
        pod = replace(pod, controller=_controller(meta, namespace))
    if meta.deletion_timestamp is not None:
        pod = replace(pod, terminating=True)
    if status:
        pod = replace(
            pod,
            finished=status.phase in FINAL_PHASES,
            ready=all(each.status == "True" for each in status.conditions),
            start_us=microseconds(status.start_time) if status.start_time else None,
        )
    return replace(pod, waiting=False) if why_not_waiting(cluster, pod) else pod


def why_not_waiting(cluster: Cluster, pod: Pod) -> str:
    """What keeps the pod out of the queue, or "" if it waits for a node."""
    if pod.node:
        return "is on a node"
    if pod.finished:
        return "has finished"
    if pod.terminating:
        return "is being deleted"
    if pod.set_aside:
        return "was set aside after a fault in Moorage, until it changes or is synced"
    spec = pod.template.spec
    profile = cluster.profile_for(spec.scheduler_name)
    if profile is None:
        return no_profile(spec)
    if spec.scheduling_gates and profile.honours_gates:
        return "has schedulingGates: " + ", ".join(gate.name for gate in spec.scheduling_gates)
    return ""


def no_profile(spec: PodSpec) -> str:
    return f'no profile has schedulerName "{spec.scheduler_name}"'


def refreshed(cluster: Cluster, pod: Pod) -> Pod:
    """The record with its priority, its policy and whether it waits worked out again."""
    if not (pod.node and pod.priority_known):
        priority, policy, known = cluster.priorities.resolve(
            pod.template.spec, pod.annotated_policy
        )
        pod = replace(pod, priority=priority, policy=policy, priority_known=known)
    waiting = not why_not_waiting(cluster, pod)
    if waiting == pod.waiting:
        return pod
    if waiting:
        return replace(pod, waiting=True, since_us=cluster.now_us)
    return replace(pod, waiting=False, reservation=None, needs_resend=False)


def overhead_for(cluster: Cluster, spec: PodSpec) -> fields.Amounts | None:
    found = cluster.objects["RuntimeClass"].get(spec.runtime_class_name)
    overhead = found.overhead if isinstance(found, wire.RuntimeClass) else None
    return (overhead and overhead.pod_fixed) or None


def first_labels_of(pod: Pod) -> dict[str, str]:
    return pod.labels if pod.first_labels is None else pod.first_labels


def _controller(meta: wire.Metadata, namespace: str) -> tuple[str, str] | None:
    for owner in meta.owner_references:
        if owner.controller and owner.kind in _CONTROLLERS:
            return owner.kind, f"{namespace}/{owner.name}"
    return None
