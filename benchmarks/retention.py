"""What `serve --keep` and `status` cost with 5,000 nodes and 150,000 pods. It needs Linux.

python -m benchmarks.retention [--sqlite]
"""

import argparse
import asyncio
import contextlib
import re
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.failover import APPS, PODS
from benchmarks.service_rig import Rig, pod, rig, usage
from tests.cli.commands import moorage
from tests.service.harness import Serve

PRUNINGS = 3
# So that there are spells without pruning to compare with.
SELDOM = "from moorage.server import retention; retention.SHORTEST_WAIT_S = 15"


def child_peak_mb(serve: Serve) -> float:
    """0 while it has no child."""
    pid = serve.process.pid
    with contextlib.suppress(OSError, ValueError):
        [child] = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        [peak_kb] = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{child}/status").read_text())
        return int(peak_kb) * 1024 / 1e6
    return 0


async def prune_under_a_trickle(bench: Rig, serve: Serve) -> None:
    seconds: dict[bool, list[float]] = {False: [], True: []}
    peak_mb, number = 0.0, 0
    while sum(each["message"] == "pruned" for each in serve.records) < PRUNINGS:
        number, child_mb = number + 1, child_peak_mb(serve)
        seconds[child_mb > 0].append(await bench.schedule([pod(f"new{number}")], 1))
        peak_mb = max(peak_mb, child_mb)
        await asyncio.sleep(0.02)
    for is_pruning, each in seconds.items():
        cuts = statistics.quantiles(each, n=100, method="inclusive")
        figures = f"median {cuts[49] * 1000:.0f}, p99 {cuts[98] * 1000:.0f}"
        when = "while pruning" if is_pruning else "otherwise"
        print(f"ms to a bind {when}: {figures}, slowest {max(each) * 1000:.0f}; {len(each)} pods")
    print(f"memory: leader {(await usage(serve)).resident_mb:.0f} MB, child {peak_mb:.0f} MB")
    print("the leader's warnings:", [r["message"] for r in serve.records if r["level"] != "info"])


async def main(sqlite: Path | None) -> None:
    async with rig() as bench:
        bench.db = str(sqlite or bench.db)
        async with bench.serve() as serve:
            await serve.leading()
            await bench.fill(PODS, APPS)
        async with Serve(
            bench.kafka, bench.db, bench.pool, "--keep", "5s", prelude=SELDOM
        ) as serve:
            await serve.leading()
            await prune_under_a_trickle(bench, serve)
            started = time.perf_counter()
            words = "status", "--db", bench.db, "--kafka", bench.kafka
            shown = await asyncio.to_thread(moorage, *words, check=True)
            print(f"status: {time.perf_counter() - started:.1f} s\n{shown.stdout}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sqlite", action="store_true", help="in place of Postgres")
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(Path(folder, "log.db") if parser.parse_args().sqlite else None))
