"""What queues, holds and topologies cost.

python -m benchmarks.sharing [NAME...]
"""

import gc
import random
import statistics
import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial

from benchmarks.core_side import RUNS, cycle, encoded, median_of_runs, one_run, scheduler_with
from benchmarks.workloads import SMALL, WEB, WORKLOADS, Workload
from tests.builders import GROUP_LABEL, Object, api_node, api_pod, thing

NODES, GPU = 5000, "nvidia.com/gpu"
START = datetime(2026, 1, 5, tzinfo=UTC)
SIZES = [{"cpu": f"{cpu}", "memory": f"{memory}Gi"} for cpu in (1, 2, 4) for memory in (1, 2, 4)]


def queue(name: str, **spec: object) -> Object:
    return thing("Queue", name, spec=spec)


def queued(name: str, requests: Object, leaf: str, **spec: object) -> Object:
    return api_pod(name, requests, {"moorage/queue": leaf}, **spec)


def at(seconds: float) -> Object:
    return {"type": "BOOKMARK", "time": (START + timedelta(seconds=seconds)).isoformat()}


def flat(count: int) -> list[Object]:
    return [queue(f"q{n}", minRuntime="7d") for n in range(count)]


def nested(count: int) -> list[Object]:
    """Departments of ten, whose limits add up to a little more than the pool."""
    limit = {"cpu": str(NODES * 16 * 101 // (count * 10))}
    parents = [queue(f"d{n}", limit=limit, minRuntime="7d") for n in range(count // 10)]
    share = {"cpu": str(NODES * 8 // count)}
    leaves = [
        queue(f"q{n}", parent=f"d{n // 10}", weight=1 + n % 3, guarantee=share)
        for n in range(count)
    ]
    return parents + leaves


class FullPool:
    """5,000 nodes that the queues' pods fill, of nine sizes, with 100 more in each queue."""

    def __init__(
        self,
        queues: list[Object],
        config: Object | None = None,
        idle_share: float = 0,
        priorities: int = 1,
        run_times: bool = False,
    ) -> None:
        self._rng, self._made = random.Random(1), 0
        self._priorities, self._run_times = priorities, run_times
        leaves = [name for each in queues if (name := each["metadata"]["name"])[0] == "q"]
        self._busy = leaves[int(len(leaves) * idle_share) :]
        events = [api_node(f"n{n}", {"cpu": "16", "memory": "64Gi"}) for n in range(NODES)]
        self.running: list[str] = []
        for n in range(NODES):
            left = 16
            while left:
                size = self._rng.choice([each for each in SIZES if int(each["cpu"]) <= left])
                left -= int(size["cpu"])
                leaf = leaves[len(self.running) % len(leaves)]
                if self._is_idle(leaf) and self._rng.random() < 0.5:
                    leaf = self._rng.choice(self._busy)
                events.append(self._pod(size, leaf, nodeName=f"n{n}"))
                self.running.append(events[-1]["metadata"]["name"])
        for _ in range(100 * len(leaves) // len(self._busy)):
            events += [self._pod(self._rng.choice(SIZES), leaf) for leaf in self._busy]
        self.scheduler = scheduler_with([], config)
        self.scheduler.apply(at(0))
        self.settle([encoded("ADDED", each) for each in queues + events])

    def settle(self, events: list[bytes | Object]) -> list[str]:
        """The types of the decisions, until the victims have gone and nothing more is decided."""
        kinds = []
        while events:
            decisions = cycle(self.scheduler, events)
            kinds += [each["type"] for each in decisions]
            self.running += [_name(each) for each in decisions if each["type"] == "bind"]
            victims = [_name(victim) for each in decisions for victim in each.get("victims", ())]
            events = [encoded("DELETED", thing("Pod", name)) for name in victims]
            if victims:
                self.running = [name for name in self.running if name not in set(victims)]
        return kinds

    def turnover_ms(self, ends: int = 600) -> tuple[float, str]:
        """Pods end one by one. It gives the mean time until the pool is at rest after each."""
        self._end(100)  # these take the first turns of the classes
        gc.collect()
        start = time.process_time()
        kinds = self._end(ends)
        elapsed = time.process_time() - start
        made = ", ".join(f"{kinds.count(kind) / ends:.2f} {kind}s" for kind in sorted(set(kinds)))
        return elapsed * 1000 / ends, made

    def _end(self, count: int) -> list[str]:
        kinds = []
        for _ in range(count):
            name = self.running.pop(self._rng.randrange(len(self.running)))
            kinds += self.settle([encoded("DELETED", thing("Pod", name))])
        return kinds

    def _is_idle(self, leaf: str) -> bool:
        return int(leaf[1:]) < int(self._busy[0][1:])

    def _pod(self, size: Object, leaf: str, **spec: object) -> Object:
        self._made += 1
        if self._priorities > 1:
            spec["priority"] = self._rng.randrange(self._priorities)
        if self._run_times:
            spec["activeDeadlineSeconds"] = self._rng.choice([1, 2, 4, 8]) * 3600
        return queued(f"p{self._made}", size, leaf, **spec)


def _name(decision: Object) -> str:
    return decision["pod"].removeprefix("default/")


def without_min_runtime(count: int) -> list[Object]:
    return [queue(f"q{n}") for n in range(count)]


def holding(count: int) -> FullPool:
    pool = FullPool(flat(count), {"holds": {"after": "10m"}}, run_times=True)
    pool.settle([at(600)])
    return pool


POOLS: dict[str, tuple[str, Callable[[int], FullPool]]] = {
    "turnover": ("side by side", lambda count: FullPool(without_min_runtime(count))),
    "protected": ("with minRuntime", lambda count: FullPool(flat(count))),
    "nested": ("in departments with limits", lambda count: FullPool(nested(count))),
    "priorities": ("with three priorities", lambda count: FullPool(flat(count), priorities=3)),
    "idle": ("half without a backlog", lambda count: FullPool(flat(count), idle_share=0.5)),
    "holds": ("each with a hold", holding),
}


def turnover(name: str) -> str:
    subject, make = POOLS[name]
    costs = []
    for count in (100, 1000):
        pool = make(count)
        runs = [pool.turnover_ms() for _ in range(RUNS)]
        costs.append(statistics.median(cost for cost, _ in runs))
    figures = f"{costs[0]:.2f} and {costs[1]:.2f} ms ({costs[1] / costs[0]:.1f}x)"
    return f"a pod's end, 100 and 1,000 queues {subject}: {figures}, for {runs[0][1]}"


def rate_in_queues() -> str:
    basic = WORKLOADS["basic"]()
    pending = [
        api_pod(f"new{n}", SMALL, WEB | {"moorage/queue": f"q{n % 100}"})
        for n in range(len(basic.pending))
    ]
    shared = Workload(basic.cluster + without_min_runtime(100), pending)
    pairs = [
        [one_run(each, clock=time.process_time) for each in (basic, shared)] for _ in range(25)
    ]
    plain, in_queues = (statistics.median(each) for each in zip(*pairs, strict=True))
    share = statistics.median(second / first for first, second in pairs)
    figures = f"{plain:,.0f} and {in_queues:,.0f} ({share:.3f})"
    return f"pods a second, basic and in 100 queues: {figures}"


def gang_by_rack(topology: Object, size: int = 1000, evicts: bool = False) -> float:
    """Racks of 40 nodes with 32 GPUs each, in blocks of five. Each node has some in use, or all."""
    rng, levels = random.Random(1), [{"nodeLabel": "block"}, {"nodeLabel": "rack"}]
    cluster = [thing("Topology", "dc", spec={"levels": levels}), queue("a"), queue("b")]
    for n in range(NODES):
        labels = {"block": f"b{n // 200}", "rack": f"r{n // 40}"}
        cluster.append(api_node(f"n{n}", {"cpu": "64", "memory": "512Gi", GPU: "32"}, labels))
        for part, gpus in enumerate([8] * 4 if evicts else [rng.randint(1, 12)]):
            cluster.append(queued(f"old{n}-{part}", {GPU: str(gpus)}, "b", nodeName=f"n{n}"))
    spec = {"minMember": size, "queue": "a", "topology": topology}
    requests = SMALL | {GPU: "8" if evicts else "1"}
    members = [api_pod(f"new{n}", requests, {GROUP_LABEL: "job"}) for n in range(size)]
    events = [encoded("ADDED", each) for each in [thing("PodGroup", "job", spec=spec), *members]]
    scheduler = scheduler_with(cluster)
    gc.collect()
    start = time.process_time()
    kinds = [each["type"] for each in cycle(scheduler, events)]
    if kinds != ["preempt" if evicts else "bind"] * size:
        raise RuntimeError(f"the gang got {set(kinds)}")
    return time.process_time() - start


def gangs() -> str:
    in_one, by_rack, evicting = (
        median_of_runs(each)
        for each in (
            partial(gang_by_rack, {"required": "rack"}),
            partial(gang_by_rack, {"preferred": "rack"}, 2000),
            partial(gang_by_rack, {"required": "rack"}, 64, evicts=True),
        )
    )
    return (
        f"a gang of 1,000 in one rack: {in_one:.2f} s; of 2,000 over the fewest racks: "
        f"{by_rack:.2f} s; of 64 that reclaims the cheapest of 125 racks: {evicting:.2f} s"
    )


def reclaim() -> str:
    """A newcomer takes 1,000 places back from a queue that has the whole pool."""
    size = {"cpu": "4", "memory": "1Gi"}
    cluster = [api_node(f"n{n}", {"cpu": "16", "memory": "64Gi"}) for n in range(NODES)]
    cluster += [queued(f"old{n}", size, "q0", nodeName=f"n{n % NODES}") for n in range(4 * NODES)]
    pending = [queued(f"new{n}", size, "q1") for n in range(1000)]
    workload = Workload(cluster + without_min_runtime(2), pending)
    rate = median_of_runs(lambda: one_run(workload, clock=time.process_time))
    return f"pods a second that each reclaim a place and bind: {rate:,.0f}"


MEASURES: dict[str, Callable[[], str]] = {
    **{name: partial(turnover, name) for name in POOLS},
    "rate": rate_in_queues,
    "gangs": gangs,
    "reclaim": reclaim,
}


def main(names: list[str]) -> None:
    if not MEASURES.keys() >= set(names):
        sys.exit(f"choose from {', '.join(MEASURES)}")
    for name in names or MEASURES:
        print(f"{name}: {MEASURES[name]()}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
