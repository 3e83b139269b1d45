"""How long questions about a long log take, each as a whole command.

The log is of 5,000 nodes on which about 50,000 pods come and go, with gangs and preemptions.

python -m benchmarks.questions [--events EVENTS] [--per-cycle EVENTS] [--db DB]

A --db that already holds the log is used as it is; `moorage ui` can show it afterwards.
"""

import argparse
import asyncio
import operator
import os
import random
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import AsyncIterator, Iterator
from datetime import UTC, datetime, timedelta
from itertools import count, islice

from moorage.log.store import open_log
from moorage.server.offline import run_offline
from moorage.wire.events import Input, parse_event
from tests.builders import GROUP_LABEL, ZONE, group, thing

NODES = 5000
PODS_ALIVE = 50_000
JOB_PODS = 20
START = datetime(2026, 1, 5, tzinfo=UTC)


def node(number: int) -> dict:
    room = {"cpu": "16", "memory": "64Gi"} | ({"gpu": "4"} if number % 25 == 0 else {})
    labels = {ZONE: f"zone-{number % 3}"}
    return thing("Node", f"node-{number}", labels, status={"allocatable": room})


def pod(name: str, labels: dict, priority: int = 0, **requests: object) -> dict:
    spec = {"priority": priority, "resources": {"requests": requests}}
    return thing("Pod", name, labels, spec=spec)


def job(number: int, rng: random.Random) -> list[dict]:
    name = f"job-{number}"
    requests = {"cpu": rng.choice(["500m", "1", "2"]), "memory": rng.choice(["1Gi", "2Gi", "6Gi"])}
    if number % 50:
        return [pod(f"{name}-{n}", {"app": name}, **requests) for n in range(JOB_PODS)]
    labels, priority = {GROUP_LABEL: name}, rng.randrange(3)
    members = (pod(f"{name}-{n}", labels, priority, **requests, gpu=1) for n in range(JOB_PODS))
    return [group(JOB_PODS, name), *members]


def history() -> Iterator[dict]:
    rng, alive = random.Random(1), deque()
    lasting = [pod("oldest", {}, 10, cpu="1"), pod("too-big", {}, cpu="20")]
    yield from ({"object": each} for each in [*map(node, range(NODES)), *lasting])
    for number in count():
        alive.append(job(number, rng))
        yield from ({"object": each} for each in alive[-1])
        if len(alive) * JOB_PODS > PODS_ALIVE:
            yield from ({"type": "DELETED", "object": each} for each in alive.popleft())


async def write_log(db: str, events: int, per_cycle: int) -> tuple[int, int]:
    """The last seq and cycle."""

    async def chunks() -> AsyncIterator[list[Input]]:
        for number, event in enumerate(islice(history(), events)):
            second = number // per_cycle * per_cycle / 100
            yield [(parse_event(event | {"time": START + timedelta(seconds=second)}), "")]

    async def ignore(_: object) -> None:
        pass

    async with open_log(db, "default", "create") as log:
        if not await log.head():
            await run_offline(chunks(), ignore, db=db, pool="default")
        head = await log.head()
    return head.seq, head.cycle


def main(events: int, per_cycle: int, db: str) -> None:
    seq, cycles = asyncio.run(write_log(db, events, per_cycle))
    print(f"{events:,} events and {seq:,} decisions in {cycles:,} cycles")
    middle, last_job = events // JOB_PODS // 4, (events - NODES + PODS_ALIVE) // JOB_PODS // 2 - 200
    for about, question in {
        "a recent pod": f"explain job-{last_job}-0",
        "a pod that has run all along": "explain oldest",
        "a pod that has waited all along": "explain too-big",
        "a pod long gone": f"explain job-{middle}-0",
        "a node": "explain --node node-25",
        "the failed binds": "get events --type BIND_FAILED",
        "a node's events": "get events --node node-25",
        "what changed in the second half": f"get diff --from {seq // 2}",
        "the pods half way": f"get pods --at {seq // 2} -o json",
        "the nodes half way": f"get nodes --at {seq // 2}",
        "the last 10,000 decisions again": f"replay --from {max(seq - 10_000, 1)}",
        "the whole log again": "replay",
        "the SQL tables anew": "tables --rebuild",
    }.items():
        before = os.times()
        command = [sys.executable, "-m", "moorage", *question.split(), "--db", db]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        *_, user, system, wall = map(operator.sub, os.times(), before)
        print(f"{wall:5.1f} s ({user + system:4.1f} s of CPU)  {about}: {question}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        parser = argparse.ArgumentParser(description=__doc__)
        parser.add_argument("--events", type=int, default=1_000_000)
        parser.add_argument("--per-cycle", type=int, default=100)
        parser.add_argument("--db", default=f"{folder}/log.db")
        main(**vars(parser.parse_args()))
