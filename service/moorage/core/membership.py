"""Each gang's members and minimum. One below its minimum is said to be gathering."""

from collections.abc import Callable

from moorage.core.changes import Changes, gang_topic
from moorage.core.pod import Pod


class Gang:
    def __init__(self) -> None:
        self.waiting: dict[str, Pod] = {}
        self.reserved: set[str] = set()
        self.bound = 0
        self._turn: int | None = None

    @property
    def turn(self) -> int:
        """The place in the queue of its first waiting member."""
        if self._turn is None:
            self._turn = min(member.order for member in self.waiting.values())
        return self._turn

    def index_waiting(self, pod: Pod, present: bool) -> None:
        self._turn = None
        if present:
            self.waiting[pod.key] = pod
            if pod.reservation:
                self.reserved.add(pod.key)
        else:
            del self.waiting[pod.key]
            self.reserved.discard(pod.key)


class Gangs:
    def __init__(self, changes: Changes, refile: Callable[[Pod], None]) -> None:
        self._changes, self._refile = changes, refile
        self.minimums: dict[str, int] = {}  # of the PodGroups that exist
        self.by_key: dict[str, Gang] = {}  # those that have a member
        self.version = 0  # changes whenever a gang's reservations may have changed their turn

    def gathering(self, key: str) -> Gang | None:
        """The gang, if its members have to be tried together."""
        gang = self.by_key.get(key)
        return gang if gang and gang.bound < self.minimums.get(key, 0) else None

    def set_minimum(self, key: str, minimum: int | None) -> None:
        was_gathering = self.gathering(key)
        self.minimums.pop(key, None)
        if minimum is not None:
            self.minimums[key] = minimum
        if gang := self.by_key.get(key):
            self._changed(key, gang, regroup=self.gathering(key) is not was_gathering)

    def index(self, pod: Pod, present: bool) -> None:
        key, regroup = pod.gang, False
        gang = self.by_key.get(key) or self.by_key.setdefault(key, Gang())
        if pod.node:
            regroup = gang.bound + present == self.minimums.get(key)
            gang.bound += 1 if present else -1
        else:
            gang.index_waiting(pod, present)
        if regroup or gang.reserved or self._changes.listening:
            self._changed(key, gang, regroup)
        if not (gang.bound or gang.waiting):
            del self.by_key[key]

    def _changed(self, key: str, gang: Gang, regroup: bool) -> None:
        self._changes.stir(gang_topic(key))
        for member in gang.waiting.values() if regroup else ():
            self._refile(member)
        if gang.reserved:
            self.version += 1
            self._changes.move_turn(key)
