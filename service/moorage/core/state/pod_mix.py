"""The mix of pods that ask for a numbered resource, learned from those that arrive.

It follows from the events alone, and is learned whether or not a profile scores by it.
"""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from moorage.core.model.node_terms import NodeTerm, NodeTerms, Tolerations
from moorage.core.model.selectors import Requirement, Selector
from moorage.core.pods.pod import Pod
from moorage.wire.devices import MAX_DEVICES, WHOLE

HALF_LIFE_PODS = 1024
MOST_IN_FORCE = 32  # sizes, and as many node rules
LEADING_BITS = 2
MOST_RULE_CHARACTERS = 2048
MOST_COUNTED = 2**50  # of cpu or memory, so that sums and products stay within 64 bits

Size = tuple[int, int, int]  # of the resource exactly, and of cpu and memory by the leading bits
_Requirements = list[tuple[str, str, list[str]]]


class NodeRules(NamedTuple):
    """What decides on which nodes a pod may run."""

    selector: Selector
    terms: NodeTerms
    tolerations: Tolerations


class Kind(NamedTuple):
    size: Size
    rules: NodeRules


class Tally(NamedTuple):
    """Some pods of one kind, and their requests added up."""

    pods: int = 0
    cpu: int = 0
    memory: int = 0


InForce = tuple[tuple[Kind, Tally], ...]


class _StoredKind(msgspec.Struct, array_like=True, forbid_unknown_fields=True):
    size: Size
    tally: tuple[int, int, int]
    selector: _Requirements
    terms: list[_Requirements] | None
    tolerations: list[tuple[str, str, str | None]]


class StoredMix(msgspec.Struct, array_like=True, forbid_unknown_fields=True):
    arrivals: int
    tallies: list[_StoredKind]
    in_force: list[_StoredKind]


class PodMix(msgspec.Struct):
    """Of one resource. Scores read only `in_force`, so they can be cached until that is renewed."""

    arrivals: int = 0
    tallies: dict[Kind, Tally] = {}  # the oldest kind first
    in_force: InForce = ()

    def learn(self, pod: Pod, resource: str) -> bool:
        """Returns whether `in_force` was renewed."""
        rules, amounts = pod.template.rules, pod.template.requests.amounts
        cpu = min(amounts.get("cpu", 0), MOST_COUNTED)
        memory = min(amounts.get("memory", 0), MOST_COUNTED)
        kind = Kind(
            (amounts[resource], _leading_bits(cpu), _leading_bits(memory)),
            NodeRules(rules.node_selector, rules.required_nodes, rules.tolerations),
        )
        known = self.tallies.get(kind)
        if pod.required_node or not (known or _is_typical(kind)):
            return False
        pods, all_cpu, all_memory = known or Tally()
        self.tallies[kind] = Tally(pods + 1, all_cpu + cpu, all_memory + memory)
        self.arrivals += 1
        is_half_life = self.arrivals % HALF_LIFE_PODS == 0
        if not (is_half_life or self.arrivals.bit_count() == 1):
            return False
        self.in_force = _commonest(self.tallies)
        if is_half_life:
            self.tallies = {k: _halved(each) for k, each in self.tallies.items() if each.pods > 1}
        return True

    def stored(self) -> StoredMix:
        return StoredMix(self.arrivals, _stored(self.tallies.items()), _stored(self.in_force))

    @classmethod
    def restored(cls, stored: StoredMix) -> "PodMix":
        return cls(stored.arrivals, dict(_restored(stored.tallies)), _restored(stored.in_force))


def _leading_bits(amount: int) -> int:
    dropped = max(amount.bit_length() - LEADING_BITS, 0)
    return amount >> dropped << dropped


def _is_typical(kind: Kind) -> bool:
    """A pod that picks its nodes one by one, or that no node could take, tells nothing."""
    selector, terms, tolerations = kind.rules
    if kind.size[0] > MAX_DEVICES * WHOLE or any(term.names for term in terms or ()):
        return False
    texts = [text for key, _, value in tolerations for text in (key, value or "")]
    for each in (selector, *[term.labels for term in terms or ()]):
        texts += [text for key, _, values in each.requirements for text in (key, *values)]
    return sum(map(len, texts)) <= MOST_RULE_CHARACTERS


def _commonest(tallies: dict[Kind, Tally]) -> InForce:
    by_size, by_rules = Counter[Size](), Counter[NodeRules]()
    for kind, tally in tallies.items():
        by_size[kind.size] += tally.pods
        by_rules[kind.rules] += tally.pods
    sizes = dict(by_size.most_common(MOST_IN_FORCE))
    rules = dict(by_rules.most_common(MOST_IN_FORCE))
    return tuple([(k, each) for k, each in tallies.items() if k.size in sizes and k.rules in rules])


def _halved(tally: Tally) -> Tally:
    half = tally.pods // 2
    return Tally(half, tally.cpu // tally.pods * half, tally.memory // tally.pods * half)


def _stored(kinds: Iterable[tuple[Kind, Tally]]) -> list[_StoredKind]:
    def listed(selector: Selector) -> _Requirements:
        return sorted((key, op, sorted(values)) for key, op, values in selector.requirements)

    return [
        _StoredKind(
            size,
            tally,
            listed(selector),
            None if terms is None else sorted(listed(term.labels) for term in terms),
            sorted(tolerations, key=lambda each: (each[:2], each[2] is None, each[2])),
        )
        for (size, (selector, terms, tolerations)), tally in kinds
    ]


def _restored(kinds: list[_StoredKind]) -> InForce:
    def selector(listed: _Requirements) -> Selector:
        return Selector(frozenset(Requirement(k, op, frozenset(vs)) for k, op, vs in listed))

    def rules(stored: _StoredKind) -> NodeRules:
        terms = [NodeTerm(selector(each), frozenset()) for each in stored.terms or ()]
        required = None if stored.terms is None else frozenset(terms)
        return NodeRules(selector(stored.selector), required, frozenset(stored.tolerations))

    return tuple([(Kind(each.size, rules(each)), Tally(*each.tally)) for each in kinds])
