from tests.replay.conftest import cli, either

__all__ = ["cli", "either"]
