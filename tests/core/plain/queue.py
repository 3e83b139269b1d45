"""The queue at one moment: whose turn it is, whose reservations count, and who is blocked."""

from .admission import conflicts_with_runtime
from .reading import dig, exact, minimum_of, rounded
from .records import NON_PREEMPTIBLE
from .resources import used


def place_of(pod):
    return -(pod.priority or 0), pod.arrival


class Queue:
    """Made afresh after every decision."""

    def __init__(self, cluster):
        self.cluster, self.world = cluster, cluster.world()
        self.pods = sorted(filter(cluster.is_waiting, cluster.pods.values()), key=place_of)

    def group_of(self, pod):
        return self.world.objects["PodGroup"].get(pod.gang)

    def shortfall(self, pod):
        """How many more members the pod's gang needs to reach its minimum."""
        group = self.group_of(pod)
        if not group:
            return 0
        members = [each for each in self.cluster.pods.values() if each.gang == pod.gang]
        counted = sum(
            bool(each.succeeded or (self.world.node(each.node) and not each.terminating))
            for each in members
        )
        counted += self.cluster.past.expired_successes[pod.gang]
        return max(0, minimum_of(group) - counted)

    def party(self, pod):
        """The pods that take their turn together with this one, in queue order."""
        if not self.shortfall(pod):
            return [pod]
        return [each for each in self.pods if self.group_of(each) is self.group_of(pod)] or [pod]

    def turn(self, pod):
        return place_of(self.party(pod)[0])

    def reservations(self, party):
        """(pod, node) for each reservation held outside the party, on a node that exists."""
        held = [each for each in self.pods if each.reserved and each not in party]
        return [(each, node) for each in held if (node := self.world.node(each.reserved))]

    def earlier(self, party):
        turn = place_of(party[0])
        return [each for each in self.reservations(party) if self.turn(each[0]) < turn]

    def with_reserved(self, world, party, holder):
        rank = place_of(party[0])[0]
        equal_or_higher = [e for e in self.reservations(party) if self.turn(e[0])[0] <= rank]
        for pod, node in self.earlier(party) if holder else equal_or_higher:
            world = world.adding(pod, node)
        return world

    def future(self, party, holder):
        marked = [pod for pod in self.cluster.pods.values() if pod.marked]
        return self.with_reserved(self.world.without(marked), party, holder)

    def is_blocked(self, pod, party, holder, placed=()):
        """`placed` are the members of its gang that a trial has placed before it."""
        if pod.priority is None or pod.spec.get("resourceClaims") or conflicts_with_runtime(pod):
            return True
        if pod.gang and not self.group_of(pod):
            return True
        quotas = dig(self.cluster.config, "preemption", "nonPreemptibleQuota", default={})
        if pod.policy not in NON_PREEMPTIBLE or not quotas:
            return False
        reserved = self.earlier(party) if holder else self.reservations(party)
        counted = [
            each
            for each in [pod, *placed, *(other for other, _ in self.world.placed + reserved)]
            if each.namespace == pod.namespace and each.policy in NON_PREEMPTIBLE
        ]
        limits = rounded(exact(quotas.get(pod.namespace, quotas.get("*"))))
        return any(
            (len(counted) if name == "pods" else used(name, counted)) > limit
            for name, limit in limits.items()
            if name == "pods" or pod.requests.get(name)
        )

    def failures(self, pod, node, world, party, holder):
        """Why the pod cannot bind to the node, with the reserved pods there or without them."""
        profile, crowded = self.cluster.profile_of(pod), self.with_reserved(world, party, holder)
        if crowded is not world and (reasons := profile.failures(pod, node, crowded)):
            return reasons
        return profile.failures(pod, node, world)
