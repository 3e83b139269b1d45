"""The memory of a leader and a standby, and the log's size, while a million pods come and go.

Names, labels, selectors, requests and nodes are never used again, so anything that is kept for
each of them shows as growth.

python -m benchmarks.long_life [--pods PODS]
"""

import argparse
import asyncio
import contextlib
import json
import random
import uuid
from collections.abc import Iterator

from benchmarks.service_rig import Rig, deletion, node, pod, rig, usage
from tests.service.harness import execute

NODES = 1000
WAVE_PODS = 5000
WAVES_ALIVE = 4
JOB_PODS = 50
NODES_REPLACED = 50  # with each wave
TRICKLED_PODS = 500


def arrivals(wave: int) -> Iterator[bytes]:
    rng = random.Random(wave)
    for job in range(wave * WAVE_PODS // JOB_PODS, (wave + 1) * WAVE_PODS // JOB_PODS):
        app = f"job{job}"
        spec = {}
        if job % 4 == 0:
            term = {
                "labelSelector": {"matchLabels": {"app": app}},
                "topologyKey": "kubernetes.io/hostname",
            }
            required = {"requiredDuringSchedulingIgnoredDuringExecution": [term]}
            spec = {"affinity": {"podAntiAffinity": required}}
        template = json.loads(pod("", app, **spec))
        requests = {"cpu": f"{10 + job % 90}m", "memory": f"{100_000 + job}Ki"}
        template["spec"]["containers"][0]["resources"] = {"requests": requests}
        for index in range(JOB_PODS):
            name = f"p{job * JOB_PODS + index}"
            uid = str(uuid.UUID(int=rng.getrandbits(128)))
            template["metadata"] = {"name": name, "uid": uid, "labels": {"app": app, "pod": name}}
            yield json.dumps(template).encode()


def departures(wave: int) -> Iterator[bytes]:
    for number in range(wave * WAVE_PODS, (wave + 1) * WAVE_PODS):
        yield deletion("Pod", f"p{number}")
    for number in range(wave * NODES_REPLACED, (wave + 1) * NODES_REPLACED):
        yield deletion("Node", f"n{number}")
        yield node(NODES + number, **{f"batch{wave}": "yes"})


async def size_of(bench: Rig, table: str) -> int:
    return (await execute(bench.db, f"SELECT pg_total_relation_size('{table}')"))[0][0]


async def trickle(bench: Rig) -> None:
    """A cycle for each pod compresses worst."""
    before = await size_of(bench, "cycles")
    for number in range(TRICKLED_PODS):
        await bench.schedule([pod(f"alone{number}")], 1)
    grown = await size_of(bench, "cycles") - before
    print(f"a cycle with one pod and its bind: {grown / TRICKLED_PODS:.0f} bytes")


async def main(pods: int) -> None:
    waves = pods // WAVE_PODS
    async with rig() as bench, contextlib.AsyncExitStack() as copies:
        leader = await copies.enter_async_context(bench.serve())
        await leader.leading()
        standby = await copies.enter_async_context(bench.serve())
        await standby.standing_by()
        await bench.schedule(map(node, range(NODES)), 0)
        print(f"{NODES:,} nodes and {WAVE_PODS * WAVES_ALIVE:,} pods at a time")
        for wave in range(waves):
            leaving = departures(wave - WAVES_ALIVE) if wave >= WAVES_ALIVE else ()
            await bench.schedule([*leaving, *arrivals(wave)], WAVE_PODS)
            if (wave + 1) % max(1, waves // 10) == 0:
                led, stood = (await usage(leader)).resident_mb, (await usage(standby)).resident_mb
                sizes = f"leader {led:.0f} MB, standby {stood:.0f} MB"
                print(f"{(wave + 1) * WAVE_PODS:>9,} pods: {sizes}", flush=True)
        for table in ("cycles", "snapshots"):
            print(f"{table}: {await size_of(bench, table) / pods:.0f} bytes for each pod")
        [(rows,)] = await execute(bench.db, "SELECT count(*) FROM decisions")
        print(f"decisions: {await size_of(bench, 'decisions') / rows:.0f} bytes for each row")
        await trickle(bench)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pods", type=int, default=1_000_000)
    asyncio.run(main(**vars(parser.parse_args())))
