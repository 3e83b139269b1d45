"""What one event costs, in a pool of some size and in one with ten times as much of something.

python -m benchmarks.growth [NAME...]
"""

import gc
import statistics
import sys
import time
from collections.abc import Callable

import moorage
from benchmarks import growth_objects, growth_preemption
from benchmarks.core_side import RUNS
from tests.builders import Object
from tests.core import backlogs, device_backlogs

Case = Callable[[int], tuple[list[Object], list[Object]]]
WAITING, NODES = 200, 1000
MOST_RATIO, MOST_MS = 3, 5


def with_backlog(case: Callable[[int, int], tuple[list[Object], list[Object]]]) -> Case:
    def scaled(factor: int) -> tuple[list[Object], list[Object]]:
        return case(WAITING * factor, NODES)

    scaled.__doc__ = case.__doc__
    return scaled


def with_devices(case: Case) -> Case:
    def scaled(factor: int) -> tuple[list[Object], list[Object]]:
        return case(WAITING * factor)

    scaled.__doc__ = case.__doc__
    return scaled


CASES: dict[str, Case] = {
    **{name: with_backlog(case) for name, case in backlogs.CASES.items()},
    **{name: with_devices(case) for name, case in device_backlogs.CASES.items()},
    **growth_preemption.CASES,
    **growth_objects.CASES,
}


def cost_ms(prepared: list[Object], timed: list[Object]) -> float:
    """The mean processor time of a cycle with one event."""
    scheduler = moorage.Scheduler(backlogs.CONFIG | device_backlogs.CONFIG)
    for event in prepared:
        scheduler.apply(event)
    scheduler.schedule()
    gc.collect()  # or else the first events would pay for the garbage of all that went before
    start = time.process_time()
    for event in timed:
        scheduler.apply(event)
        scheduler.schedule()
    return (time.process_time() - start) * 1000 / len(timed)


def main(names: list[str]) -> None:
    if not CASES.keys() >= set(names):
        sys.exit(f"choose from {', '.join(CASES)}")
    for name in names or CASES:
        small, large = (
            statistics.median(cost_ms(*events) for _ in range(RUNS))
            for events in map(CASES[name], (1, 10))
        )
        missed = "" if large < min(MOST_RATIO * small, MOST_MS) else " MISSED"
        figures = f"{small:.2f} and {large:.2f} ms ({large / small:.1f}x){missed}"
        print(f"{name}: {figures}. {CASES[name].__doc__}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
