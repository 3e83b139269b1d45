"""How much of the trace's GPUs a configuration fills, as Weng et al. measure it (USENIX ATC 2023).

The trace's pods are shuffled, and thinned or topped up to 130% of its GPUs. They arrive one at a
time, and one that does not fit leaves.
"""

import argparse
import random
import statistics
import time
from pathlib import Path

import yaml

import moorage
from benchmarks.trace import MODEL, amounts, rows
from moorage.wire.decisions import Bind
from tests.builders import Object, api_node, api_pod, deleted, node_in

GPU = "nvidia.com/gpu"
EXAMPLE = Path(__file__).parents[1] / "examples" / "gpu-packing.yaml"
Row = dict[str, str]


def demand(*pods: Row) -> int:
    """In thousandths of a GPU."""
    return sum(int(row["num_gpu"]) * int(row["gpu_milli"]) for row in pods)


def mixes_of(pods: list[Row]) -> dict[str, list[Row]]:
    """The last two are drawn from the first, as the paper describes its own."""
    rng, anywhere = random.Random(0), [row | {"gpu_spec": ""} for row in pods]
    shares = [row for row in anywhere if 0 < demand(row) < 1000]
    large = [row for row in anywhere if demand(row) > 1000]
    added, lacking = [], demand(*anywhere) - 2 * demand(*large)
    sharing = [row if demand(row) < 1000 else rng.choice(shares) for row in anywhere]
    while lacking > 0:
        added.append(rng.choice(large))
        lacking -= demand(added[-1])
    return {"default": anywhere, "models": pods, "shares": sharing, "multi-gpu": anywhere + added}


def arrivals(pods: list[Row], most: int, seed: int) -> list[Row]:
    rng = random.Random(seed)
    chosen, total = rng.sample(pods, len(pods)), demand(*pods)
    while total > most:
        total -= demand(chosen.pop())
    while total + demand(extra := rng.choice(pods)) <= most:
        chosen.append(extra)
        total += demand(extra)
    return chosen


def pod_of(name: str, row: Row) -> Object:
    requests = amounts(row, 0) | ({GPU: f"{demand(row)}m"} if demand(row) else {})
    spec = {"affinity": node_in(MODEL, row["gpu_spec"].split("|"))} if row["gpu_spec"] else {}
    return api_pod(name, requests, **spec)


def measure(config: Object, nodes: list[Row], pods: list[Row], seed: int) -> tuple[float, ...]:
    """The percentage allocated at 100% and at 130% of demand, and pods a second."""
    scheduler, capacity = moorage.Scheduler(config), 1000 * sum(int(row["gpu"]) for row in nodes)
    for row in nodes:
        offered = amounts(row, 0) | {GPU: row["gpu"], "pods": "1001"}
        scheduler.apply(api_node(row["sn"], offered, {MODEL: row["model"]}))
    queue = arrivals(pods, capacity * 13 // 10, seed)
    asked = allocated = at_full = 0
    spent_s = 0.0
    for index, row in enumerate(queue):
        pod, start_s = pod_of(f"pod-{index}", row), time.process_time()
        scheduler.apply(pod)
        (decision,) = scheduler.schedule()
        if isinstance(decision, Bind):
            allocated += demand(row)
        else:
            scheduler.apply(deleted(pod))
        spent_s += time.process_time() - start_s
        asked += demand(row)
        at_full = allocated if asked <= capacity else at_full
    return 100 * at_full / capacity, 100 * allocated / capacity, len(queue) / spent_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trace", type=Path, required=True, help="the folder of the trace")
    parser.add_argument("--config", type=Path, default=EXAMPLE, help=f"it has to number {GPU}")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    options = parser.parse_args()
    config = yaml.safe_load(options.config.read_bytes())
    nodes = [row for row in rows(options.trace / "nodes.csv") if int(row["gpu"])]
    for name, pods in mixes_of(rows(options.trace / "pods.csv")).items():
        runs = [measure(config, nodes, pods, seed) for seed in options.seeds]
        full, over, rate = map(statistics.mean, zip(*runs, strict=True))
        print(f"{name:10} {full:.2f}% and {over:.2f}%, {rate:,.0f} pods/s", flush=True)


if __name__ == "__main__":
    main()
