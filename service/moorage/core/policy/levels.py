"""The rule of who outranks whom, and all that it asks about either side."""

from typing import NamedTuple

from moorage.core.columns.rows import Values
from moorage.core.pods.pod import Pod
from moorage.core.state.sharing.amounts import NO_LOAD, Ratio
from moorage.core.state.sharing.ledger import Ledger
from moorage.core.state.sharing.queue import Queue

ANY_LEAF = -1  # in a level that stands for many, whose own leaves make no difference


class QueuedLevel(NamedTuple):
    leaf: int  # its number
    priority: int
    covered: bool
    reclaims: bool  # it is covered, and requests a counted resource


# All that decides whom a unit outranks: for one that is outside, its priority. It keys caches.
Level = int | QueuedLevel


class Standing(NamedTuple):
    """All that decides who outranks a waiting unit, and who goes before it. Or arrays of that."""

    place: Values
    priority: Values
    leaf: Values  # its number
    borrowing: Values  # False for a unit that is outside


class Contender(NamedTuple):
    """A unit that asks which reservations count against it."""

    head: Pod
    place: int
    level: Level
    is_holder: bool  # it has a reservation itself
    on_own_nodes: bool


Turn = tuple[
    int, float, Ratio, int
]  # sorts units in the order of their turns; compare with < alone


def turn_of(ledger: Ledger, leaf: Queue | None, is_borrowing: bool, place: int) -> Turn:
    return (1 + is_borrowing, *ledger.load_of(leaf), place) if leaf else (0, *NO_LOAD, place)


def outranks(level: Level, leaf: Values, priority: Values, borrowing: Values) -> Values:
    if not isinstance(level, QueuedLevel):
        return level > priority
    in_own_leaf = (leaf == level.leaf) & (level.priority > priority) & (borrowing | level.covered)
    return in_own_leaf | ((leaf != level.leaf) & borrowing & level.reclaims)
