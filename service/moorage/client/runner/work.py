"""What the user's code is given, and what it has to do."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from inspect import isawaitable
from typing import Any, TypeVar

import msgspec

from moorage.client.orchestrator import Refused
from moorage.wire.devices import DeviceNumbers, read_device_numbers
from moorage.wire.errors import MoorageError
from moorage.wire.objects import Pod

_In = TypeVar("_In")
_Out = TypeVar("_Out")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Attempt:
    """One try at a job, on one node."""

    job: str
    uid: str
    node: str
    payload: Any  # None for an attempt that `existing` listed
    manifest: str  # the pod as JSON, for the node to keep and `existing` to give back
    # By numbered resource. Left out of the hash, so that an attempt can be a dictionary's key.
    devices: DeviceNumbers = field(default_factory=dict, hash=False)

    @classmethod
    def of(cls, manifest: str, node: str, payload: Any = None) -> "Attempt":
        try:
            meta = msgspec.json.decode(manifest, type=Pod).metadata
        except (msgspec.DecodeError, TypeError) as error:
            raise MoorageError(
                f"`existing` listed a key that is no manifest ({error}); give the text of "
                "`attempt.manifest` as it was"
            ) from None
        name = f"{meta.namespace}/{meta.name}" if meta.namespace else meta.name
        stated = meta.annotations and meta.annotations.devices
        devices = read_device_numbers(stated) if stated else {}
        return cls(name, meta.uid, node, payload, manifest, devices)


Start = Callable[[Attempt], Awaitable[Awaitable[Any]]]
Stop = Callable[[Attempt], Awaitable[object]]
Existing = Callable[[str], Awaitable[Mapping[str, Any]]]


class _AwaitedCancelled(RuntimeError):
    pass


class Work:
    """The user's functions."""

    def __init__(self, start: Start, stop: Stop, existing: Existing | None) -> None:
        self._start, self._stop, self._existing = start, stop, existing
        self.can_list = existing is not None

    async def start(self, attempt: Attempt) -> object:
        return await _call(self._start, attempt)

    async def stop(self, attempt: Attempt) -> None:
        with contextlib.suppress(_AwaitedCancelled):  # as after `task.cancel(); await task`
            await _call(self._stop, attempt)

    async def stop_if_there(self, attempt: Attempt) -> None:
        """For work that may have ended or never begun, which these errors commonly mean."""
        with contextlib.suppress(KeyError, ProcessLookupError):
            await self.stop(attempt)

    async def existing(self, node: str) -> Mapping[str, Any]:
        return await _call(self._existing, node) if self._existing else {}

    async def try_to_stop(self, attempt: Attempt) -> bool:
        try:
            await self.stop_if_there(attempt)
        except Exception as error:
            log.info("%s could not be stopped on %s: %r", attempt.job, attempt.node, error)
            return False
        return True


async def _call(function: Callable[[_In], Awaitable[_Out]], argument: _In) -> _Out:
    """Awaiting a task that was cancelled raises too, and must not end the runner's own task."""
    try:
        if not isawaitable(called := function(argument)):
            raise TypeError(f"{function!r} gave nothing to await; define it with `async def`")
        return await called
    except asyncio.CancelledError as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        raise _AwaitedCancelled("it awaited something that was cancelled") from error


def reason_for_moorage(error: BaseException) -> str:
    """Only the type of most errors, since their text may quote a command or a secret."""
    return str(error) if isinstance(error, Refused) else type(error).__name__
