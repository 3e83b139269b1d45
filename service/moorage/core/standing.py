"""Where one pod stands in a shared pool, as its owner would ask."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime

from msgspec import field

from moorage.core.engine import Engine
from moorage.core.model.clock import LATEST_US, time_at
from moorage.core.pods.pod import Pod
from moorage.core.policy.levels import QueuedLevel, Turn, turn_of
from moorage.core.state.sharing.amounts import INFINITE_LOAD
from moorage.core.views import QueueView, View, queue_view

_MOST_NAMED = 5


class Standing(View):
    queue: QueueView | None = None  # None if it is outside, and so are the next two
    covered: bool | None = None
    load: float | None = None  # its leaf's; None also if that is infinite
    protected_until: datetime | None = None  # no queued pod evicts it before then
    ahead: int = 0  # how many waiting pods come before it in the order of turns
    ahead_by_queue: dict[str, int] = field(default_factory=dict)  # "" is the outside
    first_ahead: list[str] = field(default_factory=list)
    hold_from: datetime | None = None  # when it may take a hold, if it has none
    leaf_holder: str = ""  # a pod that has its leaf's one hold
    outside_because: str = ""  # if it is outside although it names a queue
    may_preempt: bool = True
    reclaims: bool = False  # it waits, is covered, and requests a counted resource
    reclaims_more_at: datetime | None = None  # the next end of a `minRuntime` that holds it back


def standing_of(engine: Engine, key: str) -> Standing | None:
    """None if the pool shares nothing, or the pod neither runs nor waits with a place."""
    cluster = engine.machine.cluster
    ledger, pod = cluster.ledger, cluster.pods.get(key)
    is_shared = cluster.objects["Queue"] or cluster.config.holds.after
    if not (is_shared and pod and (pod.waiting or pod.node)) or pod.finished:
        return None
    engine.loop.settle()
    if (assigned := ledger.assignments.get(key)) and assigned.blocker and not assigned.leaf:
        return None
    standing, leaf = Standing(), ledger.leaf_of(pod)
    if leaf:
        standing.queue = queue_view(engine, leaf.name)
        load = ledger.load_of(leaf)
        standing.load = None if load == INFINITE_LOAD else load[0]
    elif name := ledger.names.name_of(pod):
        is_critical = engine.precedence.is_critical(pod.priority)
        standing.outside_because = "it is critical" if is_critical else _why_outside(engine, name)
    if pod.waiting:
        _fill_in_waiting(standing, engine, pod)
    elif leaf:
        unit = ledger.units.get(key)
        standing.covered = unit is not None and not unit.borrowing
        if unit and unit.protected_until_us:
            standing.protected_until = time_at(unit.protected_until_us)
    return standing


def strays(engine: Engine) -> Iterator[tuple[str, int, str]]:
    """Each name of a queue that bound pods have kept in vain, with how many they are, and why."""
    ledger = engine.machine.cluster.ledger
    ledger.follow()
    for name, keys in sorted(ledger.books.by_name.items()):
        if why := _why_outside(engine, name):
            pods = [ledger.books.entries[key].pod for key in keys]
            if count := sum(
                bool(p.node) and not engine.precedence.is_critical(p.priority) for p in pods
            ):
                yield name, count, why


def _why_outside(engine: Engine, name: str) -> str:
    queue = engine.machine.cluster.ledger.tree.by_name.get(name)
    if queue is None:
        return f'queue "{name}" is not found'
    if queue.problem:
        return f'queue "{name}" is cut off from the top'
    return "" if queue.is_leaf else f'queue "{name}" is no leaf'


def turn_of_pod(engine: Engine, pod: Pod) -> Turn:
    """The loop has to be settled."""
    precedence = engine.precedence
    head = precedence.head(pod)
    level = precedence.level(head)
    is_borrowing = isinstance(level, QueuedLevel) and not level.covered
    return turn_of(
        precedence.cluster.ledger, precedence.leaf(head), is_borrowing, precedence.order(head)
    )


def _fill_in_waiting(standing: Standing, engine: Engine, pod: Pod) -> None:
    cluster, precedence = engine.machine.cluster, engine.precedence
    ledger, level = cluster.ledger, precedence.level(precedence.head(pod))
    if isinstance(level, QueuedLevel):
        standing.covered, standing.reclaims = level.covered, level.reclaims
        ends_us = [
            unit.protected_until_us
            for unit in (ledger.units.values() if level.reclaims else ())
            if unit.protected_until_us and unit.borrowing and unit.leaf is not precedence.leaf(pod)
        ]
        standing.reclaims_more_at = time_at(min(ends_us)) if ends_us else None
    profile = cluster.profile_for(pod.template.spec.scheduler_name)
    is_barred = cluster.failed_starts_of(pod).bar_preemption or not (profile and profile.preempts)
    standing.may_preempt = pod.may_preempt and not is_barred
    own = turn_of_pod(engine, pod)
    waiting = [(turn_of_pod(engine, each), each.order, each) for each in _able(engine)]
    ahead = sorted([each for each in waiting if each[0] < own], key=lambda each: each[:2])
    leaves = [precedence.leaf(each) for _, _, each in ahead]
    standing.ahead, standing.first_ahead = len(ahead), [e.key for _, _, e in ahead[:_MOST_NAMED]]
    standing.ahead_by_queue = dict(Counter(leaf.name if leaf else "" for leaf in leaves))
    if cluster.config.holds.after and not (pod.hold or pod.reservation):
        gang, leaf = ledger.gangs.get(pod.gang), precedence.leaf(pod)
        earliest = cluster.pods[next(iter(gang.lacking))] if gang and pod.key in gang.party else pod
        standing.hold_from = time_at(min(ledger.roster.hold_from_us(earliest), LATEST_US))
        standing.leaf_holder = min(cluster.holds.by_leaf.get(leaf.name if leaf else "", [""]))


def _able(engine: Engine) -> list[Pod]:
    """The waiting pods, but for those whose queue or gang keeps them from acting."""
    cluster = engine.machine.cluster
    assignments = cluster.ledger.assignments
    return [
        cluster.pods[key]
        for key in cluster.waiting
        if not (key in assignments and assignments[key].blocker)
    ]
