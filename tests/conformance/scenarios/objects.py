"""Short builders for Kubernetes objects and their parts."""

from __future__ import annotations

from typing import Any

Obj = dict[str, Any]
Labels = dict[str, str]

HOST = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"
BETA_ZONE = "failure-domain.beta.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
GPU = "example.com/gpu"
DRIVER = "disk.example.com"
MIB = 1024 * 1024

# A class name means the same in every scenario; the recorder relies on that.
PRIORITIES = {"scavenger": -10, "low": 10, "medium": 100, "high": 1000, "top": 100000}
OVERHEADS = {"sandbox": {"cpu": "250m", "memory": "160Mi"}, "micro-vm": {"memory": "512Mi"}}


def make(
    kind: str, name: str, namespace: str = "", labels: Labels | None = None, **fields: Any
) -> Obj:
    meta: Obj = {"name": name, "labels": dict(labels or {})}
    return {
        "kind": kind,
        "metadata": meta | ({"namespace": namespace} if namespace else {}),
        **fields,
    }


def node(
    name: str, labels: Labels | None = None, allocatable: Labels | None = None, **spec: Any
) -> Obj:
    amounts = {"cpu": "4", "memory": "8Gi", "pods": "110"} | (allocatable or {})
    status = {"allocatable": amounts, "capacity": amounts | {"cpu": "64"}}
    return make("Node", name, labels={HOST: name} | (labels or {}), spec=spec, status=status)


def container(name: str = "main", image: str = "app", **fields: Any) -> Obj:
    return {"name": name, "image": image, **fields}


def asking(requests: Labels, name: str = "main", **fields: Any) -> Obj:
    """A container with requests, and with the limits that extended resources must have."""
    limits = {key: value for key, value in requests.items() if "/" in key or "hugepages" in key}
    return container(name, resources={"requests": requests, "limits": limits}, **fields)


def pod(
    labels: Labels | None = None, namespace: str = "default", cpu: str = "100m", **spec: Any
) -> Obj:
    """A pod template; it gets its name when it is submitted or placed."""
    containers = [asking({"cpu": cpu, "memory": "128Mi"})]
    return make("Pod", "", namespace, labels, spec={"containers": containers} | spec)


def expression(key: str, operator: str, *values: str) -> Obj:
    return {"key": key, "operator": operator} | ({"values": list(values)} if values else {})


def matching(*expressions: Obj) -> Obj:
    return {"matchExpressions": list(expressions)}


def named(operator: str, name: str) -> Obj:
    return {"matchFields": [expression("metadata.name", operator, name)]}


def selecting(**labels: str) -> Obj:
    return {"matchLabels": labels}


def node_affinity(*terms: Obj) -> Obj:
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(terms)}}}


def pod_term(key: str, selector: Obj | None, **fields: Any) -> Obj:
    return {"topologyKey": key, "labelSelector": selector, **fields}


def weighted(weight: int, term: Obj) -> Obj:
    return {"weight": weight, "podAffinityTerm": term}


def spread(
    key: str, selector: Obj | None, skew: int = 1, *, hard: bool = True, **fields: Any
) -> Obj:
    action = "DoNotSchedule" if hard else "ScheduleAnyway"
    return pod_term(key, selector, maxSkew=skew, whenUnsatisfiable=action, **fields)


def taint(key: str, value: str, effect: str) -> Obj:
    return {"key": key, "value": value, "effect": effect}


def host_port(port: int, protocol: str = "TCP", address: str = "") -> Obj:
    return {"containerPort": port, "hostPort": port, "protocol": protocol, "hostIP": address}


def image(mebibytes: int, *names: str) -> Obj:
    return {"names": list(names), "sizeBytes": mebibytes * MIB}


def service(name: str, namespace: str, selector: Labels | None) -> Obj:
    return make("Service", name, namespace, spec={"clusterIP": "None", "selector": selector})


def replica_set(name: str, namespace: str, labels: Labels, kind: str = "ReplicaSet") -> Obj:
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container()]}}
    selector = labels if kind == "ReplicationController" else selecting(**labels)
    return make(kind, name, namespace, spec={"selector": selector, "template": template})


def owned(template: Obj, name: str, kind: str = "ReplicaSet", *, controller: bool = True) -> Obj:
    version = "v1" if kind == "ReplicationController" else "apps/v1"
    owner = {"apiVersion": version, "kind": kind, "name": name, "uid": f"uid-of-{name}"}
    template["metadata"]["ownerReferences"] = [owner | {"controller": controller}]
    return template


def priority_class(name: str) -> Obj:
    """One of PRIORITIES, or "patient": a high priority that never preempts."""
    if name == "patient":
        return make("PriorityClass", name, value=5000, preemptionPolicy="Never")
    return make("PriorityClass", name, value=PRIORITIES[name])


def runtime_class(name: str) -> Obj:
    return make("RuntimeClass", name, handler=name, overhead={"podFixed": OVERHEADS[name]})


def budget(name: str, namespace: str, selector: Obj | None, allowed: int, **status: Any) -> Obj:
    spec = {"maxUnavailable": 2, "selector": selector}
    status |= {"disruptionsAllowed": allowed, "observedGeneration": 1}
    return make("PodDisruptionBudget", name, namespace, spec=spec, status=status)


def volume(
    name: str,
    labels: Labels | None = None,
    *terms: Obj,
    mode: str = "ReadWriteMany",
    driver: str = DRIVER,
) -> Obj:
    spec: Obj = {"capacity": {"storage": "1Gi"}, "accessModes": [mode]}
    spec["csi"] = {"driver": driver, "volumeHandle": f"handle-{name}"}
    if terms:
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": list(terms)}}
    return make("PersistentVolume", name, labels=labels, spec=spec, status={"phase": "Bound"})


def binding(volume_name: str) -> Obj:
    """The patch by which the volume controller completes a claim's binding."""
    annotations = {"pv.kubernetes.io/bind-completed": "yes"}
    return {"metadata": {"annotations": annotations}, "spec": {"volumeName": volume_name}}


def claim(
    name: str, volume_name: str = "", namespace: str = "default", mode: str = "ReadWriteMany"
) -> Obj:
    spec = {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}}
    made = make("PersistentVolumeClaim", name, namespace, spec=spec)
    if volume_name:
        for part, fields in binding(volume_name).items():
            made[part] |= fields
        made["status"] = {"phase": "Bound"}
    return made


def claims(*names: str) -> list[Obj]:
    """A pod's `volumes` for these claims."""
    return [
        {"name": f"v{index}", "persistentVolumeClaim": {"claimName": name}}
        for index, name in enumerate(names)
    ]


def disk(kind: str, identity: str, *, read_only: bool = False) -> Obj:
    """An inline volume of a kind that two pods on one node may be unable to share."""
    sources: dict[str, Obj] = {
        "gcePersistentDisk": {"pdName": identity},
        "awsElasticBlockStore": {"volumeID": identity},
        "iscsi": {
            "targetPortal": "192.0.2.9",
            "iqn": f"iqn.2025-01.com.example:{identity}",
            "lun": 0,
        },
        "rbd": {"monitors": ["192.0.2.9:6789"], "image": identity},
    }
    return {"name": "disk", kind: sources[kind] | {"readOnly": read_only}}


def csi_node(name: str, limit: int | None) -> Obj:
    driver: Obj = {"name": DRIVER, "nodeID": name}
    if limit is not None:
        driver["allocatable"] = {"count": limit}
    return make("CSINode", name, spec={"drivers": [driver]})


def three_nodes(**allocatable: str) -> list[Obj]:
    """n0 and n1 in zone-a and n2 in zone-b, with different amounts of memory."""
    return [
        node(f"n{index}", {ZONE: zone}, {"memory": f"{4 << index}Gi"} | allocatable)
        for index, zone in enumerate(("zone-a", "zone-a", "zone-b"))
    ]
