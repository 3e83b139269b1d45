"""Read-only views for metrics: what the pool has and is asked for, and how long pods waited."""

from collections import Counter
from collections.abc import Iterator
from operator import attrgetter

from moorage.core.cycle import Cycle
from moorage.core.engine import Engine
from moorage.core.model.clock import SECOND_US, microseconds
from moorage.core.model.requests import PODS
from moorage.core.views import Amounts, usage_of
from moorage.wire.decisions import Bind


class Capacity:
    """The totals at one moment. It is quick to take, and can be read as the engine goes on.

    A pool resource counts as any other does, with its capacity as what is allocatable.
    """

    def __init__(self, engine: Engine) -> None:
        cluster, usage = engine.machine.cluster, usage_of(engine)
        pool, self._kinds = cluster.ledger.pool, cluster.nodes.kinds
        self.allocatable: Amounts = usage.allocatable | pool.limit
        self.requested: Amounts = usage.requested | {name: pool.taken(name) for name in pool.limit}
        self._waiting = list(map(cluster.pods.__getitem__, cluster.waiting))

    def waiting_requests(self) -> Amounts:
        totals: dict[str, int] = {}
        for template, pods in Counter(map(attrgetter("template"), self._waiting)).items():
            for name, amount in template.requests.amounts.items():
                totals[name] = totals.get(name, 0) + pods * amount
        totals.pop(PODS, None)
        return self._kinds.all_shown(totals)


def waits_ended_by(engine: Engine, cycle: Cycle) -> Iterator[tuple[str, float, int]]:
    """The queue, the seconds waited and the number of the pods that the cycle bound.

    A later cycle may be running meanwhile, since this only looks up records, which never change.
    Ask before the binds are published: until then only a pod that was withdrawn can have gone.
    """
    pods, now_us = engine.machine.cluster.pods, microseconds(cycle.time)
    began = Counter(
        (decision.queue, pod.since_us)
        for decision in cycle.decisions
        if type(decision) is Bind
        and (pod := pods.get(decision.pod))
        and pod.bound_us == now_us  # or it is an earlier bind, sent again after a sync
        and pod.since_us  # or it came before the log had times
    )
    for (queue, since_us), count in began.items():
        yield queue, (now_us - since_us) / SECOND_US, count
