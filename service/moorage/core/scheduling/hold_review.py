"""Before each turn: which hold, if any, has to be given up."""

from collections.abc import Collection, Iterable, Iterator
from operator import attrgetter

from moorage.core.cache.classes import ClassCache
from moorage.core.cache.row_memo import RowMemo
from moorage.core.nodes.info import NodeInfo
from moorage.core.placement.beside_holds import holder_fits
from moorage.core.placement.reclaimable import Reclaimables
from moorage.core.policy.holds import NOBODY, StandingHold
from moorage.core.policy.precedence import Precedence
from moorage.core.scheduling.attempt import Blocked, attempt
from moorage.core.scheduling.cleared import ClearedRoom
from moorage.core.scheduling.unit import Unit, unit_of
from moorage.core.scheduling.waking.condition import keys_of_its_own
from moorage.core.scheduling.waking.watchers import Watchers
from moorage.core.state.changes import HOLDS, TOPOLOGIES, Notes, WakeKey
from moorage.core.state.sharing.holds import patience_end_us

OUT_OF_PATIENCE = "its hold is given up, as the pods that it waited for have not ended"
_CHANGED = "its hold is given up, as its pods or its queue have changed"
_TURNED_OFF = "its hold is given up, as holds have been turned off"
_NO_ROOM = "its hold is given up, as it would no longer fit there"
_seq = attrgetter("seq")


class HoldReview(RowMemo):
    """A hold is looked at again only after a change that may concern it."""

    def __init__(
        self,
        precedence: Precedence,
        classes: ClassCache,
        reclaimables: Reclaimables,
        cleared: ClearedRoom,
    ) -> None:
        super().__init__()
        self._precedence, self._cluster, self._holds = (
            precedence,
            precedence.cluster,
            precedence.holds,
        )
        self._classes, self._reclaimables, self._cleared = classes, reclaimables, cleared
        self._in_doubt: dict[str, None] = {}  # by leaf, as are the next
        self._overdue: dict[str, None] = {}  # past their patience, but able to act
        self._keys: dict[str, set[WakeKey]] = {}  # what else concerns each, beside its nodes
        self._watchers, self._lapses = Watchers[str](self._cluster.changes), 0
        self._over_limits: set[StandingHold] = set()
        self._moment: object = None

    def follow_notes(self, notes: Notes) -> None:
        for key, moves in notes.notified.items():
            # If only pods came or went on a held node, `first_to_go` sees whether that matters.
            if not (moves and isinstance(key, NodeInfo)):
                self._doubt(self._watchers.of(key))

    def follow_lapse(self) -> None:
        """While no lane is parked, the state takes no notes."""
        changes = self._cluster.changes
        if not changes.listening or changes.lapses != self._lapses:
            self._lapses = changes.lapses
            self._doubt(self._keys)
        for leaf in [each for each in self._keys if each not in self._cluster.holds.by_leaf]:
            self._watchers.remove(leaf, self._keys.pop(leaf))

    def follow(self, settled: Iterable[str]) -> None:
        """Note whom the holds of those leaves, and the renewed ones, now stand against."""
        holds, precedence = self._holds, self._precedence
        for leaf in (*settled, *holds.renewed):
            if hold := holds.by_leaf.get(leaf):
                before, hold.standing = (
                    hold.standing,
                    precedence.standing(precedence.head(hold.first)),
                )
                if before and before != hold.standing:
                    holds.loosen(hold)
        self._in_doubt.update(holds.renewed)
        holds.renewed.clear()

    def first_to_go(self, moment: object) -> tuple[StandingHold, str] | None:
        """With the reason. `moment` has to differ after any event, decision or step of time."""
        holds, nodes = self._holds, self._cluster.nodes
        if moment == self._moment and not self._in_doubt:
            return None
        is_new, self._moment, rows = moment != self._moment, moment, self.changed_rows(nodes)
        for leaf, hold in holds.by_leaf.items() if rows is None else ():
            self._in_doubt[leaf], hold.outlooks = None, {}
        for node in filter(None, map(nodes.by_row.__getitem__, rows or ())):
            for hold in holds.by_node.get(node.name, ()):
                if holds.renew_outlook(hold, node):
                    self._in_doubt[hold.terms.queue] = None
        self._over_limits = {
            hold
            for queue in holds.under
            if holds.is_tight(queue)
            for hold, spare in holds.spare_under(queue, NOBODY)
            if min(spare.values(), default=0) < 0
        }
        self._in_doubt.update((each.terms.queue, None) for each in self._over_limits)
        in_doubt = filter(None, map(holds.by_leaf.get, self._in_doubt))
        for hold in sorted(in_doubt, key=_seq):
            if reason := self._why_it_goes(hold):
                return hold, reason
            del self._in_doubt[hold.terms.queue]
            if is_new and not hold.is_plain:  # it may now allow what it refused
                self._cluster.changes.notify(HOLDS)
        self._in_doubt.clear()
        self._overdue = {leaf: None for leaf in self._overdue if leaf in holds.by_leaf}
        # These come last, so that none runs out of patience behind a hold that has to go anyway.
        for hold in sorted(map(holds.by_leaf.__getitem__, self._overdue), key=_seq):
            unit = unit_of(self._precedence, self._classes, hold.first, None)
            if isinstance(attempt(unit, self._reclaimables, self._cleared), Blocked):
                return hold, OUT_OF_PATIENCE
        return None

    def _why_it_goes(self, hold: StandingHold) -> str:
        cluster, leaf = self._cluster, hold.terms.queue
        unit = unit_of(self._precedence, self._classes, hold.first, None)
        if not cluster.config.holds.after:
            return _TURNED_OFF
        if not self._is_of(hold, unit):
            return _CHANGED
        is_in_domain = not unit.domains or unit.domains.allow(self._holds.nodes_of(hold))
        if hold in self._over_limits or not (is_in_domain and holder_fits(self._precedence, hold)):
            return _NO_ROOM
        if not hold.outlooks:
            for node in self._holds.nodes_of(hold):
                self._holds.renew_outlook(hold, node)
        self._overdue.pop(leaf, None)
        if patience_end_us(hold.terms, cluster.config) <= cluster.now_us:
            self._overdue[leaf] = None
        self._watchers.remove(leaf, self._keys.pop(leaf, ()))
        if keys := set(self._keys_of(hold, unit)):
            self._keys[leaf] = keys
            self._watchers.add(leaf, keys)
        return ""

    def _keys_of(self, hold: StandingHold, unit: Unit) -> Iterator[WakeKey]:
        if unit.domains:
            yield TOPOLOGIES
        for member in unit.members:
            if member.pod.non_preemptible or member.pod_class.per_pod_plugins:
                yield from keys_of_its_own(member)
        if any(each.per_pod_plugins for each in hold.classes.values()):
            yield from self._holds.nodes_of(hold)

    def _doubt(self, leaves: Collection[str]) -> None:
        self._in_doubt.update(dict.fromkeys(leaves))
        # They are made afresh, as a change to a claim can alter what their filters watch.
        self._cluster.changes.changed_holds.update(leaves)

    def _is_of(self, hold: StandingHold, unit: Unit) -> bool:
        keys = self._cluster.ledger.gangs[unit.gang].lacking if unit.gang else [hold.first.key]
        return (
            set(keys) == hold.classes.keys()
            and len(keys) == unit.needed
            and (unit.leaf.name if unit.leaf else "") == hold.terms.queue
            and not unit.reservations.is_holder
            and not any(pod.hold and pod.hold.is_stale for pod in hold.pods)
            and not any(each.blocker for each in unit.members if each.pod.key in hold.classes)
        )
