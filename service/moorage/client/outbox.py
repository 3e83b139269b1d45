"""The events of one connection, in order: first a listing inside a sync, then real changes."""

import asyncio
from collections.abc import Collection, Sequence
from hashlib import blake2b
from typing import NoReturn

from moorage.batching import batched
from moorage.client.client import Client
from moorage.client.embedded import EmbeddedClient
from moorage.client.records import to_record
from moorage.client.shapes import Json, bind_failure, preempt_failure
from moorage.wire.decisions import clip
from moorage.wire.objects import KINDS

AnyClient = Client | EmbeddedClient

_BATCH_EVENTS = 1000


class Outbox:
    """Adding never waits, so what an adapter adds in one step stays together and in order."""

    def __init__(self) -> None:
        self._unsent: list[bytes] = []
        self._digests: dict[bytes | None, bytes] = {}
        self._listed = asyncio.Event()
        self._changed = asyncio.Event()
        self.added = self.sent = 0  # counts of events
        self.sync_id = ""
        self.has_synced = False
        # The orchestrator has no such objects, so a sync leaves those that others have sent.
        self.unknown_kinds: Collection[str] = ()

    def put(self, subject: Json) -> None:
        """Report an object, unless nothing that Moorage reads of it has changed."""
        event, status = {"type": "MODIFIED", "object": subject}, subject.get("status") or {}
        if status.get("phase") == "Failed" and status.get("reason"):
            event["reason"] = clip(status["reason"])
        if record := to_record(event, check=False):
            digest = blake2b(record.value, digest_size=16).digest()
            if self._digests.get(record.key) != digest:
                self._digests[record.key] = digest
                self._add(record.value)

    def delete(self, subject: Json, reason: str = "", *, unreported_too: bool = False) -> None:
        """Report that an object is gone; by default, only if this connection has reported it."""
        record = to_record(
            {"type": "DELETED", "reason": clip(reason), "object": subject}, check=False
        )
        if record and (self._digests.pop(record.key, None) or unreported_too):
            self._add(record.value)

    def bind_failed(self, pod: str, uid: str, node: str, reason: str, seq: int = 0) -> None:
        self._report(bind_failure(pod, uid, node, clip(reason), seq))

    def preempt_failed(self, pod: str, uid: str, reason: str) -> None:
        self._report(preempt_failure(pod, uid, clip(reason)))

    def end_listing(self) -> None:
        self._listed.set()

    async def wait_for_listing(self) -> None:
        await self._listed.wait()

    async def sync(self, client: AnyClient, kinds: Sequence[str]) -> int:
        """Send the listing, and return the number of its objects."""
        count = len(self._digests)
        if self.unknown_kinds:
            kinds = [kind for kind in kinds or KINDS if kind not in self.unknown_kinds]
        async with client.sync(kinds) as self.sync_id:
            await self._flush(client)
        self.has_synced = True
        return count

    async def send_changes(self, client: AnyClient) -> NoReturn:
        while True:
            await self._changed.wait()
            await self._flush(client)

    def _report(self, event: Json) -> None:
        if record := to_record(event, check=False):
            self._add(record.value)

    def _add(self, event: bytes) -> None:
        self._unsent.append(event)
        self.added += 1
        self._changed.set()

    async def _flush(self, client: AnyClient) -> None:
        events, self._unsent = self._unsent, []
        self._changed.clear()
        for batch in batched(events, _BATCH_EVENTS):
            await client.send(*batch, check=False)
            self.sent += len(batch)
