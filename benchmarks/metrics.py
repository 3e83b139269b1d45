"""What /metrics costs a leader, in CPU time: for each bind, and for each scrape.

python -m benchmarks.metrics [--nodes N] [--pods N]
"""

import argparse
import asyncio
import gc
import time
from datetime import UTC, datetime

from moorage.core.cycle import OpenCycle
from moorage.log.replica import Replica
from moorage.server.metrics import Metrics
from moorage.server.status import ProcessStatus
from moorage.wire.events import parse_event
from tests.builders import Object, large_node, pod, queue, queued

SCRAPES = 5


async def measure(name: str, objects: list[Object]) -> None:
    replica = Replica()
    metrics = Metrics("default", replica, ProcessStatus())
    opened = OpenCycle(replica.engine, datetime.now(UTC))
    for each in objects:
        opened.take(parse_event(each), "benchmark")
    cycle = opened.close(len(objects))
    gc.freeze()  # as a leader does
    started = time.process_time()
    metrics.count_waits([cycle])
    per_decision_us = (time.process_time() - started) / len(cycle.decisions) * 1e6
    scrapes_ms = []
    for _ in range(SCRAPES):
        started = time.process_time()
        page = await metrics.page()
        scrapes_ms.append((time.process_time() - started) * 1e3)
    median_ms, lines = sorted(scrapes_ms)[SCRAPES // 2], page.count(b"\n")
    print(f"{name:28} {per_decision_us:5.2f} µs a pod {median_ms:6.1f} ms a scrape {lines:6} lines")


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--pods", type=int, default=150_000)
    given = parser.parse_args()
    nodes, numbers = [large_node(f"n{n}") for n in range(given.nodes)], range(given.pods)
    await measure("all bound", nodes + [pod(f"p{n}", "100m") for n in numbers])
    await measure(
        "all waiting, of 300 sizes", nodes + [pod(f"p{n}", f"{65 + n % 300}") for n in numbers]
    )
    queues = [queue(f"q{n}") for n in range(100)]
    pods = [queued(f"p{n}", f"q{n % 100}", "100m") for n in numbers]
    await measure("all bound, in 100 queues", nodes + queues + pods)


if __name__ == "__main__":
    asyncio.run(main())
