"""What an adapter answers at /readyz and /metrics."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry, Gauge, ProcessCollector, generate_latest


class AdapterHealth:
    def __init__(self, pool: str, is_following: Callable[[], bool]) -> None:
        self._is_following = is_following
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        meaning = "1 while the adapter has synced, and follows its cluster and the decisions."
        synced = Gauge("moorage_adapter_synced", meaning, ["pool"], registry=self._registry)
        synced.labels(pool).set_function(is_following)

    @property
    def is_ready(self) -> bool:
        return self._is_following()

    @property
    def phase(self) -> str:
        return "synced" if self.is_ready else "syncing; see the adapter's messages"

    async def page(self) -> bytes:
        return generate_latest(self._registry)
