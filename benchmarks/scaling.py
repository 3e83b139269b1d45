"""How the core's cost for each pod grows with the job.

python -m benchmarks.scaling [NAME...]
"""

import sys
import time
from collections.abc import Callable, Iterator

from benchmarks.core_side import cycle, encoded, median_of_runs, rate, scheduler_with
from benchmarks.workloads import SMALL, WEB, Workload, nodes, uniform
from tests.builders import GROUP_LABEL, HOST, Object, api_pod, group, pinned_to, pod_term

REPLICAS = 50


def cost_us(workload: Workload, **options: int) -> float:
    return 1e6 / rate(workload, **options)


def avoiding_each_other(name: str, app: str, **spec: object) -> Object:
    labels = {"app": app}
    return api_pod(name, SMALL, labels, affinity=pod_term("podAntiAffinity", labels, HOST), **spec)


def anti_affinity_among(bound: int) -> float:
    """Every bound pod has a term of its own too."""
    running = [
        avoiding_each_other(f"old{n}", f"app{n // REPLICAS}", nodeName=f"n{n % 5000}")
        for n in range(bound)
    ]
    waiting = [avoiding_each_other(f"new{n}", "web") for n in range(5000)]
    return cost_us(Workload(nodes(5000) + running, waiting))


def uncached_on(node_count: int) -> float:
    waiting = [api_pod(f"new{n}", {"cpu": "100m", "memory": f"{256 + n}Mi"}) for n in range(2000)]
    return cost_us(Workload(nodes(node_count), waiting))


def hopeless(classes: int) -> Iterator[Object]:
    """Ten pods to a class: too big for any node, too big for what is free, or selecting none."""
    for n in range(classes):
        requests = {"cpu": ("5", "3500m", "100m")[n % 3], "memory": f"{256 + n}Mi"}
        selector = {"pool": f"absent{n}"} if n % 3 == 2 else {}
        for replica in range(10):
            yield api_pod(f"stuck{n}-{replica}", requests, nodeSelector=selector)


def churn_beside(hopeless_classes: int) -> float:
    """In each cycle, fifty pods arrive and the fifty of ten cycles ago are deleted."""
    lasting = [api_pod(f"old{n}", {"cpu": "1"}, nodeName=f"n{n}") for n in range(5000)]
    scheduler = scheduler_with([*nodes(5000), *lasting, *hopeless(hopeless_classes)])
    waves = [[api_pod(f"new{wave}-{n}", SMALL, WEB) for n in range(50)] for wave in range(200)]
    cycles = [
        [encoded("ADDED", each) for each in wave]
        + [encoded("DELETED", each) for each in waves[index - 10]]
        for index, wave in enumerate(waves)
    ]

    def run() -> float:
        start = time.perf_counter()
        decisions = sum(len(cycle(scheduler, events)) for events in cycles)
        return (time.perf_counter() - start) / decisions * 1e6

    return median_of_runs(run)


def like_basic(make: Callable[[int], Object], count: int) -> float:
    return cost_us(Workload(uniform(5000, 1000, 0).cluster, list(map(make, range(count)))))


def replica(n: int) -> Object:
    return api_pod(f"new{n}", SMALL, WEB)


def indexed(n: int) -> Object:
    return api_pod(f"new{n}", SMALL, WEB | {"apps.kubernetes.io/pod-index": str(n)})


def pinned(n: int) -> Object:
    return api_pod(f"new{n}", SMALL, WEB, affinity=pinned_to(f"n{n}"))


def thousand_pods(as_gang: bool) -> float:
    labels = {GROUP_LABEL: "job"} if as_gang else {"job": "job"}
    members = [api_pod(f"new{n}", SMALL, labels) for n in range(1000)]
    return cost_us(Workload([*nodes(5000), group(1000)], members), batch=1000)


# By name: what is compared, the cost of the base, and the cost of the other.
COMPARISONS: dict[str, tuple[str, Callable[[], float], Callable[[], float]]] = {
    "bound": (
        "an anti-affinity pod, 15,000 to 150,000 bound pods",
        lambda: anti_affinity_among(15_000),
        lambda: anti_affinity_among(150_000),
    ),
    "cached": (
        "a cached pod, 5,000 to 50,000 nodes",
        lambda: cost_us(uniform(5000, 1000, 10_000)),
        lambda: cost_us(uniform(50_000, 1000, 10_000)),
    ),
    "uncached": (
        "an uncached pod, 5,000 to 50,000 nodes",
        lambda: uncached_on(5000),
        lambda: uncached_on(50_000),
    ),
    "hopeless": (
        "an arrival and a deletion, beside 0 and 50,000 hopeless pods",
        lambda: churn_beside(0),
        lambda: churn_beside(5000),
    ),
    "indexed": (
        "identical pods, and a StatefulSet's",
        lambda: like_basic(replica, 10_000),
        lambda: like_basic(indexed, 10_000),
    ),
    "pinned": (
        "identical pods, and a DaemonSet's",
        lambda: like_basic(replica, 5000),
        lambda: like_basic(pinned, 5000),
    ),
    "gang": (
        "1,000 pods singly, and as one gang",
        lambda: thousand_pods(as_gang=False),
        lambda: thousand_pods(as_gang=True),
    ),
}


def main(names: list[str]) -> None:
    if not COMPARISONS.keys() >= set(names):
        sys.exit(f"choose from {', '.join(COMPARISONS)}")
    for name in names or COMPARISONS:
        subject, *measures = COMPARISONS[name]
        base, other = (measure() for measure in measures)
        print(f"{subject}: {base:.0f} µs and {other:.0f} µs ({other / base:.2f}x)", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
