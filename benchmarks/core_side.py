"""Times Moorage's core, through its public API, on a workload."""

import json
import statistics
import time
from collections.abc import Callable, Iterable

import msgspec

import moorage
from benchmarks.workloads import Workload
from tests.builders import Object

BATCH = 500
RUNS = 3


def encoded(kind: str, each: Object) -> bytes:
    return json.dumps({"type": kind, "object": each}).encode()


def scheduler_with(objects: Iterable[Object], config: Object | None = None) -> moorage.Scheduler:
    scheduler = moorage.Scheduler(config)
    for each in objects:
        scheduler.apply(encoded("ADDED", each))
    scheduler.schedule()
    return scheduler


def cycle(scheduler: moorage.Scheduler, events: Iterable[bytes]) -> list[Object]:
    for event in events:
        scheduler.apply(event)
    return msgspec.to_builtins(scheduler.schedule())


def median_of_runs(run: Callable[[], float]) -> float:
    return statistics.median(run() for _ in range(RUNS))


def rate(workload: Workload, reuse: bool = True, batch: int = BATCH) -> float:
    """Pods a second, with decoding and the victims' deletions included."""
    return median_of_runs(lambda: one_run(workload, reuse, batch))


def one_run(
    workload: Workload,
    reuse: bool = True,
    batch: int = BATCH,
    clock: Callable[[], float] = time.perf_counter,
) -> float:
    scheduler = scheduler_with(workload.cluster)
    scheduler._engine.classes.reuse = reuse
    deletions = {
        f"default/{each['metadata']['name']}": encoded("DELETED", each)
        for each in workload.cluster
        if each["kind"] == "Pod"
    }
    arrivals = [encoded("ADDED", each) for each in workload.pending]
    bound = 0
    start = clock()
    for offset in range(0, len(arrivals), batch):
        events = arrivals[offset : offset + batch]
        while events:
            decisions = cycle(scheduler, events)
            bound += [each["type"] for each in decisions].count("bind")
            victims = (victim for each in decisions for victim in each.get("victims", ()))
            events = [deletions[victim["pod"]] for victim in victims]
    elapsed = clock() - start
    if bound < 0.9 * workload.pods:  # the trace alone does not quite fit
        raise RuntimeError(f"only {bound} of {workload.pods} pods were bound")
    return workload.pods / elapsed
