"""How one queue's entitlement to one resource is divided among its children."""

from bisect import bisect_left
from math import gcd

Share = tuple[int, int]  # a numerator and a denominator
NOTHING: Share = (0, 1)
_ORDER_BITS = 256  # more than any two weights have together, so unequal ratios stay unequal


class Fill:
    """Each child gets its want or, if that is less, the *level* times its weight.

    The children are kept in the order in which a rising level meets their wants. A change moves the
    level past a few of them at most.
    """

    def __init__(self) -> None:
        self._in_order: list[tuple[int, int, int, int]] = []  # a ratio, a number, a want, a weight
        self._entries: dict[int, tuple[int, int, int, int]] = {}  # the same, by number
        self._met = self._met_wants = self._unmet_weight = 0
        self.total = 0  # of all the wants

    def __len__(self) -> int:
        """How many children want any."""
        return len(self._entries)

    def set(self, number: int, want: int, weight: int) -> None:
        if old := self._entries.pop(number, None):
            index = bisect_left(self._in_order, old)
            del self._in_order[index]
            self._count(index < self._met, old, -1)
        if want:
            new = self._entries[number] = (want << _ORDER_BITS) // weight, number, want, weight
            index = bisect_left(self._in_order, new)
            self._in_order.insert(index, new)
            self._count(index < self._met, new, 1)

    def level(self, amount: Share) -> Share | None:
        """The greatest that keeps the total within the amount. None if all the wants are met."""
        whole, scale = amount
        if whole >= self.total * scale:
            return None

        def reaches(index: int) -> bool:
            _, _, want, weight = self._in_order[index]
            return want * self._unmet_weight * scale <= (whole - self._met_wants * scale) * weight

        while self._met and not reaches(self._met - 1):
            self._cross(self._in_order[self._met - 1], -1)
        while reaches(self._met):
            self._cross(self._in_order[self._met], 1)
        return lowest_terms(whole - self._met_wants * scale, self._unmet_weight * scale)

    def _count(self, is_met: bool, entry: tuple[int, int, int, int], sign: int) -> None:
        _, _, want, weight = entry
        self.total += sign * want
        if is_met:
            self._met += sign
            self._met_wants += sign * want
        else:
            self._unmet_weight += sign * weight

    def _cross(self, entry: tuple[int, int, int, int], sign: int) -> None:
        self._count(True, entry, sign)
        self._count(False, entry, -sign)


class Division:
    """Two fills: toward the guarantees, by guarantee, and then toward the rest, by weight."""

    def __init__(self, weights: dict[int, int]) -> None:
        self.weights = weights  # by a child's number
        self._first, self._second = Fill(), Fill()
        self.levels: tuple[Share | None, Share | None] = None, None

    @property
    def is_wanted(self) -> bool:
        return bool(self._first or self._second)

    @property
    def rests_on_weights(self) -> bool:
        """Whether the guarantees leave something, and several children want more than that."""
        return self.levels[1] not in (None, NOTHING) and len(self._second) > 1

    def set(self, number: int, want: int, guarantee: int) -> None:
        assured = min(want, guarantee)
        if assured or self._first.total:
            self._first.set(number, assured, guarantee)
        self._second.set(number, want - assured, self.weights[number])

    def divide(self, amount: Share) -> bool:
        """Returns whether the levels have moved."""
        before, first = self.levels, self._first.level(amount)
        left = amount[0] - self._first.total * amount[1], amount[1]
        self.levels = first, self._second.level(left) if first is None else NOTHING
        return self.levels != before

    def share_of(self, number: int, want: int, guarantee: int) -> Share:
        assured, (first, second) = min(want, guarantee), self.levels
        if first is not None:
            offered, scale, most = first[0] * guarantee, first[1], assured
        elif second is not None:
            offered, scale = assured * second[1] + second[0] * self.weights[number], second[1]
            most = want
        else:
            return want, 1
        return (most, 1) if offered >= most * scale else (offered, scale)


def lowest_terms(numerator: int, denominator: int) -> Share:
    common = gcd(numerator, denominator)
    return numerator // common, denominator // common
