"""Limits on what one object holds in all, where the limits on its lists would multiply.

They apply to input alone. The log is read back through the structs, and an older one may hold more.
"""

from collections.abc import Iterable, Iterator

from moorage.wire.fields import Amounts, field_error
from moorage.wire.objects import (
    AnyObject,
    LimitRange,
    Node,
    PersistentVolume,
    Pod,
    RuntimeClass,
    StorageClass,
)
from moorage.wire.pods import PodSpec, PodStatus
from moorage.wire.rules import (
    Affinity,
    LabelSelector,
    NodeAffinity,
    NodeSelector,
    NodeSelectorTerm,
    PodAffinityTerm,
)

MAX_POD_RULES = 64
MAX_REQUIREMENTS = 2048
MAX_POD_RESOURCES = 256
MAX_POD_PORTS = 16_384
MAX_IMAGE_NAMES = 50_000
MAX_ADDED_RESOURCES = 16  # by one object, to each of its pods

_REQUIREMENTS = ("requirements", MAX_REQUIREMENTS, "list many values under one key, with In")


def check_totals(subject: AnyObject) -> None:
    if isinstance(subject, Pod):
        check_spec_totals(subject.spec)
        if subject.status:
            _check_statuses(subject.status)
    elif isinstance(subject, Node):
        names = sum(len(image.names) for image in subject.status.images)
        _check("status.images", names, "names", MAX_IMAGE_NAMES, "list only the largest images")
    elif isinstance(subject, PersistentVolume) and subject.spec.node_affinity:
        terms = _terms_of(subject.spec.node_affinity.required)
        _check("spec.nodeAffinity", _count_for_nodes(terms), *_REQUIREMENTS)
    elif isinstance(subject, StorageClass):
        count = sum(len(term.match_label_expressions) for term in subject.allowed_topologies)
        _check("allowedTopologies", count, *_REQUIREMENTS)
    elif isinstance(subject, RuntimeClass) and subject.overhead:
        count, remedy = len(subject.overhead.pod_fixed), "have the pods request the others"
        _check("overhead.podFixed", count, "resources", MAX_ADDED_RESOURCES, remedy)
    elif isinstance(subject, LimitRange):
        amounts = [each for limit in subject.spec.limits for each in limit.amounts.values()]
        count, remedy = len(set[str]().union(*amounts)), "have the pods request the others"
        _check("spec.limits", count, "resources", MAX_ADDED_RESOURCES, remedy)


def check_spec_totals(spec: PodSpec) -> None:
    if spec.affinity or spec.topology_spread_constraints:
        _check_rules(spec)
    # One container alone is within the totals, by its own limits.
    if len(spec.containers) > 1 or spec.init_containers or spec.resources or spec.overhead:
        _check_containers(spec)


def amounts_in(spec: PodSpec) -> Iterator[Amounts]:
    """Each of the pod's sets of requests or limits, and its overhead."""
    containers = (*spec.containers, *spec.init_containers)
    for resources in filter(None, (spec.resources, *[each.resources for each in containers])):
        yield from (resources.requests, resources.limits)
    if spec.overhead:
        yield spec.overhead


def _check(field: str, count: int, things: str, limit: int, remedy: str) -> None:
    if count > limit:
        raise field_error(field, f"{count} {things} in all are past the limit of {limit}; {remedy}")


def _check_containers(spec: PodSpec) -> None:
    field = "spec.containers and spec.initContainers"
    names = set[str]().union(*amounts_in(spec))
    _check(field, len(names), "kinds of resource", MAX_POD_RESOURCES, "ask for fewer kinds")
    ports = sum([len(each.ports) for each in (*spec.containers, *spec.init_containers)])
    _check(field, ports, "ports", MAX_POD_PORTS, "list only those that the pod takes on its node")


def _check_statuses(status: PodStatus) -> None:
    if statuses := status.container_statuses + status.init_container_statuses:
        names = set[str]().union(*[amounts for each in statuses for amounts in each.amounts])
        field = "status.containerStatuses and status.initContainerStatuses"
        _check(field, len(names), "kinds of resource", MAX_POD_RESOURCES, "report fewer kinds")


def _check_rules(spec: PodSpec) -> None:
    affinity, spreads = spec.affinity or Affinity(), spec.topology_spread_constraints
    terms: list[PodAffinityTerm] = []
    for rules in filter(None, (affinity.pod_affinity, affinity.pod_anti_affinity)):
        terms += (*rules.required, *[each.pod_affinity_term for each in rules.preferred])
    _check(
        "spec.affinity and spec.topologySpreadConstraints",
        len(terms) + len(spreads),
        "pod affinity terms and constraints",
        MAX_POD_RULES,
        "give the pods that they select one label, and select that",
    )
    nodes = affinity.node_affinity or NodeAffinity()
    preferences = filter(None, [each.preference for each in nodes.preferred])
    count = len(spec.node_selector or ())
    count += _count_for_nodes((*_terms_of(nodes.required), *preferences))
    for spread in spreads:
        count += _count(spread.label_selector) + len(spread.match_label_keys)
    for term in terms:
        count += _count(term.label_selector) + _count(term.namespace_selector)
        count += len(term.match_label_keys) + len(term.mismatch_label_keys)
    field = "spec.nodeSelector, spec.affinity and spec.topologySpreadConstraints"
    _check(field, count, *_REQUIREMENTS)


def _terms_of(selector: NodeSelector | None) -> tuple[NodeSelectorTerm, ...]:
    return selector.node_selector_terms if selector else ()


def _count_for_nodes(terms: Iterable[NodeSelectorTerm]) -> int:
    return sum([len(term.match_expressions) + len(term.match_fields) for term in terms])


def _count(selector: LabelSelector | None) -> int:
    return len(selector.match_labels) + len(selector.match_expressions) if selector else 0
