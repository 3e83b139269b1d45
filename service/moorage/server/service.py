"""`moorage serve`: follow the log as a standby, and lead whenever the lease is free.

There is one way to recover. Any failure of Kafka or the database ends the term and gives up the
lease, and the process is a standby again, whose state is checked against the log.
"""

import asyncio
import contextlib
import logging
import signal
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from moorage.kafka.brokers import Brokers, KafkaUnavailable
from moorage.kafka.topics import ensure_topics
from moorage.log.errors import DamagedLog, DatabaseError, LostLease, Pruned
from moorage.log.lease import Lease, status_of
from moorage.log.loss import AcceptedLosses
from moorage.log.replica import Replica, nearest_snapshot
from moorage.log.rows import RELEASE
from moorage.log.store import Log, open_log
from moorage.runtime.garbage import collect_in_small_steps
from moorage.runtime.race import race
from moorage.server.http import listen
from moorage.server.metrics import Metrics
from moorage.server.retention import keep_pruning
from moorage.server.status import Phase, ProcessStatus
from moorage.server.term import Term
from moorage.wire.config import Config

logger = logging.getLogger(__name__)

POLL_S = 0.1
RETRY_S = 0.5  # longer than a poll, so that a healthy standby gets the lease first
DRAIN_S = 10


class _Stopped(Exception):
    """Asked to stop, with nothing to drain or no more time to do it."""


@dataclass(kw_only=True)
class Service:
    log: Log
    brokers: Brokers
    config: Config | None  # None keeps the one in the log
    accepted_losses: AcceptedLosses
    status: ProcessStatus
    metrics: Metrics
    stopping: asyncio.Event
    replica: Replica
    keep: timedelta | None = None  # None deletes nothing

    async def run(self) -> None:
        while not self.stopping.is_set():
            try:
                await self._serve_a_term()
            except (DatabaseError, KafkaUnavailable, LostLease, Pruned) as error:
                self.status.phase = Phase.FAILING
                self.metrics.count_failure()
                logger.warning("will try again: %s", error)
                await asyncio.sleep(RETRY_S)

    async def _serve_a_term(self) -> None:
        try:
            lease = await self._stand_by()
            pruning = [keep_pruning(self.log, self.keep)] if self.keep else []
            try:
                await race(self._lead(lease), lease.keep(), *pruning)
            finally:
                await lease.release()
        except DamagedLog as damage:
            await self._cut_log(damage)

    async def _stand_by(self) -> Lease:
        await self._follow()
        announced = None
        while True:
            head, leader = await status_of(self.log)
            if head != self.replica.cycle:
                await self._follow()
            if not leader and (lease := await Lease.acquire(self.log)):
                return lease
            if leader and leader != announced:
                announced = leader
                self.status.phase = Phase.STANDBY
                logger.info("standing by", extra={"leader": leader, "seq": self.replica.engine.seq})
            await asyncio.sleep(POLL_S)

    async def _lead(self, lease: Lease) -> None:
        await self._follow()  # only now is the head sure to stay where it is
        await Term(
            lease=lease,
            replica=self.replica,
            brokers=self.brokers,
            config=self.config,
            accepted_losses=self.accepted_losses,
            status=self.status,
            metrics=self.metrics,
            stopping=self.stopping,
        ).run()

    async def _follow(self) -> None:
        head, _ = await status_of(self.log)
        if not await self.replica.is_part_of(self.log):
            self.replica.free()
            self.replica.become(await nearest_snapshot(self.log, head))
        self.replica.keep_journal()
        await self.replica.catch_up(self.log, head)

    async def _cut_log(self, damage: DamagedLog) -> None:
        oldest = await self.log.oldest()
        cycle = damage.cycle if oldest and oldest.cycle < damage.cycle else 1
        self.accepted_losses.require(
            "damaged-log",
            damage.cycle,
            f"{damage}. Restoring the database from a backup would mend that",
            to=f"delete cycle {cycle} and all after it (export or back up the database first)",
        )
        self.replica.free()
        if not (lease := await Lease.acquire(self.log)):
            raise LostLease("the log can be cut only while nobody leads; stop the other copies")
        try:
            await lease.discard_from(cycle)
        finally:
            await lease.release()


async def serve(
    *,
    kafka: str,
    db: str,
    pool: str,
    config: Config | None,
    http: str,
    accepted: Sequence[str],
    keep: timedelta | None = None,
) -> None:
    """Until SIGTERM or SIGINT. A server that cannot be reached at the start is an error."""
    replica, status = Replica(), ProcessStatus()
    brokers, metrics, stopping = Brokers(kafka), Metrics(pool, replica, status), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)

    async def start_and_run() -> None:
        async with open_log(db, pool, "create") as log:
            await ensure_topics(brokers, pool)
            async with listen(http, status, metrics) as address:
                logger.info("started", extra={"release": RELEASE, "log": log.id, "http": address})
                await Service(
                    log=log,
                    brokers=brokers,
                    config=config,
                    accepted_losses=AcceptedLosses(log.id, accepted),
                    status=status,
                    metrics=metrics,
                    stopping=stopping,
                    replica=replica,
                    keep=keep,
                ).run()

    async def stop_in_time() -> None:
        await stopping.wait()
        if status.is_leader:
            await asyncio.sleep(DRAIN_S)
            logger.warning("could not drain; the next leader will publish what was committed")
        raise _Stopped

    with contextlib.suppress(_Stopped):
        await race(start_and_run(), stop_in_time(), collect_in_small_steps())
    logger.info("stopped")
