"""What `Scheduler.explain` returns."""

from typing import NotRequired, TypedDict


class NodeScores(TypedDict):
    total: int
    scores: dict[str, int]
    suspect: NotRequired[bool]  # the node is chosen only if no other is feasible


class Explanation(TypedDict):
    feasible: dict[str, NodeScores]
    infeasible: dict[str, list[str]]
