"""Running tasks that stand or fall together."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


async def race(main: Coroutine[Any, Any, T], *companions: Coroutine[Any, Any, object]) -> T:
    """Run `main` until it ends or a companion fails. None of them outlives this call."""
    first = asyncio.create_task(main)
    tasks = [first, *map(asyncio.create_task, companions)]
    try:
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        # Again and again, because libraries can swallow a cancellation.
        while running := [task for task in tasks if task.cancel()]:
            await asyncio.wait(running, timeout=5)
        for task in tasks:
            if not task.cancelled():
                task.exception()  # later failures are consequences of the first
    if first not in ended:
        ended.pop().result()
        raise RuntimeError("a task that should run for ever has ended")
    return first.result()
