"""Benchmark workloads: a cluster, then the pending pods that are timed.

The first six follow the shapes and sizes of Kubernetes' scheduler_perf suite. `deployments`
and `unique` are there because real pods do not arrive in long identical runs, and their `-used`
variants because real nodes are not equally used.
"""

import random
from collections.abc import Callable
from typing import Any, NamedTuple

from tests.builders import (
    HOST,
    REGION,
    ZONE,
    Object,
    api_node,
    api_pod,
    node_in,
    pod_term,
    priority_class,
    service,
    spread_over,
    thing,
)

SMALL = {"cpu": "100m", "memory": "500Mi"}
WEB = {"app": "web"}


class Workload(NamedTuple):
    cluster: list[Object]
    pending: list[Object]  # pods, and any objects that arrive with them

    @property
    def pods(self) -> int:
        return sum(each["kind"] == "Pod" for each in self.pending)


def nodes(count: int, zones: int = 3) -> list[Object]:
    size = {"cpu": "4", "memory": "32Gi"}
    return [api_node(f"n{i}", size, {ZONE: f"z{i % zones}", REGION: "r0"}) for i in range(count)]


def uniform(node_count: int, bound: int, pending: int, zones: int = 3, **spec: Any) -> Workload:
    running = [
        api_pod(f"old{i}", SMALL, WEB, nodeName=f"n{i % node_count}", **spec) for i in range(bound)
    ]
    waiting = [api_pod(f"new{i}", SMALL, WEB, **spec) for i in range(pending)]
    return Workload(nodes(node_count, zones) + running, waiting)


def preemption() -> Workload:
    """Full nodes: each pending pod has to evict three of a node's four pods."""
    classes = [priority_class("low", 1), priority_class("high", 10)]
    low, high = {"cpu": "900m", "memory": "500Mi"}, {"cpu": "3", "memory": "500Mi"}
    running = [
        api_pod(f"old{i}", low, nodeName=f"n{i % 1000}", priorityClassName="low")
        for i in range(4000)
    ]
    waiting = [api_pod(f"new{i}", high, priorityClassName="high") for i in range(1000)]
    return Workload(classes + nodes(1000) + running, waiting)


def crowded_anti_affinity(topology: str) -> Workload:
    """1,000 nodes and 10,000 pods: the size at which Kubernetes PR 62211 reported 25 to 28 ms."""
    running = [
        api_pod(f"old{i}", SMALL, {"app": "base"}, nodeName=f"n{i % 1000}") for i in range(10000)
    ]
    avoided = WEB if topology == HOST else {"app": "absent"}
    affinity = pod_term("podAntiAffinity", avoided, topology)
    waiting = [api_pod(f"new{i}", SMALL, WEB, affinity=affinity) for i in range(1000)]
    return Workload(nodes(1000) + running, waiting)


def mixed_nodes(rng: random.Random) -> list[Object]:
    taints = [{"key": "batch", "effect": "NoSchedule"}]
    return [
        api_node(
            f"n{i}",
            {"cpu": str(cores), "memory": f"{cores * rng.choice([2, 4, 8])}Gi"},
            {ZONE: f"z{i % 3}", "disk": rng.choice(["ssd", "hdd"])},
            taints=taints if i % 10 == 0 else [],
        )
        for i, cores in enumerate(rng.choices([8, 16, 32, 64], k=5000))
    ]


def deployments() -> Workload:
    """300 services' pods, shuffled; each is spread by default, and some by their own rules."""
    rng = random.Random(1)
    cluster, templates = mixed_nodes(rng), []
    for index in range(300):
        labels = {"app": f"app{index}"}
        requests = {"cpu": f"{rng.randint(1, 20)}00m", "memory": f"{rng.randint(1, 16) * 256}Mi"}
        rules: list[Object] = [
            {},
            {"nodeSelector": {"disk": "ssd"}},
            {"tolerations": [{"key": "batch", "operator": "Exists"}]},
            {"affinity": pod_term("podAntiAffinity", labels, HOST)},
            {"affinity": pod_term("podAntiAffinity", labels, ZONE, weight=50)},
            {"topologySpreadConstraints": spread_over(ZONE, labels, 1)},
        ]
        cluster.append(service(f"app{index}", labels))
        templates.append((requests, labels, rules[index % len(rules)]))
    chosen = enumerate(rng.choices(templates, k=10000))
    return Workload(
        cluster, [api_pod(f"new{i}", r, labels, **spec) for i, (r, labels, spec) in chosen]
    )


def unique() -> Workload:
    """No two pods alike, so no equivalence class is ever reused."""
    waiting = [
        api_pod(f"new{i}", {"cpu": f"{100 + i % 997}m", "memory": f"{256 + i}Mi"})
        for i in range(5000)
    ]
    return Workload(mixed_nodes(random.Random(2)), waiting)


def claims(node_count: int = 5000, pending: int = 10000) -> Workload:
    """Each pod comes with a resource claim of its own, for one of a node's 8 GPUs."""
    api, driver = "resource.k8s.io/v1", "gpu.example.com"
    is_large = f'device.capacity["{driver}"].memory.compareTo(quantity("40Gi")) >= 0'
    selector = {"cel": {"expression": f'device.driver == "{driver}" && {is_large}'}}
    gpu_class = thing("DeviceClass", "gpu", apiVersion=api, spec={"selectors": [selector]})

    def gpus_of(node: str) -> Object:
        devices = [
            {
                "name": f"gpu-{n}",
                "attributes": {
                    "model": {"string": "A100"},
                    "index": {"int": n},
                    "uuid": {"string": f"{node}-{n}"},
                },
                "capacity": {"memory": {"value": "80Gi"}},
            }
            for n in range(8)
        ]
        pool = {"name": node, "generation": 1, "resourceSliceCount": 1}
        spec = {"driver": driver, "nodeName": node, "pool": pool, "devices": devices}
        return thing("ResourceSlice", node, apiVersion=api, spec=spec)

    one_gpu = {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": "gpu"}}]}}
    arrivals = []
    for name in (f"new{i}" for i in range(pending)):
        arrivals += [
            thing("ResourceClaim", name, apiVersion=api, spec=one_gpu),
            api_pod(name, SMALL, WEB, resourceClaims=[{"name": "gpu", "resourceClaimName": name}]),
        ]
    slices = [gpus_of(f"n{i}") for i in range(node_count)]
    return Workload([gpu_class, *nodes(node_count), *slices], arrivals)


def unevenly_used(workload: Workload) -> Workload:
    """The same with one more pod on each node, which leaves no two nodes equally used."""
    hosts = [each["metadata"]["name"] for each in workload.cluster if each["kind"] == "Node"]
    random.Random(3).shuffle(hosts)
    running = [
        api_pod(
            f"agent{i}",
            {"cpu": f"{50 + i % 499}m", "memory": f"{2**27 + i * 2**17}"},
            nodeName=name,
        )
        for i, name in enumerate(hosts)
    ]
    return Workload(workload.cluster + running, workload.pending)


WORKLOADS: dict[str, Callable[[], Workload]] = {
    "basic": lambda: uniform(5000, 1000, 10000),
    "node-affinity": lambda: uniform(5000, 5000, 10000, affinity=node_in(ZONE, ["z0", "z1"])),
    "anti-affinity": lambda: uniform(
        5000, 1000, 2000, affinity=pod_term("podAntiAffinity", WEB, HOST)
    ),
    "affinity": lambda: uniform(5000, 5000, 5000, 1, affinity=pod_term("podAffinity", WEB, ZONE)),
    "spread": lambda: uniform(
        5000, 5000, 5000, topologySpreadConstraints=spread_over(ZONE, WEB, 5)
    ),
    "preemption": preemption,
    "crowded-host": lambda: crowded_anti_affinity(HOST),
    "crowded-region": lambda: crowded_anti_affinity(REGION),
    "deployments": deployments,
    "deployments-used": lambda: unevenly_used(deployments()),
    "unique": unique,
    "unique-used": lambda: unevenly_used(unique()),
    "claims": claims,
}
