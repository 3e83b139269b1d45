"""A pod at its turn: its class, with what is its own laid over it."""

from collections.abc import Iterator

from moorage.core.changes import (
    NODES,
    STORAGE_CLASSES,
    Topic,
    claim_topic,
    free_volumes_topic,
    gang_topic,
    quota_topic,
)
from moorage.core.classes import PodClass
from moorage.core.cluster import Cluster
from moorage.core.nodes import Host
from moorage.core.pipeline import Stage, passing, reaching
from moorage.core.plugins.base import Check, Reach, Refused
from moorage.core.plugins.volume_binding import VolumeBinding
from moorage.core.pod import Pod
from moorage.core.rows import Rows, Values
from moorage.core.storage import class_of

_BACKING_OFF = "node(s) recently failed to start the pod"
_NO_STAGES: list[Stage] = []


def has_own_checks(pod: Pod) -> bool:
    return bool(pod.pin or pod.claims or pod.backoffs or pod.template.rules.volumes)


class Applicant:
    __slots__ = (
        *("cluster", "domain_checks", "own", "plan", "pod"),
        *("pod_class", "refusal", "size", "watches"),
    )

    def __init__(self, cluster: Cluster, pod: Pod, pod_class: PodClass) -> None:
        self.cluster, self.pod, self.pod_class = cluster, pod, pod_class
        cluster.judged = pod
        plan, self.size = pod_class.plans()
        self.plan = plan
        self.own = _NO_STAGES
        self.domain_checks, self.watches = plan.domain_checks, plan.watches
        # Why no node will do, if that is known without looking at any.
        self.refusal = plan.refusal
        if not pod.ranked or pod.gang or pod.template.spec.resource_claims:
            self.refusal = self._missing() or self.refusal
        if not self.refusal and has_own_checks(pod):
            self._add_own_checks()

    @property
    def may_evict(self) -> bool:
        return self.pod.evicts and self.pod_class.family.pipeline.profile.preempts

    @property
    def row_checks(self) -> list[Check]:
        return self.plan.row_checks + reaching(Reach.ROW, self.own)

    def own_checks(self) -> list[Check]:
        return [check for _, checks in self.own for check in checks]

    def stages(self) -> list[list[Check]]:
        """Each plugin's checks, in the order in which a node gives its reasons."""
        stages = self.plan.stages + self.size.stages + self.own
        stages.sort(key=lambda stage: stage[0])
        early = [[check] for _, checks in stages for check in checks if check.early]
        return early + [[check for check in checks if not check.early] for _, checks in stages]

    def eligible(self, rows: Rows) -> Values:
        """Whether the nodes' descriptions allow the pod: what no eviction can change."""
        eligible = rows.read(self.plan.eligible)
        return eligible & passing(reaching(Reach.NODE, self.own), rows) if self.own else eligible

    def fits(self, host: Host) -> bool:
        """Asks every check directly, so it sees a trial."""
        plan = self.plan
        checks = self.size.checks + plan.row_checks + plan.domain_checks + self.own_checks()
        return bool(host.read(plan.eligible) and passing(checks, host))

    def volumes_on(self, host: Host) -> dict[str, str] | None:
        pipeline = self.pod_class.family.pipeline
        plugin = pipeline.plugins[VolumeBinding.name]
        if isinstance(plugin, VolumeBinding) and plugin.name in pipeline.profile.filters:
            return plugin.settle(self.pod, host)
        return None

    def topics(self) -> Iterator[Topic]:
        """What can change the answer for the pod, other than a change on one node."""
        pod, claims = self.pod, self.cluster.storage.claims
        yield from self.watches
        if self.watches:
            yield NODES
        if pod.gang:
            yield gang_topic(pod.gang)
        if pod.protected:
            yield quota_topic(pod.namespace)
        for key in (pod.claim_key(claim.name) for claim in pod.claims):
            yield from (claim_topic(key), STORAGE_CLASSES)
            if key in claims and not claims[key].spec.volume_name:
                yield free_volumes_topic(class_of(claims[key]))

    def _missing(self) -> str:
        pod, spec = self.pod, self.pod.template.spec
        if not pod.ranked:
            return f'priorityclass "{spec.priority_class_name}" not found'
        if spec.resource_claims:
            return "pod has resourceClaims, which Moorage cannot place"
        if pod.gang not in self.cluster.gangs.minimums:
            return f'podgroup "{pod.gang.partition("/")[2]}" not found'
        return ""

    def _add_own_checks(self) -> None:
        try:
            self.own = self.pod_class.family.pipeline.stages("own_checks", self.pod)
        except Refused as refusal:
            self.refusal = refusal.reason
            return
        if self.pod.backoffs:
            hosts = list(filter(None, map(self.cluster.nodes.hosts.get, self.pod.avoided)))
            check = Check(_BACKING_OFF, Reach.NODE, lambda rows: rows.outside(hosts), early=True)
            self.own.append((-2, [check]))
        if self.pod.claims and (wide := reaching(Reach.DOMAIN, self.own)):
            self.domain_checks = self.domain_checks + wide
            self.watches = self.watches.union(*(check.watches for check in wide))
