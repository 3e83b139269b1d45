"""A whole orchestrator: it runs commands on this machine when and where Moorage says.

    moorage serve --kafka localhost:9092 --db example.db --pool example &
    python examples/orchestrator.py --kafka localhost:9092 "0:sleep 3" "10:echo urgent"

Each job takes one cpu, and is submitted once the one before has had an answer. A job that is
preempted is stopped, and starts again from the beginning when there is room.
"""

import argparse
import asyncio
import contextlib
import shlex
import uuid
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from moorage.client import Bind, Client, Decision, Preempt, Rejected

GRACE_SECONDS = 5


@dataclass
class Job:
    priority: int
    command: list[str]
    answered: asyncio.Event = field(default_factory=asyncio.Event)
    # Decisions name the uid of an attempt, so a late one cannot touch the next attempt.
    uid: str = ""
    bind: asyncio.Queue[Bind] = field(default_factory=asyncio.Queue)
    stop: asyncio.Event = field(default_factory=asyncio.Event)


async def run_job(client: Client, pod: str, job: Job) -> None:
    """Submit the job and run it, again and again until an attempt is left to end by itself."""
    while True:
        job.uid, job.bind, job.stop = str(uuid.uuid4()), asyncio.Queue(), asyncio.Event()
        await client.submit_pod(pod, uid=job.uid, cpu=1, priority=job.priority)
        process = await start(client, job)
        print(f"{pod} started", flush=True)
        ends = [asyncio.create_task(process.wait()), asyncio.create_task(job.stop.wait())]
        try:
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        finally:
            preempted = process.returncode is None
            ends[1].cancel()
            await terminate(process)
        print(f"{pod} {'preempted' if preempted else 'ended'}: {process.returncode}", flush=True)
        # Only now is the room free.
        await client.delete_pod(pod, uid=job.uid)
        if not preempted:
            return


async def start(client: Client, job: Job) -> asyncio.subprocess.Process:
    while True:
        bind = await job.bind.get()
        try:
            return await asyncio.create_subprocess_exec(*job.command)
        except OSError as error:
            print(f"{bind.pod} could not start: {error}", flush=True)
            await client.bind_failed(
                bind.pod, node=bind.node, uid=bind.uid, seq=bind.seq, reason=str(error)
            )


async def terminate(process: asyncio.subprocess.Process) -> None:
    for send_signal in (process.terminate, process.kill):
        with contextlib.suppress(ProcessLookupError, TimeoutError):
            send_signal()
            await asyncio.wait_for(process.wait(), GRACE_SECONDS)


async def follow(decisions: AsyncIterator[Decision], jobs: dict[str, Job]) -> None:
    async for decision in decisions:
        if isinstance(decision, Rejected):
            raise RuntimeError(f"{decision.name} was rejected: {decision.message}")
        job = jobs.get(decision.pod)
        if job is None or job.uid != decision.uid:
            continue
        job.answered.set()
        if isinstance(decision, Bind):
            job.bind.put_nowait(decision)
        elif isinstance(decision, Preempt):
            for victim in decision.victims:
                if victim.pod in jobs and jobs[victim.pod].uid == victim.uid:
                    jobs[victim.pod].stop.set()


async def main(kafka: str, pool: str, cpus: int, jobs: dict[str, Job]) -> None:
    async with Client(kafka, pool=pool) as client, client.decisions() as decisions:
        # List all that exists, which is one idle node: whatever an earlier run left is forgotten.
        async with client.sync():
            await client.add_node("this-machine", cpu=cpus)
        async with asyncio.TaskGroup() as tasks:
            following = tasks.create_task(follow(decisions, jobs))
            running = []
            for pod, job in jobs.items():
                running.append(tasks.create_task(run_job(client, pod, job)))
                await job.answered.wait()
            await asyncio.wait(running)
            following.cancel()


def job(text: str) -> Job:
    priority, command = text.split(":", 1)
    return Job(int(priority), shlex.split(command))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Run commands when Moorage says so.")
    parser.add_argument("jobs", nargs="+", type=job, metavar="PRIORITY:COMMAND")
    parser.add_argument("--kafka", required=True)
    parser.add_argument("--pool", default="example", help="one that nothing else uses")
    parser.add_argument("--cpus", type=int, default=1)
    given = parser.parse_args()
    named = {f"default/job-{number}": each for number, each in enumerate(given.jobs, 1)}
    asyncio.run(main(given.kafka, given.pool, given.cpus, named))
