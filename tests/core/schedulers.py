"""The two schedulers behind one interface, so that a test can run on either."""

import re

import msgspec
import pytest

import moorage
from moorage.wire.events import parse_event
from tests.core.plain import PlainScheduler, Unreadable

FOREIGN = re.compile(r"kai\.scheduler|run\.ai|volcano\.sh|kueue\.x-k8s\.io|scheduling\.k8s\.io/")


class RealScheduler:
    """`moorage.Scheduler`, with dicts for decisions."""

    def __init__(self, config=None):
        self.inner = moorage.Scheduler(config)
        self.apply, self.explain = self.inner.apply, self.inner.explain

    def schedule(self):
        return msgspec.json.decode(msgspec.json.encode(self.inner.schedule()))

    def queues(self):
        return msgspec.to_builtins(self.inner.queues())


class TranslatedScheduler(PlainScheduler):
    """The plain one, which is given other schedulers' objects as the log would hold them."""

    def apply(self, event):
        if FOREIGN.search(str(event)):
            event = parse_event(event)
            if isinstance(event, moorage.InvalidEvent):
                raise event
        super().apply(msgspec.to_builtins(event))


both_schedulers = pytest.mark.parametrize(
    "make_scheduler", [RealScheduler, TranslatedScheduler], ids=["real", "plain"]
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
