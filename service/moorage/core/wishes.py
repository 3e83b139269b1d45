"""What a lane that could do nothing has to wait for."""

from collections.abc import Iterable

from moorage.core.applicant import Applicant
from moorage.core.changes import Topic, resource_topic
from moorage.core.evictable import Evictables
from moorage.core.outlook import Outlook
from moorage.core.parking import NO_EVICTIONS, Wish
from moorage.core.pipeline import passing
from moorage.core.rows import Array
from moorage.wire.quantity import LARGEST


def big_enough(applicant: Applicant) -> Array:
    """The nodes that could take the pod if they were empty."""
    nodes = applicant.cluster.nodes
    mask: Array = applicant.eligible(nodes.all)
    for name, amount in applicant.size.needs:
        mask = mask & (nodes.resource(name).allocatable.array >= amount)
    return mask


def wish_of(
    applicant: Applicant, outlook: Outlook, evictables: Evictables, obstacles: Iterable[Topic]
) -> Wish:
    pod, nodes = applicant.pod, applicant.cluster.nodes
    topics = [*applicant.topics(), *obstacles]
    needs = applicant.size.needs
    unoffered = [resource_topic(name) for name, _ in needs if name not in nodes.resources]
    if applicant.refusal or unoffered or any(amount > LARGEST for _, amount in needs):
        return Wish(topics + unoffered)
    if outlook.over_quota(pod):
        return Wish(topics)
    hope = big_enough(applicant)
    if pod.reservation:
        host = nodes.hosts[pod.reservation.node]
        return Wish([*topics, host], hope, needs, holder_turn=outlook.turn)
    if applicant.watches and not outlook.future_afar(applicant.watches):
        # Until a watched count changes, only an eviction can turn a refusal across nodes.
        evictable = evictables.below(pod.priority) if applicant.may_evict else None
        open_now = passing(applicant.domain_checks, nodes.all)
        hope = hope & (open_now | evictable.has_lower.array if evictable else open_now)
    return Wish(topics, hope, needs, pod.priority if applicant.may_evict else NO_EVICTIONS)
