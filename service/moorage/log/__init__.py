"""The append-only log of cycles, its snapshots and its lease, on Postgres and SQLite alike."""
