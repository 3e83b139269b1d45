"""examples/dask_cluster.py, run as a reader would run it."""

import asyncio
import contextlib
import os
import signal
import sys
import uuid
from pathlib import Path

import psutil
import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "dask_cluster.py"


def marked(mark):
    processes = psutil.process_iter(["environ"])
    return [each for each in processes if (each.info["environ"] or {}).get("TEST_MARK") == mark]


@pytest.fixture
def mark():
    """A variable that all the example's processes inherit, by which to find even an orphan."""
    mark = uuid.uuid4().hex
    yield mark
    for process in marked(mark):
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


@pytest.fixture
async def example(mark, tmp_path):
    return await asyncio.create_subprocess_exec(
        *(sys.executable, "-u", EXAMPLE),
        env=os.environ | {"TEST_MARK": mark, "DASK_TEMPORARY_DIRECTORY": str(tmp_path)},
        stdout=asyncio.subprocess.PIPE,
        start_new_session=True,
    )


async def test_workers_wait_give_way_and_come_back(example, mark):
    async with asyncio.timeout(120):
        output, _ = await example.communicate()
    assert output.decode().splitlines() == [
        "3 workers on 2 cpus: 2 connected, 1 waiting",
        "scaled to 2: 2 connected, 0 waiting",
        "an urgent job came: 1 connected, 1 waiting",
        "the urgent job left: 2 connected, 0 waiting",
        "the sum of the squares: 328350",
        "scaled to 5: 2 connected, 3 waiting",
        "closed",
    ]
    assert example.returncode == 0
    assert marked(mark) == []


async def test_it_listens_on_loopback_and_ctrl_c_leaves_no_process(example, mark):
    async with asyncio.timeout(120):
        assert b"2 connected" in await example.stdout.readline()
        # Paused, it can neither end nor stop a worker while the sockets are read.
        example.send_signal(signal.SIGSTOP)
        sockets = [socket for process in marked(mark) for socket in process.net_connections()]
        assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
        os.killpg(example.pid, signal.SIGINT)
        example.send_signal(signal.SIGCONT)
        await example.communicate()
    assert marked(mark) == []
