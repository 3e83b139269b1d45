"""Where a pod stands among the queues, now and when it was evicted."""

from datetime import datetime
from itertools import islice

import msgspec

from moorage.core.engine import Engine
from moorage.core.standing import Standing, standing_of
from moorage.core.views import queue_views
from moorage.replay.pitfalls import pitfalls

_MOST_WARNINGS = 5


class FullStanding(Standing):
    hold_is_due: bool = False  # `hold_from` has come
    warnings: tuple[str, ...] = ()  # about its queue, those above it, and what is counted


class Eviction(msgspec.Struct, rename="camel"):
    """The preemption that named the pod as a victim."""

    seq: int
    time: datetime | None
    preemptor: str
    preemptor_uid: str
    queue: str  # the preemptor's
    reclaimed: bool  # by another queue, which only a borrowing pod can be
    standing: FullStanding | None  # the victim's, just before


def full_standing(engine: Engine, key: str) -> FullStanding | None:
    if not (found := standing_of(engine, key)):
        return None
    standing = FullStanding(**msgspec.structs.asdict(found))
    standing.hold_is_due = bool(found.hold_from and found.hold_from <= engine.time)
    if queue := standing.queue:
        # The core leaves out an entitlement of 0, which is the one that explains most.
        queues = {each.queue: each for each in queue_views(engine)}
        counted = {name for each in queues.values() for name in each.entitlement}
        zeros = {name: 0 for name in queue.demand if name in counted}
        queue.entitlement = zeros | queue.entitlement
        chain = [queue.queue]
        while parent := queues[chain[-1]].parent:
            chain.append(parent)
        texts = (each.text for each in pitfalls(engine) if each.is_counted or each.queue in chain)
        standing.warnings = tuple(islice(texts, _MOST_WARNINGS))
    return standing
