"""Working out, for each pod that has changed, which queue and which unit it is in."""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from moorage.core.model.clock import SECOND_US
from moorage.core.nodes.table import NodeTable
from moorage.core.pods.pod import Pod
from moorage.core.state.changes import Changes, gang_wake_key
from moorage.core.state.gangs import Gangs
from moorage.core.state.sharing.books import Books, Entry
from moorage.core.state.sharing.capacity import Capacity
from moorage.core.state.sharing.gang_units import GangUnits, has_room_reserved
from moorage.core.state.sharing.holds import Ends
from moorage.core.state.sharing.names import QueueNames
from moorage.core.state.sharing.pool import Pool
from moorage.core.state.sharing.queue import Queue
from moorage.core.state.sharing.tree import QueueTree
from moorage.core.state.sharing.units import Assignment, RunningUnit, running_unit
from moorage.core.state.timers import TimerKind, Timers
from moorage.wire.config import Config
from moorage.wire.durations import seconds


class Roster:
    """Keeps the `Books` in step with the pods, and tells `Changes` what that alters."""

    def __init__(
        self,
        pods: Mapping[str, Pod],
        nodes: NodeTable,
        gangs: Gangs,
        names: QueueNames,
        changes: Changes,
        timers: Timers,
    ) -> None:
        self._pods, self._nodes, self._gangs, self._names = pods, nodes, gangs, names
        self._changes, self._timers = changes, timers
        pool = Pool(changes)
        self.tree, self.books = QueueTree(), Books(timers, pool)
        self.capacity = Capacity(nodes, pool)
        self.assignments: dict[str, Assignment] = {}
        self.gangs: dict[str, GangUnits] = {}
        self.now_us = 0
        self.hold_after_us = 0  # 0 if holds are off
        self._critical_priority = Config().preemption.critical_priority
        self._withdrawn: dict[str, Entry | None] = {}  # until they are entered again
        self._broken_up: dict[str, None] = {}  # the gangs of those
        self._resized: dict[RunningUnit, None] = {}  # minimums that would take other pods with them
        self.changed_pods: dict[str, Pod | None] | None = None  # the cluster's, for a new leaf

    def configure(self, config: Config) -> None:
        """Every pod has to be withdrawn."""
        self._critical_priority = config.preemption.critical_priority
        self.hold_after_us = seconds(config.holds.after or "0s") * SECOND_US
        self.books.ends, self.books.moves = Ends() if self.hold_after_us else None, None
        for key in () if self.hold_after_us else self.assignments:
            self._timers.set(TimerKind.MAY_HOLD, key, None)

    def home(self, pod: Pod, name: str | None = "") -> tuple[Queue | None, str]:
        """The pod's leaf, whatever its gang's is, and why it may not wait there."""
        name = name or self._names.name_of(pod)
        if name == "" or pod.priority >= self._critical_priority:
            return None, ""
        queue = self.tree.by_name.get(name) if name else None
        leaf = queue if queue and queue.is_leaf else None
        if pod.node or (leaf and pod.namespace not in self._names.of_namespace):
            return leaf, ""
        blocker = self._names.why_not(pod, name, self.tree)
        return None if blocker else leaf, blocker

    def hold_from_us(self, pod: Pod) -> int:
        """When a unit whose earliest member this is has waited for long enough."""
        return max(pod.since_us, pod.hold_lost_us) + self.hold_after_us

    def withdraw(self, keys: Collection[str]) -> None:
        """With the rest of their gangs. The next `follow` enters them again."""
        for key in keys:
            if (entry := self.books.entries.get(key)) and entry.pod.gang:
                self._break_up(entry.pod.gang)
            self._withdraw(key)

    def follow(self, keys: Collection[str], gangs: Collection[str]) -> None:
        """For the pods that have changed, and the gangs whose PodGroup or successes have."""
        books, pods = self.books, self._pods
        for key in gangs:
            units, spec = self.gangs.get(key), self._gangs.specs.get(key)
            if not (units and units.spec == spec and units.to_be_bound == self._to_be_bound(key)):
                self._break_up(key)
        for key in keys:
            old, pod = books.entries.get(key), pods.get(key)
            if old and pod and (self._amend if old.is_on_a_node else self._bind)(old, pod):
                continue
            if old is None and pod and pod.waiting and self._arrive(pod):
                continue
            if (old and old.pod.gang) or (pod and pod.gang):
                self._loosen(old, pod)
            self._withdraw(key)
        if not (self._withdrawn or self._broken_up):
            return
        for key in self._broken_up:
            self._regroup(key)
        withdrawn, self._withdrawn, self._broken_up = self._withdrawn, {}, {}
        for key, old in withdrawn.items():
            pod = pods.get(key)
            if pod and key not in books.entries and (pod.waiting or pod.node) and not pod.finished:
                self._enter(pod, self.gangs.get(pod.gang) if pod.gang else None)
            elif key not in books.entries:
                self._unassign(key)
            self._note_entered_again(key, pod, old)
        while self._resized:
            self.note_shift(self._resized.popitem()[0])

    def note_shift(self, unit: RunningUnit) -> None:
        """Its pods' records are the same, but they may be outranked or spared otherwise."""
        for pod in unit.pods.values():
            self._note_shift(pod)

    def _to_be_bound(self, key: str) -> int:
        return max(self._gangs.minimums.get(key, 0) - self._gangs.succeeded.get(key, 0), 0)

    def _amend(self, old: Entry, pod: Pod) -> bool:
        """A shortcut for a bound pod that stays in its unit."""
        was = old.pod
        same = (
            (pod.node, pod.bound_order, pod.template, pod.gang, pod.evicting, pod.terminating)
            == (was.node, was.bound_order, was.template, was.gang, was.evicting, was.terminating)
            and (pod.priority, pod.policy, pod.priority_known, pod.eviction_backoff)
            == (was.priority, was.policy, was.priority_known, was.eviction_backoff)
            and not pod.finished
            and pod.node in self._nodes.by_name
            and (self._names.name_of(pod) or "") == old.name
        )
        if same and (unit := self.books.amend(old, pod, self.now_us)):
            self.note_shift(unit)
        return same

    def _arrive(self, pod: Pod) -> bool:
        """A shortcut for a lone pod that was not entered, and waits with no reservation."""
        if pod.gang or pod.reservation or pod.key in self._withdrawn:
            return False
        self.capacity.set_outside(pod.key, None)
        name = self._names.name_of(pod)
        if name and pod.key in self._changes.entered and not self.hold_after_us:
            leaf, blocker = self.home(pod, name)
            self.assignments[pod.key] = Assignment(leaf, pod.priority, blocker)
            self.books.enter(Entry(pod, name, leaf, False, True), self.now_us)
        else:
            self._enter(pod, None)
        if self.changed_pods is not None and pod.key in self.assignments:
            self.changed_pods[pod.key] = pod
        return True

    def _bind(self, old: Entry, pod: Pod) -> bool:
        """A shortcut for a lone pod that asked, and now runs in the same leaf."""
        was, leaf = old.pod, old.leaf
        if not (leaf and old.asks and pod.node in self._nodes.by_name) or self.hold_after_us:
            return False
        if pod.gang or was.gang or pod.evicting or pod.finished or pod.template is not was.template:
            return False
        if pod.priority != was.priority or self._names.name_of(pod) != old.name:
            return False
        del self.assignments[pod.key]
        self.books.bind(old, pod, leaf, self.now_us)
        return True

    def _loosen(self, old: Entry | None, pod: Pod | None) -> None:
        """Break up the pod's gangs, unless the other members' units stay as they are."""
        if old and (units := self.gangs.get(old.pod.gang)):
            units.nodes_of.pop(old.pod.key, None)
            if old.pod.gang not in self._gangs.by_key or not units.is_unmoved_by(old.pod):
                self._break_up(old.pod.gang)
            elif old.pod.key in units.marked:
                units.marked.remove(old.pod.key)
                self._count_leaving(old.pod.gang, units)
            elif old.unit and old.unit.minimum and old.unit.is_bound:
                self._resized[old.unit.minimum] = None
        if pod and pod.gang and (pod.waiting or pod.node) and not pod.finished:
            units = self.gangs.get(pod.gang)
            if not (units and units.is_unmoved_by(pod)) and pod.gang in self._gangs.specs:
                self._break_up(pod.gang)

    def _break_up(self, key: str) -> None:
        if key not in self._broken_up:
            self._broken_up[key] = None
            self.gangs.pop(key, None)
            gang = self._gangs.by_key.get(key)
            for member in gang.members if gang else ():
                self._withdraw(member)
                # A member that has just come from another gang still counts in that one's units.
                if (old := self._withdrawn[member]) and old.pod.gang not in ("", key):
                    self._break_up(old.pod.gang)

    def _withdraw(self, key: str) -> None:
        if key not in self._withdrawn:
            self._withdrawn[key] = self.books.withdraw(key)

    def _regroup(self, key: str) -> None:
        gang, spec = self._gangs.by_key.get(key), self._gangs.specs.get(key)
        if not (gang and spec):
            self._gangs.set_leaving(key, 0)
            return
        members = [self._pods[each] for each in gang.members]
        nodes = self._nodes.by_name
        units = self.gangs[key] = GangUnits(members, spec, self._to_be_bound(key), nodes, self.home)
        self._count_leaving(key, units)
        if units.minimum:
            self._enter_unit(units.minimum, units)
        if units.leaf:
            self.books.changed[units.leaf] = True
            lacking = [self._pods[each] for each in units.lacking]
            if reserved := [pod for pod in lacking if has_room_reserved(pod, nodes)]:
                priority = units.assignment_of(reserved[0]).priority
                self._enter_unit(running_unit(reserved, units.leaf, priority, units.minimum), units)
        self._changes.notify(gang_wake_key(key))
        self._changes.changed_holds.update([pod.hold.queue for pod in members if pod.hold])
        if gang.reserved:
            self._gangs.version += 1
            self._changes.gang_moved(key)

    def _count_leaving(self, key: str, units: GangUnits) -> None:
        self._gangs.set_leaving(key, len(units.marked) if units.is_strict else 0)

    def _enter_unit(self, unit: RunningUnit, gang: GangUnits) -> None:
        for index, pod in enumerate(unit.pods.values()):
            if pod.waiting:
                self._assign(pod, gang.assignment_of(pod), gang)
            else:
                self._unassign(pod.key)
            name = self._names.name_of(pod) or ""
            entry = Entry(pod, name, unit.leaf, unit.is_bound, False, None if index else unit)
            self.books.enter(entry, self.now_us)

    def _enter(self, pod: Pod, gang: GangUnits | None) -> None:
        name = self._names.name_of(pod)
        if name == "" and not (
            pod.gang or self.hold_after_us or (pod.node and pod.template.pooled)
        ):
            self._unassign(pod.key, requeue=pod)
            return
        entry = Entry(pod, name or "", None)
        if pod.node:
            self._unassign(pod.key)
            self._fill_in_bound(entry, gang)
        elif gang:
            self._fill_in_waiting(entry, gang.assignment_of(pod), gang)
        elif pod.gang:  # it waits for its PodGroup, which may yet name another queue
            self._unassign(pod.key, requeue=pod)
        else:
            leaf, blocker = self.home(pod, name)
            self._fill_in_waiting(entry, Assignment(leaf, pod.priority, blocker), None)
        self.books.enter(entry, self.now_us)

    def _fill_in_bound(self, entry: Entry, gang: GangUnits | None) -> None:
        pod = entry.pod
        entry.leaf = leaf = self.home(pod, entry.name)[0]
        entry.is_on_a_node = pod.node in self._nodes.by_name
        if gang and gang.anchors(pod):
            gang.nodes_of[pod.key] = pod.node
        if gang and pod.evicting and gang.would_count(pod) and pod.key not in gang.marked:
            gang.marked.add(pod.key)
            self._count_leaving(pod.gang, gang)
        if pod.evicting or not entry.is_on_a_node:
            return
        if gang and (minimum := gang.minimum) and leaf is gang.leaf and gang.counts(pod):
            entry.unit = running_unit([pod], leaf, minimum.priority, minimum)
            entry.unit.borrowing = self._follows_a_borrower(entry.unit)
            self._resized[minimum] = None
        elif leaf or pod.template.pooled:
            entry.unit = running_unit([pod], leaf, pod.priority)

    def _fill_in_waiting(self, entry: Entry, assigned: Assignment, gang: GangUnits | None) -> None:
        pod = entry.pod
        self._assign(pod, assigned, gang)
        entry.leaf = assigned.leaf
        if assigned.leaf and pod.reservation and has_room_reserved(pod, self._nodes.by_name):
            minimum = gang.minimum if gang else None
            entry.unit = running_unit([pod], assigned.leaf, assigned.priority, minimum)
            entry.unit.borrowing = self._follows_a_borrower(entry.unit)
        else:
            entry.asks = not (gang and gang.is_short)

    def _follows_a_borrower(self, unit: RunningUnit) -> bool:
        """The walk passes over one that requests nothing counted, so it is set here."""
        if unit.non_preemptible or not (unit.minimum and unit.minimum.borrowing):
            return False
        return not any(name in self.books.counted for name in unit.amounts)

    def _assign(self, pod: Pod, assigned: Assignment, gang: GangUnits | None) -> None:
        if self.hold_after_us:
            earliest = pod
            if gang and pod.key in gang.party:
                earliest = self._pods[next(iter(gang.lacking))]
            from_us = self.hold_from_us(earliest)
            assigned = replace(assigned, may_hold=from_us <= self.now_us and not assigned.blocker)
            is_due = earliest is pod and from_us > self.now_us
            self._timers.set(TimerKind.MAY_HOLD, pod.key, from_us if is_due else None)
        if self.assignments.get(pod.key) != assigned:
            self.assignments[pod.key] = assigned
            if pod.key not in self._changes.entered:
                self._changes.requeue(pod)

    def _unassign(self, key: str, requeue: Pod | None = None) -> None:
        if self.assignments.pop(key, None):
            self._timers.set(TimerKind.MAY_HOLD, key, None)
            if requeue:
                self._changes.requeue(requeue)

    def _note_entered_again(self, key: str, pod: Pod | None, old: Entry | None) -> None:
        if pod is None or pod.finished:
            self.capacity.set_outside(key, None)
            return
        new, nodes = self.books.entries.get(key), self._nodes.by_name
        is_usage = (pod.node in nodes and not pod.evicting) or has_room_reserved(pod, nodes)
        is_outside = is_usage and not (new and new.leaf)
        self.capacity.set_outside(key, pod.template.requests.amounts if is_outside else None)
        if self.changed_pods is not None and (old and old.leaf) is not (new and new.leaf):
            self.changed_pods[pod.key] = pod
        has_just_come = old and old.pod.waiting and not old.pod.reservation
        if (old or new) and (pod.node or pod.reservation) and not has_just_come:
            self._note_shift(pod)

    def _note_shift(self, pod: Pod) -> None:
        if node := self._nodes.by_name.get(pod.node or pod.intended_node):
            self._nodes.journal.append(node.row)
            self._changes.pod_shifted(pod.key)
