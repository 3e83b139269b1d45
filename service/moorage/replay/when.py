"""WHEN, as people write it: a seq, a time, or an age."""

import re
from datetime import UTC, datetime, timedelta

from moorage.wire.errors import MoorageError
from moorage.wire.fields import quoted

When = int | datetime

_AGE = re.compile(r"([0-9]{1,5})([smhd])")
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def parse_when(text: str | None, name: str) -> When | None:
    """`name` is the flag or field that the text came from. A time without a zone is in UTC."""
    if text is None:
        return None
    text = text.strip()
    if re.fullmatch(r"[0-9]{1,18}", text):
        return int(text)
    if age := _AGE.fullmatch(text):
        return datetime.now(UTC) - timedelta(**{_UNITS[age[2]]: int(age[1])})
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise MoorageError(
            f"{name} is {quoted(text)}; write a seq such as 42, a time such as "
            "2026-01-05T09:10:00Z, or an age such as 90m"
        ) from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)
