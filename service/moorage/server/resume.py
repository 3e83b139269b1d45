"""A new leader's first duty: to make the decisions topic and the log agree."""

from moorage.core.cycle import OpenCycle
from moorage.kafka.publisher import Publisher
from moorage.kafka.topics import decisions_topic
from moorage.log.lease import Lease
from moorage.log.loss import AcceptedLosses
from moorage.log.replica import Replica
from moorage.log.store import Log, Published
from moorage.wire.decisions import Decision
from moorage.wire.errors import InvalidEvent

DECISIONS_PER_STEP = 5000


async def find_watermark(
    log: Log, publisher: Publisher, accepted_losses: AcceptedLosses
) -> Published:
    """The last decision in the topic, and the topic's end."""
    topic = decisions_topic(log.pool)
    known = await log.published() or Published(await _first_seq(log) - 1, 0)
    survey = await publisher.survey(known.offset)
    if survey.end < known.offset:
        accepted_losses.require(
            "new-decisions-topic",
            known,
            f"{topic} ends at offset {survey.end} but had reached {known.offset}: it was "
            "recreated or cut short, or --kafka names another cluster",
            to=f"publish there from seq {known.seq + 1} (then have the orchestrator sync)",
        )
    if survey.other_log:
        accepted_losses.require(
            "another-log",
            (survey.other_log, survey.end),
            f"{topic} holds decisions of log {survey.other_log}, and this database has log "
            f"{log.id}: the database was replaced, or --db or --pool is wrong",
            to="publish this log's decisions after those (then have the orchestrator sync)",
        )
    return Published(max(known.seq, survey.last_seq), survey.end)


async def _first_seq(log: Log) -> int:
    """Where a log that was made by `run` or imported, and never served, begins."""
    oldest = await log.oldest()
    return oldest.seq + 1 if oldest and oldest.cycle > 1 else 1


async def log_lost_decisions(
    lease: Lease, replica: Replica, seq: int, accepted_losses: AcceptedLosses
) -> None:
    """Log a `rejected` for each published decision that the log lacks, so no seq is used twice."""
    engine, topic = replica.engine, decisions_topic(lease.log.pool)
    accepted_losses.require(
        "lost-decisions",
        seq,
        f"{topic} is ahead of the database: it holds seq {seq}, and the log ends at {engine.seq}. "
        "The database was restored or has lost commits; a later backup would mend that",
        to="read the input since then again, and number new decisions after the published ones "
        "(then have the orchestrator sync)",
    )
    lost = InvalidEvent("this seq was published, but its decision was lost from the database")
    while engine.seq < seq:
        opened = OpenCycle(engine, engine.time, replica.config_to_log(None))
        for _ in range(min(seq - engine.seq, DECISIONS_PER_STEP)):
            opened.take(lost, topic)
        await lease.append([replica.record(opened.close(0), None, lease.epoch)])


async def publish_backlog(log: Log, publisher: Publisher) -> None:
    """What an earlier leader committed and did not publish, in whole cycles."""
    decisions: list[Decision] = []
    async for row in log.rows(await log.cycle_of(publisher.seq + 1) - 1):
        decisions += row.decisions()
        if len(decisions) >= DECISIONS_PER_STEP:
            await publisher.publish(decisions)
            decisions = []
    await publisher.publish(decisions)
