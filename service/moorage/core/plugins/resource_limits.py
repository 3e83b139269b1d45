"""Prefers a node whose allocatable cpu or memory covers the pod's limits. Off by default."""

from moorage.core.columns.rows import Rows, Values
from moorage.core.model.requests import limits_of
from moorage.core.plugins.base import Plugin, Score
from moorage.core.pods.template import Template


class ResourceLimits(Plugin):
    def size_score(self, template: Template) -> Score | None:
        limits = [
            (self.nodes.resource(name).allocatable, amount)
            for name, amount in limits_of(template.spec).items()
            if amount and name in ("cpu", "memory")
        ]

        def score(rows: Rows) -> Values:
            covered = False
            for allocatable, amount in limits:
                covered = covered | (rows.read(allocatable) >= amount)
            return covered * 100.0

        return Score(score, resources_only=True) if limits else None
