"""The slowest answer of /healthz under the heaviest work, on real Kafka and Postgres.

python -m benchmarks.health [--replicas N] [--nodes N] [--pods N]

Exits with 1 if the leader or the standby ever took more than a second.
"""

import argparse
import asyncio
import contextlib
import http.client
import json
import multiprocessing
import sys
import time
from collections.abc import AsyncIterator
from multiprocessing.connection import Connection

from benchmarks.service_rig import NODES, Rig, node, pod, rig
from tests.builders import ZONE, spread_over
from tests.service.harness import Serve, eventually

ANSWER_WITHIN_S = 1
PROBE_EVERY_S = 0.05
GIVE_UP_S = 600
PODS = 150_000
APPS = 300
NODE_CPUS = 4


def probe(address: str, parent: Connection) -> None:
    """Until told to stop; then sends back how long each answer took."""
    seconds = []
    parent.send("ready")
    while not seconds or not parent.poll(PROBE_EVERY_S):
        started = time.perf_counter()
        with contextlib.closing(http.client.HTTPConnection(address, timeout=GIVE_UP_S)) as client:
            client.request("GET", "/healthz")
            if (status := client.getresponse().status) != 200:
                raise RuntimeError(f"/healthz answered {status}")
        seconds.append(time.perf_counter() - started)
    parent.send(seconds)


@contextlib.asynccontextmanager
async def probed(serve: Serve) -> AsyncIterator[list[float]]:
    """The list is filled on leaving. A thread would wait for our own load to give up the GIL."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=probe, args=(serve.http, theirs))
    process.start()
    theirs.close()  # so that the prober's death ends our wait
    seconds: list[float] = []
    try:
        await asyncio.to_thread(ours.recv)
        yield seconds
        ours.send("stop")
        seconds += await asyncio.to_thread(ours.recv)
    finally:
        process.kill()
        process.join()


class Pool:
    """A leader and a standby, and the slowest answer of either so far."""

    def __init__(self, bench: Rig, leader: Serve, standby: Serve) -> None:
        self.bench = bench
        self.copies = {"leader": leader, "standby": standby}
        self.slowest_s = 0.0

    async def measure(self, what: str, events: list[bytes], count: int, type_: str) -> None:
        """From the first event until that many pods have a decision, and the standby has too."""
        marks = {role: len(copy.lines) for role, copy in self.copies.items()}
        async with contextlib.AsyncExitStack() as probes:
            answers = {
                role: await probes.enter_async_context(probed(copy))
                for role, copy in self.copies.items()
            }
            elapsed = await asyncio.to_thread(self._decide, events, count, type_)
            await eventually(self._in_step, "the standby", GIVE_UP_S, every_s=0.5)
        print(f"{what}: {elapsed:.1f} s")
        for role, seconds in answers.items():
            print(f"  {role}: slowest of {len(seconds):,} answers {max(seconds):.3f} s", flush=True)
            # A copy that lost or took the lease meanwhile says so here.
            for line in self.copies[role].lines[marks[role] :]:
                print(f"    {line}", end="")
            self.slowest_s = max(self.slowest_s, *seconds)

    def _decide(self, events: list[bytes], count: int, type_: str) -> float:
        started, pods = time.perf_counter(), set()
        self.bench.produce(events)
        while len(pods) < count:
            if time.perf_counter() - started > GIVE_UP_S:
                raise TimeoutError(f"{count - len(pods)} pods have had no {type_}")
            for message in self.bench.consumer.consume(10_000, 0.05):
                if message.error():
                    raise RuntimeError(message.error())
                decision = json.loads(message.value())
                if decision["type"] == type_:
                    pods.add(decision["pod"])
                elif decision["type"] != "unschedulable":  # it may yet get its turn
                    raise RuntimeError(f"expected a {type_}: {decision}")
        return time.perf_counter() - started

    async def _in_step(self) -> bool:
        return len({(await copy.metrics())["moorage_seq"] for copy in self.copies.values()}) == 1


@contextlib.asynccontextmanager
async def new_pool(servers: Rig, name: str) -> AsyncIterator[Pool]:
    bench = Rig(servers.kafka, servers.db, name)
    with contextlib.closing(bench.consumer):
        async with bench.serve() as leader:
            await leader.leading()
            async with bench.serve() as standby:
                await standby.standing_by()
                yield Pool(bench, leader, standby)


async def preemption(pool: Pool, replicas: int) -> None:
    """As many nodes as replicas, each full of pods of a lower priority."""
    running = [
        pod(f"batch{n}", "batch", "1", nodeName=f"n{n // NODE_CPUS}")
        for n in range(replicas * NODE_CPUS)
    ]
    # Running pods get no decision, so the bind of one that asks for no CPU shows that all are in.
    await pool.bench.schedule([*map(node, range(replicas)), *running, pod("last", "last", "0")], 1)
    spread = spread_over(ZONE, {"app": "web"}, max_skew=1)
    deployment = [
        pod(f"web{n}", "web", "1", priority=9, topologySpreadConstraints=spread)
        for n in range(replicas)
    ]
    what = f"{replicas:,} zone-spread pods preempt on {replicas:,} full nodes"
    await pool.measure(what, deployment, replicas, "preempt")


async def sync(pool: Pool, nodes: int, pods: int) -> None:
    listing = [
        b'{"type": "SYNC_BEGIN"}',
        *map(node, range(nodes)),
        *(pod(f"p{n}", f"app{n % APPS}") for n in range(pods)),
        b'{"type": "SYNC_END"}',
    ]
    what = f"{nodes:,} nodes and {pods:,} pods are synced"
    await pool.measure(f"{what} into an empty pool", listing, pods, "bind")
    await pool.measure(f"{what} again, and each bind is repeated", listing, pods, "bind")


async def main(replicas: int, nodes: int, pods: int) -> int:
    async with rig() as servers:
        async with new_pool(servers, "preemption") as preempting:
            await preemption(preempting, replicas)
        async with new_pool(servers, "sync") as syncing:
            await sync(syncing, nodes, pods)
    slowest_s = max(preempting.slowest_s, syncing.slowest_s)
    print(f"slowest answer: {slowest_s:.3f} s; at most {ANSWER_WITHIN_S} s wanted")
    return 1 if slowest_s > ANSWER_WITHIN_S else 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicas", type=int, default=1000, help="that preempt, on as many nodes")
    parser.add_argument("--nodes", type=int, default=NODES, help="in the sync")
    parser.add_argument("--pods", type=int, default=PODS, help="in the sync; at most 40 a node")
    sys.exit(asyncio.run(main(**vars(parser.parse_args()))))
