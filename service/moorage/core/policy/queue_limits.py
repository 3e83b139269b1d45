"""The hard limits of queues. Unlike a blocker, a limit can be met by evicting pods under it."""

from typing import NamedTuple

from moorage.core.model.requests import Amounts
from moorage.core.policy.reservations import Reservations
from moorage.core.state.cluster import Cluster
from moorage.core.state.sharing.queue import Queue
from moorage.wire.quantity import format_amount


class Overrun(NamedTuple):
    """More is asked than a limit leaves."""

    queue: Queue
    resource: str
    asked: int
    left: int

    @property
    def reason(self) -> str:
        name, limit = self.resource, self.queue.limit[self.resource]
        amounts = limit, limit - self.left, self.asked
        allowed, taken, asked = (format_amount(name, each) for each in amounts)
        cause = f"{taken} in use, {asked} more asked"
        if self.asked > limit:
            cause = f"{asked} asked, which would not fit even with none in use"
        return f'queue "{self.queue.name}" is limited to {allowed} {name}: {cause}'


def overruns(
    cluster: Cluster,
    leaf: Queue,
    asked: Amounts,
    reservations: Reservations | None,
    after_evictions: bool,
) -> list[Overrun]:
    """The limits above the leaf that would be passed, beside what open transactions have done.

    `reservations` may be None only while the cluster has none.
    """
    trial, found = cluster.ledger.trial, []
    for queue in leaf.limited:
        for name, limit in queue.limit.items():
            if not (amount := asked.get(name)):
                continue
            reserved = queue.reserved.get(name, 0)
            left = limit - queue.usage.get(name, 0) + reserved - trial.asked.get(name, 0)
            if not after_evictions:
                left -= queue.marked.get(name, 0)
            if trial.freed:
                left += trial.freed.get((queue, False), {}).get(name, 0)
                left += 0 if after_evictions else trial.freed.get((queue, True), {}).get(name, 0)
            if reservations and (amount > left - reserved or reservations.taken_under):
                left -= reservations.limit_taken(queue, name)
            if amount > left:
                found.append(Overrun(queue, name, amount, left))
    return found


def awaits_victim_under(limits: list[Overrun], reservations: Reservations) -> bool:
    """Whether a pod that the unit outranks is already on its way out from under one of these."""
    precedence, queues = (
        reservations.precedence,
        {each.queue for each in limits if each.queue.marked},
    )
    level, ledger = reservations.level, reservations.cluster.ledger
    for pod in reservations.cluster.evicting.values() if queues else ():
        leaf = ledger.leaf_of(pod)
        if leaf and not queues.isdisjoint(leaf.limited) and precedence.outranks_marked(level, pod):
            return True
    return False
