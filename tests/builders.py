"""Short ways to write objects and events, for tests and benchmarks.

The benchmarks' workloads are made of these, so a change here can change their figures.
"""

from typing import Any

Object = dict[str, Any]
HOST = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"
GROUP_LABEL = "scheduling.x-k8s.io/pod-group"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"

# Objects with only the fields that Moorage needs.


def thing(kind: str, name: str, labels: Object | None = None, **fields: Any) -> Object:
    metadata = {"name": name} if labels is None else {"name": name, "labels": labels}
    return {"kind": kind, "metadata": metadata, **fields}


def node(
    name: str, cpu: str = "4", memory: str = "8Gi", labels: Object | None = None, **spec: Any
) -> Object:
    status = {"allocatable": {"cpu": cpu, "memory": memory}}
    return thing("Node", name, labels or {}, spec=spec, status=status)


def pod(name: str, cpu: str = "1", labels: Object | None = None, **spec: Any) -> Object:
    containers = [{"resources": {"requests": {"cpu": cpu}}}]
    return thing("Pod", name, labels or {}, spec={"containers": containers} | spec)


def large_node(name: str, labels: Object | None = None) -> Object:
    """A node for tests in which room should never run out."""
    return node(name, "64", "256Gi", labels)


def small_pod(name: str, labels: Object | None = None, **spec: Any) -> Object:
    """A pod of which thousands fit on a large node."""
    return pod(name, "10m", labels, **spec)


def group(minimum: int, name: str = "job") -> Object:
    return thing("PodGroup", name, spec={"minMember": minimum})


def member(name: str, cpu: str = "1", **spec: Any) -> Object:
    """A pod of the group `job`."""
    return pod(name, cpu, {GROUP_LABEL: "job"}, **spec)


def gang(name: str, size: int, cpu: str = "10m", **spec: Any) -> list[Object]:
    """A PodGroup, and then its members."""
    members = [pod(f"{name}-{n}", cpu, {GROUP_LABEL: name}, **spec) for n in range(size)]
    return [group(size, name), *members]


def queue(name: str, **spec: Any) -> Object:
    return thing("Queue", name, spec=spec)


def queued(name: str, queue: str, cpu: str = "1", run_time: str = "", **spec: Any) -> Object:
    """A pod of that queue."""
    subject = pod(name, cpu, {"moorage/queue": queue}, **spec)
    if run_time:
        subject["metadata"]["annotations"] = {"moorage/run-time": run_time}
    return subject


def workload(kind: str, name: str = "app", pod_spec: Object | None = None, **spec: Any) -> Object:
    template = {"metadata": {"labels": {"app": name}}, "spec": pod_spec or pod("")["spec"]}
    return thing(kind, name, spec={"template": template} | spec)


def with_uid(subject: Object, uid: str) -> Object:
    return subject | {"metadata": subject["metadata"] | {"uid": uid}}


# Events.


def event(event_type: str, subject: Object, **fields: Any) -> Object:
    return {"type": event_type, "object": subject, **fields}


def deleted(subject: Object) -> Object:
    return event("DELETED", subject)


def time_of(second: int) -> str:
    return f"2026-01-05T10:{second // 60:02}:{second % 60:02}Z"


def at(second: int, subject: Object) -> Object:
    """The event, or an object's ADDED, with a time."""
    untimed = subject if "type" in subject else event("ADDED", subject)
    return untimed | {"time": time_of(second)}


# Objects that a Kubernetes API server accepts too.


def api_node(name: str, resources: Object, labels: Object | None = None, **spec: Any) -> Object:
    resources = {"pods": "110"} | resources
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {HOST: name} | (labels or {})},
        "spec": spec,
        "status": {"capacity": resources, "allocatable": resources},
    }


def api_pod(name: str, requests: Object, labels: Object | None = None, **spec: Any) -> Object:
    resources = {"requests": requests, "limits": requests}
    container = {"name": "main", "image": "app:1", "resources": resources}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "default", "labels": labels or {}},
        "spec": {"containers": [container], "terminationGracePeriodSeconds": 0} | spec,
    }


def priority_class(name: str, value: int) -> Object:
    return {
        "apiVersion": "scheduling.k8s.io/v1",
        "kind": "PriorityClass",
        "metadata": {"name": name},
        "value": value,
    }


def service(name: str, selector: Object) -> Object:
    return {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {"selector": selector, "clusterIP": "None"},
    }


# Parts of a pod's spec.


def node_in(key: str, values: list[str]) -> Object:
    term = {"matchExpressions": [{"key": key, "operator": "In", "values": values}]}
    return _node_affinity(term)


def pinned_to(name: str) -> Object:
    """The node affinity of a DaemonSet's pod."""
    return _node_affinity(
        {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [name]}]}
    )


def _node_affinity(term: Object) -> Object:
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}


def avoiding(labels: Object) -> Object:
    term = {"topologyKey": HOST, "labelSelector": {"matchLabels": labels}}
    return {"podAntiAffinity": {REQUIRED: [term]}}


def pod_term(kind: str, labels: Object, topology: str, weight: int | None = None) -> Object:
    """`kind` is podAffinity or podAntiAffinity; a weight makes the term a preference."""
    term = {"labelSelector": {"matchLabels": labels}, "topologyKey": topology}
    if weight is None:
        return {kind: {REQUIRED: [term]}}
    preferred = [{"weight": weight, "podAffinityTerm": term}]
    return {kind: {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}


def spread_over(topology: str, labels: Object, max_skew: int) -> list[Object]:
    return [
        {
            "maxSkew": max_skew,
            "topologyKey": topology,
            "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": {"matchLabels": labels},
        }
    ]
