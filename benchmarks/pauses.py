"""The leader's longest pauses, and its memory, while pods come and go in a large cluster.

python -m benchmarks.pauses [--minutes MINUTES] [--running PODS] [--against CHECKOUT]

Each second 1,000 pods arrive, and the oldest 1,000 are deleted. Exits with 1 if this checkout's
leader paused for more than 50 ms, or held more than 500 MB.
"""

import argparse
import asyncio
import sys
import time
from pathlib import Path

from benchmarks.paced import PACED_PER_S, WARM_UP_S, pace, warm_up_broker
from benchmarks.service_rig import HERE, NODES, Rig, checkout, deletion, pod, rig, usage
from tests.service.harness import execute

LONGEST_PAUSE_MS = 50
MOST_MB = 500
APPS = 300
# Run in the leader, whichever checkout it is from. A pause is the time by which a timer on its
# event loop is late. The process's CPU time meanwhile tells its own pauses from the machine's.
WATCH = """
import asyncio, logging, time
from moorage.server import service
serve = service.serve
def tick(due, cpu):
    now, cpu_now = time.monotonic(), time.process_time()
    if now - due > 0.01:
        pause = {"due": due, "ms": (now - due) * 1000, "cpu_ms": (cpu_now - cpu) * 1000}
        logging.warning("paused", extra=pause)
    asyncio.get_running_loop().call_later(0.005, tick, now + 0.005, cpu_now)
async def watched(**options):
    tick(time.monotonic(), 0)
    await serve(**options)
service.serve = watched
"""


def peak_mb(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


async def snapshots(bench: Rig) -> int:
    return (await execute(bench.db, "SELECT count(*) FROM snapshots"))[0][0]


async def run(servers: Rig, code: Path, minutes: float, running: int) -> bool:
    """Whether it kept within the limits."""

    def events_of(number: int) -> list[bytes]:
        oldest = f"old{number}" if number < running else f"paced-{number - running}"
        return [deletion("Pod", oldest), pod(f"paced-{number}", f"app{number % APPS}")]

    async with servers.apart(code) as bench, bench.serve(prelude=WATCH) as serve:
        await serve.leading()
        await bench.fill(running, APPS)
        print(f"{code}: {NODES:,} nodes, {running:,} pods, {PACED_PER_S:,} replaced each second")
        snapshots_before, start = await snapshots(bench), time.monotonic() + WARM_UP_S
        pacing = asyncio.create_task(asyncio.to_thread(pace, bench, int(minutes * 60), events_of))
        sizes = []
        while not (await asyncio.wait([pacing], timeout=60))[0]:
            sizes.append(f"{(await usage(serve)).resident_mb:.0f}")
        print(f"  for {minutes:g} minutes: {pacing.result()}")
        peak, taken = peak_mb(serve.process.pid), await snapshots(bench) - snapshots_before
        pauses = [each for each in serve.records if each.get("due", 0) > start]
    pauses.sort(key=lambda each: -each["ms"])
    print(f"  {taken} snapshots; {len(pauses)} pauses over 10 ms, of which the longest:")
    for each in pauses[:5]:
        when_s = each["due"] - start
        print(f"    {each['ms']:.0f} ms, with {each['cpu_ms']:.0f} of CPU, after {when_s:.0f} s")
    print(f"  MB after each minute: {', '.join(sizes)}; at most {peak:.0f}", flush=True)
    return peak <= MOST_MB and all(each["ms"] <= LONGEST_PAUSE_MS for each in pauses)


async def main(minutes: float, running: int, against: Path | None) -> int:
    async with rig(full_jit=True) as servers:
        await warm_up_broker(servers)
        if against:
            await run(servers, against, minutes, running)
        return 0 if await run(servers, HERE, minutes, running) else 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--running", type=int, default=150_000, help="at most 190,000")
    parser.add_argument("--against", type=checkout, help="another checkout, to run first")
    sys.exit(asyncio.run(main(**vars(parser.parse_args()))))
