import time

PATIENCE_S = 90


def until(condition, explain=lambda: ""):
    """The condition's first true value."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"it never happened\n{explain()}"
        time.sleep(0.1)
    return value
