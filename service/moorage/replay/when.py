"""WHEN, as people write it: a seq, a time, or an age."""

import re
from datetime import UTC, datetime, timedelta

from moorage.wire.durations import SECONDS_IN
from moorage.wire.errors import MoorageError
from moorage.wire.fields import quoted

When = int | datetime

_SEQ = re.compile(r"[0-9]{1,18}|[0-9]{1,3}(,[0-9]{3}){1,5}")  # as 7394, or as it is printed
_AGE = re.compile(r"([0-9]{1,30})([smhd])")
# No log has a time beyond these, and arithmetic on one between them cannot overflow.
_EARLIEST, _LATEST = datetime(1900, 1, 1, tzinfo=UTC), datetime(9100, 1, 1, tzinfo=UTC)


def parse_when(text: str | None, name: str) -> When | None:
    """`name` is the flag or field that the text came from. A time without a zone is in UTC."""
    if text is None:
        return None
    text = text.strip()
    if _SEQ.fullmatch(text):
        return int(text.replace(",", ""))
    if past := time_ago(text):
        return past
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise MoorageError(
            f"{name} is {quoted(text)}; write a seq such as 42, a time such as "
            "2026-01-05T09:10:00Z, or an age such as 90m"
        ) from None
    return min(max(time if time.tzinfo else time.replace(tzinfo=UTC), _EARLIEST), _LATEST)


def time_ago(text: str) -> datetime | None:
    """The time that an age such as `90m` stands for; None if the text is no age."""
    if not (age := _AGE.fullmatch(text)):
        return None
    now, seconds = datetime.now(UTC), int(age[1]) * SECONDS_IN[age[2]]
    return now - timedelta(seconds=min(seconds, (now - _EARLIEST).total_seconds()))
