"""The placement rules that objects carry: selectors, affinities, tolerations and spreading."""

import re
from typing import Annotated

from msgspec import Meta, field

from moorage.wire.fields import (
    FEW,
    MANY,
    Labels,
    Name,
    Text,
    Wire,
    check_choice,
    field_error,
    quoted,
)

Weight = Annotated[int, Meta(ge=1, le=100)]
Positive = Annotated[int, Meta(ge=1, le=2**31 - 1)]

SET_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")
SETS_ONLY = (
    "selectors compare whole values, so add a label that says what you mean, "
    "or query the SQL tables"
)
# Only what cannot be meant literally: Nomad's label values hold dots, slashes and brackets.
_PATTERN = re.compile(r"\*|^\^|\$$|\.\+|^\([^|\n]*\|.*\)$")
_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")


def check_literal(place: str, value: str) -> None:
    if not value.isalnum() and _PATTERN.search(value):
        raise field_error(
            place, f"{quoted(value)} looks like a wildcard or a regular expression; {SETS_ONLY}"
        )


def check_literals(place: str, labels: Labels) -> None:
    for key, value in labels.items():
        check_literal(f"{place}.{key}", value)


class Requirement(Wire):
    key: Text
    operator: str
    values: Annotated[tuple[Text, ...], MANY] = ()

    def __post_init__(self) -> None:
        operator = self.operator
        if operator in ("In", "NotIn"):
            if not self.values:
                raise field_error("values", f"{operator} needs at least one value")
            for value in self.values:
                check_literal("values", value)
        elif operator in ("Exists", "DoesNotExist"):
            if self.values:
                raise field_error("values", f"{operator} takes no values; remove them or use In")
        elif operator in ("Gt", "Lt"):
            # An API server lets a bound through that is no number, and then it matches no node.
            if len(self.values) != 1:
                raise field_error("values", f'{operator} needs one whole number, such as ["4"]')
        else:
            known = f"{', '.join(SET_OPERATORS)} or, for nodes, Gt or Lt"
            raise field_error(
                "operator", f"{quoted(operator)} is not known; write {known}; {SETS_ONLY}"
            )


class LabelSelector(Wire):
    match_labels: Labels = field(default_factory=dict)
    match_expressions: Annotated[tuple[Requirement, ...], FEW] = ()

    def __post_init__(self) -> None:
        check_literals("matchLabels", self.match_labels)
        for index, each in enumerate(self.match_expressions):
            if each.operator not in SET_OPERATORS:
                check_choice(f"matchExpressions[{index}].operator", each.operator, SET_OPERATORS)


class NodeSelectorTerm(Wire):
    match_expressions: Annotated[tuple[Requirement, ...], FEW] = ()
    match_fields: Annotated[tuple[Requirement, ...], FEW] = ()

    def __post_init__(self) -> None:
        for index, each in enumerate(self.match_fields):
            if each.key != "metadata.name" or each.operator not in ("In", "NotIn"):
                raise field_error(
                    f"matchFields[{index}]",
                    "only metadata.name with In or NotIn is a field; use matchExpressions",
                )


class NodeSelector(Wire):
    node_selector_terms: Annotated[tuple[NodeSelectorTerm, ...], FEW] = ()


class PreferredNodes(Wire):
    weight: Weight
    preference: NodeSelectorTerm | None = None


class NodeAffinity(Wire):
    required: NodeSelector | None = field(
        default=None, name="requiredDuringSchedulingIgnoredDuringExecution"
    )
    preferred: Annotated[tuple[PreferredNodes, ...], FEW] = field(
        default=(), name="preferredDuringSchedulingIgnoredDuringExecution"
    )


class PodAffinityTerm(Wire):
    topology_key: Annotated[str, Meta(min_length=1, max_length=4096)]
    label_selector: LabelSelector | None = None
    namespaces: Annotated[tuple[Name, ...], MANY] = ()
    namespace_selector: LabelSelector | None = None
    match_label_keys: Annotated[tuple[Text, ...], FEW] = ()
    mismatch_label_keys: Annotated[tuple[Text, ...], FEW] = ()


class PreferredPods(Wire):
    weight: Weight
    pod_affinity_term: PodAffinityTerm


class PodAffinity(Wire):
    required: Annotated[tuple[PodAffinityTerm, ...], FEW] = field(
        default=(), name="requiredDuringSchedulingIgnoredDuringExecution"
    )
    preferred: Annotated[tuple[PreferredPods, ...], FEW] = field(
        default=(), name="preferredDuringSchedulingIgnoredDuringExecution"
    )


class Affinity(Wire):
    node_affinity: NodeAffinity | None = None
    pod_affinity: PodAffinity | None = None
    pod_anti_affinity: PodAffinity | None = None


class SpreadConstraint(Wire):
    max_skew: Positive
    topology_key: Annotated[str, Meta(min_length=1, max_length=4096)]
    when_unsatisfiable: str = "DoNotSchedule"
    label_selector: LabelSelector | None = None
    min_domains: Positive = 1
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"
    match_label_keys: Annotated[tuple[Text, ...], FEW] = ()

    def __post_init__(self) -> None:
        check_choice(
            "whenUnsatisfiable", self.when_unsatisfiable, ("DoNotSchedule", "ScheduleAnyway")
        )
        check_choice("nodeAffinityPolicy", self.node_affinity_policy, ("Honor", "Ignore"))
        check_choice("nodeTaintsPolicy", self.node_taints_policy, ("Honor", "Ignore"))


class Taint(Wire, frozen=True):  # type: ignore[misc]  # msgspec allows it
    key: Text
    effect: str
    value: Text = ""

    def __post_init__(self) -> None:
        check_choice("effect", self.effect, _EFFECTS)


class Toleration(Wire, frozen=True):  # type: ignore[misc]  # msgspec allows it
    key: Text = ""
    operator: str = ""
    value: Text = ""
    effect: str = ""

    def __post_init__(self) -> None:
        check_choice("operator", self.operator, ("", "Equal", "Exists"))
        check_choice("effect", self.effect, ("", *_EFFECTS))
