"""Keyword arguments as Kubernetes-shaped objects and events."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from math import ceil, isfinite
from typing import Any, Literal, TypedDict

import msgspec

from moorage.wire.errors import InvalidEvent
from moorage.wire.fields import quoted
from moorage.wire.objects import GANG_LABEL, KINDS
from moorage.wire.quantity import Quantity
from moorage.wire.sharing import QUEUE_LABEL

Json = dict[str, Any]
Duration = str | float | timedelta  # text such as "1h30m", or seconds
_MAPPINGS = {
    **dict.fromkeys(("resources", "guarantee", "limit"), '{"nvidia.com/gpu": 4}'),
    **dict.fromkeys(("labels", "node_selector"), '{"zone": "a"}'),
    "spec": '{"hostNetwork": True}',
}


class _Keywords(TypedDict, total=False):
    cpu: Quantity | None
    memory: Quantity | None
    resources: Mapping[str, Quantity] | None
    labels: Mapping[str, str] | None


class NodeKeywords(_Keywords, total=False):
    taints: Iterable[Mapping[str, str]]


class PodKeywords(_Keywords, total=False):
    priority: int | None
    preemption_policy: str | None
    node_selector: Mapping[str, str] | None
    queue: str | None
    run_time: Duration | None
    spec: Mapping[str, Any] | None  # any other field of a Kubernetes pod's spec


class GangKeywords(TypedDict, total=False):
    queue: str | None
    required_topology: str | None  # the key of a node label, as is the next
    preferred_topology: str | None
    disruption_mode: Literal["all", "single"] | None


class QueueKeywords(TypedDict, total=False):
    parent: str | None
    weight: int | None
    guarantee: Mapping[str, Quantity] | None
    limit: Mapping[str, Quantity] | None
    min_runtime: Duration | None


def named(kind: str, name: str, uid: str = "", labels: Mapping[str, str] | None = None) -> Json:
    """An object with its metadata; `name` is `namespace/name`, or a name in `default`."""
    if not isinstance(name, str):
        raise TypeError(f"a {kind}'s name is text, and {name!r} is not")
    metadata = {"name": name, "uid": uid, "labels": dict(labels or {})}
    if KINDS[kind].namespaced and "/" in name:
        metadata["namespace"], _, metadata["name"] = name.partition("/")
    return {"kind": kind, "metadata": metadata}


def key_of(subject: Json) -> str:
    """`namespace/name`, as decisions have it."""
    return f"{_namespace_of(subject)}/{subject['metadata']['name']}"


def node_object(name: str, keywords: NodeKeywords, *, unschedulable: bool = False) -> Json:
    _check_known(keywords, NodeKeywords)
    spec = {"taints": _listed(keywords.get("taints") or ()), "unschedulable": unschedulable}
    status = {"allocatable": _amounts(keywords)}
    return named("Node", name, labels=keywords.get("labels")) | {"spec": spec, "status": status}


def pod_object(name: str, keywords: PodKeywords, *, gang: str | None = None) -> Json:
    _check_known(keywords, PodKeywords)
    subject = named("Pod", name, labels=keywords.get("labels"))
    if gang is not None:
        subject["metadata"]["labels"][GANG_LABEL] = _gang_label(gang, subject)
    if queue := keywords.get("queue"):
        subject["metadata"]["labels"][QUEUE_LABEL] = queue
    if (run_time := _duration(keywords.get("run_time"))) is not None:
        subject["metadata"]["annotations"] = {"moorage/run-time": run_time}
    requests, selector = _amounts(keywords), keywords.get("node_selector")
    subject["spec"] = dict(keywords.get("spec") or {}) | _given(
        resources={"requests": requests} if requests else None,
        priority=keywords.get("priority"),
        preemptionPolicy=keywords.get("preemption_policy"),
        nodeSelector=dict(selector) if selector else None,
    )
    return subject


def gang_object(gang: str, min_member: int, keywords: GangKeywords) -> Json:
    _check_known(keywords, GangKeywords)
    subject, mode = named("PodGroup", gang), keywords.get("disruption_mode")
    if mode not in (None, "all", "single"):  # Moorage would drop it, as a field that is not read
        problem = f'disruption_mode: {mode!r} is not known; write "all" or "single"'
        raise InvalidEvent(problem, "PodGroup", key_of(subject))
    topology = _given(
        required=keywords.get("required_topology"), preferred=keywords.get("preferred_topology")
    )
    spec = _given(
        minMember=min_member,
        queue=keywords.get("queue"),
        topology=topology or None,
        disruptionMode=mode and {mode: {}},
    )
    return subject | {"spec": spec}


def queue_object(name: str, keywords: QueueKeywords) -> Json:
    _check_known(keywords, QueueKeywords)
    spec = _given(
        parent=keywords.get("parent"),
        weight=keywords.get("weight"),
        guarantee=dict(keywords.get("guarantee") or {}),
        limit=dict(keywords.get("limit") or {}),
        minRuntime=_duration(keywords.get("min_runtime")),
    )
    return named("Queue", name) | {"spec": spec}


def topology_object(name: str, levels: Sequence[str]) -> Json:
    labels = _listed(levels)
    return named("Topology", name) | {"spec": {"levels": [{"nodeLabel": each} for each in labels]}}


def pool_resource_object(name: str, capacity: Quantity) -> Json:
    return named("PoolResource", name) | {"spec": {"capacity": capacity}}


def with_devices(pod: Json, devices: Mapping[str, Sequence[int]] | None) -> Json:
    if not devices:
        return pod
    stated = {"moorage/devices": msgspec.json.encode(devices).decode()}
    annotations = pod["metadata"].get("annotations", {}) | stated
    return pod | {"metadata": pod["metadata"] | {"annotations": annotations}}


def with_uid(subject: Json, uid: str) -> Json:
    return subject | {"metadata": subject["metadata"] | {"uid": uid}}


def on_node(pod: Json, node: str) -> Json:
    return pod | {"spec": pod.get("spec", {}) | {"nodeName": node}}


def bind_failure(pod: str, uid: str, node: str, reason: str, seq: int) -> Json:
    subject = on_node(named("Pod", pod, uid), node)
    return {"type": "BIND_FAILED", "seq": seq, "reason": reason, "object": subject}


def preempt_failure(victim: str, uid: str, reason: str) -> Json:
    return {"type": "PREEMPT_FAILED", "reason": reason, "object": named("Pod", victim, uid)}


def _check_known(keywords: Mapping[str, object], kind: type) -> None:
    for name in keywords.keys() - kind.__annotations__.keys():
        raise TypeError(f"{name} is not a keyword here; use {', '.join(kind.__annotations__)}")
    for name, value in keywords.items():
        if name in _MAPPINGS and not isinstance(value, Mapping | None):
            remedy = f"write a mapping, as in {_MAPPINGS[name]}"
            raise InvalidEvent(f"{name}: found {quoted(value)}; {remedy}")


def _listed(values: object) -> list[Any]:
    """A lone value stands for a list of one, and is left for the event's check."""
    is_lone = isinstance(values, str | Mapping)
    return list(values) if isinstance(values, Iterable) and not is_lone else [values]


def _gang_label(gang: str, pod: Json) -> str:
    """A gang is always of its pods' namespace."""
    group = named("PodGroup", gang)
    name = str(group["metadata"]["name"])
    if _namespace_of(group) != _namespace_of(pod):
        remedy = f"write {_namespace_of(pod)}/{name}"
        raise InvalidEvent(f"gang: {gang} is of another namespace; {remedy}", "Pod", key_of(pod))
    return name


def _namespace_of(subject: Json) -> str:
    return str(subject["metadata"].get("namespace") or "default")


def _amounts(keywords: _Keywords) -> dict[str, Quantity]:
    usual = _given(cpu=keywords.get("cpu"), memory=keywords.get("memory"))
    return dict(keywords.get("resources") or {}) | usual


def _duration(length: Duration | None) -> str | None:
    """Rounded up to a second. What is no length of time is left for the event's check to name."""
    seconds = length.total_seconds() if isinstance(length, timedelta) else length
    if isinstance(seconds, int | float):
        return f"{ceil(seconds)}s" if isfinite(seconds) else str(seconds)
    return seconds


def _given(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
