"""Why a preemption took one pod and left another, in the state just before it.

Who may be evicted, and in what order, is asked of the code that preempts. Only the words are here.
"""

from collections.abc import Iterable, Mapping
from itertools import chain
from operator import attrgetter

from moorage.core.engine import Engine
from moorage.core.nodes.info import NodeInfo
from moorage.core.nodes.masks import named
from moorage.core.placement.context import PodContext
from moorage.core.placement.preemption import Preemption, find_preemption
from moorage.core.placement.unit_victims import place_in_reprieve, units_among
from moorage.core.placement.victims import VictimSearch
from moorage.core.pods.pod import Pod
from moorage.core.policy.allowances import Allowances
from moorage.core.policy.levels import QueuedLevel
from moorage.core.policy.reservations import reservations_for
from moorage.core.state.sharing.units import RunningUnit
from moorage.core.state.transaction import Transaction
from moorage.core.views import View
from moorage.wire.decisions import Preempt

_NO_HELP = "would not have made the room instead"
# Why one set of victims is cheaper than another, by the first part of `Precedence.cost` to differ.
_DEARER = (
    "its victims' queues are less far above their shares",
    "its victims have a higher priority",
    "its victims are more, or higher in priority all told",
    "its victims are more",
    "its victims were placed or started earlier",
    "its victims were placed or started earlier",
)


class RunnerUp(View):
    """Where the pod would have preempted, but for the node that it chose."""

    node: str  # "" if no other would have done
    victims: dict[str, str]  # the uid of each, by its key
    because: str


class VictimChoice(View):
    """Why one pod of a node was taken."""

    # What the preemptor would still have met, had this one stayed and all others that could gone.
    in_the_way: list[str]
    spared: dict[str, dict[str, str]]  # by reason, the uids of the pods that stayed, by their keys


def victim_choice(engine: Engine, decision: Preempt, victim: str) -> VictimChoice:
    context = _context_of(engine, decision.pod)
    cluster, override = context.cluster, decision.critical_override
    node = cluster.nodes.by_name[cluster.pods[victim].node]
    taken = {each.pod for each in decision.victims}
    units = units_among(context, node.pods.values(), override)
    unit_of = {key: unit for unit in units for key in unit.pods}
    if victim not in unit_of:  # it goes with its gang, or was named before
        return VictimChoice([], {})
    evictable = [pod for unit in units for pod in unit.pods.values()]
    evictable.sort(key=engine.precedence.importance)
    violating = VictimSearch(context, node, [], override).violating(evictable, Allowances(cluster))
    short = context.reservations.shortage_after_evictions(node, context.size.needs)
    freed = [name for name in short if cluster.pods[victim].template.requests.amounts.get(name)]
    others = [pod for pod in evictable if unit_of[pod.key] is not unit_of[victim]]
    in_the_way = _refusals_without(context, node, others) if others else []
    spared: dict[str, dict[str, str]] = {}
    for pod in sorted(node.pods.values(), key=attrgetter("bound_order")):
        if pod.key in taken:
            continue
        if pod.key not in unit_of:
            reason = _why_out_of_reach(context, pod, override)
        elif freed and not any(map(pod.template.requests.amounts.get, freed)):
            reason = f"had no {' or '.join(freed)} to give up"
        elif in_the_way:
            reason = _NO_HELP
        else:
            reason = _why_kept(context, unit_of[pod.key], unit_of[victim], violating)
        spared.setdefault(reason, {})[pod.key] = pod.uid
    return VictimChoice(in_the_way, spared)


def _refusals_without(context: PodContext, node: NodeInfo, pods: list[Pod]) -> list[str]:
    with Transaction(context.cluster) as transaction:
        transaction.assume(context.reservations.after_evictions_on(node))
        context.reservations.assume_watched(
            transaction, context.watches, after_evictions=True, but_on=[node]
        )
        for pod in pods:
            transaction.remove(pod, node)
        filters = chain.from_iterable(context.stages())
        return list({each.reason: None for each in filters if not each.passes(node)})


def _context_of(engine: Engine, key: str) -> PodContext:
    engine.loop.settle()
    cluster = engine.machine.cluster
    pod = cluster.pods[key]
    pod_class = engine.classes.class_of(pod, cluster.pod_sets.matching(pod))
    return PodContext(pod, pod_class, reservations_for(engine.precedence, pod))


def _why_out_of_reach(context: PodContext, pod: Pod, override: bool) -> str:
    unit, level = context.cluster.ledger.units.get(pod.key), context.level
    if pod.evicting:
        return "had been named a victim already"
    if pod.gang and pod.gang == context.pod.gang:
        return "belonged to the preemptor's own gang"
    if pod.non_preemptible and not override:
        return "could not be preempted, by policy"
    if not pod.priority_known:
        return "had an unknown PriorityClass"
    if pod.eviction_backoff and pod.eviction_backoff.until_us:
        return "had lately failed to stop"
    if unit and (unit.is_spared or (unit.takes_non_preemptible and not override)):
        return "could go only with a whole gang, which could not be evicted"
    if isinstance(level, QueuedLevel):
        if not (unit and unit.leaf):
            return "ran outside the queues"
        if unit.protected_until_us:
            return "had not yet had the queue's minRuntime"
        is_own = unit.leaf.number == level.leaf
        if not (unit.borrowing or (is_own and level.covered)):
            return "ran within the queue's entitlement"
        if not is_own:
            return "belonged to another queue, from which the preemptor could not reclaim"
    return "had no lower priority than the preemptor"


def _why_kept(
    context: PodContext, unit: RunningUnit, victim: RunningUnit, violating: set[str]
) -> str:
    own, other = (place_in_reprieve(context, e, e.taken(), violating) for e in (unit, victim))
    if own > other:
        return _NO_HELP
    reasons = (
        "could be preempted only as a last resort",
        "had a disruption budget that allowed no more victims",
        "belonged to a queue that was less far above its share",
        "had a higher priority",
        "would have taken more of a gang along",
        "had been placed or started first",
    )
    return _first_difference(reasons, own, other) or _NO_HELP


def runner_up(engine: Engine, decision: Preempt) -> RunnerUp | None:
    """None for a gang, whose nodes are chosen together, or if this release would choose another."""
    context = _context_of(engine, decision.pod)
    cluster, reclaimables = context.cluster, engine.loop.reclaimables
    if context.pod.gang or context.blocker:
        return None
    chosen, suspects = named(cluster.nodes, [decision.node]), cluster.suspects.names
    here, other = (
        find_preemption(context, reclaimables, Allowances(cluster), suspects, among)[0]
        for among in (chosen, ~chosen & cluster.nodes.present.array)
    )
    if not here or {pod.key for pod in here.victims} != {each.pod for each in decision.victims}:
        return None
    if not other:
        return RunnerUp("", {}, "")
    because = _why_dearer(context, other, here)
    victims = {pod.key: pod.uid for pod in other.victims}
    return RunnerUp(other.node.name, victims, because) if because else None


def _why_dearer(context: PodContext, other: Preemption, chosen: Preemption) -> str:
    precedence, suspects = context.reservations.precedence, context.cluster.suspects.names
    ranks = precedence.load_ranks(context.reservations.head)

    def parts(each: Preemption) -> Mapping[str, object]:
        last_resorts = sum(pod.non_preemptible for pod in each.victims)
        return {
            "its victims could be preempted only as a last resort": bool(last_resorts),
            "pods had lately failed to start there": each.node.name in suspects,
            "more of its victims were non-preemptible": last_resorts,
            "its victims would have gone beyond a disruption budget": each.violations,
            "it would have needed a further victim": bool(each.victims),
            "": precedence.cost(each.victims, ranks),
            "it cost the same, and was added later": each.node.row,
        }

    dearer, cheaper = parts(other), parts(chosen)
    if list(dearer.values()) < list(cheaper.values()):
        return ""
    reason = _first_difference(dearer, dearer.values(), cheaper.values())
    costs = (precedence.cost(each.victims, ranks) for each in (other, chosen))
    return reason or _first_difference(_DEARER, *costs)


def _first_difference(reasons: Iterable[str], a: Iterable[object], b: Iterable[object]) -> str:
    return next((reason for reason, x, y in zip(reasons, a, b, strict=True) if x != y), "")
