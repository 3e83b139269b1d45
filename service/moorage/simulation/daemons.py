"""Which nodes a DaemonSet has a pod on, and what its controller adds to each pod."""

from typing import Any

from moorage.core.model.names import HOSTNAME
from moorage.core.model.node_terms import required_terms, tolerates, tolerations_of
from moorage.core.model.selectors import Selector
from moorage.wire.objects import Node
from moorage.wire.pods import PodSpec
from moorage.wire.rules import Toleration

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_TOLERATED = {
    "not-ready": "NoExecute",
    "unreachable": "NoExecute",
    "disk-pressure": "NoSchedule",
    "memory-pressure": "NoSchedule",
    "pid-pressure": "NoSchedule",
    "unschedulable": "NoSchedule",
}


def daemon_spec(spec: dict[str, Any], node: str) -> dict[str, Any]:
    """The template's spec, pinned to the node and tolerant of the node's troubles."""
    pin = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    affinity = spec.get("affinity", {})
    node_affinity = affinity.get("nodeAffinity", {}) | {_REQUIRED: {"nodeSelectorTerms": [pin]}}
    added = _added_tolerations(bool(spec.get("hostNetwork")))
    return spec | {
        "affinity": affinity | {"nodeAffinity": node_affinity},
        "tolerations": [*spec.get("tolerations", ()), *added],
    }


def wants_daemon(node: Node, spec: PodSpec, *, has_one: bool) -> bool:
    """A NoSchedule taint keeps a new pod off the node, but leaves one that is there."""
    effects = ("NoExecute",) if has_one else ("NoExecute", "NoSchedule")
    tolerations = tolerations_of((*spec.tolerations, *_added_tolerations(spec.host_network)))
    return _selects(spec, node) and all(
        tolerates(tolerations, taint) for taint in node.spec.taints if taint.effect in effects
    )


def _added_tolerations(host_network: bool) -> list[Toleration]:
    tolerated = _TOLERATED | ({"network-unavailable": "NoSchedule"} if host_network else {})
    return [
        Toleration(f"node.kubernetes.io/{key}", "Exists", effect=effect)
        for key, effect in tolerated.items()
    ]


def _selects(spec: PodSpec, node: Node) -> bool:
    name = node.metadata.name
    labels = {HOSTNAME: name} | node.metadata.labels
    if spec.node_name not in ("", name) or not Selector.of(spec.node_selector or {}).matches(
        labels
    ):
        return False
    affinity = spec.affinity and spec.affinity.node_affinity
    terms = required_terms(affinity.required if affinity else None)
    return terms is None or any(term.matches(name, labels) for term in terms)
