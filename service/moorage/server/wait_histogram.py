"""A histogram of waits. prometheus_client's takes one value at a time, and a lock for each."""

from bisect import bisect_left
from itertools import accumulate

from prometheus_client.core import HistogramMetricFamily
from prometheus_client.utils import floatToGoString

# The first is for pods that were bound in the cycle that took them, as most are.
BUCKETS_S = (0, 1, 10, 60, 300, 900, 3600, 4 * 3600, 24 * 3600, float("inf"))
_BOUNDS: list[str] = list(map(floatToGoString, BUCKETS_S))


class WaitHistogram:
    def __init__(self) -> None:
        self._pods = [0] * len(BUCKETS_S)
        self._total_s = 0.0

    def observe(self, seconds: float, pods: int) -> None:
        self._pods[bisect_left(BUCKETS_S, seconds)] += pods
        self._total_s += seconds * pods

    def add_to(self, family: HistogramMetricFamily, labels: list[str]) -> None:
        buckets = list(zip(_BOUNDS, accumulate(self._pods), strict=True))
        family.add_metric(labels, buckets, self._total_s)
