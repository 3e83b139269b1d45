"""Whether some shares fit on some devices together, which is bin packing."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate

from moorage.wire.devices import WHOLE

# Beyond one for each share. Shares for which a search has found no arrangement by then do not fit.
# With many sizes, a search that best fit does not end seldom ends at all.
SPARE_STEPS, FEW_SIZES, SPARE_STEPS_WITH_MANY = 512, 8, 16


def devices_needed(amount: int) -> int:
    return -(-amount // WHOLE)


def fit_together(free: Sequence[int], amounts: Sequence[int]) -> bool:
    """`free` is what each device has left. Each amount is a share, or a number of whole devices."""
    shares = sorted([each for each in amounts if each < WHOLE], reverse=True)
    wholes = (sum(amounts) - sum(shares)) // WHOLE
    if wholes > free.count(WHOLE):
        return False
    if not shares:
        return True
    left = sorted([each for each in free if each >= shares[-1]])
    return _shares_fit(tuple(left[: len(left) - wholes]), tuple(shares))


@lru_cache(maxsize=4096)
def _shares_fit(free: tuple[int, ...], shares: tuple[int, ...]) -> bool:
    """The devices come fullest first and the shares largest first, so best fit is tried first."""
    if sum(shares) > sum(free):
        return False
    counts, as_large = Counter(shares), 0
    for size, count in counts.items():
        as_large += count
        if as_large > sum([each // size for each in free]):
            return False
    if len(counts) == 1:
        return True
    # Devices with as much left are alike, so a state is the sorted amounts and the next share.
    stack, seen = [(free, 0)], set[tuple[tuple[int, ...], int]]()
    most_steps = (
        1 + len(shares) + (SPARE_STEPS if len(counts) <= FEW_SIZES else SPARE_STEPS_WITH_MANY)
    )
    to_come = [*accumulate(reversed(shares))][::-1]
    while stack and len(seen) < most_steps:
        state = left, placed = stack.pop()
        if placed == len(shares):
            return True
        if state in seen or sum(left) < to_come[placed]:
            continue
        seen.add(state)
        share = shares[placed]
        for room in sorted({each for each in left if each >= share}, reverse=True):
            after = list(left)
            after.remove(room)
            if room - share >= shares[-1]:
                after.append(room - share)
            stack.append((tuple(sorted(after)), placed + 1))
    return False
