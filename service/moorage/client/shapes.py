"""Keyword arguments as Kubernetes-shaped objects and events."""

from collections.abc import Mapping
from typing import Any

from moorage.wire.objects import KINDS
from moorage.wire.quantity import Quantity


def named(
    kind: str, name: str, uid: str = "", labels: Mapping[str, str] | None = None
) -> dict[str, Any]:
    """An object with its metadata; `name` is `namespace/name`, or a name in `default`."""
    metadata = {"name": name, "uid": uid, "labels": dict(labels or {})}
    if KINDS[kind].namespaced and "/" in name:
        metadata["namespace"], _, metadata["name"] = name.partition("/")
    return {"kind": kind, "metadata": metadata}


def bind_failure(pod: str, uid: str, node: str, reason: str, seq: int) -> dict[str, Any]:
    subject = named("Pod", pod, uid) | {"spec": {"nodeName": node}}
    return {"type": "BIND_FAILED", "seq": seq, "reason": reason, "object": subject}


def preempt_failure(victim: str, uid: str, reason: str) -> dict[str, Any]:
    return {"type": "PREEMPT_FAILED", "reason": reason, "object": named("Pod", victim, uid)}


def amounts(
    cpu: Quantity | None, memory: Quantity | None, others: Mapping[str, Quantity] | None
) -> dict[str, Quantity]:
    return dict(others or {}) | given(cpu=cpu, memory=memory)


def given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
