"""The programs in examples/ and in docs/python.md, run as a reader would run them."""

import asyncio
import contextlib
import re
import shlex
import sys
from pathlib import Path

import pytest

from tests.builders import node, pod
from tests.service.harness import Serve, Topics

ROOT = Path(__file__).parents[2]
EMBEDDING, CLIENT = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)


@pytest.fixture
async def served(kafka, pool, tmp_path):
    async with Serve(kafka, str(tmp_path / "log.db"), pool) as serve:
        await serve.leading()
        yield


@contextlib.asynccontextmanager
async def python(*arguments):
    process = await asyncio.create_subprocess_exec(
        sys.executable, *arguments, cwd=ROOT, stdout=asyncio.subprocess.PIPE
    )
    try:
        async with asyncio.timeout(120):
            yield process
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()


async def output_of(*arguments):
    async with python(*arguments) as process:
        output, _ = await process.communicate()
    assert process.returncode == 0
    return output.decode().splitlines()


async def stops_a_process_for_an_urgent_one(folder, *options):
    done = shlex.quote(str(folder / "done"))
    patient = shlex.join(["sh", "-c", f"test -e {done} || exec sleep 120"])
    assert await output_of(
        "examples/orchestrator.py", *options, f"0:{patient}", f"10:touch {done}"
    ) == [
        "job-1 started",
        "job-1 stopped",
        "job-2 started",
        "job-1 started",
        "job-1 ended with status 0",
        "job-2 ended with status 0",
    ]


async def test_the_orchestrator_with_a_server(served, kafka, pool, tmp_path):
    await stops_a_process_for_an_urgent_one(tmp_path, "--kafka", kafka, "--pool", pool)


async def test_the_orchestrator_with_no_server(tmp_path):
    await stops_a_process_for_an_urgent_one(tmp_path)


async def test_the_runner_that_opens_the_integration_page():
    [program] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/integration.md").read_text(), re.S)
    *printed, results = await output_of("-c", program)
    assert sorted(printed) == [f"hello from job {number}" for number in range(10)]
    assert results == str([0] * 10)


async def test_the_manuals_client_gets_its_gang_placed(served, kafka, pool):
    program = CLIENT.replace("localhost:9092", kafka).replace('"example"', repr(pool))
    async with python("-c", program) as process:
        lines = [await process.stdout.readline() for _ in range(2)]
    assert lines == [b"start ml/worker-0 on n1\n", b"start ml/worker-1 on n1\n"]


async def test_the_protocols_way_to_start_reading_misses_no_bind(served, kafka, pool):
    [program] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/protocol.md").read_text(), re.S)
    program, topics = program.replace("localhost:9092", kafka), Topics(kafka, pool)
    topics.send(node("n1"))
    for name in "abc":
        names = {}
        exec(program.replace("example", pool), names)
        with contextlib.closing(names["consumer"]) as consumer:
            topics.send(pod(name))
            record = await asyncio.to_thread(consumer.poll, 60)
            assert record.key().decode() == f"default/{name}"


async def test_the_embedded_scheduler():
    assert await output_of("examples/embedded.py") == [
        "start default/batch on large",
        "start default/web on small",
        "default/huge waits: 0/2 nodes are available: 2 Insufficient cpu.",
        "in the way of urgent: {'small': ['Insufficient cpu'], 'large': ['Insufficient cpu']}",
        "stop default/batch for default/urgent",
        "start default/urgent on large",
    ]


async def test_the_manuals_scheduler_bears_out_its_assertions():
    assert "assert" in EMBEDDING
    await output_of("-c", EMBEDDING)
