"""A pod's spec, worked out once and shared by all the pods that have it."""

from moorage.core.model.requests import requests_of
from moorage.core.pods.rules import KeyValues, Rules
from moorage.wire.pods import PodSpec


class Template:
    """`spec` is without the parts that differ between replicas: see `split_per_pod`."""

    __slots__ = ("key_values", "requests", "rules", "spec")

    def __init__(self, spec: PodSpec, key_values: KeyValues, rules: Rules) -> None:
        self.spec, self.key_values, self.rules = spec, key_values, rules
        self.requests = requests_of(spec)
