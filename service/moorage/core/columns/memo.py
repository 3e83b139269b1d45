"""Results that depend only on the node objects, and not on the pods that are on the nodes."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class NodeMemo:
    """Keeps such results until any node is added, changed or deleted.

    It also counts the memory of every cache that grows with the nodes, so that they can all be
    dropped together when that passes a limit.
    """

    def __init__(self) -> None:
        self.version = 0  # changes whenever the results are dropped
        self.charged_bytes = 0
        self._rows = 0
        self._results: dict[Hashable, Any] = {}
        self._others: list[dict[Any, Any]] = []

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        """`key` has to hold all that `compute` reads, other than the nodes."""
        if key not in self._results:
            self._results[key] = computed = compute()
            self.charge(512 + getattr(computed, "nbytes", 8 * self._rows))
        known: T = self._results[key]
        return known

    def charge(self, size_bytes: int) -> None:
        self.charged_bytes += size_bytes

    def empty_on_change(self, results: dict[Any, Any]) -> None:
        """For results that their owner keeps, because it has to find them again to update them."""
        self._others.append(results)

    def expire(self) -> None:
        self.version += 1
        self._results.clear()
        while self._others:
            self._others.pop().clear()

    def reset(self, rows: int) -> None:
        """The caller drops the caches that it has charged for, too."""
        self.expire()
        self._rows, self.charged_bytes = rows, 0
