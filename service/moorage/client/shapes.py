"""Keyword arguments as Kubernetes-shaped objects and events."""

from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

from moorage.wire.errors import InvalidEvent
from moorage.wire.objects import GANG_LABEL, KINDS
from moorage.wire.quantity import Quantity

Json = dict[str, Any]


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
    spec: Mapping[str, Any] | None  # any other field of a Kubernetes pod's spec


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
    spec = {"taints": list(keywords.get("taints", ())), "unschedulable": unschedulable}
    status = {"allocatable": _amounts(keywords)}
    return named("Node", name, labels=keywords.get("labels")) | {"spec": spec, "status": status}


def pod_object(name: str, keywords: PodKeywords, *, gang: str | None = None) -> Json:
    _check_known(keywords, PodKeywords)
    subject = named("Pod", name, labels=keywords.get("labels"))
    if gang is not None:
        subject["metadata"]["labels"][GANG_LABEL] = _gang_label(gang, subject)
    requests, selector = _amounts(keywords), keywords.get("node_selector")
    subject["spec"] = dict(keywords.get("spec") or {}) | _given(
        resources={"requests": requests} if requests else None,
        priority=keywords.get("priority"),
        preemptionPolicy=keywords.get("preemption_policy"),
        nodeSelector=dict(selector) if selector else None,
    )
    return subject


def gang_object(gang: str, min_member: int) -> Json:
    return named("PodGroup", gang) | {"spec": {"minMember": min_member}}


def with_uid(subject: Json, uid: str) -> Json:
    return subject | {"metadata": subject["metadata"] | {"uid": uid}}


def on_node(pod: Json, node: str) -> Json:
    return pod | {"spec": pod.get("spec", {}) | {"nodeName": node}}


def bind_failure(pod: str, uid: str, node: str, reason: str, seq: int) -> Json:
    subject = on_node(named("Pod", pod, uid), node)
    return {"type": "BIND_FAILED", "seq": seq, "reason": reason, "object": subject}


def preempt_failure(victim: str, uid: str, reason: str) -> Json:
    return {"type": "PREEMPT_FAILED", "reason": reason, "object": named("Pod", victim, uid)}


def _check_known(keywords: _Keywords, kind: type[_Keywords]) -> None:
    for name in keywords.keys() - kind.__annotations__.keys():
        raise TypeError(f"{name} is not a keyword here; use {', '.join(kind.__annotations__)}")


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


def _given(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
