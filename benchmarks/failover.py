"""Recovery and takeover with 5,000 nodes and 150,000 pods, on real Kafka and Postgres.

python -m benchmarks.failover
"""

import asyncio
import signal
import statistics
import time
from itertools import chain

from benchmarks.service_rig import NODES, POOL, Rig, deletion, pod, rig, usage
from moorage.log.replica import SNAPSHOT_EVERY_WORK
from moorage.log.store import open_log

PODS = 150_000
APPS = 300
ROUNDS = 5


def show(what: str, seconds: list[float]) -> None:
    print(f"{what}: median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s")


async def tail_work(bench: Rig) -> int:
    """Inputs and decisions since the newest snapshot."""
    async with open_log(bench.db, POOL) as log:
        head = await log.head()
        snapshot = await log.snapshot(head.cycle)
        base = await log.row(snapshot.cycle)
        return head.position + head.seq - base.position - base.seq


async def grow_the_longest_tail(bench: Rig) -> None:
    """Replace pods until the next snapshot is almost due, which is the worst time to start."""
    number = 0
    while not 0.9 < await tail_work(bench) / SNAPSHOT_EVERY_WORK < 0.98:
        numbers = range(number, number + 1000)
        number = numbers.stop
        pairs = [(deletion("Pod", f"old{n}"), pod(f"new{n}", "app0")) for n in numbers]
        await bench.schedule(chain.from_iterable(pairs), len(pairs))
        await asyncio.sleep(0.2)


async def recovery(bench: Rig) -> None:
    async with open_log(bench.db, POOL) as log:
        size = len((await log.snapshot((await log.head()).cycle)).body)
    print(f"snapshot: {size / 1e6:.1f} MB; then {await tail_work(bench):,} inputs and decisions")
    seconds, usages = [], []
    for round_ in range(ROUNDS):
        started = time.perf_counter()
        async with bench.serve() as serve:
            await bench.schedule([pod(f"recovered{round_}")], 1)
            seconds.append(time.perf_counter() - started)
            usages.append(await usage(serve))
    show("from starting the process to its first bind", seconds)
    show("its CPU time", [each.cpu_s for each in usages])
    print(f"resident memory: {max(each.resident_mb for each in usages):.0f} MB")


async def takeover(bench: Rig, number: signal.Signals) -> None:
    """From the signal until the bind of a pod that only the standby can have read."""
    seconds = []
    copies = [await bench.serve().start()]
    try:
        for round_ in range(ROUNDS):
            leader = copies[-1]
            await leader.leading()
            copies.append(await bench.serve().start())
            await copies[-1].standing_by()
            started = time.perf_counter()
            leader.signal(number)
            await copies[-1].leading()
            await bench.schedule([pod(f"{number.name}{round_}")], 1)
            seconds.append(time.perf_counter() - started)
    finally:
        for copy in copies:
            await copy.__aexit__(None)
    show(f"from {number.name} to the standby's first bind", seconds)


async def main() -> None:
    async with rig() as bench:
        async with bench.serve() as serve:
            await serve.leading()
            await bench.fill(PODS, APPS)
            await grow_the_longest_tail(bench)
        print(f"{NODES:,} nodes, {PODS:,} pods of {APPS} apps; {ROUNDS} rounds each")
        await recovery(bench)
        await takeover(bench, signal.SIGTERM)
        await takeover(bench, signal.SIGKILL)


if __name__ == "__main__":
    asyncio.run(main())
