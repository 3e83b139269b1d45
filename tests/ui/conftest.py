from tests.replay.conftest import demo

__all__ = ["demo"]
