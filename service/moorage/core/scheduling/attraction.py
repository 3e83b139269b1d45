"""Which of a gang's members have to be near which others, by pod affinity or by a claim."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from moorage.core.model.names import HOSTNAME
from moorage.core.placement.context import PodContext
from moorage.core.plugins.base import Filter
from moorage.core.pods.pod_set import PodSet


class Party(NamedTuple):
    """Members that are linked, or one that is linked to none."""

    members: list[PodContext]
    keys: list[str]  # the topology keys of those links


class Attraction:
    """A member *follows* a set of pods if it requires to be near one, and a member is in it."""

    def __init__(self, members: Sequence[PodContext]) -> None:
        self._followers: dict[PodSet, list[PodContext]] = {}
        self._followed: dict[PodSet, list[PodContext]] = {}
        for each in members:
            if wanted := _wanted_by(each):
                self._followers.setdefault(wanted, []).append(each)
        for each in members if self._followers else ():
            for pod_set in self._followers.keys() & _sets_of(each):
                self._followed.setdefault(pod_set, []).append(each)
        self._depths = self._find_depths(members)
        # The first to be placed with a claim that is not settled yet draws its other users there.
        users: dict[Hashable, list[PodContext]] = {}
        for each in members:
            for key in each.cluster.unsettled_claims(each.pod) if each.pod.has_claims else ():
                users.setdefault(key, []).append(each)
        self._sharing = [each for each in users.values() if len(each) > 1]

    def confined(self) -> Iterator[Party]:
        """Sets of members that can only start in one domain, of each of the party's keys."""
        for pod_set, followed in self._followed.items():
            followers, counts = self._followers[pod_set], pod_set.members_by_node
            if counts.by_node or followers[0].reservations.on_other_nodes(frozenset([counts])):
                continue
            if len(followed) == 1 or set(followed) <= set(followers):
                rules = {each.pod.template.rules for each in followers}
                keys = set.intersection(*[{t.topology for t in each.requires} for each in rules])
                yield Party(list(dict.fromkeys((*followed, *followers))), sorted(keys))

    def leaders_first(self, members: Iterable[PodContext]) -> list[PodContext]:
        """Each comes after some member that it follows, and otherwise they keep their order."""
        return sorted(members, key=lambda each: self._depths.get(each, len(self._depths)))

    def parties(self, members: Sequence[PodContext]) -> list[Party]:
        """Each party takes the place of its first member."""
        linked = {each: [each] for each in members}
        for link in (*self._links_by_affinity(), *self._sharing):
            parts = {id(linked[each]): linked[each] for each in link}
            merged = [each for part in parts.values() for each in part]
            linked.update(dict.fromkeys(merged, merged))
        in_order: dict[int, list[PodContext]] = {}
        for each in members:
            in_order.setdefault(id(linked[each]), []).append(each)
        return [Party(party, self._keys(party)) for party in in_order.values()]

    def _links_by_affinity(self) -> Iterator[list[PodContext]]:
        for pod_set, followed in self._followed.items():
            followers = self._followers[pod_set]
            # If each follower may go first, a member that follows nobody need not be near them.
            may_go_first = all(pod_set in _sets_of(each) for each in followers)
            yield followers + (list(filter(_wanted_by, followed)) if may_go_first else followed)

    def _keys(self, party: list[PodContext]) -> list[str]:
        following = {
            each.pod.template.rules for each in party if _wanted_by(each) in self._followed
        }
        keys = {term.topology for rules in following for term in rules.requires}
        shares_a_claim = any(users[0] in party for users in self._sharing)
        return sorted(keys | {HOSTNAME} if shares_a_claim else keys)

    def _find_depths(self, members: Sequence[PodContext]) -> dict[PodContext, int]:
        """How many must go before each. Those that only follow each other in a circle have none."""
        depths: dict[PodContext, int] = {}
        unmet, depth = {each: self._followers[each] for each in self._followed}, 0
        level = [
            each
            for each in members
            if (wanted := _wanted_by(each)) not in unmet or wanted in _sets_of(each)
        ]
        while level:
            depths.update(dict.fromkeys(level, depth))
            met = [unmet.pop(pod_set, []) for each in level for pod_set in _sets_of(each)]
            level, depth = [each for part in met for each in part if each not in depths], depth + 1
        return depths


def affinity_filters(member: PodContext) -> list[Filter]:
    """Those that keep the member near other pods. No eviction can lift their refusal."""
    wanted = _wanted_by(member)
    return [f for f in member.topology_filters if wanted and wanted.members_by_node in f.watches]


def _wanted_by(member: PodContext) -> PodSet | None:
    wanted = member.pod.template.rules.meets_all_requires
    return wanted if wanted and wanted.members_by_node in member.watches else None


def _sets_of(member: PodContext) -> tuple[PodSet, ...]:
    return member.cluster.pod_sets.of.get(member.pod.key, ())
