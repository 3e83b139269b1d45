"""What is left on each numbered device, on one node and on all of them.

A pod that is bound has its devices. One that a transaction has put on the node, for a reservation,
a hold or a gang, has none yet. Such *unnumbered* pods fit if any arrangement of them does.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import count, islice

import numpy as np

from moorage.core.columns.rows import Array, Column
from moorage.core.model.packing import devices_needed
from moorage.wire.devices import MAX_DEVICES, WHOLE


class Devices:
    """The pods' use of one numbered resource on one node."""

    __slots__ = ("loads", "unnumbered")

    def __init__(self) -> None:
        self.loads: dict[int, int] = {}  # by number. Reported pods may overfill one, or invent one.
        self.unnumbered: dict[str, int] = {}  # by pod

    def add(self, key: str, amount: int, numbers: Iterable[int] | None, sign: int) -> None:
        if numbers is not None:
            for number in numbers:
                if load := self.loads.pop(number, 0) + sign * min(amount, WHOLE):
                    self.loads[number] = load
        elif sign > 0:
            self.unnumbered[key] = amount
        else:
            del self.unnumbered[key]

    def free(self, offered: int) -> list[int]:
        """By number, beside the pods that have their devices."""
        free = [WHOLE] * offered
        for number, load in self.loads.items():
            if number < offered:
                free[number] = max(WHOLE - load, 0)
        return free


def numbers_needed(amount: int) -> int:
    """A reported pod may ask for any amount, but gets no more numbers than a node can have."""
    return min(devices_needed(amount), MAX_DEVICES)


def usual_numbers(loads: Mapping[int, int], offered: int, amount: int) -> list[int]:
    """The lowest that are wholly free, or for a share the fullest that it fits.

    A pod that does not fit gets numbers that the node lacks, and so spoils none that it has.
    """
    unused = (number for number in count() if number not in loads)
    if amount >= WHOLE:
        return list(islice(unused, numbers_needed(amount)))
    fitting = [number for number, load in loads.items() if load + amount <= WHOLE]
    return [min([*fitting, next(unused)], key=lambda n: (n >= offered, -loads.get(n, 0), n))]


class DeviceTable:
    """One numbered resource on all the nodes."""

    def __init__(self, size: int) -> None:
        self._free = np.zeros((size, 1), np.int16)
        self._unwritten: dict[int, tuple[int, Devices]] = {}  # the rows that `free` has yet to do
        # These two are exact, except in the rows of `undecided`.
        self.wholly_free = Column(np.zeros(size, np.int64), follows_pods=True)
        self.largest_share = Column(np.zeros(size, np.int64), follows_pods=True)
        # For each row with unnumbered shares: the arguments of `fit_together`.
        self.undecided: dict[int, tuple[Sequence[int], Collection[int]]] = {}

    @property
    def free(self) -> Array:
        """By row and number, with 0 for a device that the node lacks.

        The unnumbered pods, the largest first, are taken to have their `usual_numbers`.
        """
        while self._unwritten:
            row, (offered, devices) = self._unwritten.popitem()
            trial = Devices()
            trial.loads = devices.loads.copy()
            for amount in sorted(devices.unnumbered.values(), reverse=True):
                trial.add("", amount, usual_numbers(trial.loads, offered, amount), 1)
            self._write(row, trial.free(offered))
        return self._free

    def set_row(self, row: int, offered: int, devices: Devices | None) -> None:
        if offered > (width := self._free.shape[1]):
            self._free = np.pad(self._free, ((0, 0), (0, offered - width)))
        free = devices.free(offered) if devices else [WHOLE] * offered
        wholes, share = free.count(WHOLE), max(free, default=0)
        self.undecided.pop(row, None)
        if devices and (amounts := devices.unnumbered.values()):
            self._unwritten[row] = offered, devices
            if any(each < WHOLE for each in amounts):
                self.undecided[row] = free, amounts
            elif (wholes := wholes - sum(amounts) // WHOLE) <= 0:
                share = max([each for each in free if each < WHOLE and not wholes], default=0)
        else:
            self._unwritten.pop(row, None)
            self._write(row, free)
        self.wholly_free.cells[row], self.largest_share.cells[row] = wholes, share

    def _write(self, row: int, free: list[int]) -> None:
        self._free[row] = free + [0] * (self._free.shape[1] - len(free))
