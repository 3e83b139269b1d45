"""A worker that runs commands for runner.py. It knows nothing of Moorage.

    python worker.py SOCKET CPUS [GPUS]

It stands for whatever you start work with: SSH, a container runtime, an agent of your own. It
listens on a Unix socket that only your user can reach, since it runs any command that it is sent.
"""

import asyncio
import contextlib
import json
import os
import signal
import subprocess
import sys
from collections.abc import AsyncIterator
from typing import Any

HEARTBEAT_S = 0.25


async def call(socket: str, *request: Any) -> Any:
    """Ask the worker at `socket` to run one of its methods."""
    reader, writer = await asyncio.open_unix_connection(socket)
    with contextlib.closing(writer):
        writer.write(json.dumps(request).encode() + b"\n")
        error, answer = json.loads(await reader.read())
    if error:
        raise RuntimeError(error)
    return answer


async def heartbeats(socket: str) -> AsyncIterator[list[int]]:
    """The worker's cpus and GPUs, again and again for as long as it answers."""
    while True:
        with contextlib.suppress(OSError, ValueError):
            yield await call(socket, "size")
        await asyncio.sleep(HEARTBEAT_S)


class Worker:
    """It keeps each result until it is told to stop that attempt, or ends itself."""

    def __init__(self, cpus: int, gpus: int = 0) -> None:
        self._size = cpus, gpus
        self.attempts: dict[str, tuple[str, subprocess.Popen[bytes]]] = {}

    async def size(self) -> tuple[int, int]:
        return self._size

    async def start(self, uid: str, manifest: str, command: list[str], env: dict[str, str]) -> None:
        # Nothing is awaited, so a later `list` or `stop` cannot overtake this.
        process = subprocess.Popen(command, env=os.environ | env, start_new_session=True)
        self.attempts[uid] = manifest, process

    async def wait(self, uid: str) -> int:
        _, process = self.attempts[uid]
        if await exit_status(process):
            raise RuntimeError(f"exit status {process.returncode}")
        return process.returncode

    async def stop(self, uid: str) -> None:
        _, process = self.attempts.pop(uid, ("", None))
        if process and process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    async def list(self) -> tuple[dict[str, str], dict[str, int]]:
        """By manifest: the uids of the attempts that run, and the results of those that have."""
        running, results = {}, {}
        for uid, (manifest, process) in self.attempts.items():
            if process.poll() is None:
                running[manifest] = uid
            elif process.returncode == 0:
                results[manifest] = 0
        return running, results

    async def answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer):
            try:
                name, *arguments = json.loads(await reader.readline())
                reply = None, await getattr(self, name)(*arguments)
            except Exception as error:
                reply = repr(error), None
            writer.write(json.dumps(reply).encode())

    async def serve(self, socket: str) -> None:
        before = os.umask(0o077)
        server = await asyncio.start_unix_server(self.answer, socket, backlog=1024)
        os.umask(before)
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, server.close)
        try:
            await server.serve_forever()
        finally:
            for uid in list(self.attempts):
                await self.stop(uid)


async def exit_status(process: subprocess.Popen[bytes]) -> int:
    while process.poll() is None:
        await asyncio.sleep(0.02)
    return process.returncode


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt, asyncio.CancelledError):
        asyncio.run(Worker(*map(int, sys.argv[2:])).serve(sys.argv[1]))
