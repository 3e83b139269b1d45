"""The core's pods a second: with its cache, without it, and beside kube-scheduler.

python -m benchmarks.versus [--trace FOLDER] [--against CHECKOUT] [--no-kernel] [WORKLOAD...]

kube-scheduler is measured if KUBE_BIN names a folder with it, kube-apiserver and etcd.
With --against, the core is compared with that of another checkout instead: see checkouts.py.
"""

import argparse
import os
from pathlib import Path

from benchmarks import checkouts, core_side, kube_side, trace
from benchmarks.workloads import WORKLOADS
from moorage.core import kernel


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"default: {' '.join(WORKLOADS)}")
    parser.add_argument("--trace", type=Path, help="adds openb and openb-used; see trace.py")
    parser.add_argument("--against", type=Path, help="a folder with another commit of Moorage")
    parser.add_argument("--rounds", type=int, default=7, help="pairs of runs for --against")
    parser.add_argument("--no-kernel", action="store_true", help="use NumPy alone")
    options = parser.parse_args()
    known = trace.workloads_with(options.trace)
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"no workload {unknown[0]}; choose from {', '.join(known)}")
    if options.against and not (options.against / "service/moorage").is_dir():
        parser.error(f"{options.against} is no checkout of Moorage")
    if options.no_kernel:
        kernel.switch_off()
    print("with the compiled kernel" if kernel.module else "with NumPy alone")
    # Release 0.1.0 binds no pod that has a resource claim.
    usual = [name for name in known if not (options.against and name == "claims")]
    for name in options.names or usual:
        workload = known[name]()
        if options.against:
            ours, theirs, ratio = checkouts.compare(workload, options.against, options.rounds)
            print(f"{name:16} {ours:7,.0f}/s against {theirs:7,.0f}/s ({ratio:.2f}x)", flush=True)
            continue
        ours, uncached = core_side.rate(workload), core_side.rate(workload, reuse=False)
        line = f"{name:16} {ours:7,.0f}/s; no reuse {uncached:6,.0f}/s ({ours / uncached:.1f}x)"
        if os.environ.get("KUBE_BIN"):
            kube = kube_side.measure(workload)
            line += (
                f"; kube-scheduler's algorithm {kube.algorithm:4.0f}/s "
                f"({ours / kube.algorithm:.0f}x), end to end {kube.end_to_end:4.0f}/s"
            )
        print(line, flush=True)


if __name__ == "__main__":
    main()
