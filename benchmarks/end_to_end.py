"""Real Kafka in, a Postgres commit, real Kafka out, all on this machine.

python -m benchmarks.end_to_end [--running PODS] [--seconds SECONDS] [--runs N] [--against CHECKOUT]
"""

import argparse
import asyncio
import statistics
from pathlib import Path
from typing import NamedTuple

from benchmarks.paced import PACED_PER_S, WARM_UP_S, Latencies, pace, warm_up_broker
from benchmarks.service_rig import HERE, NODES, Rig, checkout, deletion, pod, rig, usage
from tests.service.harness import Serve, execute

TIMED_PODS = 10_000
WARM_UP_ROUNDS, ROUNDS = 3, 5


class Figures(NamedTuple):
    pods_per_s: float
    p50_ms: float
    p99_ms: float


async def throughput(bench: Rig, serve: Serve) -> float:
    """From producing the first of 10,000 pods to consuming the last bind."""
    rates, cpu_us = [], []
    for round_ in range(WARM_UP_ROUNDS + ROUNDS):
        names = [f"r{round_}-{number}" for number in range(TIMED_PODS)]
        pods = [pod(name) for name in names]
        before = await usage(serve)
        rates.append(TIMED_PODS / await bench.schedule(pods, TIMED_PODS))
        cpu_us.append(((await usage(serve)).cpu_s - before.cpu_s) / TIMED_PODS * 1e6)
        await bench.schedule([*(deletion("Pod", name) for name in names), pod(f"r{round_}")], 1)
    rates, cpu_us = rates[WARM_UP_ROUNDS:], cpu_us[WARM_UP_ROUNDS:]
    print(
        f"  basic: {statistics.median(rates):,.0f} pods/s "
        f"(median of {ROUNDS}; {min(rates):,.0f} to {max(rates):,.0f}), "
        f"{statistics.median(cpu_us):.0f} µs of the leader's CPU for each"
    )
    return statistics.median(rates)


async def stored(bench: Rig) -> tuple[int, int]:
    """The bytes that cycles take up, and the number of snapshots."""
    query = "SELECT pg_total_relation_size('cycles'), count(*) FROM snapshots"
    return (await execute(bench.db, query))[0]


async def latency(bench: Rig, serve: Serve, seconds: int) -> Latencies:
    before, (old_bytes, old_snapshots) = await usage(serve), await stored(bench)
    latencies = await asyncio.to_thread(pace, bench, seconds)
    after, (new_bytes, new_snapshots) = await usage(serve), await stored(bench)
    all_s = WARM_UP_S + seconds
    print(f"  at {PACED_PER_S:,} pods/s for {seconds} s: {latencies}")
    print(
        f"  meanwhile: {(after.cpu_s - before.cpu_s) / all_s:.0%} of a core, "
        f"{new_snapshots - old_snapshots} snapshot(s), "
        f"{(new_bytes - old_bytes) / all_s / PACED_PER_S:.0f} bytes of log for each pod"
    )
    print(f"  with those {all_s * PACED_PER_S:,} pods more: {after.resident_mb:.0f} MB", flush=True)
    return latencies


async def run(servers: Rig, code: Path, running: int, seconds: int) -> Figures:
    async with servers.apart(code) as bench, bench.serve() as serve:
        await serve.leading()
        await bench.fill(running)
        resident_mb = (await usage(serve)).resident_mb
        print(f"{code}: {NODES:,} nodes, {running:,} running pods: {resident_mb:.0f} MB")
        rate = await throughput(bench, serve)
        latencies = await latency(bench, serve, seconds)
    return Figures(rate, latencies.p50_ms, latencies.p99_ms)


def median(runs: list[Figures]) -> Figures:
    return Figures(*map(statistics.median, zip(*runs, strict=True)))


async def main(running: int, seconds: int, runs: int, against: Path | None) -> None:
    ours, theirs = [], []
    async with rig(full_jit=True) as servers:
        await warm_up_broker(servers)
        for _ in range(runs):
            if against:
                theirs.append(await run(servers, against, running, seconds))
            ours.append(await run(servers, HERE, running, seconds))
    print(f"medians of {runs} run(s):")
    for at, name in enumerate(("pods/s", "p50, ms", "p99, ms")):
        line = f"  {name}: {(figure := median(ours)[at]):,.1f}"
        if against:
            line += f" against {(other := median(theirs)[at]):,.1f}: {figure / other:.2f} times"
        print(line)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--running", type=int, default=1000, help="at most 150,000")
    parser.add_argument(
        "--seconds", type=int, default=30, help="of paced load; the nodes hold 200,000 pods"
    )
    parser.add_argument("--runs", type=int, default=1, help="each with a new process and pool")
    parser.add_argument("--against", type=checkout, help="another checkout, to run in turn")
    asyncio.run(main(**vars(parser.parse_args())))
