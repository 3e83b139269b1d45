"""Whether the compiled kernel is used. Without it NumPy makes the same decisions, more slowly."""

from importlib import import_module
from types import ModuleType
from typing import Any, Protocol

try:
    module: ModuleType | None = import_module("moorage.core._kernel")
except ImportError:  # it was installed with no C compiler, or without Python's headers
    module = None


class Record(Protocol):
    """Recorded arithmetic. A total is a uint16, and is 0 for a row that is not feasible."""

    nbytes: int

    def refresh(self, totals: Any, rows: Any, parameters: tuple[int, ...], /) -> int:
        """Write the answers for these rows, or for all if None, into `totals`.

        Returns the first row with the highest total, or -1 if none is feasible.
        """

    def best_under(self, ceilings: Any, parameters: tuple[int, ...], /) -> int:
        """The row that `refresh` would return, given that no row's answer is above its ceiling."""

    def choose(self, totals: Any, cells: Any, exceptions: list[int], /) -> int:
        """The first feasible row whose total plus its answer is highest, or -1.

        With `cells`, only the best row of each and the `exceptions` are asked: see `Contenders`.
        """


def switch_off() -> None:
    """For the whole process. Call it before anything is scheduled."""
    global module
    module = None
