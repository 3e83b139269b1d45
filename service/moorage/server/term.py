"""One spell as leader, from taking the lease to the first failure or the signal to stop."""

import asyncio
import logging
from dataclasses import dataclass
from itertools import chain

from moorage.core.cycle import Cycle
from moorage.kafka.brokers import Brokers
from moorage.kafka.publisher import Publisher, SpentProducer, open_publisher
from moorage.kafka.source import EventReader, open_events
from moorage.kafka.topics import Layout, ensure_topics, watch_topics
from moorage.log.lease import Lease
from moorage.log.loss import AcceptedLosses, Loss
from moorage.log.replica import Replica
from moorage.log.store import Published
from moorage.projections.tables import keep_tables
from moorage.runtime.race import race
from moorage.server.config_changes import log_changes
from moorage.server.live import CYCLE_LIMIT_S, LiveSource
from moorage.server.loop import Loop
from moorage.server.metrics import Metrics
from moorage.server.resume import find_watermark, log_lost_decisions, publish_backlog
from moorage.server.rounding import RoundingWarnings
from moorage.server.status import Phase, ProcessStatus
from moorage.server.table_lag import TableLag
from moorage.wire.config import Config
from moorage.wire.decisions import Decision, Rejected, is_set_aside

logger = logging.getLogger(__name__)

NOTE_PUBLISHED_EVERY_S = 1.0


@dataclass(kw_only=True)
class Term:
    lease: Lease
    replica: Replica  # at the log's head
    brokers: Brokers
    config: Config | None
    accepted_losses: AcceptedLosses
    status: ProcessStatus
    metrics: Metrics
    stopping: asyncio.Event

    async def run(self) -> None:
        """Returns only when told to stop, with every decision published."""
        try:
            await self._lead()
        except Loss:
            # To a leader that was paused and replaced, its successor's work looks like a loss.
            await self.lease.renew()
            raise
        finally:
            self.status.phase = Phase.STEPPING_DOWN
            self.metrics.stop_tracking_lag()

    async def _lead(self) -> None:
        log = self.lease.log
        layout = await ensure_topics(self.brokers, log.pool)
        async with (
            open_events(
                self.brokers, log.pool, layout, self.replica.cursor, self.accepted_losses
            ) as reader,
            open_publisher(self.brokers, log.pool, log.id) as publisher,
        ):
            publisher.seq, publisher.offset = await find_watermark(
                log, publisher, self.accepted_losses
            )
            held_until = {}
            if publisher.seq > self.replica.engine.seq:
                await log_lost_decisions(
                    self.lease, self.replica, publisher.seq, self.accepted_losses
                )
                # The input to read again may say where those pods went: hear it all first.
                held_until = await reader.ends()
            await self._note_published(publisher)
            await publish_backlog(log, publisher)
            source = LiveSource(reader, self.stopping, held_until)
            await self._schedule(source, reader, publisher, layout)
            await self._note_published(publisher)

    async def _schedule(
        self, source: LiveSource, reader: EventReader, publisher: Publisher, layout: Layout
    ) -> None:
        config_before = self.replica.engine.config
        rounding, table_lag = RoundingWarnings(), TableLag(self.lease.log)

        async def deliver(cycles: list[Cycle]) -> None:
            if cycles[0].config:
                log_changes(config_before, cycles[0].config)
            decisions = [decision for cycle in cycles for decision in cycle.decisions]
            self.metrics.count_waits(cycles)
            await self._publish(publisher, decisions)
            events = list(chain.from_iterable(each.events for each in cycles))
            self.metrics.count(events, decisions)
            rounding.look_at(self.replica.engine, events)
            for each in filter(is_set_aside, decisions):
                name = each.name if isinstance(each, Rejected) else each.pod
                logger.error("set aside", extra={"object": name, "seq": each.seq})

        def on_cycle(seconds: float) -> None:
            self.metrics.time(seconds)
            publisher.expect(self.replica.engine.seq)

        self.status.phase = Phase.LEADER
        self.metrics.track_lag(reader, publisher, table_lag)
        logger.info("leading", extra={"epoch": self.lease.epoch, "seq": self.replica.engine.seq})
        loop = Loop(
            self.lease,
            self.replica,
            source,
            deliver,
            config=self.config,
            on_cycle=on_cycle,
            cycle_limit_s=CYCLE_LIMIT_S,
            recovering=self.status.recovering,
        )
        await race(
            loop.run(),
            watch_topics(self.brokers, self.lease.log.pool, layout),
            self._keep_noting_published(publisher),
            keep_tables(self.lease.log, self.replica, lambda: loop.in_burst),
            table_lag.follow(),
        )

    async def _publish(self, publisher: Publisher, decisions: list[Decision]) -> None:
        try:
            await publisher.publish(decisions)
        except SpentProducer:
            # If a successor fenced the producer, a new one would fence the successor in turn.
            await self.lease.renew()
            await publisher.restart()
            await publisher.publish(decisions)
            logger.info("replaced the Kafka producer, which had expired or was refused")

    async def _keep_noting_published(self, publisher: Publisher) -> None:
        """The note shortens a successor's search of the topic, and tells pruning what may go."""
        noted = None
        while True:
            await asyncio.sleep(NOTE_PUBLISHED_EVERY_S)
            if publisher.seq != noted:
                noted = publisher.seq
                await self._note_published(publisher)

    async def _note_published(self, publisher: Publisher) -> None:
        await self.lease.note_published(Published(publisher.seq, publisher.offset))
