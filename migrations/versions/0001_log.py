"""The log, its snapshots and each pool's lease."""

from alembic import op
from sqlalchemy import BigInteger, Column, Integer, LargeBinary, Text

revision = "0001"
down_revision = None

REFUSAL = "the log is append-only; old cycles are dropped with moorage prune"

# A cycle may go only if a later snapshot stands for it, or the leader has cut the log before it.
STILL_NEEDED = """
    OLD.cycle <= (SELECT head FROM pools WHERE pool = OLD.pool)
    AND NOT EXISTS (SELECT 1 FROM snapshots WHERE pool = OLD.pool AND cycle > OLD.cycle)
"""

POSTGRES = [
    # Bodies are compressed already.
    "ALTER TABLE cycles ALTER body SET STORAGE EXTERNAL",
    "ALTER TABLE snapshots ALTER body SET STORAGE EXTERNAL",
    f"""CREATE FUNCTION moorage_guard_log() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            IF TG_OP <> 'DELETE' THEN RAISE EXCEPTION '{REFUSAL}'; END IF;
            IF {STILL_NEEDED} THEN RAISE EXCEPTION '{REFUSAL}'; END IF;
            RETURN OLD;
        END $$""",
    """CREATE TRIGGER cycles_never_change BEFORE UPDATE OR TRUNCATE ON cycles
        FOR EACH STATEMENT EXECUTE FUNCTION moorage_guard_log()""",
    """CREATE TRIGGER cycles_stay_while_needed BEFORE DELETE ON cycles
        FOR EACH ROW EXECUTE FUNCTION moorage_guard_log()""",
]

SQLITE = [
    f"""CREATE TRIGGER cycles_never_change BEFORE UPDATE ON cycles
        BEGIN SELECT RAISE(ABORT, '{REFUSAL}'); END""",
    f"""CREATE TRIGGER cycles_stay_while_needed BEFORE DELETE ON cycles WHEN {STILL_NEEDED}
        BEGIN SELECT RAISE(ABORT, '{REFUSAL}'); END""",
]


def upgrade() -> None:
    op.create_table(
        "pools",
        Column("pool", Text, primary_key=True),
        Column("log_id", Text, nullable=False),
        Column("head", BigInteger, nullable=False),
        Column("epoch", BigInteger, nullable=False),
        Column("holder", Text, nullable=False),
        Column("lease_until_ms", BigInteger, nullable=False),
        Column("published_seq", BigInteger),
        Column("published_offset", BigInteger),
    )
    op.create_table(
        "cycles",
        Column("pool", Text, primary_key=True),
        Column("cycle", BigInteger, primary_key=True),
        Column("time_us", BigInteger, nullable=False),
        Column("position", BigInteger, nullable=False),
        Column("seq", BigInteger, nullable=False),
        Column("epoch", BigInteger, nullable=False),
        Column("format", Integer, nullable=False),
        Column("release", Text, nullable=False),
        Column("checksum", BigInteger, nullable=False),
        Column("body", LargeBinary, nullable=False),
    )
    op.create_table(
        "snapshots",
        Column("pool", Text, primary_key=True),
        Column("cycle", BigInteger, primary_key=True),
        Column("checksum", BigInteger, nullable=False),
        Column("body", LargeBinary, nullable=False),
    )
    statements = POSTGRES if op.get_bind().dialect.name == "postgresql" else SQLITE
    for statement in statements:
        op.execute(statement)
