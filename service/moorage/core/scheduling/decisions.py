"""Giving each decision its number and its words, and applying it."""

from collections.abc import Sequence

from moorage.core.placement.diagnosis import FitError
from moorage.core.pods.pod import Allocation, Pod
from moorage.core.state.machine import StateMachine
from moorage.wire.decisions import Bind, Decision, Preempt, Rejected, Unschedulable, Victim, clip

_MAX_BUDGETS_NAMED = 64


class DecisionWriter:
    """Adds decisions to a list. Each has changed the state before the next is made."""

    def __init__(self, machine: StateMachine, made: list[Decision]) -> None:
        self._machine = machine
        self.made = made

    def bind(self, pod: Pod, node: str, allocation: Allocation) -> None:
        machine = self._machine
        decision = Bind(
            machine.seq + 1,
            machine.position,
            machine.time_text,
            pod.key,
            pod.uid,
            node,
            allocation.volumes,
        )
        machine.record(decision)
        self.made.append(decision)

    def preempt(
        self, pod: Pod, node: str, victims: Sequence[Pod], broken_budgets: Sequence[str] = ()
    ) -> None:
        machine = self._machine
        override = any(victim.non_preemptible for victim in victims)
        decision = Preempt(
            seq=machine.seq + 1,
            event=machine.position,
            time=machine.time_text,
            pod=pod.key,
            uid=pod.uid,
            node=node,
            victims=[Victim(each.key, each.uid, each.priority, each.policy) for each in victims],
            priority=pod.priority,
            policy=pod.policy,
            broken_budgets=list(broken_budgets[:_MAX_BUDGETS_NAMED]),
            critical_override=override,
            message=clip(_why(pod, node, victims, broken_budgets, override)),
            strict_budgets=machine.cluster.config.preemption.budgets == "strict",
        )
        self._make(decision)

    def unschedulable(self, pod: Pod, error: FitError, set_aside: bool = False) -> None:
        machine = self._machine
        decision = Unschedulable(
            seq=machine.seq + 1,
            event=machine.position,
            time=machine.time_text,
            pod=pod.key,
            uid=pod.uid,
            reasons={clip(reason): count for reason, count in error.reasons.items()},
            message=clip(error.message),
            set_aside=set_aside,
        )
        self._make(decision)

    def rejected(self, source: str, kind: str, name: str, message: str, set_aside: bool) -> None:
        """It is about the last event, which was logged in the place of the rejected one."""
        machine = self._machine
        decision = Rejected(
            seq=machine.seq + 1,
            event=machine.position,
            time=machine.time_text,
            source=clip(source),
            kind=clip(kind),
            name=clip(name),
            message=clip(message),
            set_aside=set_aside,
        )
        self._make(decision)

    def _make(self, decision: Decision) -> None:
        self._machine.record(decision)
        self.made.append(decision)


def _why(
    pod: Pod, node: str, victims: Sequence[Pod], broken_budgets: Sequence[str], override: bool
) -> str:
    subject = f"priority {pod.priority} ({pod.policy})"
    if not victims:
        return f"{subject} reserves room on {node} and needs no further victims"
    low, high = victims[-1].priority, victims[0].priority
    policies = ", ".join(sorted({victim.policy for victim in victims}))
    pods = "1 pod" if len(victims) == 1 else f"{len(victims)} pods"
    priorities = low if low == high else f"{low} to {high}"
    text = f"{subject} evicts {pods} of priority {priorities} ({policies}) from {node}"
    if override:
        text += "; critical override: no node could be cleared without a non-preemptible pod"
    return f"{text}; breaks budget {', '.join(broken_budgets)}" if broken_budgets else text
