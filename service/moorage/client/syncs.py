"""The events that open and close a sync."""

import asyncio
import contextlib
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable

from moorage.client.shapes import Json
from moorage.wire.errors import MoorageError

# An abort only saves waiting for the sync to time out, so it must not hold up a cancellation.
_ABORT_PATIENCE_S = 2.0


@contextlib.asynccontextmanager
async def bracket(
    send: Callable[[Json], Awaitable[None]], kinds: Iterable[str]
) -> AsyncIterator[str]:
    """Yields the sync's id. After an error it aborts, since an end would delete the unlisted."""
    sync_id = uuid.uuid4().hex
    listed = [kinds] if isinstance(kinds, str) else list(kinds)
    await send({"type": "SYNC_BEGIN", "id": sync_id, "kinds": listed})
    try:
        yield sync_id
    except BaseException:
        with contextlib.suppress(MoorageError, TimeoutError):
            async with asyncio.timeout(_ABORT_PATIENCE_S):
                await send({"type": "SYNC_ABORT", "id": sync_id})
        raise
    await send({"type": "SYNC_END", "id": sync_id})
