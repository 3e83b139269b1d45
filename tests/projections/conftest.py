from tests.replay.conftest import cli, either, own_database

__all__ = ["cli", "either", "own_database"]
