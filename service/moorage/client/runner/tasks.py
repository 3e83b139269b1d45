"""The runner's tasks. They outlive any one connection, so that an outage stops no work."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any


class Tasks:
    """Unlike a TaskGroup it never cancels the user's own task. A fault goes to `on_fault`."""

    def __init__(self, on_fault: Callable[[BaseException], None]) -> None:
        self._on_fault = on_fault
        self._running: set[asyncio.Future[Any]] = set()

    def start(self, coroutine: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(coroutine)
        self._keep(task)
        task.add_done_callback(self._report)
        return task

    def watch(self, outcome: Awaitable[Any]) -> asyncio.Future[Any]:
        """For the user's awaitable, whose error is a job's and no fault."""
        future = asyncio.ensure_future(outcome)
        self._keep(future)
        future.add_done_callback(lambda done: done.cancelled() or done.exception())
        return future

    async def cancel(self) -> None:
        for each in self._running:
            each.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    def _keep(self, future: asyncio.Future[Any]) -> None:
        self._running.add(future)
        future.add_done_callback(self._running.discard)

    def _report(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()):
            self._on_fault(error)
