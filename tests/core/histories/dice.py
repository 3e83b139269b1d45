"""Chance, and the few values that it chooses from."""

import random

from tests.core.plain.reading import HOST, ZONE

NODE_LABELS = {ZONE: "abc", "rack": "12", "size": ("1", "5", "big")}
POD_LABELS = {"app": "xy", "tier": "12", "rare": "r"}
TEAMS = {"team": "ab"}
TOPOLOGY_KEYS = (HOST, HOST, ZONE, ZONE, "rack")
NAMESPACES = (*["default"] * 5, "other")
GPU = "example.com/gpu"


class Dice(random.Random):
    def chance(self, probability):
        return self.random() < probability

    def pick(self, *options):
        return self.choice(options)

    def some(self, options, least, most):
        return self.sample(list(options), min(len(options), self.randint(least, most)))

    def several(self, make, most=2):
        return [make() for _ in range(self.pick(1, self.randint(1, most)))]

    def maybe(self, probability, **fields):
        """Each of the fields, with that probability."""
        return {name: value for name, value in fields.items() if self.chance(probability)}

    def labels(self, alphabet, share):
        return {key: self.choice(values) for key, values in alphabet.items() if self.chance(share)}

    def expression(self, alphabet):
        key = self.choice(list(alphabet))
        operator = self.pick("In", "In", "NotIn", "Exists", "DoesNotExist")
        values = {"values": self.some(alphabet[key], 1, 2)} if operator.endswith("In") else {}
        return {"key": key, "operator": operator, **values}

    def selector(self):
        if self.chance(0.6):
            return {"matchLabels": {"app": self.choice(POD_LABELS["app"])}}
        if self.chance(0.15):
            return {}
        return {"matchExpressions": self.several(lambda: self.expression(POD_LABELS))}


def make(kind, name, namespace=None, meta=None, **fields):
    named = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"kind": kind, "metadata": named | (meta or {}), **fields}
