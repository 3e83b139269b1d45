"""What a list of CEL selectors says of a slice's devices."""

from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from moorage.core.state.claims.slices import Slice, positions

if TYPE_CHECKING:
    from moorage.core.model.cel.program import Program

_MOST_PROGRAMS = 256
_MOST_KEPT_BY_A_SLICE = 32


class Judged(NamedTuple):
    accepted: int
    failed: int = -1  # the place in the list of a selector that fails on some device
    error: str = ""


def judge(expressions: tuple[str, ...], listing: Slice) -> Judged:
    """Each selector sees only the devices that those before it have accepted."""
    judged: Judged | None = listing.judged.get(expressions)
    if judged is None:
        if len(listing.judged) >= _MOST_KEPT_BY_A_SLICE:
            listing.judged.clear()
        judged = listing.judged[expressions] = _judge(map(program_of, expressions), listing)
    return judged


def _judge(programs: Iterable["Program"], listing: Slice) -> Judged:
    driver, devices = listing.spec.driver, listing.spec.devices
    accepted = (1 << len(devices)) - 1
    for place, program in enumerate(programs):
        for position in positions(accepted):
            verdict = program.verdict(driver, devices[position])
            if isinstance(verdict, str):
                return Judged(0, place, verdict)
            if not verdict:
                accepted ^= 1 << position
    return Judged(accepted)


@lru_cache(maxsize=_MOST_PROGRAMS)
def program_of(expression: str) -> "Program":
    from moorage.core.model.cel.program import Program  # only a pool with selectors loads CEL

    return Program(expression)
