"""What a waiting unit asks of its leaf, and whether the entitlement would cover it."""

from collections.abc import Iterator
from contextlib import contextmanager

from moorage.core.model.requests import Amounts
from moorage.core.pods.pod import Pod
from moorage.core.state.sharing.amounts import Load, add
from moorage.core.state.sharing.gang_units import GangUnits
from moorage.core.state.sharing.ledger import Ledger
from moorage.core.state.sharing.queue import Queue
from moorage.core.state.sharing.units import Ask, Assignment, counted_part, walk_key


def joint_unit(ledger: Ledger, pod: Pod) -> GangUnits | None:
    """The pod's gang, if the pod is one of the members that it lacks and those are one unit."""
    gang = ledger.gangs.get(pod.gang) if pod.gang else None
    return gang if gang and gang.is_strict and pod.key in gang.lacking else None


def total_of(ledger: Ledger, pod: Pod) -> Amounts:
    gang = joint_unit(ledger, pod)
    return gang.total if gang else pod.template.requests.amounts


def unreserved_of(ledger: Ledger, pod: Pod) -> Amounts:
    """What the pod's unit requests beyond that which is usage already."""
    if gang := joint_unit(ledger, pod):
        return gang.unreserved
    return {} if pod.key in ledger.units else pod.template.requests.amounts


def ask_of(ledger: Ledger, pod: Pod, priority: int) -> Ask:
    counted = counted_part(total_of(ledger, pod), ledger.books.counted)
    if gang := joint_unit(ledger, pod):
        return Ask(priority, counted, gang.non_preemptible, pod.gang, gang.seniority, gang.reserved)
    seniority = pod.seniority if pod.first_hold else None
    reserved = pod.key if pod.reservation and pod.key in ledger.units else ""
    return Ask(priority, counted, pod.non_preemptible, pod.gang, seniority, reserved)


def is_covered(
    ledger: Ledger, leaf: Queue, ask: Ask, left_at: dict[int, Amounts] | None = None
) -> bool:
    """The ledger has to be settled. Many asks of one leaf may share `left_at`, empty at first."""
    if ask.non_preemptible:
        return True
    if ask.reserved:
        return not ledger.units[ask.reserved].borrowing
    gang = ledger.gangs.get(ask.gang) if ask.gang else None
    minimum = gang.minimum if gang else None
    if minimum and minimum.borrowing:
        return False
    walk = ledger.refresh(leaf)
    if ask.seniority is None and left_at is not None:
        if ask.priority not in left_at:
            left_at[ask.priority] = walk.left_for(ask.priority, None)
        return walk.fits(ask.counted, left_at[ask.priority])
    key = None if ask.seniority is None else walk_key(ask.priority, ask.seniority, minimum)
    return walk.fits(ask.counted, walk.left_for(ask.priority, key))


def load_with(ledger: Ledger, leaf: Queue, pod: Pod) -> Load:
    """The leaf's load with the pod's unit counted."""
    ledger.refresh(leaf)
    usage = leaf.usage.copy()
    add(usage, unreserved_of(ledger, pod).items())
    return leaf.load_at(usage)


@contextmanager
def supposing(ledger: Ledger, pod: Pod, is_known: bool) -> Iterator[None]:
    """For a dry run of a pod that does not wait: within this, it is assigned as if it did."""
    if is_known:
        yield
        return
    before = ledger.assignments.pop(pod.key, None)
    gang = ledger.gangs.get(pod.gang)
    leaf, blocker = ledger.roster.home(pod)
    priority = gang.minimum.priority if gang and gang.minimum else pod.priority
    if leaf or blocker or priority != pod.priority:
        ledger.assignments[pod.key] = Assignment(leaf, priority, blocker)
    ledger.version += 1
    try:
        yield
    finally:
        ledger.version += 1
        ledger.assignments.pop(pod.key, None)
        if before:
            ledger.assignments[pod.key] = before
