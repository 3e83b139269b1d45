"""The templates that are in use, each stored once."""

import msgspec

from moorage.core.model.resource_kinds import ResourceKinds
from moorage.core.model.selectors import Labels
from moorage.core.pods.additions import NO_ADDITIONS, Additions, with_additions
from moorage.core.pods.pod import Pod
from moorage.core.pods.rules import KeyValues, Rules, RulesKey, label_keys
from moorage.core.pods.template import Template
from moorage.core.state.pod_sets import PodSets
from moorage.wire.devices import WHOLE
from moorage.wire.pods import PodSpec

_encode = msgspec.json.Encoder().encode
_Key = tuple[str, bytes, KeyValues | None]


class Templates:
    """Gives equal specs the same `Template`, and those that differ in size the same `Rules`."""

    WEIGHT_BYTES = 1024

    def __init__(self, pod_sets: PodSets) -> None:
        self._pod_sets = pod_sets
        self._templates: dict[_Key, Template] = {}
        self._weight, self._kinds = 0, ResourceKinds()
        self.shared: set[str] = set()  # at least the resources of which some pod asks for a share
        self._rules: dict[bytes, Rules] = {}
        # For `Arrivals`, by the id of a spec: that spec, so that no other takes its id, the rest of
        # the pod's object, and its record. They rest on the configuration and on admission too.
        self.models: dict[int, tuple[PodSpec, tuple[object, ...], Pod]] = {}

    def __len__(self) -> int:
        """A large template counts as many, so that a few unused ones are worth a sweep."""
        return self._weight

    def get(self, namespace: str, spec: PodSpec, labels: Labels, additions: Additions) -> Template:
        """`spec` is kept, and must not be changed afterwards. `labels` are those at arrival."""
        is_plain = additions is NO_ADDITIONS or additions == NO_ADDITIONS
        encoded = _encode(spec if is_plain else (spec, additions))
        # This finds only a spec that takes no values from labels, and spares looking for its keys.
        key: _Key = (namespace, encoded, None)
        template = self._templates.get(key)
        values: KeyValues = ()
        has_terms = spec.affinity or spec.topology_spread_constraints
        if template is None and has_terms and (keys := label_keys(spec)):
            values = tuple([(each, labels[each]) for each in keys if each in labels])
            key = (namespace, encoded, values)
            template = self._templates.get(key)
        if template is None:
            whole = spec if is_plain else with_additions(spec, additions)
            rules = self._rules_for(RulesKey.of(namespace, whole, values))
            template = self._templates[key] = Template(
                spec, additions, whole, values, rules, self._kinds
            )
            if template.devices:
                self.shared.update([name for name, n in template.devices.items() if n < WHOLE])
            self._weight += self._weigh(encoded)
        return template

    def of(self, pod: Pod, spec: PodSpec, additions: Additions) -> Template:
        """For a pod that has one already. It keeps the values that its labels had at arrival."""
        return self.get(pod.namespace, spec, dict(pod.template.key_values), additions)

    def change_kinds(self, kinds: ResourceKinds, changed: frozenset[str]) -> None:
        """The pods that request a changed resource have to get their templates again."""
        self._kinds = kinds
        self.models.clear()
        for key, each in list(self._templates.items()):
            if not changed.isdisjoint(each.requests.amounts):
                del self._templates[key]

    def keep_only(self, used: set[Template]) -> set[Rules]:
        self.models.clear()
        rules = {template.rules for template in used}
        self._templates = {key: each for key, each in self._templates.items() if each in used}
        self._rules = {key: each for key, each in self._rules.items() if each in rules}
        self._weight = sum(self._weigh(encoded) for _, encoded, _ in self._templates)
        return rules

    def _weigh(self, encoded: bytes) -> int:
        return 1 + len(encoded) // self.WEIGHT_BYTES

    def _rules_for(self, key: RulesKey) -> Rules:
        encoded = _encode(key)
        if encoded not in self._rules:
            with self._pod_sets.together():
                self._rules[encoded] = Rules(key, self._pod_sets.get)
        return self._rules[encoded]
