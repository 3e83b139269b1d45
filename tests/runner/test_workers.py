"""examples/workers on real Kafka and Postgres, while workers and the runner itself fail."""

import asyncio
import contextlib
import json
import os
import signal
import sys
import tempfile
from collections import Counter
from pathlib import Path

from moorage.core.cycle import Fold, redecide
from moorage.core.engine import Engine
from moorage.core.views import NodesView, pod_keys
from moorage.log.store import open_log
from moorage.wire.decisions import Bind, Preempt, Rejected
from tests.service.harness import Serve, eventually

EXAMPLE = Path(__file__).parents[2] / "examples" / "workers"
JOBS, CPUS = 2000, 8
NODES = ["steady-1", "steady-2", "silent", "broken"]

# The example's worker, which also writes down what it starts and stops, by its own count of cpus.
WORKER = f"""
import asyncio, json, sys
sys.path.insert(0, {str(EXAMPLE)!r})
from worker import Worker

name = sys.argv[1]
journal = open(name + ".journal", "a", buffering=1)

class Watched(Worker):
    running = {{}}

    async def start(self, uid, manifest, *command):
        pod = json.loads(manifest)
        if name == "broken":
            print("refused", pod["metadata"]["name"], 0, file=journal)
            raise OSError("no space left on device")
        await super().start(uid, manifest, *command)
        self.running[uid] = pod, self.attempts[uid][1]
        self.running = {{k: v for k, v in self.running.items() if v[1].poll() is None}}
        cpus = sum(pod["spec"]["resources"]["requests"]["cpu"] for pod, _ in self.running.values())
        print("started", pod["metadata"]["name"], cpus, file=journal)

    async def stop(self, uid):
        if uid in self.running and self.running[uid][1].poll() is None:
            print("stopped", self.running[uid][0]["metadata"]["name"], 0, file=journal)
        await super().stop(uid)

asyncio.run(Watched({CPUS}).serve(name))
"""


def job(number):
    script = f"while [ -e pause ]; do sleep 0.2; done; echo job-{number} >> done"
    sizes = {"cpu": 1 + (number % 5 == 0), "priority": number % 3 * 10}
    return {"name": f"job-{number}", "payload": ["sh", "-c", script], **sizes}


@contextlib.asynccontextmanager
async def python(folder, *arguments, **streams):
    process = await asyncio.create_subprocess_exec(
        sys.executable, *arguments, cwd=folder, **streams
    )
    try:
        yield process
    finally:
        if process.returncode is None:
            os.kill(process.pid, signal.SIGCONT)
            process.terminate()
        await process.wait()


def lines_of(path):
    return path.read_text().splitlines() if path.exists() else []


def entries(folder, node, kind):
    """The job and the cpus in use, for each line of that kind in a worker's journal."""
    found = map(str.split, lines_of(folder / f"{node}.journal"))
    return [(name, int(cpus)) for what, name, cpus in found if what == kind]


async def test_no_work_is_lost_and_no_node_is_overfull(kafka, postgres, pool):
    # The path of a Unix socket is short, so the workers' are relative to this.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        never = {"name": "never", "payload": ["./missing"], "cpu": 2, "priority": 100}
        (folder / "jobs.json").write_text(json.dumps([never, *map(job, range(JOBS))]))
        async with Serve(kafka, postgres, pool) as serve, contextlib.AsyncExitStack() as stack:
            workers = {
                node: await stack.enter_async_context(
                    python(folder, "-c", WORKER, node, stderr=asyncio.subprocess.DEVNULL)
                )
                for node in NODES
            }
            await serve.leading()
            command = [EXAMPLE / "runner.py", kafka, pool, "jobs.json", *NODES]
            output = await through_failures(folder, command, serve, workers["silent"])
            await until_metric(serve, "moorage_pods", 0)
            metrics = await serve.metrics()

        states = dict(line.split()[:2] for line in output)
        assert states == {f"job-{n}": "succeeded" for n in range(JOBS)} | {"never": "failed"}
        assert set(lines_of(folder / "done")) == states.keys() - {"never"}
        assert max(cpus for node in NODES for _, cpus in entries(folder, node, "started")) == CPUS
        # A job runs again only if it was stopped, and so never because the runner was killed.
        starts = Counter(name for node in NODES for name, _ in entries(folder, node, "started"))
        refusals = len(entries(folder, "broken", "refused"))
        assert refusals and metrics["moorage_failed_binds_total"] > refusals / 2
        assert metrics["moorage_suspect_nodes"] >= 1

    given_up = await check_the_log(postgres, pool)
    assert not starts - Counter(states.keys()) - given_up
    print(f"{starts.total()} starts, {refusals} refusals, {given_up.total()} attempts given up")


async def through_failures(folder, command, serve, silent):
    """Returns what the second runner printed."""

    async def done(count):
        await eventually(lambda: len(lines_of(folder / "done")) >= count, f"{count} jobs done")

    async with python(folder, *command) as runner:
        await done(JOBS // 4)
        (folder / "pause").touch()
        await eventually(lambda: is_stuck(folder), "jobs to wait on the worker")
        stopped = len(entries(folder, "silent", "stopped"))
        os.kill(silent.pid, signal.SIGSTOP)
        await until_metric(serve, "moorage_nodes", len(NODES) - 1)
        await asyncio.sleep(1)  # it is lost, and not only taken out
        os.kill(silent.pid, signal.SIGCONT)
        await until_metric(serve, "moorage_nodes", len(NODES))
        assert len(entries(folder, "silent", "stopped")) > stopped, "its stale work is stopped"
        (folder / "pause").unlink()
        await done(JOBS // 2)
        os.kill(runner.pid, signal.SIGKILL)
    assert len(set(lines_of(folder / "done"))) < JOBS
    async with python(folder, *command, stdout=asyncio.subprocess.PIPE) as runner:
        output, _ = await asyncio.wait_for(runner.communicate(), 240)
    assert runner.returncode == 0
    return output.decode().splitlines()


def is_stuck(folder):
    """Whether the worker that will fall silent has a job that waits for the pause to end."""
    started = entries(folder, "silent", "started")
    return (
        started and started[-1][0] not in lines_of(folder / "done") and started[-1][1] >= CPUS - 1
    )


async def until_metric(serve, name, value):
    async def has_it():
        return (await serve.metrics())[name] == value

    await eventually(has_it, f"{name} to be {value}", every_s=0.1)


async def check_the_log(db, pool):
    """Returns how many attempts at each job were preempted, or lost with their node."""
    engine, again, given_up, evictions = Engine(), Engine(), Counter(), Counter()
    async with open_log(db, pool) as log:
        async for row in log.rows():
            cycle = row.decode().cycle
            Fold(engine, cycle).finish()
            assert redecide(again, cycle) == cycle.decisions
            if any(isinstance(each, Bind) for each in cycle.decisions):
                for node in NodesView(engine):
                    assert node.requested.get("cpu", 0) <= CPUS * 1000
            for event in cycle.events:
                given_up[event.object and event.object.metadata.name] += "silent" in event.reason
            for decision in cycle.decisions:
                assert not isinstance(decision, Rejected)
                if isinstance(decision, Preempt):
                    given_up.update(each.pod.removeprefix("default/") for each in decision.victims)
                    evictions[decision.pod, decision.uid] += 1
    assert not list(pod_keys(engine))
    assert evictions, "the priorities never mattered"
    return given_up


async def test_each_job_sees_only_its_own_gpus(kafka, pool):
    def showing(name, gpus):
        script = f'echo "{name} [${{CUDA_VISIBLE_DEVICES-unset}}]" >> seen'
        script += "; until [ $(wc -l < seen) = 4 ]; do sleep 0.05; done"
        resources = {"nvidia.com/gpu": gpus}
        return {"name": name, "payload": ["sh", "-c", script], "resources": resources}

    wanted = {"pair": 2, "half": "500m", "quarter": "250m", "none": 0}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "jobs.json").write_text(json.dumps([showing(*each) for each in wanted.items()]))
        config = ["--config", str(EXAMPLE / "config.yaml")]
        async with (
            Serve(kafka, folder / "log.db", pool, *config),
            python(folder, EXAMPLE / "worker.py", "a", "4", "3"),
            python(folder, EXAMPLE / "runner.py", kafka, pool, "jobs.json", "a") as runner,
        ):
            assert await asyncio.wait_for(runner.wait(), 120) == 0
        seen = sorted(lines_of(folder / "seen"))
    assert seen == ["half [2]", "none []", "pair [0,1]", "quarter [2]"]
