"""Work that a leader leaves to a child process.

Building a second state of the pool takes seconds, and as much memory as the leader's own. In a
child it holds up no cycle, and the memory is given back at the end.
"""

import asyncio
import contextlib
import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Coroutine
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from moorage.runtime.garbage import collecting_seldom
from moorage.wire.errors import MoorageError

logger = logging.getLogger(__name__)

NICENESS = 10
LOOK_FOR_PARENT_EVERY_S = 0.2
_RELEASE = version("moorage")
Request = TypeVar("Request")
Answer = TypeVar("Answer")
_one_at_a_time = asyncio.Lock()  # so that twice the leader's memory is enough


async def in_child(module: str, request: object, kind: type[Answer]) -> Answer:
    """Run a module that calls `answer_parent`. Cancelling kills it, wherever it has got to."""
    # Without -P, Python would import from the working directory.
    command = sys.executable, "-P", "-m", module, _RELEASE, str(os.getpid())
    # Anyone can read a process's arguments, and the request may hold a password.
    asked, pipe = msgspec.json.encode(request), subprocess.PIPE
    async with _one_at_a_time:
        # uvloop would fork, and the leader would stand still while its page tables were copied.
        # A group of its own keeps Ctrl-C from it. A session would too, but Linux may share the
        # processor equally between sessions, however nice their processes are.
        child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, process_group=0)
        try:
            answer, written = await asyncio.to_thread(child.communicate, asked)
        finally:
            child.kill()
    complaints = written.decode(errors="replace").strip()
    if child.returncode < 0:
        raise MoorageError(
            f"its process was ended by signal {-child.returncode}; if that was for lack of memory, "
            "allow the service twice what the leader uses"
        )
    if child.returncode:
        raise MoorageError(complaints)
    for line in complaints.splitlines():
        logger.warning("%s", line)
    return msgspec.json.decode(answer, type=kind)


def answer_parent(
    kind: type[Request], work: Callable[[Request], Coroutine[Any, Any, object]]
) -> None:
    """Prints the answer as JSON, or else fails with the reason on standard error."""
    if (parents := sys.argv[1]) != _RELEASE:  # it might write what the running copies cannot read
        sys.exit(f"Moorage {_RELEASE} has been installed over {parents}; restart the service")
    threading.Thread(target=_end_with, args=[int(sys.argv[2])], daemon=True).start()
    request = msgspec.json.decode(sys.stdin.buffer.read(), type=kind)
    # Where the processor or memory is short, the leader comes first.
    with contextlib.suppress(OSError):
        os.nice(NICENESS)
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    try:
        with collecting_seldom():
            answer = asyncio.run(work(request))
    except MoorageError as error:
        sys.exit(str(error))
    sys.stdout.buffer.write(msgspec.json.encode(answer))


def _end_with(parent: int) -> None:
    """A leader that is killed cannot kill its child, whose memory the next leader needs."""
    while os.getppid() == parent:
        time.sleep(LOOK_FOR_PARENT_EVERY_S)
    os._exit(1)
