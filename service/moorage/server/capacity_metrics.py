"""The readings of /metrics that are by resource."""

from collections.abc import Iterator
from heapq import nsmallest

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from moorage.core.metric_views import Capacity

# Any pod can name a new resource, and each would be three more series.
MAX_RESOURCES = 100


def in_base_units(resource: str, amount: float) -> float:
    return amount / 1000 if resource == "cpu" else amount


class CapacityMetrics(Collector):
    def __init__(self, pool: str, capacity: Capacity) -> None:
        self._pool, self._capacity = pool, capacity

    def collect(self) -> Iterator[Metric]:
        offered, waiting = self._capacity.allocatable, self._capacity.waiting_requests()
        resources = nsmallest(
            MAX_RESOURCES,
            offered.keys() | waiting.keys(),
            key=lambda name: (name not in ("cpu", "memory"), name not in offered, name),
        )
        for name, meaning, amounts in (
            ("allocatable", "Offered by the nodes, or by a pool resource.", offered),
            ("requested", "Taken of that by pods.", self._capacity.requested),
            ("waiting_requests", "Requested by the pods that wait.", waiting),
        ):
            family = GaugeMetricFamily(f"moorage_{name}", meaning, labels=["pool", "resource"])
            for each in resources:
                family.add_metric([self._pool, each], in_base_units(each, amounts.get(each, 0)))
            yield family
