"""Whether a start that failed is the job's fault, and so uses up one of its retries.

In a full pool a broken node is the only one with room, so every waiting job is sent there, again
and again. If each of those failures counted, one node could fail the whole backlog.
"""

from collections.abc import Iterable

from moorage.client.runner.records import Node, Submission
from moorage.wire.quantity import thousandths

# For how long a node that is silent or cordoned is expected back.
_EXPECTED_BACK_S = 600


def judge_refusal(job: Submission, node: Node, nodes: Iterable[Node], now_s: float) -> bool:
    """Note that the node could not start the job. Returns whether the job is to blame.

    It is if nodes that work have refused it twice, or if no other node might yet take it.
    """
    unit = job.unit
    if len(node.refused_since_start) < 2:
        node.refused_since_start.add(unit)
    works = node.starts > 0 and len(node.refused_since_start) == 1
    if works:
        unit.refused_while_working.add((node.name, node.starts))
    is_to_blame = (works and len(unit.refused_while_working) > 1) or not any(
        _might_take(other, job, node, now_s) for other in nodes if other is not node
    )
    unit.refused_by.add(node.name)
    unit.last_refused_s = now_s
    return is_to_blame


def _might_take(other: Node, job: Submission, refusing: Node, now_s: float) -> bool:
    unit = job.unit
    if other.name in unit.refused_by or _is_plainly_unsuited(other, job):
        return False
    if other.closed_since_s is not None:
        return now_s < other.closed_since_s + _EXPECTED_BACK_S
    if refusing.name not in unit.refused_by:
        return True
    # The job has sat out a back-off. A node that was idle all that time would have got it, had no
    # rule been in the way.
    return bool(other.runs) or other.last_busy_s >= unit.last_refused_s


def _is_plainly_unsuited(node: Node, job: Submission) -> bool:
    """By its size or its labels. Placement is Moorage's work, and this only guesses at it."""
    spec, offered = job.pod["spec"], node.object["status"].get("allocatable", {})
    requests = spec.get("resources", {}).get("requests", {})
    labels = {"kubernetes.io/hostname": node.name} | node.object["metadata"].get("labels", {})
    return not spec.get("nodeSelector", {}).items() <= labels.items() or any(
        thousandths(amount) > thousandths(offered.get(name, 0)) for name, amount in requests.items()
    )
