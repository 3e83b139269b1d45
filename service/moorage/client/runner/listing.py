"""The objects that Moorage should know of, kept so that every new connection can sync them."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator

from moorage.client.outbox import Outbox
from moorage.client.runner.records import Node
from moorage.client.shapes import Json, key_of

# A sync deletes the unlisted objects of these kinds. Those of any other may be someone else's.
KINDS = ("Node", "Pod", "PodGroup")


class Listing:
    """Between connections a change is only kept, since the next sync will tell of it."""

    def __init__(self) -> None:
        self._objects: dict[tuple[str, str], Json] = {}
        # Deletions that no sync would make, each with a test of whether it has been sent.
        self._withdrawn: dict[tuple[str, str], tuple[Json, Callable[[], bool]]] = {}
        self.outbox: Outbox | None = None

    @contextlib.contextmanager
    def connected_to(self, outbox: Outbox) -> Iterator[None]:
        for subject in self._objects.values():
            outbox.put(subject)
        for subject, _ in self._withdrawn.values():
            outbox.delete(subject, unreported_too=True)
        outbox.end_listing()
        self.outbox = outbox
        try:
            yield
        finally:
            self._forget_sent_withdrawals()
            self.outbox = None

    @property
    def sync_id(self) -> str:
        """Each connection syncs once, so this tells them apart."""
        return self.outbox.sync_id if self.outbox else ""

    def put(self, subject: Json) -> None:
        self.note(subject)
        if self.outbox:
            self.outbox.put(subject)

    def note(self, subject: Json) -> None:
        """For a change that Moorage knows of already, such as its own bind."""
        key = _key(subject)
        self._objects[key] = subject
        self._withdrawn.pop(key, None)

    def delete(self, subject: Json, reason: str = "") -> None:
        if self._objects.pop(_key(subject), None) and self.outbox:
            self.outbox.delete(subject, reason)

    def withdraw(self, subject: Json) -> None:
        """Delete an object of a kind that is not in `KINDS`, whoever sent it."""
        self._forget_sent_withdrawals()
        self._objects.pop(_key(subject), None)
        if self.outbox:
            self.outbox.delete(subject, unreported_too=True)
        self._withdrawn[_key(subject)] = subject, self.checkpoint()

    def update_node(self, node: Node) -> None:
        now_s = asyncio.get_running_loop().time()
        if node.is_in_pool:
            spec = node.object["spec"] | {"unschedulable": node.is_cordoned}
            self.put(node.object | {"spec": spec})
        else:
            self.delete(node.object)
        is_open = node.is_in_pool and not node.is_cordoned
        if is_open and node.closed_since_s is not None:
            node.closed_since_s, node.last_busy_s = None, now_s
        elif not is_open and node.closed_since_s is None:
            node.closed_since_s = now_s

    def checkpoint(self) -> Callable[[], bool]:
        """A test of whether every change up to now has been sent."""
        then, added = self.outbox, self.outbox.added if self.outbox else 0

        def is_sent() -> bool:
            now = self.outbox
            return now is not None and now.has_synced and (now is not then or now.sent >= added)

        return is_sent

    def _forget_sent_withdrawals(self) -> None:
        """Repeating one could delete what someone else has sent under that name since."""
        self._withdrawn = {key: each for key, each in self._withdrawn.items() if not each[1]()}


def _key(subject: Json) -> tuple[str, str]:
    return subject["kind"], key_of(subject)
