"""Time as the core keeps it: whole microseconds since 1970. It arrives as data."""

from datetime import UTC, datetime, timedelta

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
SECOND_US = 1_000_000
_MICROSECOND = timedelta(microseconds=1)


def microseconds(time: datetime) -> int:
    return (time - EPOCH) // _MICROSECOND


def time_at(time_us: int) -> datetime:
    return EPOCH + time_us * _MICROSECOND


LATEST_US = microseconds(datetime(9000, 1, 1, tzinfo=UTC))  # no event may be as late
NEVER_US = LATEST_US + 1


def time_text(time: datetime) -> str:
    return time.isoformat().replace("+00:00", "Z")
