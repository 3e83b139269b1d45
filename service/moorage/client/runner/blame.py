"""Whether a start that failed is the job's fault, and so uses up one of its retries.

In a full pool a broken node is the only one with room, so every waiting job is sent there, again
and again. If each of those failures counted, one node could fail the whole backlog.
"""

from collections.abc import Iterable

from moorage.client.runner.records import Node, Unit


def job_is_to_blame(unit: Unit, node: Node, nodes: Iterable[Node]) -> bool:
    """It is if the node has just started other work, or if no other node might yet take the job."""
    return node.last_start_worked or not any(_might_take(each, unit, node) for each in nodes)


def _might_take(other: Node, unit: Unit, refusing: Node) -> bool:
    if other is refusing or other.name in unit.refused_by or not other.is_in_pool:
        return False
    # Had a node that has been idle since the last refusal suited the job, it would have got it.
    has_been_busy = bool(other.runs) or other.last_busy_s >= unit.last_refused_s
    return has_been_busy or refusing.name not in unit.refused_by
