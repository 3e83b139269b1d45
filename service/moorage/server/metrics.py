"""The readings behind /metrics."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from operator import attrgetter
from typing import get_args

from prometheus_client import (
    CollectorRegistry,
    Histogram,
    Metric,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from moorage.core.cycle import Cycle
from moorage.core.metric_views import Capacity, waits_ended_by
from moorage.core.views import queue_views, stats_of
from moorage.kafka.publisher import Publisher
from moorage.kafka.source import EventReader
from moorage.log.replica import Replica
from moorage.server.capacity_metrics import CapacityMetrics
from moorage.server.queue_metrics import QueueMetrics
from moorage.server.status import ProcessStatus
from moorage.server.table_lag import TableLag
from moorage.server.wait_histogram import WaitHistogram
from moorage.wire.decisions import Decision, is_set_aside
from moorage.wire.events import Event

CYCLE_BUCKETS_S = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
WAIT_FOR_CYCLE_S = 0.5


class Metrics(Collector):
    def __init__(self, pool: str, replica: Replica, status: ProcessStatus) -> None:
        self._replica = replica
        self._seq, self._stats = replica.engine.seq, stats_of(replica.engine)
        self._status = status
        self._pool = pool
        self._lag_sources: tuple[EventReader, Publisher, TableLag] | None = None
        self._published: Counter[type] = Counter()
        self._failures = 0
        self._set_aside = 0
        self._events: Counter[str] = Counter()
        self._waits = WaitHistogram()
        self._by_resource = b""  # as text, since a `Capacity` keeps a dropped state from going
        self._by_queue = QueueMetrics(pool)
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        self._cycle_seconds = Histogram(
            "moorage_cycle_seconds",
            "Time to apply a batch, schedule, and encode the row.",
            ["pool"],
            buckets=CYCLE_BUCKETS_S,
            registry=self._registry,
        ).labels(pool)

    def track_lag(self, reader: EventReader, publisher: Publisher, tables: TableLag) -> None:
        self._lag_sources = (reader, publisher, tables)

    def stop_tracking_lag(self) -> None:
        self._lag_sources = None

    def count_failure(self) -> None:
        self._failures += 1

    def time(self, seconds: float) -> None:
        self._cycle_seconds.observe(seconds)

    def count_waits(self, committed: Iterable[Cycle]) -> None:
        for cycle in committed:
            for queue, seconds, pods in waits_ended_by(self._replica.engine, cycle):
                self._waits.observe(seconds, pods)
                if queue:
                    self._by_queue.waits[queue].observe(seconds, pods)

    def count(self, events: Iterable[Event], published: Sequence[Decision]) -> None:
        self._events.update(map(attrgetter("type"), events))
        self._published.update(map(type, published))
        self._set_aside += sum(map(is_set_aside, published))
        self._by_queue.count(published)

    async def page(self) -> bytes:
        capacity = await self._refresh()
        page = generate_latest(self._registry)
        # Many waiting pods or queues take over 100 ms, for which commits must not wait.
        if capacity:
            by_resource = CapacityMetrics(self._pool, capacity)
            self._by_resource = await asyncio.to_thread(generate_latest, by_resource)
        if self._by_queue.queues:
            page += await asyncio.to_thread(generate_latest, self._by_queue)
        return page + self._by_resource

    async def _refresh(self) -> Capacity | None:
        """The state can be read only between cycles. During a long one, the last readings stay."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(WAIT_FOR_CYCLE_S), self._replica.lock:
                engine = self._replica.engine
                self._seq, self._stats = engine.seq, stats_of(engine)
                self._by_queue.refresh(queue_views(engine))
                return Capacity(engine)
        return None

    def collect(self) -> Iterator[Metric]:
        decisions = CounterMetricFamily(
            "moorage_decisions", "Decisions made and published here.", labels=["pool", "type"]
        )
        for kind in get_args(Decision):
            decisions.add_metric([self._pool, kind.__struct_config__.tag], self._published[kind])
        yield decisions
        waits = HistogramMetricFamily(
            "moorage_wait_seconds",
            "How long pods had waited when they were bound here.",
            labels=["pool"],
        )
        self._waits.add_to(waits, [self._pool])
        yield waits
        for name, meaning, value in self._readings():
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            family = kind(f"moorage_{name}", meaning, labels=["pool"])
            family.add_metric([self._pool], value)
            yield family

    def _readings(self) -> Iterator[tuple[str, str, float]]:
        yield "leader", "1 while this process leads the pool.", self._status.is_leader
        yield "ready", "1 while it leads or stands by, as /readyz says.", self._status.is_ready
        yield "failures_total", "Failures of Kafka, the database or the lease.", self._failures
        yield "seq", "The last decision in this process's state.", self._seq
        yield "set_aside_total", "Objects that the core failed on.", self._set_aside
        yield "failed_binds_total", "BIND_FAILED events taken here.", self._events["BIND_FAILED"]
        yield "aborted_syncs_total", "Syncs aborted or timed out here.", self._events["SYNC_ABORT"]
        if self._lag_sources:
            reader, publisher, tables = self._lag_sources
            yield "input_lag_records", "Offsets of the events topic not read yet.", reader.lag
            yield (
                "publish_lag_decisions",
                "Made and not published.",
                max(0, self._seq - publisher.seq),
            )
            yield "table_lag_seconds", "How far the SQL tables are behind.", tables.seconds
        stats = self._stats
        yield "nodes", "Nodes in the pool.", stats.nodes
        yield "suspect_nodes", "Nodes where pods have lately failed to start.", stats.suspect_nodes
        yield "pods", "Pods that are known.", stats.pods
        yield "waiting_pods", "Pods that wait for a node.", stats.waiting
        yield "oldest_waiting_pod_seconds", "The longest wait, or 0.", _age(stats.oldest_waiting)
        yield (
            "oldest_reservation_seconds",
            "The longest wait for victims, or 0.",
            _age(stats.oldest_reservation),
        )
        yield (
            "open_sync_seconds",
            "How long a sync has been open, or 0.",
            _age(stats.sync_open_since),
        )
        yield "ignored_events_total", "Events of kinds that are not read.", stats.ignored
        yield "cache_reused_total", "Answers brought up to date row by row.", stats.cache_reused
        yield "cache_computed_total", "Answers worked out for every node.", stats.cache_computed


def _age(since: datetime | None) -> float:
    return max(0, (datetime.now(UTC) - since).total_seconds()) if since else 0
