"""A pod's rules of placement: its selectors, affinities, tolerations, ports and spreading."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from moorage.core.model.node_terms import preferred_terms, required_terms, tolerations_of
from moorage.core.model.selectors import EVERYTHING, NOTHING, Labels, Requirement, Selector
from moorage.core.pods.exclusive import disks_of, ports_of
from moorage.core.pods.pod_set import Clause, PodSet, Query, Role, query_in
from moorage.wire.pods import Container, PodSpec
from moorage.wire.rules import Affinity, PodAffinity, PodAffinityTerm, SpreadConstraint

# The labels that `matchLabelKeys` and `mismatchLabelKeys` name, with the pod's values for them.
KeyValues = tuple[tuple[str, str], ...]
PodSetFor = Callable[[Query], PodSet]


class Term(NamedTuple):
    """A term of pod affinity or anti-affinity: the pods that it selects, and its topology key."""

    pod_set: PodSet
    topology: str
    weight: int  # negative for a preferred anti-affinity, and 1 for a required term


class Spread(NamedTuple):
    """A topology spread constraint, with the pods that it counts."""

    constraint: SpreadConstraint
    selector: Selector
    pod_set: PodSet

    @classmethod
    def of(
        cls,
        constraint: SpreadConstraint,
        selector: Selector,
        namespace: str,
        pod_set_for: PodSetFor,
    ) -> "Spread":
        # kube-scheduler counts no pods for an empty selector.
        counted = NOTHING if selector == EVERYTHING else selector
        return cls(constraint, selector, pod_set_for(query_in(namespace, counted, Role.SPREADS)))

    @property
    def hard(self) -> bool:
        return self.constraint.when_unsatisfiable == "DoNotSchedule"


class RulesKey(msgspec.Struct, array_like=True):
    """All that `Rules` is built from. Pods share their `Rules` if these are equal."""

    namespace: str
    spec: PodSpec  # without requests, limits, overhead or priority
    key_values: KeyValues

    @classmethod
    def of(cls, namespace: str, spec: PodSpec, key_values: KeyValues) -> "RulesKey":
        # This lists what is taken out, so a new field of the spec is in the key from the start.
        unsized = replace(
            spec,
            containers=tuple(map(_unsized, spec.containers)),
            init_containers=spec.init_containers and tuple(map(_unsized, spec.init_containers)),
            resources=None,
            overhead=None,
            priority=None,
            priority_class_name="",
        )
        return cls(namespace, unsized, key_values)


class Rules:
    """All that a spec says but for its size and priority, in the form that plugins work with."""

    def __init__(self, key: RulesKey, pod_set_for: PodSetFor) -> None:
        namespace, spec, labels = key.namespace, key.spec, dict(key.key_values)
        self.namespace, self.spec = namespace, spec
        self.reads_labels = bool(label_keys(spec))  # so two pods with one spec may differ in rules
        self.images = tuple(each.image for each in (*spec.init_containers, *spec.containers))
        self.tolerations = tolerations_of(spec.tolerations)
        self.ports = tuple(ports_of(spec))
        self.disks = tuple(each for volume in spec.volumes for each in disks_of(volume))
        self.uses = tuple(thing for each in (*self.ports, *self.disks) for thing in each.uses)

        affinity = spec.affinity or Affinity()
        self.node_selector = Selector.of(spec.node_selector or {})
        nodes = affinity.node_affinity
        self.required_nodes = required_terms(nodes.required if nodes else None)
        self.preferred_nodes = preferred_terms(nodes)

        def term(role: Role, written: PodAffinityTerm, weight: int = 1) -> Term:
            query = Query(
                role, frozenset([_clause(written, namespace, labels)]), written.topology_key
            )
            return Term(pod_set_for(query), written.topology_key, weight)

        near = affinity.pod_affinity or PodAffinity()
        away = affinity.pod_anti_affinity or PodAffinity()
        self.requires = tuple(term(Role.REQUIRES, each) for each in near.required)
        self.repels = tuple(term(Role.REPELS, each) for each in away.required)
        self.prefers = tuple(
            term(Role.PREFERS, each.pod_affinity_term, sign * each.weight)
            for sign, terms in ((1, near.preferred), (-1, away.preferred))
            for each in terms
        )
        self.terms = (*self.requires, *self.repels, *self.prefers)
        self.meets_all_requires = _meeting_all(self.requires, pod_set_for)
        self.meets_all_repels = _meeting_all(self.repels, pod_set_for)
        self.spreads = tuple(
            Spread.of(each, _selector(each, labels), namespace, pod_set_for)
            for each in spec.topology_spread_constraints
        )

    def pod_sets(self) -> Iterator[PodSet]:
        yield from (each.pod_set for each in self.terms)
        yield from (each.pod_set for each in self.spreads)
        yield from filter(None, (self.meets_all_requires, self.meets_all_repels))


def label_keys(spec: PodSpec) -> list[str]:
    """The labels that `matchLabelKeys` and `mismatchLabelKeys` take their values from."""
    keys = [key for each in spec.topology_spread_constraints for key in each.match_label_keys]
    if affinity := spec.affinity:
        for terms in filter(None, (affinity.pod_affinity, affinity.pod_anti_affinity)):
            for term in (*terms.required, *[each.pod_affinity_term for each in terms.preferred]):
                keys += term.match_label_keys + term.mismatch_label_keys
    return keys


def _unsized(container: Container) -> Container:
    return replace(container, resources=None)


def _selector(rule: PodAffinityTerm | SpreadConstraint, labels: Labels) -> Selector:
    """With `matchLabelKeys` and `mismatchLabelKeys` merged in, unless they are there already."""
    written = rule.label_selector
    if written is None:
        return NOTHING
    merged = {each.key for each in written.match_expressions}
    mismatched = rule.mismatch_label_keys if isinstance(rule, PodAffinityTerm) else ()
    added = [
        Requirement(key, operator, frozenset([labels[key]]))
        for operator, keys in (("In", rule.match_label_keys), ("NotIn", mismatched))
        for key in keys
        if key in labels and key not in merged
    ]
    return Selector.of(written) & Selector(frozenset(added))


def _clause(term: PodAffinityTerm, own_namespace: str, labels: Labels) -> Clause:
    selector = _selector(term, labels)
    if term.namespace_selector is None:
        return Clause(selector, frozenset(term.namespaces or [own_namespace]))
    return Clause(selector, frozenset(term.namespaces), Selector.of(term.namespace_selector))


def _meeting_all(terms: tuple[Term, ...], pod_set_for: PodSetFor) -> PodSet | None:
    if len(terms) < 2:
        return terms[0].pod_set if terms else None
    clauses = frozenset(clause for each in terms for clause in each.pod_set.query.clauses)
    return pod_set_for(Query(Role.ALL_TERMS, clauses))
