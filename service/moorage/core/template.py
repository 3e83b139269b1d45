"""A pod's spec, worked out once and shared by all the pods that have it."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

import msgspec

from moorage.core.demand import demand_of, is_sidecar
from moorage.core.node_masks import preferred_terms, required_terms, tolerations_of
from moorage.core.selections import Clause, Query, Role, Selection, Selections, query_in
from moorage.core.selectors import EVERYTHING, NOTHING, Labels, Requirement, Selector
from moorage.wire.pods import PodSpec
from moorage.wire.rules import Affinity, PodAffinity, PodAffinityTerm, SpreadConstraint
from moorage.wire.volumes import Volume

_ANY_ADDRESS = ("", "0.0.0.0")
KeyValues = tuple[tuple[str, str], ...]
_encode = msgspec.json.Encoder().encode


class Exclusive(NamedTuple):
    """Something that two pods on one node cannot both have, such as a port or a disk."""

    holds: tuple[Hashable, ...]
    conflicts_with: tuple[Hashable, ...]


class Term(NamedTuple):
    selection: Selection
    topology: str
    weight: int  # negative for a preferred anti-affinity, and 1 for a required term


class Spread(NamedTuple):
    constraint: SpreadConstraint
    selector: Selector
    selection: Selection

    @classmethod
    def of(
        cls,
        constraint: SpreadConstraint,
        selector: Selector,
        namespace: str,
        selections: Selections,
    ) -> "Spread":
        # kube-scheduler counts no pods for an empty selector.
        counted = NOTHING if selector == EVERYTHING else selector
        return cls(constraint, selector, selections.get(query_in(namespace, counted, Role.SPREADS)))

    @property
    def hard(self) -> bool:
        return self.constraint.when_unsatisfiable == "DoNotSchedule"


class Rules:
    """All that a spec says about placement, other than how much it needs."""

    def __init__(
        self, namespace: str, spec: PodSpec, values: KeyValues, selections: Selections
    ) -> None:
        self.namespace = namespace
        labels = dict(values)
        self.scheduler_name = spec.scheduler_name
        self.images = tuple(each.image for each in (*spec.init_containers, *spec.containers))
        self.tolerations = tolerations_of(spec.tolerations)
        self.ports = tuple(_ports(spec))
        self.volumes = spec.volumes
        self.disks = tuple(each for volume in spec.volumes for each in _disks(volume))
        self.holds = tuple(thing for each in (*self.ports, *self.disks) for thing in each.holds)

        affinity = spec.affinity or Affinity()
        self.node_selector = Selector.of(spec.node_selector or {})
        nodes = affinity.node_affinity
        self.required_nodes = required_terms(nodes.required if nodes else None)
        self.preferred_nodes = preferred_terms(nodes)

        def term(role: Role, written: PodAffinityTerm, weight: int = 1) -> Term:
            query = Query(
                role, frozenset([_clause(written, namespace, labels)]), written.topology_key
            )
            return Term(selections.get(query), written.topology_key, weight)

        near, away = (
            affinity.pod_affinity or PodAffinity(),
            affinity.pod_anti_affinity or PodAffinity(),
        )
        self.requires = tuple(term(Role.REQUIRES, each) for each in near.required)
        self.repels = tuple(term(Role.REPELS, each) for each in away.required)
        self.prefers = tuple(
            term(Role.PREFERS, each.pod_affinity_term, sign * each.weight)
            for sign, terms in ((1, near.preferred), (-1, away.preferred))
            for each in terms
        )
        self.terms = (*self.requires, *self.repels, *self.prefers)
        self.meets_all_requires = _meeting_all(self.requires, selections)
        self.meets_all_repels = _meeting_all(self.repels, selections)
        self.spreads = tuple(
            Spread.of(each, _selector(each, labels), namespace, selections)
            for each in spec.topology_spread_constraints
        )

    def selections(self) -> Iterator[Selection]:
        yield from (each.selection for each in self.terms)
        yield from (each.selection for each in self.spreads)
        yield from filter(None, (self.meets_all_requires, self.meets_all_repels))


class Template:
    """`spec` is without what is one pod's own: its node, its pin and its claims."""

    __slots__ = ("demand", "key_values", "rules", "spec")

    def __init__(self, spec: PodSpec, key_values: KeyValues, rules: Rules) -> None:
        self.spec, self.key_values, self.rules = spec, key_values, rules
        self.demand = demand_of(spec)


class Templates:
    WEIGHT_BYTES = 1024

    def __init__(self, selections: Selections) -> None:
        self._selections = selections
        self._templates: dict[tuple[str, bytes, KeyValues | None], Template] = {}
        self._weight = 0
        self._rules: dict[bytes, Rules] = {}

    def __len__(self) -> int:
        """A large template counts as many, so that a few unused ones are worth a sweep."""
        return self._weight

    def get(self, namespace: str, spec: PodSpec, labels: Labels) -> Template:
        """`spec` is kept, and must not be changed afterwards. `labels` are those at arrival."""
        encoded = _encode(spec)
        # Found only if the spec takes no values from labels, which spares looking for its keys.
        template = self._templates.get((namespace, encoded, None))
        if template is None:
            keys = _label_keys(spec)
            values = tuple([(each, labels[each]) for each in keys if each in labels])
            key = (namespace, encoded, values if keys else None)
            template = self._templates.get(key)
            if template is None:
                rules = self._rules_of(namespace, spec, values)
                template = self._templates[key] = Template(spec, values, rules)
                self._weight += self._weigh(encoded)
        return template

    def keep_only(self, used: set[Template]) -> set[Rules]:
        rules = {template.rules for template in used}
        self._templates = {key: each for key, each in self._templates.items() if each in used}
        self._rules = {key: each for key, each in self._rules.items() if each in rules}
        self._weight = sum(self._weigh(encoded) for _, encoded, _ in self._templates)
        return rules

    def _weigh(self, encoded: bytes) -> int:
        return 1 + len(encoded) // self.WEIGHT_BYTES

    def _rules_of(self, namespace: str, spec: PodSpec, values: KeyValues) -> Rules:
        unsized = (
            [(each.image, each.ports) for each in spec.containers],
            [(each.image, each.ports, each.restart_policy) for each in spec.init_containers],
            (spec.scheduler_name, spec.host_network, spec.volumes, spec.node_selector),
            (spec.affinity, spec.tolerations, spec.topology_spread_constraints),
        )
        key = _encode((namespace, values, unsized))
        if key not in self._rules:
            with self._selections.together():
                self._rules[key] = Rules(namespace, spec, values, self._selections)
        return self._rules[key]


def _label_keys(spec: PodSpec) -> list[str]:
    """The labels that `matchLabelKeys` and `mismatchLabelKeys` take their values from."""
    keys = [key for each in spec.topology_spread_constraints for key in each.match_label_keys]
    if affinity := spec.affinity:
        for terms in filter(None, (affinity.pod_affinity, affinity.pod_anti_affinity)):
            for term in (*terms.required, *[each.pod_affinity_term for each in terms.preferred]):
                keys += term.match_label_keys + term.mismatch_label_keys
    return keys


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


def _meeting_all(terms: tuple[Term, ...], selections: Selections) -> Selection | None:
    if len(terms) < 2:
        return terms[0].selection if terms else None
    clauses = frozenset(clause for each in terms for clause in each.selection.query.clauses)
    return selections.get(Query(Role.ALL_TERMS, clauses))


def _ports(spec: PodSpec) -> Iterator[Exclusive]:
    for container in (*filter(is_sidecar, spec.init_containers), *spec.containers):
        for port in container.ports:
            if number := port.host_port or (spec.host_network and port.container_port):
                somewhere = ("port", port.protocol or "TCP", number)
                everywhere = (*somewhere, "")
                if port.host_ip in _ANY_ADDRESS:
                    yield Exclusive((somewhere, everywhere), (somewhere,))
                else:
                    here = (*somewhere, port.host_ip)
                    yield Exclusive((somewhere, here), (everywhere, here))


def _disks(volume: Volume) -> Iterator[Exclusive]:
    """Readers may share a disk, except on EBS."""
    uses: list[tuple[tuple[str, ...], bool]] = []
    if gce := volume.gce_persistent_disk:
        uses.append((("gce", gce.pd_name), gce.read_only))
    if ebs := volume.aws_elastic_block_store:
        uses.append((("ebs", ebs.volume_id), False))
    if iscsi := volume.iscsi:
        uses.append((("iscsi", iscsi.iqn), iscsi.read_only))
    if rbd := volume.rbd:
        uses += [(("rbd", monitor, rbd.pool, rbd.image), rbd.read_only) for monitor in rbd.monitors]
    for disk, read_only in uses:
        written = ("written", disk)
        yield Exclusive((disk,), (written,)) if read_only else Exclusive((disk, written), (disk,))
