"""How much each queue has used beyond its guarantee, fading by half-lives.

The definition adds to each total every second. Here a total is brought up to date only when its
rate changes, or when the weights are due.
"""

from collections.abc import Container, Sequence

from moorage.core.model.requests import Amounts
from moorage.core.state.sharing.queue import Queue

PERIOD_S = 5 * 60  # the weights change at its multiples
POOL = ""  # the name under which the capacity is added up
_SCALE = 720_720  # every whole number up to 16 divides it

Totals = dict[str, Amounts]  # by queue


class _Meter:
    __slots__ = ("rate", "second", "total")

    def __init__(self, total: int, second: int) -> None:
        self.total, self.second, self.rate = total, second, 0

    def read(self, second: int, half_life_s: int) -> int:
        """Bring it up to that second."""
        while (halving := (self.second // half_life_s + 1) * half_life_s) <= second:
            before, is_whole = self.total, halving - self.second == half_life_s
            self.total = (self.total + self.rate * (halving - self.second)) // 2
            # Once a whole half-life leaves the total as it was, all the later ones do.
            settled = is_whole and self.total == before
            self.second = second // half_life_s * half_life_s if settled else halving
        self.total += self.rate * (second - self.second)
        self.second = second
        return self.total


class History:
    """It keeps nothing while `half_life_s` is 0."""

    def __init__(self) -> None:
        self.half_life_s, self._weight = 0, 1
        self._meters: dict[str, dict[str, _Meter]] = {}
        self.in_force: Totals = {}  # the totals at the last multiple of the period

    def configure(self, half_life_s: int, weight: int, second: int) -> None:
        if half_life_s:
            self.totals(second)
        else:
            self._meters, self.in_force = {}, {}
        self.half_life_s, self._weight = half_life_s, weight

    def set_rates(self, name: str, rates: Amounts, second: int) -> None:
        meters = self._meters.setdefault(name, {})
        for resource in rates.keys() - meters.keys():
            meters[resource] = _Meter(0, second)
        for resource, meter in list(meters.items()):
            if meter.rate != (rate := rates.get(resource, 0)):
                meter.read(second, self.half_life_s)
                meter.rate = rate
            if not (meter.rate or meter.total):
                del meters[resource]

    def totals(self, second: int) -> Totals:
        found = {}
        for name, meters in self._meters.items():
            read = {each: meter.read(second, self.half_life_s) for each, meter in meters.items()}
            if kept := {resource: total for resource, total in read.items() if total}:
                found[name] = kept
        return found

    def restore(self, totals: Totals, in_force: Totals, second: int) -> None:
        self.in_force = in_force
        self._meters = {
            name: {resource: _Meter(total, second) for resource, total in each.items()}
            for name, each in totals.items()
        }

    def forget(self, name: str) -> None:
        self._meters.pop(name, None)
        self.in_force.pop(name, None)

    def keep_only(self, names: Container[str]) -> None:
        for name in [*self._meters, *self.in_force]:
            if name != POOL and name not in names:
                self.forget(name)

    def weights(self, siblings: Sequence[Queue], resource: str) -> list[int]:
        """For the second fill."""
        pool = self.in_force.get(POOL, {}).get(resource, 0)
        if not pool:
            return [each.weight for each in siblings]
        scaled = self._weight * sum([each.weight for each in siblings])
        weights = []
        for each in siblings:
            used = self.in_force.get(each.name, {}).get(resource, 0)
            # This is s / (s + k·u), with both parts multiplied by the denominators of s and u.
            own = each.weight * pool
            weights.append(each.weight * -(-_SCALE * own // (own + scaled * used)))
        return weights
