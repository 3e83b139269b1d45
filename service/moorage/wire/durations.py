"""Lengths of time as people write them: 90s, 10m, 1h30m or 7d."""

import re
from functools import lru_cache

from moorage.wire.fields import field_error, quoted

LONGEST_SECONDS = 2**32 - 1  # as for `activeDeadlineSeconds` in Kubernetes: 136 years
_SECONDS_IN = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
_FORM = re.compile("".join(f"(?:([0-9]{{1,10}}){unit})?" for unit in _SECONDS_IN))


@lru_cache(maxsize=1024)
def seconds(duration: str) -> int:
    form = _FORM.fullmatch(duration)
    if not (duration and form):
        raise ValueError(f"{quoted(duration)} is not a duration; write 90s, 10m, 1h30m or 7d")
    parts = zip(form.groups("0"), _SECONDS_IN.values(), strict=True)
    total = sum(int(count) * length for count, length in parts)
    if total > LONGEST_SECONDS:
        raise ValueError(f"{quoted(duration)} is more than 136 years; write a shorter time")
    return total


def check_duration(field: str, duration: str | None, may_be_zero: bool = False) -> None:
    if duration is None:
        return
    try:
        length = seconds(duration)
    except ValueError as error:
        raise field_error(field, str(error)) from None
    if not (length or may_be_zero):
        raise field_error(field, f"{quoted(duration)} is no time at all; write 1s or more")
