"""Whether the SQL tables keep up with pods that come and go.

python -m benchmarks.tables [--rate PODS] [--seconds SECONDS] [--running PODS]

Each second that many pods arrive, and as many of the oldest are deleted. The lag is the age of the
last cycle in the tables, which is looked at twice a second. Exits with 1 if the binds or the tables
fell behind, or if the tables do not hold every pod in the end.
"""

import argparse
import asyncio
import sys
import time
from pathlib import Path

import asyncpg

from benchmarks.pauses import WATCH, peak_mb
from benchmarks.service_rig import NODES, Rig, deletion, pod, rig, usage
from tests.service.harness import eventually

LONGEST_LAG_S = 15
MOST_GROWTH_S = 3  # of the mean lag, from the middle third of the run to the last
APPS = 300
BOTH = "(SELECT * FROM table_progress UNION ALL SELECT * FROM attempts_progress) AS progress"
LAG = f"SELECT extract(epoch FROM clock_timestamp() - min(time)) FROM {BOTH}"
AT_HEAD = f"SELECT count(*) = 2 FROM {BOTH} WHERE cycle = (SELECT head FROM pools)"
COUNTS = """
    SELECT count(started), count(ended), (SELECT count(*) FROM pods),
        (SELECT count(*) FROM decisions)
    FROM attempts
"""


def offer(bench: Rig, events: list[tuple[bytes, bytes]], rate: int) -> float:
    """Seconds from the first pod to the last bind."""
    sent, bound, started = 0, 0, time.perf_counter()
    while bound < len(events):
        elapsed = time.perf_counter() - started
        if elapsed > len(events) / rate + 60:
            raise TimeoutError(f"{len(events) - bound} binds have not come")
        due = min(len(events), int(elapsed * rate))
        bench.produce(each for pair in events[sent:due] for each in pair)
        sent = due
        bench.topics.producer.poll(0)
        bound += len(bench.consumer.consume(10_000, 0.005))
    return time.perf_counter() - started


async def postgres_cpu_s(connection: asyncpg.Connection) -> float:
    """Of the server and of all its processes, whether or not they have ended."""

    def stat(pid: object) -> list[str]:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()

    server = stat(connection.get_server_pid())[1]
    ticks = sum(map(int, stat(server)[11:15]))
    for (pid,) in await connection.fetch("SELECT pid FROM pg_stat_activity"):
        ticks += sum(map(int, stat(pid)[11:13]))
    return ticks / 100


async def main(rate: int, seconds: int, running: int) -> int:
    def pair(number: int) -> tuple[bytes, bytes]:
        oldest = f"old{number}" if number < running else f"new{number - running}"
        return deletion("Pod", oldest), pod(f"new{number}", f"app{number % APPS}")

    pods, lags = rate * seconds, list[float]()
    events = [*map(pair, range(pods))]
    async with rig() as bench, bench.serve(prelude=WATCH) as serve:
        await serve.leading()
        await bench.fill(running, APPS)
        connection = await asyncpg.connect(bench.db)
        await eventually(lambda: connection.fetchval(AT_HEAD), "the tables", every_s=0.2)
        start = time.monotonic()
        before = (await usage(serve)).cpu_s, await postgres_cpu_s(connection)
        offering = asyncio.create_task(asyncio.to_thread(offer, bench, events, rate))
        while not (await asyncio.wait([offering], timeout=0.5))[0]:
            lags.append(min(float(await connection.fetchval(LAG)), time.monotonic() - start))
        await eventually(lambda: connection.fetchval(AT_HEAD), "the tables", every_s=0.2)
        rest_s = time.monotonic() - start - offering.result()
        after = (await usage(serve)).cpu_s, await postgres_cpu_s(connection)
        counts, peak = tuple(await connection.fetchrow(COUNTS)), peak_mb(serve.process.pid)
        await connection.close()
    pause_ms = max([0, *(each["ms"] for each in serve.records if each.get("due", 0) > start)])
    backfills = sum(each["message"].startswith("filling in") for each in serve.records)
    leader_us, postgres_us = ((b - a) / pods * 1e6 for a, b in zip(before, after, strict=True))
    third = len(lags) // 3
    means = [sum(lags[n * third : (n + 1) * third]) / third for n in range(3)]
    is_whole = counts == (running + pods, pods, running, running + pods)
    print(f"{NODES:,} nodes, {running:,} pods, {rate:,} replaced each second for {seconds} s")
    print(f"  bound {pods / offering.result():,.0f} a second")
    print(f"  lag: at most {max(lags):.1f} s; by thirds", ", ".join(f"{s:.1f}" for s in means))
    print(f"  up to date {rest_s:.1f} s after the last bind; {backfills} backfills")
    print(
        f"  attempts started and ended, pods and decisions: {counts}", "" if is_whole else "WRONG"
    )
    print(
        f"  processor time for each pod: leader {leader_us:.0f} µs, Postgres {postgres_us:.0f} µs"
    )
    print(f"  the leader's longest pause: {pause_ms:.0f} ms; its memory: at most {peak:.0f} MB")
    is_level = max(lags) <= LONGEST_LAG_S and means[2] <= means[1] + MOST_GROWTH_S
    return 0 if is_whole and is_level and offering.result() <= seconds + 2 else 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", type=int, default=5000)
    parser.add_argument("--seconds", type=int, default=45)
    parser.add_argument("--running", type=int, default=50_000, help="at most 190,000")
    sys.exit(asyncio.run(main(**vars(parser.parse_args()))))
