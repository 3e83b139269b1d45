"""Who waits on which wake key."""

from collections.abc import Collection, Hashable, Iterable
from typing import Generic, TypeVar

from moorage.core.state.changes import Changes, WakeKey

_Watcher = TypeVar("_Watcher", bound=Hashable)


class Watchers(Generic[_Watcher]):
    """The state takes notes of a key for as long as somebody here watches it."""

    def __init__(self, changes: Changes) -> None:
        self._changes = changes
        self._by_key: dict[WakeKey, dict[_Watcher, None]] = {}

    def of(self, key: WakeKey) -> Collection[_Watcher]:
        return self._by_key.get(key, ())

    def add(self, watcher: _Watcher, keys: Iterable[WakeKey]) -> None:
        for key in keys:
            self._by_key.setdefault(key, {})[watcher] = None
            self._changes.watch(key)

    def remove(self, watcher: _Watcher, keys: Iterable[WakeKey]) -> None:
        for key in keys:
            del self._by_key[key][watcher]
            if not self._by_key[key]:
                del self._by_key[key]
            self._changes.unwatch(key)
