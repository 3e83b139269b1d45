"""A steady load on the service, and the time from each pod to its bind."""

import asyncio
import statistics
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import confluent_kafka

from benchmarks.service_rig import HERE, Rig, pod

PACED_PER_S = 1000
WARM_UP_S = 10
BROKER_WARM_UP_S = 120


class Latencies(NamedTuple):
    p50_ms: float
    p99_ms: float
    slowest_ms: float
    stolen: float  # the share of the machine's time that a hypervisor gave to others

    def __str__(self) -> str:
        return (
            f"p50 {self.p50_ms:.1f} ms, p99 {self.p99_ms:.1f} ms, slowest {self.slowest_ms:.1f} ms;"
            f" {self.stolen:.0%} of the machine's time was stolen"
        )


def arrival(number: int) -> list[bytes]:
    return [pod(f"paced-{number}")]


def pace(
    bench: Rig, seconds: int, events_of: Callable[[int], Iterable[bytes]] = arrival
) -> Latencies:
    """From when each pod was due to be produced, so that a stall here counts too, to its bind.

    `events_of` a number has one new pod among them, whose name ends in a dash and that number.
    """
    settings = {"bootstrap.servers": bench.kafka, "socket.nagle.disable": True}
    producer = confluent_kafka.Producer(settings)
    pods, sent, latencies = (WARM_UP_S + seconds) * PACED_PER_S, 0, []
    old_ticks, started = _ticks(), time.perf_counter()
    while len(latencies) < pods:
        elapsed = time.perf_counter() - started
        if elapsed > WARM_UP_S + seconds + 120:
            raise TimeoutError(f"{pods - len(latencies)} binds have not come")
        while sent < min(pods, elapsed * PACED_PER_S):
            for event in events_of(sent):
                producer.produce(bench.topics.events, event)
            sent += 1
        producer.poll(0)
        for message in bench.consumer.consume(1000, 0.001):
            if not message.value().startswith(b'{"type":"bind"'):
                raise RuntimeError(f"expected a bind: {message.value()}")
            due = int(message.key().rpartition(b"-")[2]) / PACED_PER_S
            latencies.append((time.perf_counter() - started - due) * 1000)
    stolen, ticks = (new - old for old, new in zip(old_ticks, _ticks(), strict=True))
    del latencies[: WARM_UP_S * PACED_PER_S]
    cuts = statistics.quantiles(latencies, n=100)
    return Latencies(cuts[49], cuts[98], max(latencies), stolen / ticks)


async def warm_up_broker(servers: Rig) -> None:
    """Until it is done, the broker's compiler takes a core of its own."""
    async with servers.apart(HERE) as bench, bench.serve() as serve:
        await serve.leading()
        await bench.fill(0)
        await asyncio.to_thread(pace, bench, BROKER_WARM_UP_S - WARM_UP_S)


def _ticks() -> tuple[int, int]:
    """The processor time that was stolen, and all of it."""
    ticks = [int(each) for each in Path("/proc/stat").read_text().split()[1:9]]
    return ticks[-1], sum(ticks)
