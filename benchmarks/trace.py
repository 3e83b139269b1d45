"""Alibaba's cluster-trace-gpu-v2023 ("openb") as a workload: every pod arrives, and none leaves.

The folder holds its list of all nodes as nodes.csv, and its gpuspec33 list of pods as pods.csv.
GPU shares are counted per node, in thousandths, not per card.
"""

import csv
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.workloads import WORKLOADS, Workload, unevenly_used
from tests.builders import Object, api_node, api_pod, node_in

GPU, MODEL = "example.com/gpu-milli", "example.com/gpu-model"


def rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def amounts(row: dict[str, str], gpu_milli: int) -> Object:
    common = {"cpu": f"{row['cpu_milli']}m", "memory": f"{row['memory_mib']}Mi"}
    return common | ({GPU: str(gpu_milli)} if gpu_milli else {})


def node_of(row: dict[str, str]) -> Object:
    return api_node(
        row["sn"], amounts(row, int(row["gpu"]) * 1000), {MODEL: row["model"] or "none"}
    )


def pod_of(row: dict[str, str]) -> Object:
    requests = amounts(row, int(row["num_gpu"]) * int(row["gpu_milli"]))
    spec = {"affinity": node_in(MODEL, row["gpu_spec"].split("|"))} if row["gpu_spec"] else {}
    return api_pod(row["name"], requests, {"qos": row["qos"]}, **spec)


def workload(folder: Path) -> Workload:
    nodes, pods = rows(folder / "nodes.csv"), rows(folder / "pods.csv")
    return Workload(list(map(node_of, nodes)), list(map(pod_of, pods)))


def workloads_with(folder: Path | None) -> dict[str, Callable[[], Workload]]:
    """All the workloads, with those of the trace if its folder is given."""
    if folder is None:
        return WORKLOADS
    openb = partial(workload, folder)
    return WORKLOADS | {"openb": openb, "openb-used": lambda: unevenly_used(openb())}
