"""Time as the core keeps it: whole microseconds since 1970. It arrives as data."""

from datetime import UTC, datetime, timedelta

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def microseconds(time: datetime) -> int:
    return (time - EPOCH) // _MICROSECOND


def time_at(time_us: int) -> datetime:
    return EPOCH + time_us * _MICROSECOND
