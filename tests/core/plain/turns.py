"""What a party can do at its turn. A party is a gang below its minimum, or one pod."""

from .preemption import awaits_victim, best_candidate, may_preempt


class Turn:
    def __init__(self, queue, party):
        self.queue, self.cluster, self.party = queue, queue.cluster, party
        self.is_gang = queue.shortfall(party[0]) > 0
        self.needed = queue.shortfall(party[0]) or 1
        self.holder = any(pod.reserved for pod in party)
        self.largest_first = sorted(
            party, key=lambda pod: (-pod.requests.get("cpu", 0), -pod.requests.get("memory", 0))
        )

    def binds(self):
        """(pod, node, volumes) for each pod that fits now, if enough of them do."""
        found = self._place(avoided=())
        if suspects := self.cluster.suspects():
            found = max(self._place(suspects), found, key=len)
        return found if len(found) >= self.needed else []

    def _place(self, avoided):
        world, found = self.queue.world, []
        for pod in self.largest_first:
            if self.queue.is_blocked(pod, self.party, self.holder, [each[0] for each in found]):
                continue
            profile = self.cluster.profile_of(pod)
            feasible = [
                node
                for node in world.nodes
                if not self.queue.failures(pod, node, world, self.party, self.holder)
            ]
            if node := profile.best(pod, feasible, world, avoided, pod.reserved):
                found.append((pod, node, profile.volumes(pod, node, world)))
                world = world.adding(*found[-1])
        return found

    def would_hold(self, nodes, victims=()):
        """Whether these reservations, pod to node name, are valid once `victims` are marked too."""
        future, placed = self.queue.future(self.party, holder=True).without(victims), []
        for pod in self.largest_first:
            if nodes.get(pod):
                node = future.node(nodes[pod])
                if not node or self.queue.is_blocked(pod, self.party, True, placed):
                    return False
                if self.cluster.profile_of(pod).failures(pod, node, future):
                    return False
                future = self._seat(pod, node, future)
                placed.append(pod)
        return len(placed) >= self.needed

    def holds_valid_reservations(self):
        return self.holder and self.would_hold({pod: pod.reserved for pod in self.party})

    def preemptions(self):
        """(pod, node, victims) for as many pods as are needed, if evictions let them fit."""
        found = self._preempt(avoided=())
        wary = self._preempt(suspects) if (suspects := self.cluster.suspects()) else []
        needless = found and not any(each[2] for each in found) and any(each[2] for each in wary)
        return wary if wary and not needless else found

    def _preempt(self, avoided):
        future, found, victims = self.queue.future(self.party, self.holder), [], []
        for pod in self.largest_first:
            placed = [each[0] for each in found]
            if len(found) == self.needed:
                break
            if self.queue.is_blocked(pod, self.party, self.holder, placed):
                continue
            if self.is_gang and (node := self._free_node(pod, future, avoided)):
                found.append((pod, node, []))
            elif candidate := best_candidate(pod, future, self.cluster, victims, avoided):
                found.append((pod, candidate.node, candidate.victims))
                victims += candidate.victims
            else:
                continue
            future = self._seat(pod, found[-1][1], future.without(victims))
        evicts = victims or any(
            may_preempt(pod, self.cluster) and awaits_victim(pod, node, self.cluster)
            for pod, node, _ in found
        )
        nodes = {pod: node.name for pod, node, _ in found}
        return found if evicts and self.would_hold(nodes, victims) else []

    def _seat(self, pod, node, future):
        return future.adding(pod, node, self.cluster.profile_of(pod).volumes(pod, node, future))

    def _free_node(self, pod, future, avoided):
        profile = self.cluster.profile_of(pod)
        feasible = [node for node in future.nodes if not profile.failures(pod, node, future)]
        return profile.best(pod, feasible, future, avoided)
