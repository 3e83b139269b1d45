"""The two schedulers behind one interface, so that a test can run on either."""

import msgspec
import pytest

import moorage
from tests.core.plain import PlainScheduler, Unreadable


class RealScheduler:
    """`moorage.Scheduler`, with dicts for decisions."""

    def __init__(self, config=None):
        self.inner = moorage.Scheduler(config)
        self.apply, self.explain = self.inner.apply, self.inner.explain

    def schedule(self):
        return msgspec.json.decode(msgspec.json.encode(self.inner.schedule()))


both_schedulers = pytest.mark.parametrize(
    "make_scheduler", [RealScheduler, PlainScheduler], ids=["real", "plain"]
)


def accepts(scheduler, event):
    try:
        scheduler.apply(event)
    except (Unreadable, moorage.InvalidEvent):
        return False
    return True


def play(scheduler, *events):
    for event in events:
        scheduler.apply(event)
    return scheduler.schedule()


def decide(*events, config=None):
    return play(RealScheduler(config), *events)
