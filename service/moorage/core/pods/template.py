"""A pod's spec, worked out once and shared by all the pods that have it."""

import msgspec

from moorage.core.model.requests import Requests, requests_of
from moorage.core.pods.additions import Additions, conflict_in
from moorage.core.pods.rules import KeyValues, Rules
from moorage.wire.pods import PodSpec


class Template(msgspec.Struct, eq=False, gc=False):
    """`written` is without the parts that differ between replicas: see `split_per_pod`.

    `spec` is that with the `additions`, and is what scheduling reads.
    """

    written: PodSpec
    additions: Additions
    spec: PodSpec
    key_values: KeyValues
    rules: Rules
    requests: Requests
    names_a_class: bool
    conflict: str

    @classmethod
    def of(
        cls,
        written: PodSpec,
        additions: Additions,
        spec: PodSpec,
        key_values: KeyValues,
        rules: Rules,
    ) -> "Template":
        names_a_class = bool(spec.priority_class_name or spec.runtime_class_name)
        conflict = conflict_in(written, additions) if additions.scheduling else ""
        return cls(
            written, additions, spec, key_values, rules, requests_of(spec), names_a_class, conflict
        )
