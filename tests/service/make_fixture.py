"""Writes a small log in the present format, for every later release to open.

    python -m tests.service.make_fixture

Run it for a new format only. The fixture of a format that has been released never changes.
"""

import asyncio
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import msgspec

from moorage.core.cycle import OpenCycle
from moorage.log.lease import Lease
from moorage.log.replica import load
from moorage.log.rows import FORMAT, Cursor, Mark
from moorage.log.snapshots import Snapshot
from moorage.log.store import open_log
from moorage.wire.config import parse_config
from tests.service.harness import at, deleted, node, pod, run_events

FIXTURES = Path(__file__).with_name("fixtures")
SNAPSHOT_CYCLE = 3
CURSOR = Cursor("cluster", {0: Mark(18, 17, 12345)})
GANG = {"scheduling.x-k8s.io/pod-group": "pair"}
APART = {
    "podAntiAffinity": {
        "requiredDuringSchedulingIgnoredDuringExecution": [
            {"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": "zone"}
        ]
    }
}
EVENTS = [
    at(1, node("n1", cpu="2", labels={"zone": "a"})),
    node("n2", cpu="2", labels={"zone": "b"}),
    {"kind": "PriorityClass", "metadata": {"name": "high"}, "value": 100},
    {"kind": "PodGroup", "metadata": {"name": "pair"}, "spec": {"minMember": 2}},
    {"kind": "ConfigMap", "metadata": {"name": "ignored"}},
    pod("web-0", "1", {"app": "web"}, affinity=APART),
    pod("web-1", "1", {"app": "web"}, affinity=APART),
    at(2, pod("worker-0", "100m", GANG)),
    pod("worker-1", "100m", GANG),
    pod("too-big", "64"),
    pod("misspelt", "2GB"),
    at(3, pod("urgent", "1500m", priorityClassName="high", nodeSelector={"zone": "a"})),
    at(4, deleted(pod("web-0"))),
    at(5, {"type": "BIND_FAILED", "object": pod("web-1", nodeName="n2")}),
    at(6, {"type": "SYNC_BEGIN", "kinds": ["Service"]}),
    {"type": "SYNC_END"},
]


async def build(db):
    config = parse_config({"preemption": {"budgets": "strict"}})
    await run_events(db, "default", EVENTS, config=config, evict=False)
    async with open_log(db, "default", "write") as log:
        early = await load(log, SNAPSHOT_CYCLE)
        await log.save_snapshot(Snapshot.of(SNAPSHOT_CYCLE, early.engine))
        lease, replica = await Lease.acquire(log), await load(log)
        served = OpenCycle(replica.engine, replica.engine.time).close(10)
        await lease.append([replica.record(served, CURSOR, lease.epoch)])
        await lease.release()
        return [each async for row in log.rows() for each in row.decode().cycle.decisions]


def main():
    with tempfile.TemporaryDirectory() as scratch:
        decisions = asyncio.run(build(f"{scratch}/log.db"))
        with closing(sqlite3.connect(f"{scratch}/log.db")) as connection:
            dump = "".join(f"{statement}\n" for statement in connection.iterdump())
    (FIXTURES / f"format-{FORMAT}.sql").write_text(dump)
    (FIXTURES / f"format-{FORMAT}.jsonl").write_bytes(
        msgspec.json.Encoder().encode_lines(decisions)
    )


if __name__ == "__main__":
    main()
