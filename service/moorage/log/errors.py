"""What can go wrong with a log."""

from moorage.wire.errors import MoorageError


class DatabaseError(MoorageError):
    """The database did not answer, or refused. A write may have taken effect all the same."""


class LostLease(MoorageError):
    """Another process leads the pool now, or the log is no longer where this one left it."""


class NewerLog(MoorageError):
    """Written by a release whose format this one does not know."""


class DamagedLog(MoorageError):
    """A cycle that is missing or is not what was written."""

    def __init__(self, cycle: int, fault: str) -> None:
        super().__init__(f"the log is damaged: cycle {cycle} {fault}")
        self.cycle = cycle


class Pruned(MoorageError):
    """History that the log no longer holds."""


def reason_for(error: BaseException) -> str:
    """Only the first line: the others may quote a row. A timeout has no text."""
    return str(error).partition("\n")[0] or "no answer in time"
