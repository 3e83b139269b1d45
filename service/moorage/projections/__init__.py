"""The SQL tables that follow the log, for people to query."""
