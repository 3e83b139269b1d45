"""Times the real kube-scheduler, with its default profile and node sampling, on a workload."""

import http.client
import json
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from typing import NamedTuple

from benchmarks.workloads import Workload
from tests.builders import Object
from tests.conformance.control_plane import ControlPlane

PATHS = {
    "Node": "/api/v1/nodes",
    "Pod": "/api/v1/namespaces/default/pods",
    "Service": "/api/v1/namespaces/default/services",
    "PriorityClass": "/apis/scheduling.k8s.io/v1/priorityclasses",
    "DeviceClass": "/apis/resource.k8s.io/v1/deviceclasses",
    "ResourceSlice": "/apis/resource.k8s.io/v1/resourceslices",
    "ResourceClaim": "/apis/resource.k8s.io/v1/namespaces/default/resourceclaims",
}
ALGORITHM = "scheduler_scheduling_algorithm_duration_seconds"
BOUND = 'scheduler_schedule_attempts_total{profile="default-scheduler",result="scheduled"}'
# Measured faster on a small machine than the default of 16 workers.
TUNING = {"parallelism": min(16, os.cpu_count() or 1)}


class Rates(NamedTuple):
    algorithm: float  # pods a second spent in filtering, scoring and choosing victims alone
    end_to_end: float  # bindings a second stored in etcd


def create(plane: ControlPlane, objects: list[Object]) -> None:
    headers = {"Authorization": f"Bearer {plane.token}", "Content-Type": "application/json"}

    def post(share: list[Object]) -> None:
        connection = http.client.HTTPSConnection("127.0.0.1", plane.port, context=plane.tls)
        for each in share:
            connection.request("POST", PATHS[each["kind"]], json.dumps(each), headers)
            response = connection.getresponse()
            body = response.read()
            if response.status != 201:
                raise RuntimeError(body.decode())

    for _, run in groupby(objects, key=lambda each: each["kind"]):
        alike = list(run)
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(post, (alike[start::8] for start in range(8))))


def metrics(plane: ControlPlane, *names: str) -> list[float]:
    text = plane.fetch(f"{plane.scheduler_url}/metrics").decode()
    found = (re.search(rf"^{re.escape(name)} (\S+)$", text, re.MULTILINE) for name in names)
    return [float(match[1]) if match else 0.0 for match in found]


def algorithm_rate(plane: ControlPlane, pods: int, seconds: float) -> float:
    """With API writes throttled to a trickle, the algorithm has the processors to itself."""
    throttled = {"kubeconfig": str(plane.kubeconfig), "qps": 1, "burst": 50}
    plane.start_scheduler(TUNING | {"clientConnection": throttled})
    deadline, count, spent = time.monotonic() + seconds, 0.0, 0.0
    while count < pods and (time.monotonic() < deadline or not count):
        time.sleep(0.5)
        count, spent = metrics(plane, f"{ALGORITHM}_count", f"{ALGORITHM}_sum")
    plane.stop("kube-scheduler")
    return count / spent


def end_to_end_rate(plane: ControlPlane, seconds: float) -> float:
    """From the scheduler being ready to the last sample in which it had bound more pods."""
    plane.start_scheduler(TUNING)
    start = last = time.monotonic()
    first = bound = metrics(plane, BOUND)[0]
    while bound == first:  # preemptors bind only after all of them have had a turn
        if time.monotonic() > start + 300:
            raise RuntimeError("kube-scheduler bound nothing")
        time.sleep(0.25)
        bound, last = metrics(plane, BOUND)[0], time.monotonic()
    deadline = last + seconds
    while time.monotonic() < min(deadline, last + 3):
        time.sleep(0.25)
        if (latest := metrics(plane, BOUND)[0]) > bound:
            bound, last = latest, time.monotonic()
    return (bound - first) / (last - start)


def measure(workload: Workload) -> Rates:
    with ControlPlane() as plane:
        create(plane, workload.cluster)
        create(plane, sorted(workload.pending, key=lambda each: each["kind"] == "Pod"))
        algorithm = algorithm_rate(plane, workload.pods, seconds=12)
        return Rates(algorithm, end_to_end_rate(plane, seconds=20))
