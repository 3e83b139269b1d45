"""Every node's verdict on a pod, at one moment."""

from datetime import datetime

import msgspec

from moorage.core.engine import Engine
from moorage.core.model.explanation import NodeScores
from moorage.core.views import GangView, PodView, gang_view
from moorage.core.waits import Miss, nearest_misses
from moorage.wire.decisions import Bind, Decision
from moorage.wire.fields import stated

MISSES = 5


class NodeVerdicts(msgspec.Struct, rename="camel"):
    decision: Decision | None  # the one that came next, if this is the moment just before one
    time: datetime | None
    feasible: dict[str, NodeScores]  # the chosen node, then the best first
    infeasible: dict[str, list[str]]
    nearest_misses: list[Miss]  # where no node will do
    gang: GangView | None
    note: str  # what the scores alone would leave a puzzle


def verdicts_on(engine: Engine, pod: PodView, decision: Decision | None = None) -> NodeVerdicts:
    explanation = engine.explain(pod.pod)
    chosen = decision.node if isinstance(decision, Bind) else None
    # The sort is stable, so equals stay as the scheduler prefers them.
    ranking = sorted(explanation["feasible"].items(), key=lambda each: _rank(each[1]))
    gang = gang_view(engine, pod.gang) if pod.gang else None
    return NodeVerdicts(
        decision=decision,
        time=stated(engine.time),
        feasible=dict(sorted(ranking, key=lambda each: each[0] != chosen)),
        infeasible=explanation["infeasible"],
        nearest_misses=[] if ranking or pod.node else nearest_misses(engine, pod.pod, MISSES),
        gang=gang,
        note=_note(pod, chosen, ranking, gang),
    )


def _rank(scores: NodeScores) -> tuple[bool, int]:
    return scores.get("suspect", False), -scores["total"]


def _note(
    pod: PodView, chosen: str | None, ranking: list[tuple[str, NodeScores]], gang: GangView | None
) -> str:
    if chosen is None:
        if ranking and not pod.node and gang and gang.bound + gang.succeeded < (gang.minimum or 0):
            return "It would fit by itself, but binds only with enough of its gang."
        return ""
    if chosen == pod.reserved_node and chosen in dict(ranking):
        return f"It had reserved {chosen} by preempting, and that node is tried before the others."
    if chosen == pod.reserved_node:
        return f"It had reserved {chosen}. Later reservations count below, but not against its own."
    if chosen == pod.held_node:
        return f"It had a hold on {chosen}, and that node is tried before the others."
    if chosen == pod.nominated_node:
        return f"It was nominated for {chosen}, and that node is tried before the others."
    if not ranking or ranking[0][0] != chosen:
        if gang:
            return "It was bound at its gang's turn, where a topology or other reservations count."
        return "This release would not choose that node; `moorage replay` says more."
    best = ranking[0][1]
    if best.get("suspect"):
        return f"Pods have lately failed to start on {chosen}, but only such nodes had room."
    if passed := [name for name, each in ranking if each["total"] > best["total"]]:
        return f"{passed[0]} scores higher, but pods have lately failed to start there."
    if tied := sum(_rank(scores) == _rank(best) for _, scores in ranking[1:]):
        return f"{tied + 1:,} nodes share the best total, and {chosen} was added first."
    return ""
