"""A pool is one cluster: one log, one leader, one pair of topics."""

import re

from moorage.wire.errors import MoorageError


def check_pool(name: str) -> str:
    # No dots: Kafka takes "a.b" and "a_b" for one topic.
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,200}", name):
        raise MoorageError(f"{name!r} cannot name a pool; use up to 200 letters, digits, - and _")
    return name
