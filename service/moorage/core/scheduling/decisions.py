"""Giving each decision its number and its words, and applying it."""

from collections.abc import Sequence

from moorage.core.model.clock import NEVER_US, time_at, time_text
from moorage.core.placement.diagnosis import FitError
from moorage.core.pods.pod import Allocation, HeldRoom, Pod
from moorage.core.state.machine import StateMachine
from moorage.wire.decisions import (
    Bind,
    Decision,
    Hold,
    Preempt,
    Rejected,
    Unschedulable,
    Victim,
    clip,
)

_MAX_BUDGETS_NAMED = 64


class DecisionWriter:
    """Adds decisions to a list. Each has changed the state before the next is made."""

    def __init__(self, machine: StateMachine, made: list[Decision]) -> None:
        self._machine, self._ledger = machine, machine.cluster.ledger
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
            self._queue_of(pod) if self._ledger.is_used else "",
            allocation.devices,
            list(allocation.claims) if allocation.claims else None,
        )
        machine.record(decision)
        self.made.append(decision)

    def preempt(
        self, pod: Pod, node: str, victims: Sequence[Pod], broken_budgets: Sequence[str] = ()
    ) -> None:
        machine = self._machine
        override = any(victim.non_preemptible for victim in victims)
        queue = self._queue_of(pod)
        named = [
            Victim(v.key, v.uid, v.priority, v.policy, v.node, self._queue_of(v)) for v in victims
        ]
        decision = Preempt(
            seq=machine.seq + 1,
            event=machine.position,
            time=machine.time_text,
            pod=pod.key,
            uid=pod.uid,
            node=node,
            victims=named,
            priority=pod.priority,
            policy=pod.policy,
            broken_budgets=list(broken_budgets[:_MAX_BUDGETS_NAMED]),
            critical_override=override,
            message=clip(_why(pod, node, queue, named, broken_budgets, override)),
            strict_budgets=machine.cluster.config.preemption.budgets == "strict",
            queue=queue,
        )
        self._make(decision)

    def hold(self, pod: Pod, node: str, last_to_end: Pod | None) -> None:
        end_us = last_to_end.end_us if last_to_end else 0
        until_us = max(end_us or 0, self._machine.cluster.now_us)
        key = last_to_end.key if last_to_end else ""
        self._hold(pod, node, None if until_us == NEVER_US else until_us, key, self._queue_of(pod))

    def hold_again(self, pod: Pod, hold: HeldRoom) -> None:
        self._hold(pod, hold.node, hold.until_us, hold.last_to_end, hold.queue)

    def _hold(self, pod: Pod, node: str, until_us: int | None, last: str, queue: str) -> None:
        machine = self._machine
        decision = Hold(
            seq=machine.seq + 1,
            event=machine.position,
            time=machine.time_text,
            pod=pod.key,
            uid=pod.uid,
            node=node,
            until=None if until_us is None else time_text(time_at(until_us)),
            last_to_end=last,
            queue=queue,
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
            # The members of a gang share a reason, though not all of them need have the claim.
            deallocate=error.deallocate
            if pod.claim_key(error.deallocate) in pod.resource_claim_keys
            else "",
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

    def _queue_of(self, pod: Pod) -> str:
        entry = self._ledger.books.entries.get(pod.key)
        return entry.leaf.name if entry and entry.leaf else ""

    def _make(self, decision: Decision) -> None:
        self._machine.record(decision)
        self.made.append(decision)


def _why(
    pod: Pod,
    node: str,
    queue: str,
    victims: Sequence[Victim],
    broken_budgets: Sequence[str],
    override: bool,
) -> str:
    subject = f"priority {pod.priority} ({pod.policy})"
    if queue:
        subject += f' in queue "{queue}"'
    if not victims:
        return f"{subject} reserves room on {node} and needs no further victims"
    theirs = [each.priority for each in victims]
    low, high = min(theirs), max(theirs)
    policies = ", ".join(sorted({victim.policy for victim in victims}))
    pods = "1 pod" if len(victims) == 1 else f"{len(victims)} pods"
    priorities = low if low == high else f"{low} to {high}"
    text = f"{subject} evicts {pods} of priority {priorities} ({policies}) from {node}"
    if elsewhere := sum([each.node != node for each in victims]):
        text = (
            f"{text.removesuffix(f' from {node}')} for {node}, {elsewhere} of them on other nodes"
        )
    if queue and (lenders := sorted({each.queue for each in victims} - {queue, ""})):
        text += "; reclaims what was borrowed by " + ", ".join(f'"{each}"' for each in lenders)
    if override:
        text += "; critical override: no node could be cleared without a non-preemptible pod"
    return f"{text}; breaks budget {', '.join(broken_budgets)}" if broken_budgets else text
