"""Giving each decision its number and its words, and applying it."""

from collections.abc import Sequence

from moorage.core.ledger import Ledger
from moorage.core.pod import Pod
from moorage.wire.decisions import Bind, Decision, Preempt, Unschedulable, Victim, clip

_MAX_BUDGETS_NAMED = 64


class Announcements:
    """The decisions of one call of `schedule`."""

    def __init__(self, ledger: Ledger, made: list[Decision]) -> None:
        self._ledger = ledger
        self.made = made

    def bind(self, pod: Pod, node: str, volumes: dict[str, str] | None) -> None:
        ledger = self._ledger
        decision = Bind(
            ledger.seq + 1, ledger.position, ledger.time_text, pod.key, pod.uid, node, volumes
        )
        ledger.record(decision)
        self.made.append(decision)

    def preempt(
        self, pod: Pod, node: str, victims: Sequence[Pod], broken_budgets: Sequence[str] = ()
    ) -> None:
        override = any(victim.protected for victim in victims)
        self._make(
            Preempt(
                *self._heading(pod),
                node,
                [Victim(each.key, each.uid, each.priority, each.policy) for each in victims],
                pod.priority,
                pod.policy,
                list(broken_budgets[:_MAX_BUDGETS_NAMED]),
                override,
                clip(_why(pod, node, victims, broken_budgets, override)),
            )
        )

    def unschedulable(self, pod: Pod, reasons: dict[str, int], message: str) -> None:
        clipped = {clip(reason): count for reason, count in reasons.items()}
        self._make(Unschedulable(*self._heading(pod), clipped, clip(message)))

    def _heading(self, pod: Pod) -> tuple[int, int, str, str, str]:
        ledger = self._ledger
        return ledger.seq + 1, ledger.position, ledger.time_text, pod.key, pod.uid

    def _make(self, decision: Decision) -> None:
        self._ledger.record(decision)
        self.made.append(decision)


def _why(
    pod: Pod, node: str, victims: Sequence[Pod], broken_budgets: Sequence[str], override: bool
) -> str:
    subject = f"priority {pod.priority} ({pod.policy})"
    if not victims:
        return f"{subject} reserves room on {node} and needs no further victims"
    low, high = victims[-1].priority, victims[0].priority
    policies = ", ".join(sorted({victim.policy for victim in victims}))
    text = (
        f"{subject} evicts {len(victims)} pod{'s' * (len(victims) > 1)} of priority "
        f"{low if low == high else f'{low} to {high}'} ({policies}) from {node}"
    )
    if override:
        text += "; critical override: no node could be cleared without a non-preemptible pod"
    return f"{text}; breaks budget {', '.join(broken_budgets)}" if broken_budgets else text
