"""Reading an event: which object it is about, what that says, and whether it is refused."""

from .past import check_mistakes
from .reading import (
    HOST,
    WHOLE,
    Unreadable,
    check_operators,
    dig,
    exact,
    labels_of,
    minimum_of,
    offered_by,
    rounded,
    seconds,
)
from .records import Node, Pod
from .resource_claims import check_claim
from .resources import requests_of, scored_requests

NAMESPACED = (
    *("Pod", "PodGroup", "PodDisruptionBudget", "PersistentVolumeClaim"),
    *("LimitRange", "CSIStorageCapacity", "LocalQueue", "ResourceClaim"),
    *("Service", "ReplicaSet", "StatefulSet", "ReplicationController"),
)
GLOBAL = (
    *("Node", "Namespace", "PriorityClass", "RuntimeClass", "Queue", "Topology"),
    *("PoolResource", "DeviceClass", "ResourceSlice"),
    *("PersistentVolume", "StorageClass", "CSINode", "CSIDriver", "VolumeAttachment"),
)


def key_of(obj):
    namespace = obj["metadata"].get("namespace") or "default"
    return namespace if obj["kind"] in NAMESPACED else "", obj["metadata"]["name"]


def new_node(obj, numbered=(), pooled=()):
    name, amounts = obj["metadata"]["name"], rounded(exact(offered_by(obj)), numbered)
    amounts |= {each: n - n % WHOLE for each, n in amounts.items() if each in numbered}
    amounts = {resource: n for resource, n in amounts.items() if resource not in pooled}
    return Node(name, {HOST: name} | labels_of(obj), amounts, obj)


def check_size(obj):
    requests_of(Pod("", "", "", 0, {}, obj, spec=obj.get("spec") or {}))
    exact(dig(obj, "spec", "overhead"))


def mend(obj):
    """What is left of a rejected pod that runs. Raises if it cannot even hold its room."""
    spec = obj["spec"]
    if "requests" in spec:
        spec.setdefault("resources", {"requests": spec["requests"]})
    check_size(obj)
    try:
        check_operators(spec.get("affinity"))
    except Unreadable:
        del spec["affinity"]
    for mistake in ("requests", "node_selector"):
        spec.pop(mistake, None)


def demand(pod):
    both = pod.requests, scored_requests(pod)
    return [{name: amount for name, amount in each.items() if amount} for each in both]


def wishes(obj):
    """A change to these is worth a new report. How long the pod runs is not among them."""
    others = "nodeName", "activeDeadlineSeconds", "restartPolicy"
    spec = {key: value for key, value in (obj.get("spec") or {}).items() if key not in others}
    return labels_of(obj), spec


def check(change, obj):
    if obj is not None and not dig(obj, "metadata", "name"):
        raise Unreadable("no name")
    match obj and change in ("ADDED", "MODIFIED") and obj["kind"]:
        case "Node":
            new_node(obj)
        case "Pod":
            check_mistakes(obj)
            check_size(obj)
            check_operators(dig(obj, "spec", "affinity"))
        case "PodGroup" if minimum_of(obj) is None:
            raise Unreadable("no minimum")
        case "ResourceClaim":
            check_claim(obj)
        case "Queue":
            seconds(dig(obj, "spec", "minRuntime", default="0s"))
            if dig(obj, "spec", "weight", default=1) < 1:
                raise Unreadable("no weight")
