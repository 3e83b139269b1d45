from tests.replay.conftest import demo, with_devices

__all__ = ["demo", "with_devices"]
