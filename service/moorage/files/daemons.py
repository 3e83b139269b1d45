"""Which nodes a DaemonSet has a pod on, and what its controller adds to each pod."""

from typing import Any

from moorage.wire.objects import Node
from moorage.wire.pods import PodSpec
from moorage.wire.rules import INTEGER, NodeSelectorTerm, Requirement, Taint, Toleration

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
    tolerations = (*spec.tolerations, *_added_tolerations(spec.host_network))
    return _selects(spec, node) and all(
        any(_tolerates(each, taint) for each in tolerations)
        for taint in node.spec.taints
        if taint.effect in effects
    )


def _added_tolerations(host_network: bool) -> list[Toleration]:
    tolerated = _TOLERATED | ({"network-unavailable": "NoSchedule"} if host_network else {})
    return [
        Toleration(f"node.kubernetes.io/{key}", "Exists", effect=effect)
        for key, effect in tolerated.items()
    ]


def _tolerates(toleration: Toleration, taint: Taint) -> bool:
    return (
        toleration.effect in ("", taint.effect)
        and toleration.key in ("", taint.key)
        and (toleration.operator == "Exists" or toleration.value == taint.value)
    )


def _selects(spec: PodSpec, node: Node) -> bool:
    name = node.metadata.name
    labels = {"kubernetes.io/hostname": name} | node.metadata.labels
    if spec.node_name not in ("", name) or not (spec.node_selector or {}).items() <= labels.items():
        return False
    affinity = spec.affinity and spec.affinity.node_affinity
    if not affinity or not affinity.required:
        return True
    return any(_term_holds(term, name, labels) for term in affinity.required.node_selector_terms)


def _term_holds(term: NodeSelectorTerm, name: str, labels: dict[str, str]) -> bool:
    checks = [_holds(each, labels.get(each.key)) for each in term.match_expressions]
    checks += [_holds(each, name) for each in term.match_fields]
    return bool(checks) and all(checks)


def _holds(requirement: Requirement, value: str | None) -> bool:
    operator, values = requirement.operator, requirement.values
    if operator in ("In", "NotIn"):
        return (value in values) == (operator == "In")
    if operator in ("Exists", "DoesNotExist"):
        return (value is not None) == (operator == "Exists")
    if value is None or not INTEGER.fullmatch(value):
        return False
    return int(value) > int(values[0]) if operator == "Gt" else int(value) < int(values[0])
