"""The log's tables, as the newest migration leaves them."""

from sqlalchemy import BigInteger, Column, Integer, LargeBinary, MetaData, Table, Text

REVISION = "0004"  # the newest file in migrations/versions
VERSION_TABLE = "moorage_version"

metadata = MetaData()

pools = Table(
    "pools",
    metadata,
    Column("pool", Text, primary_key=True),
    Column("log_id", Text, nullable=False),
    Column("head", BigInteger, nullable=False),  # the last cycle
    Column("epoch", BigInteger, nullable=False),
    Column("holder", Text, nullable=False),
    Column("lease_until_ms", BigInteger, nullable=False),  # by the database's clock
    # Known to be in the decisions topic, and where it ends there. NULL if never served.
    Column("published_seq", BigInteger),
    Column("published_offset", BigInteger),
)

cycles = Table(
    "cycles",
    metadata,
    Column("pool", Text, primary_key=True),
    Column("cycle", BigInteger, primary_key=True),
    Column("time_us", BigInteger, nullable=False),
    Column("position", BigInteger, nullable=False),  # of the last input so far
    Column("seq", BigInteger, nullable=False),  # of the last decision so far
    Column("epoch", BigInteger, nullable=False),
    Column("format", Integer, nullable=False),
    Column("release", Text, nullable=False),
    Column("checksum", BigInteger, nullable=False),
    Column("body", LargeBinary, nullable=False),
)

snapshots = Table(
    "snapshots",
    metadata,
    Column("pool", Text, primary_key=True),
    Column("cycle", BigInteger, primary_key=True),  # holds the state after this cycle
    Column("checksum", BigInteger, nullable=False),
    Column("body", LargeBinary, nullable=False),
)
