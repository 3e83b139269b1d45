"""Where a pod stands among the queues, now and when it was evicted."""

from datetime import datetime

import msgspec

from moorage.core.engine import Engine
from moorage.core.standing import Standing, standing_of
from moorage.core.views import queue_views


class Eviction(msgspec.Struct, rename="camel"):
    """The preemption that named the pod as a victim."""

    seq: int
    time: datetime | None
    preemptor: str
    queue: str  # the preemptor's
    reclaimed: bool  # by another queue, which only a borrowing pod can be
    standing: Standing | None  # the victim's, just before


def full_standing(engine: Engine, key: str) -> Standing | None:
    """The core leaves out an entitlement of 0, which is the one that explains most."""
    standing = standing_of(engine, key)
    if standing and (queue := standing.queue):
        counted = {name for each in queue_views(engine) for name in each.entitlement}
        zeros = {name: 0 for name in queue.demand if name in counted}
        queue.entitlement = zeros | queue.entitlement
    return standing
