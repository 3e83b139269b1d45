"""The readings of /metrics that are by queue."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from moorage.core.views import Amounts, QueueView
from moorage.server.capacity_metrics import in_base_units
from moorage.server.wait_histogram import WaitHistogram
from moorage.wire.decisions import Bind, Decision, Hold, Preempt

_AMOUNTS = {
    "usage": "Requested by its bound and reserved pods.",
    "entitlement": "Its share of the pool, in each counted resource.",
    "demand": "Its usage, and what its waiting pods request.",
    "guarantee": "What it is entitled to whenever it has the demand.",
    "limit": "The most that it may use.",
}
_COUNTS = {
    "binds": "Binds of its pods that were published here.",
    "holds": "Holds of its pods that were published here.",
    "victims": "Its pods that were named as victims here.",
}


class QueueMetrics(Collector):
    """Only the queues of the last `refresh` have series, so those of a deleted one go."""

    def __init__(self, pool: str) -> None:
        self._pool = pool
        self.queues: list[QueueView] = []
        self._counts: defaultdict[str, Counter[str]] = defaultdict(Counter)  # by queue
        self.waits: defaultdict[str, WaitHistogram] = defaultdict(WaitHistogram)  # by leaf

    def count(self, published: Iterable[Decision]) -> None:
        for decision in published:
            if isinstance(decision, Bind | Hold) and decision.queue:
                self._counts[decision.queue]["binds" if type(decision) is Bind else "holds"] += 1
            elif isinstance(decision, Preempt):
                for victim in decision.victims:
                    if victim.queue:
                        self._counts[victim.queue]["victims"] += 1

    def refresh(self, queues: list[QueueView]) -> None:
        self.queues = queues
        names = {each.queue for each in queues}
        for by_queue in self._counts, self.waits:
            for deleted in by_queue.keys() - names:
                del by_queue[deleted]

    def collect(self) -> Iterator[Metric]:
        """It runs in another thread, so it changes nothing and walks nothing that changes."""
        queues, labels = self.queues, ["pool", "queue"]
        counted = {resource for queue in queues for resource in queue.entitlement}
        for name, meaning in _AMOUNTS.items():
            amounts = GaugeMetricFamily(
                f"moorage_queue_{name}", meaning, labels=[*labels, "resource"]
            )
            for queue in queues:
                for resource, amount in _with_zeros(queue, name, counted).items():
                    value = in_base_units(resource, amount)
                    amounts.add_metric([self._pool, queue.queue, resource], value)
            yield amounts
        waiting = GaugeMetricFamily(
            "moorage_queue_waiting_pods", "Pods that wait in or below it.", labels=labels
        )
        for queue in queues:
            waiting.add_metric([self._pool, queue.queue], queue.waiting)
        yield waiting
        for name, meaning in _COUNTS.items():
            counts = CounterMetricFamily(f"moorage_queue_{name}", meaning, labels=labels)
            for queue in queues:
                own = self._counts.get(queue.queue)
                counts.add_metric([self._pool, queue.queue], own[name] if own else 0)
            yield counts
        yield self._waits_of_leaves(queues, labels)

    def _waits_of_leaves(self, queues: list[QueueView], labels: list[str]) -> Metric:
        """A leaf has zeros before its first bind, or `rate` would miss that one."""
        meaning = "How long its pods had waited when they were bound here."
        waits = HistogramMetricFamily("moorage_queue_wait_seconds", meaning, labels=labels)
        parents, none = {queue.parent for queue in queues}, WaitHistogram()
        for queue in queues:
            if queue.queue not in parents:
                self.waits.get(queue.queue, none).add_to(waits, [self._pool, queue.queue])
        return waits


def _with_zeros(queue: QueueView, name: str, counted: set[str]) -> Amounts:
    """An alert that compares two series is silent while one of them is missing."""
    amounts: Amounts = getattr(queue, name)
    if name in ("guarantee", "limit"):
        return amounts
    resources = [*queue.guarantee, *queue.limit, *queue.demand]
    return {each: 0 for each in resources if name != "entitlement" or each in counted} | amounts
