"""The same input under another configuration: an estimate.

Part of the input was the orchestrator's answer to the recorded decisions, and would not have come.
So the recorded history is folded alongside, and says which events those are.
"""

from math import inf

import msgspec
from msgspec.structs import replace

from moorage.core.cycle import Cycle, Fold, advance_to
from moorage.core.device_views import ClaimView, claim_object, claim_views, use_of_claim
from moorage.core.engine import Engine
from moorage.core.model.names import same_uid
from moorage.core.snapshot import fork
from moorage.core.views import pod_view
from moorage.replay.history import History, Moment
from moorage.simulation.orchestrator import Orchestrator
from moorage.simulation.outcome import Outcome, Scorekeeper
from moorage.wire import objects as wire
from moorage.wire.config import Config
from moorage.wire.decisions import Bind, Unschedulable
from moorage.wire.events import IGNORED, Event
from moorage.wire.resource_claims import ResourceClaimStatus

_LEFT_OUT = Event(IGNORED)


class Comparison(msgspec.Struct, rename="camel"):
    recorded: Outcome
    what_if: Outcome
    moved: int  # placed on both sides, on different nodes


async def what_if(history: History, config: Config, after: Moment, through: Moment) -> Comparison:
    """Both sides start from the recorded state at `after`, and take whole cycles."""
    worlds = _Worlds(await history.take_state_at(after), config)
    async for row in history.rows(after.cycle, through.cycle, "deciding again"):
        worlds.play(row.decode().cycle)
    return Comparison(worlds.recorded_score.outcome(), worlds.other_score.outcome(), worlds.moved)


class _Worlds:
    def __init__(self, recorded: Engine, config: Config) -> None:
        self._recorded, self._other = recorded, fork(recorded)
        self._other.configure(config)
        self.recorded_score, self.other_score = Scorekeeper(recorded), Scorekeeper(self._other)
        self._orchestrator = Orchestrator(self._other)
        self.moved = 0
        self._placed_once: dict[int, str] = {}  # by arrival: the node, until the other side has one
        self._evicted: set[int] = set()  # by arrival: gone in the other world
        self._stopping: dict[str, int] = {}  # the arrivals of recorded victims that are leaving
        # The claims whose recorded status is not to be believed in the other world.
        self._reallocated = {
            each.claim for each in claim_views(recorded) if _is_assumed(recorded, each)
        }
        self._awaits_input = False  # the last cycle decided nothing, as more input was to come

    def play(self, cycle: Cycle) -> None:
        recorded, other = self._recorded, self._other
        if not self._awaits_input:
            self._meet_deadlines(cycle)
        self.recorded_score.pass_time(cycle.time)
        self.other_score.pass_time(cycle.time)
        advance_to(other, cycle)
        for step in Fold(recorded, cycle):
            if isinstance(step, Event):
                # A pod is known by its arrival, so that has to be the same in both worlds.
                event = self._as_it_would_have_come(step)
                other.apply(event, position=recorded.position + 1)
                self._orchestrator.see([event])
            elif isinstance(step, Bind) and step.claims:
                namespace = step.pod.partition("/")[0]
                self._reallocated.update(f"{namespace}/{each.claim}" for each in step.claims)
            elif isinstance(step, Unschedulable) and step.set_aside:
                pod = pod_view(other, step.pod)
                if pod and not pod.node:  # its turn would fail here too
                    other.record(replace(step, seq=other.seq + 1))
        self._compare(self.recorded_score.note(cycle.decisions))
        self._awaits_input = not cycle.max_decisions
        if not self._awaits_input:
            while self._decide(cycle.max_decisions) and not cycle.full:
                pass

    def _meet_deadlines(self, cycle: Cycle) -> None:
        """Those of the other world, such as a `holds.after`, have no cycle in the log."""
        other, next_time = self._other, self._orchestrator.next_time
        while other.time < (time := next_time(other.time, cycle.time, other.deadline)) < cycle.time:
            self.other_score.pass_time(time)
            advance_to(other, replace(cycle, time=time))
            while self._decide(inf):
                pass

    def _decide(self, max_decisions: float) -> bool:
        """Whether there may be more to decide."""
        other = self._other
        decisions = other.schedule(max_decisions)
        self._compare(self.other_score.note(decisions))
        answers = [event for event, _ in self._orchestrator.react(other, decisions)]
        for event in answers:
            if isinstance(event.object, wire.ResourceClaim):
                self._reallocated.add(event.object.key)
            elif event.object and (victim := pod_view(other, event.object.key)):
                self._evicted.add(victim.arrival)
            other.apply(event)
        self._orchestrator.see(answers)
        return bool(answers) or len(decisions) >= max_decisions

    def _compare(self, placed: dict[int, str]) -> None:
        for arrival, node in placed.items():
            if arrival in self._placed_once:
                self.moved += self._placed_once.pop(arrival) != node
            else:
                self._placed_once[arrival] = node

    def _as_it_would_have_come(self, event: Event) -> Event:
        written = event.object
        if isinstance(written, wire.ResourceClaim):
            return self._claim_as_it_would_have_come(event, written)
        if not isinstance(written, wire.Pod):
            return event
        known = pod_view(self._recorded, written.key)
        if not known or not same_uid(known.uid, written.metadata.uid):
            return event
        if known.state == "evicting" and _stops(event, written):
            self._stopping[known.pod] = known.arrival
        if known.arrival in self._evicted or self._stopping.get(known.pod) == known.arrival:
            if event.type == "DELETED":
                self._stopping.pop(known.pod, None)
            return _LEFT_OUT
        if event.type == "BIND_FAILED":  # counts if the pod is on that node here too
            return replace(event, seq=0) if event.seq in (0, known.bind_seq) else _LEFT_OUT
        node = written.spec.node_name
        if node and (event.seq or (known.bind_seq and node == known.node)):
            unplaced = replace(written, spec=replace(written.spec, node_name=""))
            return replace(event, seq=0, object=unplaced)
        return event

    def _claim_as_it_would_have_come(self, event: Event, claim: wire.ResourceClaim) -> Event:
        key, known = claim.key, claim_object(self._other, claim.key)
        # A claim is cleared or deleted once it has no users, but here it may still have some.
        if known and use_of_claim(self._other, key) > use_of_claim(self._recorded, key):
            return replace(event, type="MODIFIED", object=known)
        if key not in self._reallocated:
            return event
        if event.type == "DELETED":
            self._reallocated.remove(key)
            return event
        status = known.status if known else ResourceClaimStatus()
        return replace(event, object=replace(claim, status=status))


def _is_assumed(engine: Engine, claim: ClaimView) -> bool:
    """A bind has given it devices, and its status has yet to say so."""
    written = claim_object(engine, claim.claim)
    return claim.state == "allocated" and not (written and written.status.allocation)


def _stops(event: Event, written: wire.Pod) -> bool:
    return (
        event.type == "DELETED"
        or written.metadata.deletion_timestamp is not None
        or (written.status is not None and written.status.phase == "Failed")
    )
