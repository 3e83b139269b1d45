"""Bringing a database's tables up to date. Alembic is slow to import, so only when needed."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from moorage.log.database import Database
from moorage.log.errors import NewerLog
from moorage.log.schema import REVISION, VERSION_TABLE

_MIGRATION_LOCK = 0x4D6F6F72616765  # "Moorage"


def migrations_folder() -> Path:
    """In a checkout it lies beside service/; a wheel carries it inside the package."""
    package = Path(__file__).parents[1]
    installed = package / "migrations"
    return installed if installed.is_dir() else package.parents[1] / "migrations"


async def current_revision(database: Database) -> str | None:
    """None if Moorage has never used this database."""
    async with database.connect() as connection:
        if not await connection.run_sync(lambda sync: inspect(sync).has_table(VERSION_TABLE)):
            return None
        revision: str | None = await connection.scalar(text(f"SELECT * FROM {VERSION_TABLE}"))
    if revision and revision > REVISION:
        raise NewerLog(
            f"the tables in {database.name} are from a newer release (revision {revision}; this "
            f"one knows {REVISION}); upgrade Moorage"
        )
    return revision


async def migrate(database: Database) -> None:
    if await current_revision(database) == REVISION:
        return
    async with database.transaction() as connection:
        if database.is_postgres:  # several copies may start at once
            await connection.execute(text(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"))
        await connection.run_sync(_upgrade)


def _upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(migrations_folder()).replace("%", "%%"))
    command.upgrade(config, "head")
