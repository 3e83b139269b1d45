import asyncio
import subprocess
import sys
import threading

import pytest

from moorage.runtime import threads
from tests.service.harness import eventually


async def test_cancelling_work_in_a_thread_stops_it_and_spares_the_next():
    began, ended = threading.Event(), threading.Event()

    def endless():
        try:
            began.set()
            while True:
                pass
        finally:
            ended.set()

    working = asyncio.create_task(threads.in_thread(endless))
    await eventually(began.is_set, "the work")
    working.cancel()
    with pytest.raises(asyncio.CancelledError):
        await working
    assert ended.is_set()
    assert await threads.in_thread(lambda: sum(range(1000))) == 499_500


def test_a_profiler_still_works_after_work_in_a_thread():
    program = """
import asyncio, cProfile
from moorage.runtime.threads import in_thread
asyncio.run(in_thread(list))
cProfile.run("(lambda: None)()")
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    assert b"<lambda>" in run.stdout
