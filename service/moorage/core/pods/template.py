"""A pod's spec, worked out once and shared by all the pods that have it."""

from moorage.core.model.requests import requests_of
from moorage.core.pods.additions import Additions, conflict_in
from moorage.core.pods.rules import KeyValues, Rules
from moorage.wire.pods import PodSpec


class Template:
    """`written` is without the parts that differ between replicas: see `split_per_pod`.

    `spec` is that with the `additions`, and is what scheduling reads.
    """

    __slots__ = (
        "additions",
        "conflict",
        "key_values",
        "names_a_class",
        "requests",
        "rules",
        "spec",
        "written",
    )

    def __init__(
        self,
        written: PodSpec,
        additions: Additions,
        spec: PodSpec,
        key_values: KeyValues,
        rules: Rules,
    ) -> None:
        self.written, self.additions, self.spec = written, additions, spec
        self.key_values, self.rules = key_values, rules
        self.requests = requests_of(spec)
        self.names_a_class = bool(spec.priority_class_name or spec.runtime_class_name)
        self.conflict = conflict_in(written, additions) if additions.scheduling else ""
