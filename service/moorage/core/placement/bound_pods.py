"""The pods that are on the nodes, as arrays: node by node, and by `importance` within a node.

Binding a pod does nothing here. The pods of changed nodes are read when the arrays are next wanted,
and a column is made when it is first asked for, so a resource that no preemptor lacks has none.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import chain

import numpy as np

from moorage.core.cache.row_memo import RowMemo
from moorage.core.columns.rows import Array
from moorage.core.columns.runs import Runs, exact_array, flags, integers
from moorage.core.nodes.info import NodeInfo
from moorage.core.pods.pod import Pod
from moorage.core.policy.levels import Level, QueuedLevel
from moorage.core.policy.precedence import Precedence
from moorage.core.state.budgets import Budget
from moorage.wire.devices import WHOLE

_Reader = Callable[[Sequence[Pod]], Array]


class Coverage:
    """Numbers the budgets, and each set of them that covers some pod."""

    def __init__(self, covering: Callable[[Pod], Iterable[Budget]]) -> None:
        self._covering = covering
        self._kinds: dict[tuple[Budget, ...], int] = {(): 0}
        self.budgets: list[Budget] = []
        self.by_kind = np.full((1, 1), -1)  # the numbers of its budgets, padded with -1

    def read(self, pods: Sequence[Pod]) -> Array:
        """The kind of each pod."""
        kinds = self._kinds
        found = [kinds.setdefault(tuple(self._covering(pod)), len(kinds)) for pod in pods]
        if len(kinds) > len(self.by_kind):
            self.budgets = list(dict.fromkeys(chain.from_iterable(kinds)))
            numbers = {budget: number for number, budget in enumerate(self.budgets)}
            width = max(map(len, kinds))
            self.by_kind = np.array(
                [[numbers[each] for each in kind] + [-1] * (width - len(kind)) for kind in kinds]
            )
        return np.fromiter(found, np.intp, len(found))


class BoundPods(RowMemo):
    """Call `refresh` before reading. It sees the moves of journalled transactions."""

    MOST_COLUMNS = 16  # those that were asked for last are kept

    def __init__(self, precedence: Precedence) -> None:
        super().__init__()
        self._precedence, self._cluster = precedence, precedence.cluster
        self._coverage: tuple[Hashable, Coverage] | None = None

    def refresh(self) -> None:
        nodes = self._cluster.nodes
        self._cluster.transactions.refuse_unjournalled("reading the bound pods")
        rows = self.changed_rows(nodes)
        if rows is None:
            self._start_over()
            self._append(list(nodes.by_name.values()))
        elif rows:
            is_kept = np.ones(nodes.size, bool)
            is_kept[list(rows)] = False
            self._keep(is_kept[self.rows].nonzero()[0])
            self.awaits_victim &= is_kept
            self._append(list(filter(None, map(nodes.by_row.__getitem__, rows))))

    def evictable(self, level: Level, override: bool) -> Array:
        shields = self._precedence.shields
        column = self._column(("shields", override), lambda p: integers(shields(p, override)))
        exposures = self.exposures() if isinstance(level, QueuedLevel) else 0
        evictable: Array = self._precedence.overcomes(level, column, exposures)
        return evictable

    def exposures(self) -> Array:
        return self._column("exposures", lambda pods: integers(self._precedence.exposures(pods)))

    @property
    def has_indivisible_gangs(self) -> bool:
        return bool(self._cluster.ledger.books.indivisible)

    def unit_sizes(self) -> Array:
        """For a pod of an indivisible gang, how many go with it at the least. For others, 0."""
        units = self._cluster.ledger.units

        def read(pods: Sequence[Pod]) -> Array:
            found = [units.get(pod.key) if pod.gang else None for pod in pods]
            return integers([len(u.pods) if u and u.is_indivisible else 0 for u in found])

        return self._column("unit sizes", read)

    def at(self, chosen: Array) -> list[Pod]:
        """By a mask or by positions."""
        return list(map(self._pods.__getitem__, self._sources[chosen].tolist()))

    def bound_orders(self) -> Array:
        return self._column("bound orders", lambda pods: integers([p.bound_order for p in pods]))

    def evicting(self) -> Array:
        return self._column("evicting", lambda pods: flags([pod.evicting for pod in pods]))

    def non_preemptible(self) -> Array:
        return self._column("policy", lambda pods: flags([pod.non_preemptible for pod in pods]))

    def in_gang(self, gang: str) -> Array:
        """Only the pods whose gang's name has the same hash are looked at."""
        hashes = self._column("gang", lambda pods: integers([hash(pod.gang) for pod in pods]))
        mask: Array = hashes == hash(gang)
        mask[mask] = [pod.gang == gang for pod in self.at(mask)]
        return mask

    def amounts(self, name: str) -> Array:
        def read(pods: Sequence[Pod]) -> Array:
            return exact_array([pod.template.requests.amounts.get(name, 0) for pod in pods])

        return self._column(("amounts", name), read)

    def device_loads(self, name: str, width: int) -> Array:
        """By pod and number, for the numbers below `width`."""

        def read(pods: Sequence[Pod]) -> Array:
            places, numbers, amounts = [], [], []
            for place, pod in enumerate(pods):
                for number in pod.devices.get(name, ()) if pod.devices else ():
                    places.append(place)
                    numbers.append(min(number, width))
                    amounts.append(min(pod.template.devices[name], WHOLE))
            loads = np.zeros((len(pods), width + 1), np.int16)
            loads[places, numbers] = amounts
            return loads[:, :width]

        return self._column(("devices", name, width), read)

    def coverage(self, strict: bool) -> tuple[Coverage, Array]:
        """With each pod's kind in it."""
        budgets = self._cluster.budgets
        if self._coverage is None or self._coverage[0] != (budgets.version, strict):
            coverage = Coverage(lambda pod: budgets.covering(pod, strict))
            self._coverage = (budgets.version, strict), coverage
            self._columns.pop("coverage", None)
        return self._coverage[1], self._column("coverage", self._coverage[1].read)

    def room_without(self, gone: Array, name: str) -> Array:
        """For each row, the room if the pods of that mask were gone. It may be negative."""
        staying = self.runs.sums(self.amounts(name) * ~gone)
        room = self._cluster.nodes.resource(name).allocatable.array.astype(staying.dtype)
        room[self.runs.keys] -= staying
        return room

    def _column(self, key: Hashable, read: _Reader) -> Array:
        column = self._columns.pop(key, None) or (read, read(self._pods)[self._sources])
        self._columns[key] = column
        if len(self._columns) > self.MOST_COLUMNS:
            del self._columns[next(iter(self._columns))]
        return column[1]

    def _start_over(self) -> None:
        self.awaits_victim = np.zeros(self._cluster.nodes.size, bool)  # by row: one has been named
        self._pods: list[Pod] = []  # in the order in which they were read, some out of date
        # The rest has an entry for each pod that is on a node.
        self._sources = np.zeros(0, np.intp)  # where it is in `_pods`
        self.rows = np.zeros(0, np.intp)
        self.importance = [np.zeros(0, np.int64)] * 3  # less its last number, which breaks ties
        self._columns: dict[Hashable, tuple[_Reader, Array]] = {}

    def _keep(self, kept: Array) -> None:
        self._sources, self.rows = self._sources[kept], self.rows[kept]
        self.importance = [each[kept] for each in self.importance]
        self._columns = {key: (read, each[kept]) for key, (read, each) in self._columns.items()}
        if len(self._pods) > 2 * len(kept):
            self._pods = list(map(self._pods.__getitem__, self._sources.tolist()))
            self._sources = np.arange(len(kept))

    def _append(self, nodes: list[NodeInfo]) -> None:
        pods = [pod for node in nodes for pod in node.pods.values()]
        counts = integers([len(node.pods) for node in nodes])
        rows = integers([node.row for node in nodes]).repeat(counts)
        importance = self._precedence.importances(pods)
        order = np.lexsort([*importance[::-1], rows])
        self._sources = np.concatenate([self._sources, order + len(self._pods)])
        self._pods += pods
        self.rows = np.concatenate([self.rows, rows[order]])
        self.runs = Runs(self.rows)
        self.importance = [
            np.concatenate([old, new[order]])
            for old, new in zip(self.importance, importance, strict=False)
        ]
        self._columns = {
            key: (read, np.concatenate([old, read(pods)[order]]))
            for key, (read, old) in self._columns.items()
        }
        self.awaits_victim[[node.row for node in nodes if node.evicting]] = True
