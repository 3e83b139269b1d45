"""Runs the jobs of a JSON file on workers. If it is killed, run it again, and it goes on.

moorage serve --kafka localhost:9092 --db example.db --pool example --config config.yaml &
python worker.py a.sock 4 2 & python worker.py b.sock 4 &
python runner.py localhost:9092 example jobs.json a.sock b.sock

A job whose result a worker still has is not run again, so restart the workers for a fresh run.
"""

import asyncio
import json
import sys
from pathlib import Path

from worker import call, heartbeats

from moorage.client import Runner

GPU = "nvidia.com/gpu"


async def start(attempt):
    # It is set even if it is empty, or a job that asked for no GPU would see them all.
    env = {"CUDA_VISIBLE_DEVICES": ",".join(map(str, attempt.devices.get(GPU, [])))}
    await call(attempt.node, "start", attempt.uid, attempt.manifest, attempt.payload, env)
    return call(attempt.node, "wait", attempt.uid)


async def stop(attempt):
    await call(attempt.node, "stop", attempt.uid)


async def existing(node):
    running, results = await call(node, "list")
    return results | {manifest: call(node, "wait", uid) for manifest, uid in running.items()}


async def watch(runner, node):
    async for cpus, gpus in heartbeats(node):
        runner.add_node(node, cpu=cpus, resources={GPU: gpus})
        runner.heartbeat(node)


async def main(kafka, pool, file, *nodes):
    work = {"start": start, "stop": stop, "existing": existing}
    async with Runner(kafka, pool=pool, node_timeout=3, **work) as runner:
        for node in nodes:  # before any job, so that no job starts while it runs on one of them
            runner.add_node(node)
        watches = [asyncio.create_task(watch(runner, node)) for node in nodes]
        jobs = [runner.submit(**each) for each in json.loads(Path(file).read_text())]
        results = await asyncio.gather(*jobs, return_exceptions=True)
        for task in watches:
            task.cancel()
    for job, result in zip(jobs, results, strict=True):
        print(job.name, job.state, repr(result))


asyncio.run(main(*sys.argv[1:]))
