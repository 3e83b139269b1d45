"""A pod's spec, worked out once and shared by all the pods that have it."""

from moorage.core.model.requests import Amounts, requests_of
from moorage.core.model.resource_kinds import ResourceKinds
from moorage.core.pods.additions import Additions, conflict_in
from moorage.core.pods.rules import KeyValues, Rules
from moorage.wire.devices import WHOLE
from moorage.wire.pods import PodSpec

_NONE: Amounts = {}


class Template:
    """`written` is without the parts that differ between replicas: see `split_per_pod`.

    `spec` is that with the `additions`, and is what scheduling reads.
    """

    __slots__ = (
        "additions",
        "conflict",
        "devices",
        "key_values",
        "names_a_class",
        "pooled",
        "requests",
        "rules",
        "spec",
        "uneven",
        "written",
    )

    def __init__(
        self,
        written: PodSpec,
        additions: Additions,
        spec: PodSpec,
        key_values: KeyValues,
        rules: Rules,
        kinds: ResourceKinds,
    ) -> None:
        self.written, self.additions, self.spec = written, additions, spec
        self.key_values, self.rules = key_values, rules
        self.requests = requests_of(spec, kinds.numbered)
        self.devices = self.pooled = _NONE  # its requests for numbered and for pool resources
        self.uneven = ""  # a numbered resource of which it asks more than 1, but no whole number
        if kinds.numbered or kinds.pooled:
            self._sort_requests(kinds)
        self.names_a_class = bool(spec.priority_class_name or spec.runtime_class_name)
        self.conflict = conflict_in(written, additions) if additions.scheduling else ""

    def _sort_requests(self, kinds: ResourceKinds) -> None:
        amounts = self.requests.amounts
        for name in sorted(kinds.numbered.intersection(amounts)):
            # New input like this is rejected, but a pod may run already, or be older than the rule.
            if amounts[name] > WHOLE and (short := -amounts[name] % WHOLE):
                amounts[name] = self.requests.scored[name] = amounts[name] + short
                self.uneven = self.uneven or name
            self.devices = self.devices | {name: amounts[name]}
        self.pooled = {name: amounts[name] for name in sorted(kinds.pooled.intersection(amounts))}
