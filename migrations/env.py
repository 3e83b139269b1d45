"""Run by `moorage.log.migrate`, inside the transaction that it has opened."""

from alembic import context

from moorage.log.schema import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
