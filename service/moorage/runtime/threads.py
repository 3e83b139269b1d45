"""Running long computations beside the event loop, so that it goes on answering."""

import asyncio
import ctypes
import threading
from collections.abc import Callable
from concurrent import futures
from typing import TypeVar

# Most work is over by then, and sooner so than if two threads took turns at the interpreter.
BLOCK_S = 0.035
LOOK_EVERY_S = 1.0
# Counted in looks and not by the clock, so that the time for which a process is paused is left out.
STUCK_AFTER_LOOKS = 300
_NO_THREAD = -1  # no thread has this id

T = TypeVar("T")
# One is enough for Python code, and each further thread would get a memory arena of its own.
_worker = futures.ThreadPoolExecutor(max_workers=1, thread_name_prefix="moorage")


class Stuck(Exception):
    """Raised inside work that has made no progress for `STUCK_AFTER_LOOKS`."""

    def __str__(self) -> str:
        return f"one step took more than {STUCK_AFTER_LOOKS * LOOK_EVERY_S:g} s"


class _Cancelled(BaseException):
    pass


async def in_thread(work: Callable[[], T], progress: Callable[[], object] | None = None) -> T:
    """Like `asyncio.to_thread`, but cancelling it stops the work, wherever that has got to.

    `progress` gives a value that changes for as long as the work is not stuck.
    """
    job = _Job()
    running = _worker.submit(job.run, work)
    if futures.wait([running], timeout=BLOCK_S).done:
        await asyncio.sleep(0)
        return running.result()
    result = asyncio.wrap_future(running)
    seen, looks = None, 0
    try:
        while not (await asyncio.wait([result], timeout=LOOK_EVERY_S))[0]:
            now = progress() if progress else object()
            seen, looks = now, looks + 1 if now == seen else 1
            if looks == STUCK_AFTER_LOOKS:
                job.interrupt(Stuck)
                looks = 0
    except asyncio.CancelledError:
        # Again and again, since the work may not have begun, and a finaliser swallows exceptions.
        while not result.done():
            job.interrupt(_Cancelled)
            await asyncio.wait([result], timeout=0.05)
        result.exception()
        raise
    return result.result()


class _Job:
    """An exception that is sent to the thread is always raised, and inside this job.

    None is ever taken back: that leaves Python 3.11 checking for one at every call, for good,
    which slows the whole process and hangs it under a profiler or a debugger.
    """

    def __init__(self) -> None:
        # ctypes reads this and sends the exception in one step, so the job cannot end in between.
        self._thread = ctypes.c_ulong(_NO_THREAD)

    def run(self, work: Callable[[], T]) -> T:
        try:
            self._thread.value = threading.get_ident()
            return work()
        finally:
            self._thread.value = _NO_THREAD
            _raise_if_interrupted()

    def interrupt(self, kind: type[BaseException]) -> None:
        ctypes.pythonapi.PyThreadState_SetAsyncExc(self._thread, ctypes.py_object(kind))


def _raise_if_interrupted() -> None:
    """The interpreter raises a pending exception whenever it enters a function."""
