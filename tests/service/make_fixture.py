"""Writes a small log in the present format, and an export of its end, for later releases.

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
from moorage.log.rows import FORMAT, Cursor, PartitionOffset
from moorage.log.snapshots import Snapshot
from moorage.log.store import open_log
from moorage.wire.config import parse_config
from tests.builders import at, deleted, node, thing, time_of
from tests.claim_builders import claiming, device_class, device_slice, gpus
from tests.replay.logs import Cli
from tests.service.harness import run_events

FIXTURES = Path(__file__).with_name("fixtures")
SNAPSHOT_CYCLE = 4
CURSOR = Cursor("cluster", {0: PartitionOffset(31, 30, 12345)})
GANG = {"scheduling.x-k8s.io/pod-group": "pair"}
APART = {
    "podAntiAffinity": {
        "requiredDuringSchedulingIgnoredDuringExecution": [
            {"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": "zone"}
        ]
    }
}
WEB = {"app": "web"}
DISK = {"accessModes": ["ReadWriteOnce"], "storageClassName": "local"}
CLAIM = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]


def pod(name, cpu="10m", labels=None, **spec):
    """The stored fixtures were made of pods with pod-level requests."""
    return thing("Pod", name, labels, spec={"resources": {"requests": {"cpu": cpu}}} | spec)


# Every kind of object, event and decision. The snapshot, at second 4, meets a reservation, a
# marked victim, a back-off, a settled claim and an open sync.
EVENTS = [
    at(1, node("n1", "2", "256Gi", labels={"zone": "a"})),
    node("n2", "2", "256Gi", labels={"zone": "b"}),
    thing("Namespace", "default"),
    thing("PriorityClass", "high", value=100),
    thing("RuntimeClass", "sandbox", overhead={"podFixed": {"cpu": "10m"}}),
    thing("PodDisruptionBudget", "web", spec={"selector": {"matchLabels": WEB}, "minAvailable": 1}),
    thing("StorageClass", "local", volumeBindingMode="WaitForFirstConsumer"),
    thing(
        "PersistentVolume",
        "disk",
        spec=DISK | {"capacity": {"storage": "1Gi"}},
        status={"phase": "Available"},
    ),
    thing("PersistentVolumeClaim", "data", spec=DISK),
    thing("CSINode", "n1", spec={"drivers": [{"name": "csi", "allocatable": {"count": 4}}]}),
    thing("PodGroup", "pair", spec={"minMember": 2}),
    thing("Service", "web", spec={"selector": WEB}),
    thing("ReplicationController", "web", spec={"selector": WEB}),
    thing("ReplicaSet", "web", spec={"selector": {"matchLabels": WEB}}),
    thing("StatefulSet", "web", spec={"selector": {"matchLabels": WEB}}),
    thing("ConfigMap", "ignored"),
    pod("web-0", "1", WEB, affinity=APART),
    pod("web-1", "1", WEB, affinity=APART),
    at(2, pod("worker-0", "100m", GANG)),
    pod("worker-1", "100m", GANG),
    pod("db", volumes=CLAIM, runtimeClassName="sandbox"),
    pod("too-big", "64"),
    thing("PoolResource", "example.com/licence", spec={"capacity": 1}),
    device_class(),
    device_slice("n2", gpus(1)),
    *claiming("claiming"),
    pod("misspelt", "2GB"),
    at(3, pod("urgent", "1500m", priorityClassName="high", nodeSelector={"zone": "a"})),
    at(4, {"type": "BIND_FAILED", "object": pod("web-1", nodeName="n2")}),
    {"type": "SYNC_BEGIN", "kinds": ["Service"]},
    at(5, {"type": "SYNC_END"}),
    deleted(pod("web-0")),
    at(6, {"type": "MODIFIED", "object": pod("too-big", "65")}),
    {"type": "PREEMPT_FAILED", "object": pod("worker-0")},
    at(7, {"type": "BOOKMARK"}),
    {"type": "SYNC_BEGIN", "id": "abandoned"},
    {"kind": "Pod", "metadata": {"name": "urgent"}, "spec": {"nodeName": "n1"}},
    {"type": "SYNC_ABORT", "id": "abandoned"},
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
        exported = Cli(f"{scratch}/log.db")("export", "-", "--from", time_of(5)).stdout_bytes
    (FIXTURES / f"format-{FORMAT}.export").write_bytes(exported)
    (FIXTURES / f"format-{FORMAT}.sql").write_text(dump)
    (FIXTURES / f"format-{FORMAT}.jsonl").write_bytes(
        msgspec.json.Encoder().encode_lines(decisions)
    )


if __name__ == "__main__":
    main()
