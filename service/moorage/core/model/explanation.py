"""What `Scheduler.explain` returns."""

from typing import TypedDict


class NodeScores(TypedDict):
    total: int
    scores: dict[str, int]


class Explanation(TypedDict):
    feasible: dict[str, NodeScores]
    infeasible: dict[str, list[str]]
