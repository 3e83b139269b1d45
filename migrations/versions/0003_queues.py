"""Queues, and the queues, holds and devices of pods and decisions.

Earlier releases had none of these, so the rows that they wrote are right with NULL.
"""

from alembic import op
from sqlalchemy import JSON, Column, DateTime, Integer, Text
from sqlalchemy.dialects.postgresql import JSONB

revision = "0003"
down_revision = "0002"

Json = JSON().with_variant(JSONB(), "postgresql")
Time = DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "queues",
        Column("pool", Text, primary_key=True),
        Column("queue", Text, primary_key=True),
        Column("parent", Text),
        Column("weight", Integer, nullable=False),
        Column("waiting", Integer, nullable=False),
        Column("guarantee", Json, nullable=False),
        Column("limits", Json, nullable=False),
        Column("demand", Json, nullable=False),
        Column("entitlement", Json, nullable=False),
        Column("usage", Json, nullable=False),
        Column("problem", Text),
    )
    op.add_column("pods", Column("queue", Text))
    op.add_column("pods", Column("held_node", Text))
    op.add_column("pods", Column("held_until", Time))
    op.add_column("pods", Column("devices", Json))
    op.add_column("decisions", Column("queue", Text))
    op.add_column("decisions", Column("until", Time))
    op.add_column("decisions", Column("devices", Json))
    op.add_column("decisions", Column("claims", Json))
