"""A leader's child process yields to it, and does not outlive it."""

import asyncio
import os
import sys

import pytest

from moorage.runtime import child
from tests.service.harness import eventually

CHILD = """
import asyncio, os
from moorage.runtime.child import answer_parent

async def work(fifo):
    if fifo:
        with open(fifo, "w") as pipe:
            print("working", file=pipe, flush=True)
            await asyncio.sleep(60)
    return os.getsid(0), os.nice(0)

answer_parent(str, work)
"""
PARENT = """
import asyncio, sys
from moorage.runtime.child import in_child
asyncio.run(in_child("some_work", sys.argv[1], list))
"""


@pytest.fixture(autouse=True)
def _some_work(tmp_path, monkeypatch):
    (tmp_path / "some_work.py").write_text(CHILD)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)


async def test_it_ends_when_its_parent_is_killed(tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    with open(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as pipe:
        parent = await asyncio.create_subprocess_exec(sys.executable, "-c", PARENT, fifo)
        try:
            await eventually(pipe.read, "the child's word")
        finally:
            parent.kill()
            await parent.wait()
        await eventually(lambda: pipe.read() == b"", "the child's end", patience_s=10)


async def test_one_runs_at_a_time_and_is_nice_within_its_parents_session(monkeypatch):
    started, popen, alive = [], child.subprocess.Popen, []

    def start(*arguments, **options):
        alive.append(sum(each.returncode is None for each in started))
        started.append(popen(*arguments, **options))
        return started[-1]

    monkeypatch.setattr(child.subprocess, "Popen", start)
    answers = await asyncio.gather(*(child.in_child("some_work", "", list) for _ in range(2)))
    assert alive == [0, 0]
    assert answers == [[os.getsid(0), min(19, os.nice(0) + child.NICENESS)]] * 2
