"""What a list of CEL selectors says of a slice's devices, and what it costs to ask of them all."""

from collections.abc import Collection, Hashable
from functools import lru_cache, partial
from typing import NamedTuple, Protocol

from moorage.core.model.cel.reads import Reads
from moorage.core.state.claims.slices import Inventory, Slice, positions
from moorage.wire.resource_claims import Device

# In the units of an expression's cost. A pool is allowed ten look-ups for each device besides.
MOST_COST_IN_POOL = 200_000_000
_LOOK_UP, _EVALUATION = 100, 1000
_MOST_PROGRAMS = 256


class _Compiled(Protocol):
    """A `Program`, whose module is not loaded until one is needed."""

    problem: str
    slip: str
    cost: int
    reads: Reads

    def verdict(self, driver: str, device: Device) -> bool | str: ...


class Judged(NamedTuple):
    accepted: int
    failed: int = -1  # the place in the list of a selector that fails on some device
    error: str = ""


class Selectors:
    """Each sees only the devices that those before it have accepted."""

    def __init__(self, expressions: tuple[str, ...]) -> None:
        self.expressions = expressions
        self.programs = list(map(_program_of, expressions))

    def judge(self, listing: Slice) -> Judged:
        return listing.kept(self.expressions, self._judge)

    def _judge(self, listing: Slice) -> Judged:
        driver, devices = listing.spec.driver, listing.spec.devices
        accepted = (1 << len(devices)) - 1
        for place, program in enumerate(self.programs):
            for position in positions(accepted):
                verdict = program.verdict(driver, devices[position])
                if isinstance(verdict, str):
                    return Judged(0, place, verdict)
                if not verdict:
                    accepted ^= 1 << position
        return Judged(accepted)


def are_too_costly(lists: Collection[Selectors], inventory: Inventory) -> bool:
    """It goes by the work that they would take from nothing, so no cache can sway it."""
    devices = inventory.device_count
    look_ups = sum([len(each.programs) for each in lists])
    left = MOST_COST_IN_POOL + (10 - look_ups) * _LOOK_UP * devices
    programs = {
        e: p for each in lists for e, p in zip(each.expressions, each.programs, strict=True)
    }
    if sum([each.cost + _EVALUATION for each in programs.values()]) * devices <= left:
        return False
    for program in programs.values():
        kinds, cost = set[Hashable](), program.cost + _EVALUATION
        kinds_in = partial(_kinds_in, program.reads)
        for listing in inventory.slices.values():
            kinds.update(listing.kept(("kinds", program.reads.key), kinds_in))
            if len(kinds) * cost > left:
                return True
        left -= len(kinds) * cost
    return False


def _kinds_in(reads: Reads, listing: Slice) -> tuple[Hashable, ...]:
    return tuple({reads.kind_of(listing.spec.driver, d): None for d in listing.spec.devices})


@lru_cache(maxsize=_MOST_PROGRAMS)
def _program_of(expression: str) -> _Compiled:
    from moorage.core.model.cel.program import Program  # only a pool with selectors loads CEL

    return Program(expression)
