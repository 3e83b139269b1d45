"""The statement that commits cycles to Postgres, with its values written out.

It is one statement, so that a leader paused in mid-commit holds no lock against its successor.
SQLAlchemy could write the values too, but takes several times as long over large bodies.
"""

from base64 import b64encode
from collections.abc import Sequence

from moorage.log.rows import Row


def append_statement(pool: str, epoch: int, holder: str, rows: Sequence[Row]) -> str:
    """Inserts nothing unless the lease is held and the rows follow the log's head."""
    columns = Row.__struct_fields__
    arrays = (f"ARRAY[{','.join(literal(getattr(row, name)) for row in rows)}]" for name in columns)
    return f"""
        WITH fence AS (
            UPDATE pools SET head = {rows[-1].cycle}
            WHERE pool = {literal(pool)} AND epoch = {epoch} AND holder = {literal(holder)}
                AND head = {rows[0].cycle - 1}
            RETURNING pool
        )
        INSERT INTO cycles (pool, {", ".join(columns)})
        SELECT * FROM fence, unnest({", ".join(arrays)})
    """


def literal(value: int | str | bytes) -> str:
    if isinstance(value, bytes):
        return f"decode('{b64encode(value).decode()}','base64')"
    if isinstance(value, str):  # E'' means the same whatever standard_conforming_strings is
        return "E'" + value.replace("\\", "\\\\").replace("'", "''") + "'"
    return str(value)
