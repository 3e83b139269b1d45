"""Reads files in a thread, so that a pipe with nothing in it never holds up the event loop."""

import asyncio
import contextlib
import threading
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import CancelledError

from moorage.files.inputs import Inputs
from moorage.wire.events import Input

_CHUNK_INPUTS = 500
_CHUNKS_AHEAD = 4

_Message = list[Input] | str | Exception | None  # a chunk, a warning, or how the input ended


class Feed:
    """Chunks of inputs. An empty chunk says that the input has gone quiet."""

    def __init__(self, paths: Sequence[str], warn: Callable[[str], None]) -> None:
        self.inputs = Inputs(paths, self._post)
        self.is_live = False  # it has gone quiet, so its end may be far off
        self._warn = warn
        self._queue: asyncio.Queue[_Message] = asyncio.Queue(_CHUNKS_AHEAD)
        self._chunk: list[Input] = []
        self._failure: Exception | None = None

    async def chunks(self) -> AsyncIterator[list[Input]]:
        """Ends early if a file cannot be read, so that what came before it still counts."""
        self._loop = asyncio.get_running_loop()
        threading.Thread(target=self._read, daemon=True).start()
        while isinstance(message := await self._queue.get(), list | str):
            if isinstance(message, str):
                self._warn(message)
            else:
                yield message
        self._failure = message

    def raise_if_cut_short(self) -> None:
        if self._failure:
            raise self._failure

    def _read(self) -> None:
        failure = None
        try:
            for each in self.inputs.read(self._gone_quiet):
                self._add(each)
        except Exception as error:
            failure = error
        self._flush()
        self._post(failure)

    def _gone_quiet(self) -> None:
        self.is_live = True
        for each in self.inputs.release():
            self._add(each)
        self._flush()
        self._post([])

    def _add(self, each: Input) -> None:
        self._chunk.append(each)
        if len(self._chunk) == _CHUNK_INPUTS:
            self._flush()

    def _flush(self) -> None:
        if self._chunk:
            self._post(self._chunk)
            self._chunk = []

    def _post(self, message: _Message) -> None:
        putting = self._queue.put(message)
        with contextlib.suppress(RuntimeError, CancelledError):
            return asyncio.run_coroutine_threadsafe(putting, self._loop).result()
        putting.close()
        raise SystemExit  # the loop has ended; this ends the thread, in silence
