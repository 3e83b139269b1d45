"""Builders of small Kubernetes objects, valid for both the API server and Moorage."""

from typing import Any

Object = dict[str, Any]
HOST = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"


def node(name: str, resources: Object, labels: Object | None = None, **spec: Any) -> Object:
    resources = {"pods": "110"} | resources
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {HOST: name} | (labels or {})},
        "spec": spec,
        "status": {"capacity": resources, "allocatable": resources},
    }


def pod(name: str, requests: Object, labels: Object | None = None, **spec: Any) -> Object:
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


def node_in(key: str, values: list[str]) -> Object:
    term = {"matchExpressions": [{"key": key, "operator": "In", "values": values}]}
    required = {"nodeSelectorTerms": [term]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}


def pod_term(kind: str, labels: Object, topology: str, weight: int | None = None) -> Object:
    """`kind` is podAffinity or podAntiAffinity; a weight makes the term a preference."""
    term = {"labelSelector": {"matchLabels": labels}, "topologyKey": topology}
    if weight is None:
        return {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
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
