"""The limits of queues and of the pool. Unlike a blocker, one can be met by evicting under it."""

from typing import NamedTuple

from moorage.core.model.requests import Amounts
from moorage.core.model.resource_kinds import ResourceKinds
from moorage.core.pods.pod import Pod
from moorage.core.policy.levels import Level
from moorage.core.policy.precedence import Precedence
from moorage.core.policy.reservations import Reservations
from moorage.core.state.cluster import Cluster
from moorage.core.state.sharing.pool import Pool
from moorage.core.state.sharing.queue import Limits, Queue


class Overrun(NamedTuple):
    """More is asked than a limit leaves."""

    queue: Queue
    resource: str
    asked: int
    left: int

    def covers(self, pod: Pod, leaf: Queue | None) -> bool:
        """Whether the bound pod is under it. Only the holders of a pool resource are."""
        if isinstance(self.queue, Pool):
            return self.resource in pod.template.pooled
        return self.queue.is_above(leaf)

    def reason(self, kinds: ResourceKinds) -> str:
        if isinstance(self.queue, Pool):
            return f"Insufficient {self.resource} in the pool"
        name, limit = self.resource, self.queue.limit[self.resource]
        amounts = limit, limit - self.left, self.asked
        allowed, taken, asked = (kinds.text(name, each) for each in amounts)
        cause = f"{taken} in use, {asked} more asked"
        if self.asked > limit:
            cause = f"{asked} asked, which would not fit even with none in use"
        return f'queue "{self.queue.name}" is limited to {allowed} {name}: {cause}'


def overruns(
    cluster: Cluster,
    limits: Limits,
    asked: Amounts,
    reservations: Reservations | None,
    after_evictions: bool,
) -> list[Overrun]:
    """Those that would be passed, beside what open transactions have done.

    `reservations` may be None only while the cluster has none.
    """
    trial, found = cluster.ledger.trial, []
    for queue in limits:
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


def awaits_victim_under(limits: list[Overrun], precedence: Precedence, level: Level) -> bool:
    """Whether a pod that the level outranks is already on its way out from under one of these."""
    cluster = precedence.cluster
    limits = [each for each in limits if each.queue.marked]
    for pod in cluster.evicting.values() if limits else ():
        leaf = cluster.ledger.leaf_of(pod)
        if any(e.covers(pod, leaf) for e in limits) and precedence.outranks_marked(level, pod):
            return True
    return False
