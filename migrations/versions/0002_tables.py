"""The tables that follow the log, for people to query."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, DateTime, Integer, Numeric, Text
from sqlalchemy.dialects.postgresql import JSONB

revision = "0002"
down_revision = "0001"

Json = JSON().with_variant(JSONB(), "postgresql")
Time = DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "nodes",
        Column("pool", Text, primary_key=True),
        Column("node", Text, primary_key=True),
        Column("labels", Json, nullable=False),
        Column("taints", Json, nullable=False),
        Column("cordoned", Boolean, nullable=False),
        Column("pods", Integer, nullable=False),
        Column("cpu_millis", Numeric, nullable=False),
        Column("memory_bytes", Numeric, nullable=False),
        Column("requested_cpu_millis", Numeric, nullable=False),
        Column("requested_memory_bytes", Numeric, nullable=False),
        Column("allocatable", Json, nullable=False),
        Column("requested", Json, nullable=False),
    )
    op.create_table(
        "pods",
        Column("pool", Text, primary_key=True),
        Column("pod", Text, primary_key=True),
        Column("namespace", Text, nullable=False),
        Column("uid", Text, nullable=False),
        Column("state", Text, nullable=False),
        Column("node", Text),
        Column("reserved_node", Text),
        Column("priority", Integer, nullable=False),
        Column("policy", Text, nullable=False),
        Column("gang", Text),
        Column("labels", Json, nullable=False),
        Column("cpu_millis", Numeric, nullable=False),
        Column("memory_bytes", Numeric, nullable=False),
        Column("requests", Json, nullable=False),
        Column("queued", Time),
        Column("bind_seq", BigInteger),
    )
    op.create_table(
        "decisions",
        Column("pool", Text, primary_key=True),
        Column("seq", BigInteger, primary_key=True),
        Column("event", BigInteger, nullable=False),
        Column("time", Time, nullable=False),
        Column("type", Text, nullable=False),
        Column("pod", Text),
        Column("uid", Text),
        Column("node", Text),
        Column("priority", Integer),
        Column("victims", Json),
        Column("reasons", Json),
        Column("source", Text),
        Column("kind", Text),
        Column("name", Text),
        Column("message", Text),
    )
    op.create_table(
        "table_progress",
        Column("pool", Text, primary_key=True),
        Column("cycle", BigInteger, nullable=False),
        Column("seq", BigInteger, nullable=False),
        Column("time", Time),
        Column("checksum", BigInteger, nullable=False),
        Column("writer", Text, nullable=False),
    )
    op.create_index("decisions_by_pod", "decisions", ["pod"])
    if op.get_bind().dialect.name == "postgresql":  # SQLite can index only one label at a time
        op.create_index("nodes_by_label", "nodes", ["labels"], postgresql_using="gin")
        op.create_index("pods_by_label", "pods", ["labels"], postgresql_using="gin")
