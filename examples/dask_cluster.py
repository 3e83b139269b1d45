"""A Dask cluster whose workers are pods: they wait for room, and give way to urgent jobs.

    pip install distributed
    python examples/dask_cluster.py

That uses a scheduler in this process. With a server, which keeps a log to ask `moorage explain`:

    moorage serve --kafka localhost:9092 --db example.db --pool example &
    python examples/dask_cluster.py --kafka localhost:9092
"""

import argparse
import asyncio
import contextlib
import logging
import os
import sys
from collections.abc import Awaitable

import dask
import distributed
from distributed.deploy.spec import ProcessInterface, SpecCluster

import moorage
from moorage.client import Attempt, JobCancelled, JobFailed, Runner

processes: dict[str, asyncio.subprocess.Process] = {}


async def start(attempt: Attempt) -> Awaitable[None]:
    # In a session of its own the process misses Ctrl-C, which would look like a failure to retry.
    process = await asyncio.create_subprocess_exec(*attempt.payload, start_new_session=True)
    processes[attempt.uid] = process
    return ended(attempt, process)


async def ended(attempt: Attempt, process: asyncio.subprocess.Process) -> None:
    status = await process.wait()
    processes.pop(attempt.uid, None)
    if status:  # The runner replaces a worker that crashed only if this raises.
        raise ChildProcessError(f"{attempt.job} ended with status {status}")


async def stop(attempt: Attempt) -> None:
    if process := processes.pop(attempt.uid, None):
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.wait()


class PodWorker(ProcessInterface):
    """One Dask worker, as one job of the runner."""

    def __init__(self, scheduler: str, name: int, runner: Runner, cpu: int, memory: str) -> None:
        super().__init__()
        # A nanny would run the worker in a second process, which `stop` does not know of.
        command = [sys.executable, "-m", "dask", "worker", scheduler, "--no-nanny"]
        command += [f"--name={name}", f"--nthreads={cpu}", f"--memory-limit={memory}B"]
        command += ["--death-timeout=60"]  # Else it would wait for ever if this program is killed.
        # Even with no dashboard Dask serves HTTP, so that needs an address too.
        command += ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        # Nothing waits for the job to run, since a full pool would then block scaling and closing.
        self.job = runner.submit(f"dask-worker-{name}", command, cpu=cpu, memory=memory)

    async def close(self) -> None:
        self.job.cancel()
        with contextlib.suppress(JobCancelled, JobFailed):
            await self.job
        await super().close()


def dask_cluster(runner: Runner, cpu: int, memory: str) -> SpecCluster:
    # Dask would close a worker that has been away for 15 s, but a preempted one is to come back.
    dask.config.set({"distributed.deploy.lost-worker-timeout": "365 days"})
    local = {"host": "127.0.0.1", "port": 0, "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    return SpecCluster(
        scheduler={"cls": distributed.Scheduler, "options": local},
        worker={"cls": PodWorker, "options": {"runner": runner, "cpu": cpu, "memory": memory}},
        asynchronous=True,  # The runner must be called from its own event loop.
    )


async def settled(cluster: SpecCluster, connected: int, waiting: int) -> str:
    """Wait until Dask has that many workers, and Moorage has said why that many others wait."""
    while True:
        jobs = [worker.job for worker in cluster.workers.values()]
        refused = [job for job in jobs if job.state == "waiting" and job.reason]
        if (len(cluster.scheduler_info["workers"]), len(refused)) == (connected, waiting):
            return f"{connected} connected, {waiting} waiting"
        await asyncio.sleep(0.05)


async def main(kafka: str | None, pool: str) -> None:
    async with (
        Runner(kafka or moorage.Scheduler(), pool=pool, start=start, stop=stop) as runner,
        dask_cluster(runner, cpu=1, memory="1Gi") as cluster,
        distributed.Client(cluster, asynchronous=True) as client,
    ):
        runner.add_node("this-machine", cpu=2, memory="4Gi")
        cluster.scale(3)
        print("3 workers on 2 cpus:", await settled(cluster, connected=2, waiting=1))
        cluster.scale(2)
        print("scaled to 2:", await settled(cluster, connected=2, waiting=0))

        # The victim takes its share of the squares with it, so Dask has to compute those again.
        squares = client.map(lambda number: number**2, range(100))
        await distributed.wait(squares)
        urgent = runner.submit("urgent", ["sleep", "60"], cpu=1, priority=10)
        print("an urgent job came:", await settled(cluster, connected=1, waiting=1))
        urgent.cancel()
        print("the urgent job left:", await settled(cluster, connected=2, waiting=0))
        print("the sum of the squares:", await client.submit(sum, squares))

        cluster.scale(5)
        print("scaled to 5:", await settled(cluster, connected=2, waiting=3))
    print("closed")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Run a Dask cluster whose workers are pods.")
    parser.add_argument("--kafka", help="without it, the scheduler runs in this process")
    parser.add_argument("--pool", default="example", help="one that nothing else uses")
    given = parser.parse_args()
    # Dask's log would bury the demo's lines. The workers take their level from the environment.
    logging.getLogger("distributed").setLevel("ERROR")
    os.environ["DASK_LOGGING__DISTRIBUTED"] = "error"
    asyncio.run(main(given.kafka, given.pool))
