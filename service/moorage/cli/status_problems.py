"""What `status` calls a problem. Pods that wait are none, nor is a lag that a busy leader has."""

from collections.abc import Iterator
from datetime import datetime

from moorage.replay.status import PoolStatus, Problem
from moorage.replay.wording import clock
from moorage.wire.wording import first_few, length

LAG_S = 10
TABLES_LAG_S = 60
SYNC_S = 60
RESERVATION_S = 300
MOST_NAMED = 10


def problems_of(status: PoolStatus) -> Iterator[Problem]:
    """The gravest come first."""

    def lasts(since: datetime | None, limit_s: int) -> bool:
        return since is not None and (status.time - since).total_seconds() > limit_s

    leader, unread, tables = status.leader, status.unread, status.tables_behind
    is_led = bool(leader and leader.live)
    if leader and not is_led and (leader.served or (unread and unread.events)):
        how = ""
        if leader.holder:
            how = f" (the lease of {leader.holder} ran out at {clock(leader.lease_until)})"
        remedy = "read the last messages of `moorage serve`, and start it"
        yield Problem("no-leader", f"nobody leads, so nothing is scheduled{how}; {remedy}")
    # A pool that was never served has the time of its files, and Kafka that of the clock.
    if unread and leader and leader.served and lasts(unread.since, LAG_S):
        yield Problem("unread", f"input has waited in Kafka for {age(status, unread.since)}")
    if (lag := status.unpublished) and lasts(lag.since, LAG_S):
        what = f"decisions have gone unpublished for {age(status, lag.since)}"
        yield Problem("unpublished", f"{what}; check Kafka, and the leader's messages")
    if (sync := status.sync) and lasts(sync.since, SYNC_S):
        what = f"a sync has been open for {age(status, sync.since)}, and nothing is scheduled in it"
        yield Problem("sync", f"{what}; have its producer send SYNC_END or SYNC_ABORT")
    if names := status.suspect_nodes:
        what = f"pods fail to start on {first_few(names, MOST_NAMED)}"
        yield Problem("suspect-nodes", f"{what}; see `moorage explain --node NAME`")
    if status.backlog and lasts(since := status.backlog.oldest_reservation_since, RESERVATION_S):
        what = f"a pod has waited {age(status, since)} for its victims to leave"
        yield Problem("reservation", f"{what}; check that the orchestrator stops them")
    if tables and leader and lasts(tables.since, TABLES_LAG_S):
        remedy = "see the leader's messages" if is_led else "run `moorage tables`"
        what = f"the SQL tables are {age(status, tables.since)} behind"
        yield Problem("tables", f"{what}; {remedy}")


def age(status: PoolStatus, since: datetime | None) -> str:
    return length(max(0, round((status.time - since).total_seconds())) if since else 0)
