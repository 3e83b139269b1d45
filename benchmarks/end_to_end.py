"""Real Kafka in, a Postgres commit, real Kafka out, all on this machine.

python -m benchmarks.end_to_end [--running PODS] [--seconds SECONDS]
"""

import argparse
import asyncio
import statistics
import time
from pathlib import Path

import confluent_kafka

from benchmarks.service_rig import NODES, Rig, deletion, pod, rig, usage
from tests.service.harness import Serve, execute

TIMED_PODS = 10_000
WARM_UP_ROUNDS, ROUNDS = 3, 5
PACED_PER_S = 1000
WARM_UP_S = 10
BROKER_WARM_UP_S = 120


async def throughput(bench: Rig, serve: Serve) -> None:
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
        f"basic: {statistics.median(rates):,.0f} pods/s "
        f"(median of {ROUNDS}; {min(rates):,.0f} to {max(rates):,.0f}), "
        f"{statistics.median(cpu_us):.0f} µs of the leader's CPU for each"
    )


def latencies_ms(bench: Rig, seconds: int) -> list[float]:
    """From when each pod was due to be produced, so that a stall here counts too, to its bind."""
    settings = {"bootstrap.servers": bench.kafka, "socket.nagle.disable": True}
    producer = confluent_kafka.Producer(settings)
    pods = [pod(f"paced-{number}") for number in range((WARM_UP_S + seconds) * PACED_PER_S)]
    sent, latencies = 0, []
    started = time.perf_counter()
    while len(latencies) < len(pods):
        elapsed = time.perf_counter() - started
        if elapsed > WARM_UP_S + seconds + 120:
            raise TimeoutError(f"{len(pods) - len(latencies)} binds have not come")
        while sent < min(len(pods), elapsed * PACED_PER_S):
            producer.produce(bench.topics.events, pods[sent])
            sent += 1
        producer.poll(0)
        for message in bench.consumer.consume(1000, 0.001):
            if not message.value().startswith(b'{"type":"bind"'):
                raise RuntimeError(f"expected a bind: {message.value()}")
            due = int(message.key().rpartition(b"-")[2]) / PACED_PER_S
            latencies.append((time.perf_counter() - started - due) * 1000)
    return latencies[WARM_UP_S * PACED_PER_S :]


async def stored(bench: Rig) -> tuple[int, int]:
    """The bytes that cycles take up, and the number of snapshots."""
    query = "SELECT pg_total_relation_size('cycles'), count(*) FROM snapshots"
    return (await execute(bench.db, query))[0]


def stolen_ticks() -> tuple[int, int]:
    """The processor time that a hypervisor gave to others, and all of it."""
    ticks = [int(each) for each in Path("/proc/stat").read_text().split()[1:9]]
    return ticks[-1], sum(ticks)


async def latency(bench: Rig, serve: Serve, seconds: int) -> None:
    before, (old_bytes, old_snapshots) = await usage(serve), await stored(bench)
    old_ticks = stolen_ticks()
    latencies = await asyncio.to_thread(latencies_ms, bench, seconds)
    stolen, ticks = (new - old for old, new in zip(old_ticks, stolen_ticks(), strict=True))
    after, (new_bytes, new_snapshots) = await usage(serve), await stored(bench)
    cuts = statistics.quantiles(latencies, n=100)
    print(
        f"at {PACED_PER_S:,} pods/s for {seconds} s: p50 {cuts[49]:.1f} ms, "
        f"p99 {cuts[98]:.1f} ms, slowest {max(latencies):.1f} ms; "
        f"{stolen / ticks:.0%} of the machine's time was stolen"
    )
    all_s = WARM_UP_S + seconds
    print(
        f"meanwhile: {(after.cpu_s - before.cpu_s) / all_s:.0%} of a core, "
        f"{new_snapshots - old_snapshots} snapshot(s), "
        f"{(new_bytes - old_bytes) / all_s / PACED_PER_S:.0f} bytes of log for each pod"
    )
    print(f"with those {all_s * PACED_PER_S:,} pods more: {after.resident_mb:.0f} MB")


async def warm_up_broker(bench: Rig) -> None:
    """In another pool. Until it is done, the broker's compiler takes a core of its own."""
    other = Rig(bench.kafka, bench.db, "warm-up")
    async with other.serve() as serve:
        await serve.leading()
        await other.fill(0)
        await asyncio.to_thread(latencies_ms, other, BROKER_WARM_UP_S - WARM_UP_S)
    other.consumer.close()


async def main(running: int, seconds: int) -> None:
    async with rig(full_jit=True) as bench:
        await warm_up_broker(bench)
        async with bench.serve() as serve:
            await serve.leading()
            await bench.fill(running)
            resident_mb = (await usage(serve)).resident_mb
            print(f"{NODES:,} nodes, {running:,} running pods: {resident_mb:.0f} MB")
            await throughput(bench, serve)
            await latency(bench, serve, seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--running", type=int, default=1000, help="at most 150,000")
    parser.add_argument(
        "--seconds", type=int, default=30, help="of paced load; the nodes hold 200,000 pods"
    )
    asyncio.run(main(**vars(parser.parse_args())))
