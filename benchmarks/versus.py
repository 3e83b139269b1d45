"""The core's pods a second: with its cache, without it, and beside kube-scheduler.

python -m benchmarks.versus [--trace FOLDER] [WORKLOAD...]

kube-scheduler is measured if KUBE_BIN names a folder with it, kube-apiserver and etcd.
"""

import argparse
import os
from functools import partial
from pathlib import Path

from benchmarks import core_side, kube_side, trace
from benchmarks.workloads import WORKLOADS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"default: {' '.join(WORKLOADS)}")
    parser.add_argument("--trace", type=Path, help="adds the workload openb; see trace.py")
    options = parser.parse_args()
    known = WORKLOADS | ({"openb": partial(trace.workload, options.trace)} if options.trace else {})
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"no workload {unknown[0]}; choose from {', '.join(known)}")
    for name in options.names or known:
        workload = known[name]()
        ours, uncached = core_side.rate(workload), core_side.rate(workload, reuse=False)
        line = f"{name:15} {ours:7,.0f}/s; no reuse {uncached:6,.0f}/s ({ours / uncached:.1f}x)"
        if os.environ.get("KUBE_BIN"):
            kube = kube_side.measure(workload)
            line += (
                f"; kube-scheduler's algorithm {kube.algorithm:4.0f}/s "
                f"({ours / kube.algorithm:.0f}x), end to end {kube.end_to_end:4.0f}/s"
            )
        print(line, flush=True)


if __name__ == "__main__":
    main()
