"""One row for each attempt of a pod.

The table has a record of progress of its own. `table_progress` may be at the log's head already,
and a leader of an earlier release goes on moving it while it writes no attempts.
"""

from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, DateTime, Integer, Numeric, Text
from sqlalchemy.dialects.postgresql import JSONB

revision = "0004"
down_revision = "0003"

Json = JSON().with_variant(JSONB(), "postgresql")
Time = DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "attempts",
        Column("pool", Text, primary_key=True),
        Column("arrival_event", BigInteger, primary_key=True),
        Column("pod", Text, nullable=False),
        Column("namespace", Text, nullable=False),
        Column("uid", Text, nullable=False),
        Column("labels", Json, nullable=False),
        Column("queue", Text),
        Column("gang", Text),
        Column("priority", Integer, nullable=False),
        Column("cpu_millis", Numeric, nullable=False),
        Column("memory_bytes", Numeric, nullable=False),
        Column("requests", Json, nullable=False),
        Column("node", Text),
        Column("bind_seq", BigInteger),
        Column("failed_binds", Integer, nullable=False),
        Column("arrived", Time),
        Column("started", Time),
        Column("ended", Time),
        Column("end_event", BigInteger),
        Column("outcome", Text),
        Column("reason", Text),
        Column("victim", Boolean, nullable=False),
        Column("evicted_by", Text),
        Column("evict_seq", BigInteger),
    )
    op.create_index("attempts_by_pod", "attempts", ["pod"])
    op.create_table(
        "attempts_progress",
        Column("pool", Text, primary_key=True),
        Column("cycle", BigInteger, nullable=False),
        Column("seq", BigInteger, nullable=False),
        Column("time", Time),
        Column("checksum", BigInteger, nullable=False),
        Column("writer", Text, nullable=False),
    )
