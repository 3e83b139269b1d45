"""Reading a large state in a forked process, which has it as it was and shares no interpreter.

The kernel copies a page only when one of the two writes to it. The child must only compute: it has
none of the parent's threads, and none of its files or connections.
"""

import asyncio
import contextlib
import gc
import os
import pickle
import signal
import traceback
import warnings
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import NoReturn, TypeVar

# Enough to yield to the parent. A child that hardly ran would come to share no page with it.
NICENESS = 10
LONGEST_S = 600

T = TypeVar("T")


class ChildFailed(Exception):
    """The work raised an exception, or its process was killed."""


@contextlib.asynccontextmanager
async def forked(work: Callable[[], T]) -> AsyncIterator[Callable[[], Awaitable[T]]]:
    """Entering starts the work, and gives a way to await its result. Leaving ends the child."""
    reading, writing = os.pipe()
    with open(reading, "rb", buffering=0) as pipe:  # noqa: ASYNC230
        try:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # threads
                if not (child := os.fork()):
                    _work_and_exit(work, writing)
        finally:
            os.close(writing)
        written = asyncio.get_running_loop().run_in_executor(None, pipe.readall)

        async def result() -> T:
            try:
                failure, value = pickle.loads(await asyncio.shield(written))
            except (EOFError, pickle.UnpicklingError):
                raise ChildFailed("its process was killed, perhaps for lack of memory") from None
            if failure:
                raise ChildFailed(failure)
            return value  # type: ignore[no-any-return]

        try:
            yield result
        finally:
            os.kill(child, signal.SIGKILL)
            # A large process takes some milliseconds to go.
            await asyncio.shield(asyncio.gather(asyncio.to_thread(os.waitpid, child, 0), written))


def _work_and_exit(work: Callable[[], object], pipe: int) -> NoReturn:
    try:
        gc.disable()  # a finaliser might say goodbye on one of the parent's connections
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGALRM):
            signal.signal(number, signal.SIG_DFL)
        signal.alarm(LONGEST_S)
        # Open here, the parent's sockets would outlive it.
        os.closerange(0, pipe)
        os.closerange(pipe + 1, os.sysconf("SC_OPEN_MAX"))
        os.nice(NICENESS)
        try:
            outcome = pickle.dumps(("", work()))
        except Exception:
            outcome = pickle.dumps((traceback.format_exc(), None))
        with open(pipe, "wb") as file:
            file.write(outcome)
    finally:
        os._exit(0)
