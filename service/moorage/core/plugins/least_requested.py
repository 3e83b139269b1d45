"""The original measure of how busy a node is; the least used one wins. Off by default."""

from moorage.core.columns.rows import Column, Rows, Values
from moorage.core.plugins.base import Plugin, Score
from moorage.core.pods.template import Template


def percent_in_use(
    cpu: Values, cpu_capacity: Values, memory: Values, memory_capacity: Values
) -> Values:
    """The mean of two truncated percentages, truncated. A capacity of 0 counts as 0 in use."""
    return (_percent(cpu, cpu_capacity) + _percent(memory, memory_capacity)) // 2


def _percent(requested: Values, capacity: Values) -> Values:
    return requested * 100 * (capacity > 0) // (capacity + (capacity == 0))


class LeastRequested(Plugin):
    def size_score(self, template: Template) -> Score:
        cpu, memory = self.nodes.resource("cpu"), self.nodes.resource("memory")
        columns: tuple[Column, ...] = (cpu.used, cpu.capacity, memory.used, memory.capacity)

        def score(rows: Rows) -> Values:
            return rows.maximum(100 - percent_in_use(*map(rows.read, columns)), 0)

        return Score(score, resources_only=True)
