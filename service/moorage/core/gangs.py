"""Trying the waiting members of a gang together.

Members are placed greedily, largest first, in a journalled trial: each one sees those before it
through the ordinary checks and the ordinary cache, and all of it is undone afterwards.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from moorage.core.applicant import Applicant
from moorage.core.changes import ANYTHING, Topic, gang_topic, resource_topic
from moorage.core.classes import ClassCache, PodClass
from moorage.core.cluster import Cluster
from moorage.core.evictable import Evictables
from moorage.core.nodes import Host
from moorage.core.occupancy import Trial
from moorage.core.outlook import Outlook
from moorage.core.parking import NO_EVICTIONS, Wish
from moorage.core.placement import choose
from moorage.core.pod import Pod
from moorage.core.preemption import Plan, Preemptor, allowances_now
from moorage.core.storage import Settlement
from moorage.core.verdicts import Verdicts
from moorage.core.victims import awaits_victim
from moorage.core.wishes import big_enough
from moorage.wire.quantity import LARGEST


class Placement(NamedTuple):
    pod: Pod
    host: Host
    volumes: dict[str, str] | None


def _size_then_order(pod: Pod) -> tuple[int, int, int]:
    requests = pod.template.demand.requests
    return -requests.get("cpu", 0), -requests.get("memory", 0), pod.order


class _Seating:
    """The members placed so far in one trial, with their volumes and their share of the quota."""

    def __init__(self, cluster: Cluster, trial: Trial, outlook: Outlook) -> None:
        self._cluster, self.trial, self.outlook = cluster, trial, outlook
        self._protected_use: Counter[str] = Counter()
        self._settled_before: list[tuple[str, Settlement | None]] = []

    def refusal(self, applicant: Applicant) -> str:
        pod = applicant.pod
        if applicant.refusal or not pod.protected:
            return applicant.refusal
        return self.outlook.over_quota(pod, self._protected_use)

    def seat(self, applicant: Applicant, host: Host) -> Placement:
        pod, storage = applicant.pod, self._cluster.storage
        volumes = applicant.volumes_on(host) if pod.claims else None
        for name, volume in volumes.items() if volumes else ():
            key = pod.claim_key(name)
            self._settled_before.append((key, storage.settled.get(key)))
            storage.settle(key, Settlement(volume, host.name))
        self.trial.add(pod, host)
        if pod.protected:
            self._protected_use.update(pod.template.demand.requests)
        return Placement(pod, host, volumes)

    def unsettle(self) -> None:
        for key, settlement in reversed(self._settled_before):
            self._cluster.storage.settle(key, settlement)


class GangTurn:
    """For a gang that is below its minimum."""

    def __init__(self, cluster: Cluster, classes: ClassCache, key: str) -> None:
        self._cluster, self.key = cluster, key
        gang = cluster.gangs.by_key[key]
        self.bound, self.minimum = gang.bound, cluster.gangs.minimums[key]
        self.needed = self.minimum - self.bound
        selected = cluster.selections.of
        self.members: list[tuple[Pod, PodClass]] = [
            (pod, classes.class_of(pod, selected.get(pod.key, ())))
            for pod in sorted(gang.waiting.values(), key=_size_then_order)
        ]
        self.holders = sorted(
            (pod for pod, _ in self.members if pod.reservation), key=lambda p: p.order
        )

    def placements(self) -> list[Placement]:
        """Where the members go now; nothing unless that reaches the minimum."""
        if len(self.members) < self.needed:
            return []
        with self._trial(future=False) as seating:
            placed = [each for _, each in self._place_each(seating) if each]
        return placed if len(placed) >= self.needed else []

    def shortfall(self) -> tuple[dict[str, int], str]:
        """The reasons and the message for members that go on waiting."""
        fitting, stopped = 0, None
        with self._trial(future=False) as seating:
            for applicant, placement in self._place_each(seating):
                fitting += placement is not None
                if placement is None and stopped is None:
                    verdicts = Verdicts(applicant, seating.outlook, seating.refusal(applicant))
                    stopped = verdicts.reasons(), f"{applicant.pod.key}: {verdicts.summary()}"
        name = self.key.partition("/")[2]
        headline = f'gang "{name}": {self.bound + fitting} of the {self.minimum} pods needed fit'
        reasons, cause = stopped or ({}, "no more members are waiting.")
        return {headline: len(self._cluster.nodes.hosts)} | reasons, f"{headline}; {cause}"

    def reservations_hold(self) -> bool:
        hosts = self._cluster.nodes.hosts
        nodes = {
            pod.key: hosts.get(pod.reservation.node) for pod in self.holders if pod.reservation
        }
        return self._would_hold(nodes, ())

    def plans(self, preemptor: Preemptor) -> list[Plan]:
        """Reservations that let the minimum fit once their victims are gone, or nothing."""
        cluster = self._cluster
        lowest = min(cluster.seated_priorities, default=LARGEST)
        if len(self.members) < self.needed or all(
            pod.priority <= lowest for pod, _ in self.members
        ):
            return []
        plans = self._plan_each(preemptor)
        classes = {pod.key: pod_class for pod, pod_class in self.members}
        evicting = any(self._relies_on_eviction(plan, classes[plan.pod.key]) for plan in plans)
        if len(plans) < self.needed or not evicting:
            return []
        victims = [victim for plan in plans for victim in plan.victims]
        if self._would_hold({plan.pod.key: plan.host for plan in plans}, victims):
            return plans
        preemptor.obstacles.add(ANYTHING)
        return []

    def wish(self, evictables: Evictables, obstacles: Iterable[Topic]) -> Wish:
        cluster, nodes = self._cluster, self._cluster.nodes
        topics = {gang_topic(self.key), *obstacles}
        if len(self.members) < self.needed:
            return Wish(topics)
        applicants = [Applicant(cluster, *member) for member in self.members]
        topics.update(topic for each in applicants for topic in each.topics())
        topics.update(nodes.hosts[pod.reservation.node] for pod in self.holders if pod.reservation)
        kinds = _by_kind(each for each in applicants if not each.refusal)
        if not kinds:
            return Wish(topics)
        level = max(
            (each.pod.priority for each, _ in kinds if each.may_evict), default=NO_EVICTIONS
        )
        first = kinds[0][0]
        alike = len(kinds) == 1 and not (first.watches or first.pod.claims)
        # Placed greedily, unlike members may fit after any change that moves a score.
        if not alike and self._might_fit(kinds, evictables):
            topics.add(ANYTHING)
        needs = [dict(each.size.needs) for each, _ in kinds]
        common = [
            (name, min(LARGEST, *(each.get(name, 0) for each in needs)))
            for name in needs[0]
            if name in nodes.resources
        ]
        topics.update(resource_topic(n) for each in needs for n in each if n not in nodes.resources)
        hope = np.logical_or.reduce([big_enough(each) for each, _ in kinds])
        return Wish(topics, hope, common, level)

    def _might_fit(self, kinds: list[tuple[Applicant, int]], evictables: Evictables) -> bool:
        """False if the nodes lack room for the minimum even with each kind of member alone."""
        nodes, places = self._cluster.nodes, 0.0
        evictable = evictables.below(max(each.pod.priority for each, _ in kinds))
        for applicant, count in kinds:
            fitting = big_enough(applicant) * float(count)
            for name, amount in applicant.size.needs:
                room = evictable.room(name) if evictable else nodes.resource(name).free
                fitting = np.minimum(fitting, np.maximum(room.array, 0) // min(amount, LARGEST))
            places += min(count, fitting.sum())
        return places >= self.needed or bool(self._cluster.marked)

    @contextmanager
    def _trial(self, future: bool, holds: bool | None = None) -> Iterator[_Seating]:
        outlook = Outlook(self._cluster, self.members[0][0], holds)
        with Trial(self._cluster.occupancy, journalled=True) as trial:
            if future:
                outlook.take_up(trial, outlook.whole_future())
                outlook.applied = True
            seating = _Seating(self._cluster, trial, outlook)
            yield seating
            seating.unsettle()

    def _place_each(self, seating: _Seating) -> Iterator[tuple[Applicant, Placement | None]]:
        outlook = seating.outlook if self._cluster.reserved else None
        for pod, pod_class in self.members:
            applicant = Applicant(self._cluster, pod, pod_class)
            host = None if seating.refusal(applicant) else choose(applicant, outlook)
            yield applicant, seating.seat(applicant, host) if host else None

    def _plan_each(self, preemptor: Preemptor) -> list[Plan]:
        cluster, plans = self._cluster, []
        allowances = allowances_now(cluster)
        with self._trial(future=True) as seating:
            for pod, pod_class in self.members:
                applicant = Applicant(cluster, pod, pod_class)
                if seating.refusal(applicant):
                    continue
                host = choose(applicant, seating.outlook)
                plan = (
                    Plan(pod, host)
                    if host
                    else preemptor.plan(applicant, seating.outlook, allowances)
                )
                if plan is None:
                    continue
                for victim in plan.victims:
                    seating.trial.remove(victim, plan.host)
                    for budget in cluster.budgets.covering(victim):
                        allowances[budget] -= 1
                seating.seat(applicant, plan.host)
                plans.append(plan)
                if len(plans) == self.needed:
                    break
        return plans

    def _relies_on_eviction(self, plan: Plan, pod_class: PodClass) -> bool:
        applicant = Applicant(self._cluster, plan.pod, pod_class)
        return bool(plan.victims) or (applicant.may_evict and awaits_victim(plan.pod, plan.host))

    def _would_hold(self, hosts: dict[str, Host | None], victims: Iterable[Pod]) -> bool:
        if len(hosts) < self.needed:
            return False
        holding = True
        with self._trial(future=True, holds=True) as seating:
            seating.outlook.take_up(seating.trial, victims)
            for pod, pod_class in self.members:
                if holding and pod.key in hosts:
                    applicant, host = Applicant(self._cluster, pod, pod_class), hosts[pod.key]
                    holding = bool(host and not seating.refusal(applicant) and applicant.fits(host))
                    if host and holding:
                        seating.seat(applicant, host)
        return holding


def _by_kind(applicants: Iterable[Applicant]) -> list[tuple[Applicant, int]]:
    """One applicant for each set of members that are interchangeable, and the size of the set."""
    kinds: dict[object, tuple[Applicant, int]] = {}
    for each in applicants:
        pod = each.pod
        key = pod.key if each.own else (each.pod_class, pod.priority, pod.policy)
        kinds[key] = (each, kinds[key][1] + 1 if key in kinds else 1)
    return list(kinds.values())
