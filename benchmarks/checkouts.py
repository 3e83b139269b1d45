"""Compares this core's pods a second with those of another checkout, such as a git worktree.

Each core gets a new process for each workload, and both are timed by this checkout's code. They
take turns, in alternating order, so that whatever else the machine does falls on both alike. The
clock is CPU time, and the ratio is the median of the pairs' ratios.
"""

import gc
import os
import pickle
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks import core_side
from benchmarks.workloads import Workload

ROOT = Path(__file__).parents[1]


def compare(workload: Workload, other: Path, rounds: int) -> tuple[float, float, float]:
    """Our median rate, theirs, and the ratio."""
    from moorage.core import kernel  # the other checkout imports this file too, and may have none

    sides = [(ROOT, [] if kernel.module else ["--no-kernel"]), (other.resolve(), [])]
    rates: list[list[float]] = [[], []]
    with ExitStack() as stack:
        children = [stack.enter_context(_start(workload, *side)) for side in sides]
        for number in range(rounds):
            for side in (0, 1) if number % 2 else (1, 0):
                children[side].stdin.write(b"\n")
                children[side].stdin.flush()
                rates[side].append(float(children[side].stdout.readline()))
    ratios = [ours / theirs for ours, theirs in zip(*rates, strict=True)]
    return median(rates[0]), median(rates[1]), median(ratios)


def _start(workload: Workload, checkout: Path, flags: list[str]) -> subprocess.Popen[bytes]:
    child = subprocess.Popen(
        [sys.executable, "-m", __name__, *flags],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": str(checkout / "service")},
    )
    pickle.dump(workload, child.stdin)
    return child


def _run_once_for_each_line() -> None:
    if "--no-kernel" in sys.argv:
        from moorage.core import kernel

        kernel.switch_off()
    workload = pickle.load(sys.stdin.buffer)
    for _ in sys.stdin.buffer:
        gc.collect()
        print(core_side.one_run(workload, clock=time.process_time), flush=True)


if __name__ == "__main__":
    _run_once_for_each_line()
