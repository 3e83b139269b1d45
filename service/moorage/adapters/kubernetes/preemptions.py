"""Stops the victims of a pod or a gang only if all of them can be stopped.

If a dry run refuses one, the others would go in vain, so they are reported as failed too and
Moorage looks for another set. But their back-offs then end together, and it may name the same set
for ever. So when a victim is refused again, only that one is reported at once. The others stay
marked for a moment, and go with the next preemption on their node if one comes.
"""

import asyncio
import time
from collections import defaultdict
from typing import NamedTuple, NoReturn

from moorage.adapters.kubernetes.evictions import Eviction, Evictions
from moorage.adapters.kubernetes.mirror import Mirror
from moorage.adapters.kubernetes.revivals import real_uid
from moorage.client import Preempt, Victim
from moorage.client.orchestrator import Refused

# A gang's decisions are one transaction, so they come together.
_GATHER_S = 0.1
_HOLD_S = 3
_REMEMBER_S = 300  # far more than the longest back-off


class _Named(NamedTuple):
    """A victim, as one decision names it."""

    eviction: Eviction
    nodes: tuple[str, str]  # its own and its preemptor's, on both of which its leaving may count
    refusal: asyncio.Future[str | None]  # None lets it be stopped


class Preemptions:
    def __init__(self, evictions: Evictions, mirror: Mirror) -> None:
        self._evictions, self._mirror = evictions, mirror
        self._unchecked: asyncio.Queue[tuple[Preempt, list[_Named]]] = asyncio.Queue()
        self._named: dict[tuple[int, str], _Named] = {}  # by `seq` and victim
        self._held: dict[_Named, object] = {}  # each with a token of the check that holds it
        self._refused_at: dict[Eviction, float] = {}

    def foresee(self, decision: Preempt) -> None:
        victims = []
        for victim in decision.victims:
            eviction = Eviction(victim.pod, real_uid(victim.uid), decision.strict_budgets)
            victims.append(_Named(eviction, (victim.node, decision.node), asyncio.Future()))
            self._named[decision.seq, victim.pod] = victims[-1]
        self._unchecked.put_nowait((decision, victims))

    async def evict(self, victim: Victim, decision: Preempt) -> None:
        named = self._named.pop((decision.seq, victim.pod))
        if why := await asyncio.shield(named.refusal):
            raise Refused(why)
        message = f"Preempted by pod {real_uid(decision.uid)} on node {decision.node}"
        await self._evictions.make(named.eviction, message)

    async def check(self) -> NoReturn:
        """Run the dry runs for what `foresee` is given."""
        async with asyncio.TaskGroup() as checks:
            while True:
                gathered = [await self._unchecked.get()]
                await asyncio.sleep(_GATHER_S)
                gathered += [self._unchecked.get_nowait() for _ in range(self._unchecked.qsize())]
                units: defaultdict[tuple[str, str], list[_Named]] = defaultdict(list)
                for decision, victims in gathered:
                    units[self._unit_of(decision.pod)] += self._take_held(decision.node) + victims
                for victims in units.values():
                    checks.create_task(self._check(victims))
        raise AssertionError("the loop ends only by raising")

    def _unit_of(self, pod: str) -> tuple[str, str]:
        waiting = self._mirror.waiting.get(pod)
        return (pod.partition("/")[0], waiting.gang) if waiting and waiting.gang else (pod, "")

    def _take_held(self, node: str) -> list[_Named]:
        taken = [each for each in self._held if node in each.nodes]
        for each in taken:
            del self._held[each]
        return taken

    async def _check(self, victims: list[_Named]) -> None:
        evictions = list(dict.fromkeys(each.eviction for each in victims))
        refused = await self._evictions.refusals(evictions) if len(evictions) > 1 else {}
        others = [each for each in victims if each.eviction not in refused]
        # The refused are reported first, or Moorage could count on their room a little longer.
        for each in victims:
            if each.eviction in refused:
                each.refusal.set_result(refused[each.eviction])
        if self._note_refusals(list(refused)):
            others = await self._hold(others)
        culprit = next(iter(refused), None)
        for each in others:
            each.refusal.set_result(
                culprit and f"it would go in vain, as {culprit.pod} has to stay"
            )

    def _note_refusals(self, refused: list[Eviction]) -> bool:
        """Whether one of them has been refused before."""
        if not refused:
            return False
        now = time.monotonic()
        recent = {each: at for each, at in self._refused_at.items() if now - at < _REMEMBER_S}
        self._refused_at = recent | dict.fromkeys(refused, now)
        return not recent.keys().isdisjoint(refused)

    async def _hold(self, victims: list[_Named]) -> list[_Named]:
        """Returns those that no other preemption has taken over."""
        token = object()
        self._held |= dict.fromkeys(victims, token)
        await asyncio.sleep(_HOLD_S)
        left = [each for each in victims if self._held.get(each) is token]
        for each in left:
            del self._held[each]
        return left
