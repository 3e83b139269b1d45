"""Sums of amounts by resource, and exact loads that compare quickly."""

from collections.abc import Iterable, Mapping
from math import gcd, inf

from moorage.core.model.requests import Amounts
from moorage.core.pods.pod import Pod

Pairs = tuple[tuple[str, int], ...]


def add(total: Amounts, amounts: Iterable[tuple[str, int]], sign: int = 1) -> None:
    """A resource that comes to 0 is left out, so that equal sums are equal dicts."""
    for name, amount in amounts:
        if now := total.get(name, 0) + sign * amount:
            total[name] = now
        else:
            total.pop(name, None)


def tally(counts: dict[int, int], key: int, sign: int) -> None:
    if count := counts.get(key, 0) + sign:
        counts[key] = count
    else:
        del counts[key]


def add_under(
    totals: dict[int, Amounts], key: int, amounts: Iterable[tuple[str, int]], sign: int
) -> None:
    add(total := totals.setdefault(key, {}), amounts, sign)
    if not total:
        del totals[key]


def requested(pods: Iterable[Pod]) -> Amounts:
    total: Amounts = {}
    for pod in pods:
        add(total, pod.template.requests.amounts.items())
    return total


def fits(wanted: Iterable[tuple[str, int]], left: Mapping[str, int]) -> bool:
    for name, amount in wanted:  # noqa: SIM110  (a generator takes twice as long)
        if amount > left.get(name, 0):
            return False
    return True


class Ratio(tuple[int, int]):
    """A fraction in its lowest terms. Unlike a `Fraction`, it is tested for equality in C."""

    __slots__ = ()

    def __lt__(self, other: tuple[int, ...]) -> bool:
        return self[0] * other[1] < other[0] * self[1]

    def __gt__(self, other: tuple[int, ...]) -> bool:
        return self[0] * other[1] > other[0] * self[1]


# Dividing integers rounds correctly, so the floats never order two loads wrongly, and the exact
# ratios are compared only where the floats are equal. Compare loads with <, > and == alone.
Load = tuple[float, Ratio]
NO_LOAD: Load = (0.0, Ratio((0, 1)))
INFINITE_LOAD: Load = (inf, Ratio((1, 0)))
# Deep in a tree of uneven weights, a load can be more than a float holds, and its entitlement less
# than one holds exactly. All the loads from here up have the same float.
_HUGE_BITS = 900
HUGE = 2.0**_HUGE_BITS


def load_of(numerator: int, denominator: int) -> Load:
    common = gcd(numerator, denominator)
    rounded = numerator / denominator if numerator >> _HUGE_BITS < denominator else HUGE
    return rounded, Ratio((numerator // common, denominator // common))
