"""The rows of the SQL tables, and the statements that write them.

Rows reach the database as one JSON array a statement. That leaves nearly all of the work to the
database, where it does not compete with the scheduler for Python.
"""

from datetime import datetime
from typing import NamedTuple

import msgspec

from moorage.core.attempt_views import AttemptView
from moorage.core.views import Amounts, NodeView, PodView, QueueView
from moorage.wire.devices import DeviceNumbers
from moorage.wire.rules import Taint

_ROWS = "CAST(CAST(:rows AS text) AS json)"


class NodeRow(msgspec.Struct, gc=False):
    node: str
    labels: dict[str, str]
    taints: tuple[Taint, ...]
    cordoned: bool
    pods: float
    cpu_millis: float
    memory_bytes: float
    requested_cpu_millis: float
    requested_memory_bytes: float
    allocatable: Amounts
    requested: Amounts


class PodRow(msgspec.Struct, gc=False):
    pod: str
    namespace: str
    uid: str
    state: str
    node: str | None
    reserved_node: str | None
    priority: int
    policy: str
    gang: str | None
    labels: dict[str, str]
    cpu_millis: float
    memory_bytes: float
    requests: Amounts
    queued: datetime | None
    bind_seq: int | None
    queue: str | None
    held_node: str | None
    held_until: datetime | None
    devices: DeviceNumbers | None


class QueueRow(msgspec.Struct, gc=False):
    queue: str
    parent: str | None
    weight: int
    waiting: int
    guarantee: Amounts
    limits: Amounts  # `limit` is a reserved word
    demand: Amounts
    entitlement: Amounts
    usage: Amounts
    problem: str | None


class Table(NamedTuple):
    name: str
    columns: tuple[str, ...]  # besides `pool`; the first is the key
    key_type: str = "text"
    merged: tuple[tuple[str, str], ...] = ()  # the columns that do not simply take a new value


NODES = Table("nodes", NodeRow.__struct_fields__)
PODS = Table("pods", PodRow.__struct_fields__)
QUEUES = Table("queues", QueueRow.__struct_fields__)
# A decision is its own row.
DECISIONS = Table(
    "decisions",
    (
        "seq",
        "event",
        "time",
        "type",
        "pod",
        "uid",
        "node",
        "priority",
        "victims",
        "reasons",
        "source",
        "kind",
        "name",
        "message",
        "queue",
        "until",
        "devices",
        "claims",
    ),
    "bigint",
)
_STILL_RUNS = (
    "attempts.node IS NOT NULL AND excluded.node IS NOT NULL "
    "AND attempts.failed_binds = excluded.failed_binds"
)
ATTEMPTS = Table(
    "attempts",
    AttemptView.__struct_fields__,
    "bigint",
    merged=(
        ("arrived", "attempts.arrived"),
        ("started", f"CASE WHEN {_STILL_RUNS} THEN attempts.started ELSE excluded.started END"),
        *(
            (each, f"CASE WHEN excluded.victim THEN coalesce(excluded.{each}, attempts.{each}) END")
            for each in ("evicted_by", "evict_seq")
        ),
    ),
)
PROGRESS = Table("table_progress", ("cycle", "seq", "time", "checksum", "writer"))
ATTEMPTS_PROGRESS = Table("attempts_progress", PROGRESS.columns)


def node_row(node: NodeView) -> NodeRow:
    offered, requested = node.allocatable, node.requested
    return NodeRow(
        node=node.node,
        labels=node.labels,
        taints=node.taints,
        cordoned=node.cordoned,
        pods=requested["pods"],
        cpu_millis=offered.get("cpu", 0),
        memory_bytes=offered.get("memory", 0),
        requested_cpu_millis=requested.get("cpu", 0),
        requested_memory_bytes=requested.get("memory", 0),
        allocatable=offered,
        requested=requested,
    )


def pod_row(pod: PodView) -> PodRow:
    return PodRow(
        pod=pod.pod,
        namespace=pod.pod.partition("/")[0],
        uid=pod.uid,
        state=pod.state,
        node=pod.node or None,
        reserved_node=pod.reserved_node or None,
        priority=pod.priority,
        policy=pod.policy,
        gang=pod.gang or None,
        labels=pod.labels,
        cpu_millis=pod.requests.get("cpu", 0),
        memory_bytes=pod.requests.get("memory", 0),
        requests=pod.requests,
        queued=pod.queued,
        bind_seq=pod.bind_seq or None,
        queue=pod.queue or None,
        held_node=pod.held_node or None,
        held_until=pod.held_until,
        devices=pod.devices,
    )


def queue_row(queue: QueueView) -> QueueRow:
    return QueueRow(
        queue=queue.queue,
        parent=queue.parent,
        weight=queue.weight,
        waiting=queue.waiting,
        guarantee=queue.guarantee,
        limits=queue.limit,
        demand=queue.demand,
        entitlement=queue.entitlement,
        usage=queue.usage,
        problem=queue.problem or None,
    )


def upsert(table: Table, is_postgres: bool, condition: str = "true") -> str:
    """Takes :pool and :rows."""
    columns = ", ".join(table.columns)
    if is_postgres:
        records = f"json_populate_recordset(CAST(NULL AS {table.name}), {_ROWS})"
        rows = f"CAST(:pool AS text), {columns} FROM {records}"
    else:
        values = ", ".join(f"json_extract(value, '$.{each}')" for each in table.columns)
        rows = f":pool, {values} FROM json_each(:rows)"
    key = "pool" if table.columns == PROGRESS.columns else f"pool, {table.columns[0]}"
    new = {each: f"excluded.{each}" for each in table.columns} | dict(table.merged)
    return (
        f"INSERT INTO {table.name} (pool, {columns}) SELECT {rows} WHERE {condition} "
        f"ON CONFLICT ({key}) DO UPDATE SET {', '.join(map(' = '.join, new.items()))}"
    )


def removal(table: Table, is_postgres: bool, condition: str) -> str:
    """Takes :pool, and the keys as :rows."""
    source = f"json_array_elements_text({_ROWS})" if is_postgres else "json_each(:rows)"
    keys = f"SELECT CAST(value AS {table.key_type}) FROM {source}"
    is_named = f"= ANY (ARRAY({keys}))" if is_postgres else f"IN ({keys})"
    return (
        f"DELETE FROM {table.name} "
        f"WHERE pool = :pool AND {table.columns[0]} {is_named} AND {condition}"
    )
