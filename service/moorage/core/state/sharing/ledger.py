"""All that is known about how the pool is shared, brought up to date when it is asked for.

A change to a pod only notes its key. `follow` then enters the changed pods in the books, and
`settle` also works out the entitlements, who is covered, and the loads. Neither depends on how
often it is called, so recovery, which seldom calls them, comes to the same state.
"""

from collections.abc import Mapping

from moorage.core.model.clock import SECOND_US
from moorage.core.model.requests import PODS, Amounts
from moorage.core.model.resource_kinds import ResourceKinds
from moorage.core.nodes.table import NodeTable
from moorage.core.pods.pod import Pod
from moorage.core.state.changes import OVERDRAWN, SHARES, Changes, guarantee_wake_key
from moorage.core.state.gangs import Gangs
from moorage.core.state.sharing.amounts import Load, add, fits
from moorage.core.state.sharing.coverage import Walk
from moorage.core.state.sharing.division import Division
from moorage.core.state.sharing.entitlements import Entitlements, counted_resources
from moorage.core.state.sharing.estimates import Estimates
from moorage.core.state.sharing.history import PERIOD_S, POOL, History
from moorage.core.state.sharing.memory import DemandMemory
from moorage.core.state.sharing.names import QueueNames
from moorage.core.state.sharing.queue import Limits, Queue
from moorage.core.state.sharing.roster import Roster
from moorage.core.state.sharing.tree import lay_out
from moorage.core.state.sharing.trial import Trial
from moorage.core.state.sharing.units import RunningUnit, counted_part
from moorage.core.state.timers import Timers
from moorage.wire import objects as wire
from moorage.wire.config import Config
from moorage.wire.durations import seconds


class Ledger:
    """It keeps nothing, and costs nothing, until the pool first uses any of this."""

    def __init__(
        self,
        pods: Mapping[str, Pod],
        objects: Mapping[str, Mapping[str, wire.AnyObject]],
        nodes: NodeTable,
        gangs: Gangs,
        changes: Changes,
        timers: Timers,
    ) -> None:
        self._pods, self._queues, self._gangs = pods, objects["Queue"], gangs
        self._changes = changes
        self.names = QueueNames(objects, gangs)
        self.roster = roster = Roster(pods, nodes, gangs, self.names, changes, timers)
        self.tree, self.books, self.gangs = roster.tree, roster.books, roster.gangs
        self.pool, self._nodes = roster.books.pool, nodes
        self.assignments, self.units = roster.assignments, roster.books.units
        self.history, self.memory, self.trial = History(), DemandMemory(timers), Trial()
        self.entitlements = Entitlements(self.tree.top, self.history.weights)
        self.estimates = Estimates(self.entitlements, self.books.walk_of)
        self.moves = 0  # how often any level has moved
        self._config = Config()
        self.is_used = False
        self.touched: dict[str, None] = {}  # the keys of the pods that have changed
        self.version = 0  # changes whenever `follow` or `settle` finds something changed
        self._tree_is_stale = self._weights_are_stale = False
        self._unmetered: dict[Queue, None] = {}  # their usage changed since time last moved
        self._unsettled: dict[Queue, bool] = {}
        # For the loop to take: the leaves that were settled, each with whether a waiting unit may
        # now be covered, and the queues with a limit that has changed or under which anything has.
        self.settled: dict[str, bool] = {}
        self.limits_changed: dict[str, bool] = {}  # with whether it is the limit itself

    def use(self) -> None:
        if not self.is_used:
            self.is_used, self._gangs.changed = True, {}
            self.touched = dict.fromkeys(self._pods)

    def configure(self, config: Config) -> None:
        if config.holds.after or config.sharing.half_life:
            self.use()
        self.follow()
        self.roster.withdraw(list(self.books.entries))
        self.roster.configure(config)
        half_life_s = seconds(config.sharing.half_life or "0s")
        second = self.roster.now_us // SECOND_US
        self.history.configure(half_life_s, config.sharing.history_weight, second)
        self._config, self._tree_is_stale = config, True
        if self.is_used:
            self.touched = dict.fromkeys(self._pods)

    def change_kinds(self, before: ResourceKinds, kinds: ResourceKinds) -> None:
        """Some resources are about to be counted in other units, or for the whole pool."""
        if kinds.pooled:
            self.use()
        self.configure(self._config)

        def converted(amounts: Amounts) -> Amounts:
            return {r: n * kinds.per_item(r) // before.per_item(r) for r, n in amounts.items()}

        history, second = self.history, self.roster.now_us // SECOND_US
        totals, in_force = (
            {name: converted(each) for name, each in part.items()}
            for part in (history.totals(second), history.in_force)
        )
        history.restore(totals, in_force, second)
        for name, each in self.memory.by_name.items():
            self.memory.by_name[name] = each._replace(demand=converted(each.demand))
            if leaf := self.tree.by_name.get(name):
                self.books.changed[leaf] = leaf.is_demand_stale = True

    def limits_over(self, pod: Pod, leaf: Queue | None) -> Limits:
        limited = leaf.limited if leaf else ()
        return (*limited, self.pool) if pod.template.pooled else limited

    def queue_changed(self, name: str, exists: bool) -> None:
        self.use()
        self._tree_is_stale = True
        if not exists:
            self.history.forget(name)

    def advance(self, now_us: int) -> None:
        """Time is about to move. Until then, all has been as it is now."""
        before, now = (self.roster.now_us or now_us) // SECOND_US, now_us // SECOND_US
        # Only the remembered demand and the history depend on when a change came. Without them a
        # burst, such as of a gang's members, is followed once.
        if self.memory.by_name or (
            self.history.half_life_s and (before != now or self._tree_is_stale)
        ):
            self.follow()
        self.roster.now_us = now_us
        if not self.history.half_life_s:
            return
        self.history.keep_only(self.tree.by_name)
        if before != now:
            self._set_rates(before)
        if (due := now - now % PERIOD_S) > before:
            self.history.in_force = self.history.totals(due)
            self._weights_are_stale = True

    def weights_due_us(self) -> int | None:
        """When the weights next change, if that could change a decision.

        They come out the same whether or not time stops there, so an idle pool needs no cycle.
        """
        now_us, period_us = self.roster.now_us, PERIOD_S * SECOND_US
        if not (self.history.half_life_s and now_us):
            return None
        self.settle()
        is_awaited = any(each.waiting for each in self.tree.by_name.values())
        is_wanted = is_awaited and self.entitlements.rest_on_weights()
        return now_us - now_us % period_us + period_us if is_wanted else None

    def forget_demand(self, name: str) -> None:
        del self.memory.by_name[name]
        if leaf := self.tree.by_name.get(name):
            self.books.changed.setdefault(leaf, False)
            leaf.is_demand_stale = True

    def remember_demand(self, victims: list[Pod], but_for_gang: str) -> None:
        """They are about to be marked. That gang's reservations, made just now, alter no demand."""
        later = {key: None for key in self.touched if self._is_member(key, but_for_gang)}
        self.touched = {key: None for key in self.touched if key not in later}
        self.follow()
        self.touched = later
        for pod in victims:
            if leaf := self.leaf_of(pod):
                self.memory.remember(leaf)

    def leaf_of(self, pod: Pod) -> Queue | None:
        """As of the last `follow`."""
        entry = self.books.entries.get(pod.key)
        return entry.leaf if entry else None

    def follow(self) -> None:
        if not self.is_used:
            return
        books, gangs = self.books, self._gangs
        if tree_changed := self._tree_is_stale:
            self._follow_tree()
        elif not (self.touched or gangs.changed or books.changed):
            return
        touched, changed_gangs, self.touched, gangs.changed = self.touched, gangs.changed, {}, {}
        self.version += 1
        self.roster.follow(touched, changed_gangs or ())
        changed, books.changed, unsettled = books.changed, {}, self._unsettled
        if remembered := self.memory.by_name:
            # After a restore, a queue may be deleted before it has ever been in the books.
            for name in list(remembered) if tree_changed else [leaf.name for leaf in changed]:
                self.memory.follow(name, self.tree.by_name.get(name), self.roster.now_us)
        for leaf, is_eased in changed.items():
            if self.tree.by_name.get(leaf.name) is leaf:
                unsettled[leaf] = is_eased or unsettled.get(leaf, False)
                if self.history.half_life_s:
                    self._unmetered.update(dict.fromkeys(leaf.chain))
            else:
                books.walks.pop(leaf, None)

    def settle(self) -> None:
        self.follow()
        if not self.tree.by_name:
            return
        entitlements, unsettled = self.entitlements, self._unsettled
        if self._weights_are_stale:
            self._weights_are_stale, queues = False, self._in_order()
            entitlements.start_over(queues)
            self.estimates.start_over(queues)
            unsettled.update(dict.fromkeys(queues, True))
        for leaf in unsettled:
            if leaf.is_demand_stale and leaf.is_leaf:
                unsettled[leaf], leaf.is_demand_stale = True, False
                entitlements.set_demand(leaf, self.memory.demand_of(leaf))
        if moved := entitlements.divide(self.roster.capacity.amounts()):
            self._follow_levels(moved)
        if unsettled or moved:
            self._unsettled, self.version = {}, self.version + 1
            for leaf, is_eased in unsettled.items():
                if leaf.is_leaf:
                    self._settle_leaf(leaf, is_eased)
            if self._changes.watched:
                self._changes.notify(SHARES)

    def refresh(self, leaf: Queue) -> Walk:
        """Bring its `shares`, its `load` and its room up to date. The ledger has to be settled."""
        walk, counted = self.books.walk_of(leaf), self.books.counted
        self.estimates.changed[leaf] = None
        if leaf.refreshed_at != self.moves:
            leaf.refreshed_at, share_of = self.moves, self.entitlements.share_of
            demand = counted_part(leaf.demand, counted)
            leaf.shares = tuple([(name, *share_of(leaf, name)) for name, _ in demand])
            walk.room = {name: entitled // scale for name, entitled, scale in leaf.shares}
            leaf.is_content, leaf.load = fits(demand, walk.room), leaf.load_at(leaf.usage)
            if walk.guarded:
                add(walk.room, counted_part(walk.guarded, counted), -1)
        return walk

    def load_of(self, leaf: Queue) -> Load:
        if leaf.refreshed_at != self.moves:
            self.refresh(leaf)
        return leaf.load

    def _follow_levels(self, moved: list[tuple[Queue, str, Division]]) -> None:
        """Only the leaves that this may turn over are settled. The others go out of date."""
        unsettled, estimates = self._unsettled, self.estimates
        for leaf in unsettled:
            estimates.changed.pop(leaf, None)
        estimates.flush()
        self.moves += 1
        in_doubt = map(self.tree.by_number.get, estimates.follow(moved))
        # Under a limit, the order of two leaves' reservations matters.
        unsettled.update(dict.fromkeys([*filter(None, in_doubt), *self.books.reservers], True))

    def _is_member(self, key: str, gang: str) -> bool:
        pod = self._pods.get(key) if gang else None
        return pod is not None and pod.gang == gang

    def _in_order(self) -> list[Queue]:
        return [self.tree.by_name[name] for name in self.tree.layout.positions]

    def _follow_tree(self) -> None:
        self._tree_is_stale, self._weights_are_stale = False, True
        tree, books = self.tree, self.books
        written = self._queues.items()
        layout = lay_out({name: each.spec for name, each in written if type(each) is wire.Queue})
        counted = counted_resources(self._config.sharing, layout)
        if is_recounted := counted != books.counted:
            self.roster.withdraw(list(books.entries))
            for pod in filter(None, map(self._pods.get, self.assignments)):
                self._changes.requeue(pod)
            books.counted = self.entitlements.counted = counted
        moved = tree.moved_by(layout)
        for name in moved:
            self.roster.withdraw(list(books.by_name.get(name, ())))
        for queue in tree.follow(layout, self._nodes.kinds):
            self.limits_changed[queue.name] = True
            self._changes.notify(guarantee_wake_key(queue.name))
            for leaf in queue.leaves():
                books.changed[leaf] = True
            books.moves = None
        known = tree.by_name
        self._unsettled = {q: e for q, e in self._unsettled.items() if known.get(q.name) is q}
        self._unmetered = dict.fromkeys(known.values())
        books.walks = {q: each for q, each in books.walks.items() if known.get(q.name) is q}
        for noted in (self.settled, self.limits_changed):
            for name in noted.keys() - known.keys():
                del noted[name]
        for queue in known.values() if is_recounted else filter(None, map(known.get, moved)):
            books.changed[queue] = queue.is_demand_stale = True

    def _settle_leaf(self, leaf: Queue, is_eased: bool) -> None:
        walk = self.books.walks.get(leaf) or self.books.walk_of(leaf)
        if leaf.non_preemptible != walk.guarded:
            walk.guarded, is_eased = leaf.non_preemptible.copy(), True
            self._changes.notify(guarantee_wake_key(leaf.name))
        if is_eased or leaf.refreshed_at != self.moves:
            leaf.refreshed_at = -1
            self.refresh(leaf)
        else:
            leaf.load, self.estimates.changed[leaf] = leaf.load_at(leaf.usage), None
        if walk.least or walk.beyond:
            walk.least, walk.beyond = {}, {}
        for unit in walk.settle() if walk.has_borrowers or not leaf.is_content else ():
            is_eased = True
            self._turn_over(unit, leaf)
        self.settled[leaf.name] = is_eased or self.settled.get(leaf.name, False)
        for queue in leaf.limited:
            self.limits_changed.setdefault(queue.name, False)
            if queue.reserved and any(queue.usage.get(r, 0) > n for r, n in queue.limit.items()):
                self._changes.notify(OVERDRAWN)

    def _turn_over(self, unit: RunningUnit, leaf: Queue) -> None:
        self.books.turn_over(unit, leaf)
        self.roster.note_shift(unit)
        if unit.further is None:
            return
        # The walk passes over those of its gang that request nothing counted.
        for key in self._gangs.by_key[next(iter(unit.pods.values())).gang].members:
            other = self.units.get(key)
            if not other or other.minimum is not unit or other.counted or other.non_preemptible:
                continue
            if other.borrowing != unit.borrowing:
                self._turn_over(other, leaf)

    def _set_rates(self, second: int) -> None:
        for queue in self._unmetered:
            excess = {r: n - queue.guarantee.get(r, 0) for r, n in queue.usage.items() if r != PODS}
            rates = {name: amount for name, amount in excess.items() if amount > 0}
            self.history.set_rates(queue.name, rates, second)
        self._unmetered = {}
        self.history.set_rates(POOL, self.roster.capacity.amounts(), second)
