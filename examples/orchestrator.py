"""A whole orchestrator: it runs commands on this machine when Moorage says so.

    python examples/orchestrator.py "0:sleep 3" "10:echo urgent"

That uses a scheduler in this process. With a server, which keeps a log to ask `moorage explain`:

    moorage serve --kafka localhost:9092 --db example.db --pool example &
    python examples/orchestrator.py --kafka localhost:9092 "0:sleep 3" "10:echo urgent"

Each job takes one cpu, and is submitted once the one before has had an answer. A job that is
preempted is stopped, and starts again from the beginning when there is room.
"""

import argparse
import asyncio
import shlex
import sys
from collections.abc import Awaitable

import moorage
from moorage.client import Attempt, JobFailed, Runner

processes: dict[str, asyncio.subprocess.Process] = {}


async def start(attempt: Attempt) -> Awaitable[int]:
    processes[attempt.uid] = await asyncio.create_subprocess_exec(*attempt.payload)
    print(f"{attempt.job} started", flush=True)
    return ended(attempt)


async def ended(attempt: Attempt) -> int:
    status = await processes[attempt.uid].wait()
    del processes[attempt.uid]
    return status


async def stop(attempt: Attempt) -> None:
    process = processes.get(attempt.uid)
    if process and process.returncode is None:
        process.kill()
        await process.wait()
        print(f"{attempt.job} stopped", flush=True)


async def main(kafka: str | None, pool: str, cpus: int, jobs: list[tuple[int, list[str]]]) -> None:
    async with Runner(kafka or moorage.Scheduler(), pool=pool, start=start, stop=stop) as runner:
        runner.add_node("this-machine", cpu=cpus)
        submitted = []
        for number, (priority, command) in enumerate(jobs, 1):
            submitted.append(
                job := runner.submit(f"job-{number}", command, cpu=1, priority=priority)
            )
            while job.state == "waiting" and not job.reason:
                await asyncio.sleep(0.01)
        for job in submitted:
            try:
                print(f"{job.name} ended with status {await job}")
            except JobFailed as error:
                print(error, file=sys.stderr)


def job(text: str) -> tuple[int, list[str]]:
    priority, command = text.split(":", 1)
    return int(priority), shlex.split(command)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Run commands when Moorage says so.")
    parser.add_argument("jobs", nargs="+", type=job, metavar="PRIORITY:COMMAND")
    parser.add_argument("--kafka", help="without it, the scheduler runs in this process")
    parser.add_argument("--pool", default="example", help="one that nothing else uses")
    parser.add_argument("--cpus", type=int, default=1)
    given = parser.parse_args()
    asyncio.run(main(given.kafka, given.pool, given.cpus, given.jobs))
