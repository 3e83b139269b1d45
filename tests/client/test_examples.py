"""The programs in examples/ and in docs/python.md, run as a reader would run them."""

import asyncio
import contextlib
import re
import shlex
import sys
from pathlib import Path

import pytest

from tests.service.harness import Serve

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


async def test_the_orchestrator_stops_a_process_for_an_urgent_one(served, kafka, pool, tmp_path):
    done = shlex.quote(str(tmp_path / "done"))
    patient = shlex.join(["sh", "-c", f"test -e {done} || exec sleep 120"])
    options = ["--kafka", kafka, "--pool", pool]
    assert await output_of(
        "examples/orchestrator.py", *options, f"0:{patient}", f"10:touch {done}"
    ) == [
        "default/job-1 started",
        "default/job-1 preempted: -15",
        "default/job-2 started",
        "default/job-2 ended: 0",
        "default/job-1 started",
        "default/job-1 ended: 0",
    ]


async def test_the_manuals_client_gets_its_gang_placed(served, kafka, pool):
    program = CLIENT.replace("localhost:9092", kafka).replace('"example"', repr(pool))
    async with python("-c", program) as process:
        lines = [await process.stdout.readline() for _ in range(2)]
    assert lines == [b"start ml/worker-0 on n1\n", b"start ml/worker-1 on n1\n"]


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
