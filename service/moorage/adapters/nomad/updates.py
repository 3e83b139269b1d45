"""Replacing the copies that a changed job has outdated, one by one.

The old copy runs on as its pod. Beside it wait up to two others, and whichever Moorage binds first
is carried out by pinning its node, upon which Nomad swaps the allocations or does nothing:

- `NAME:stay` asks, on the old copy's node, only for what the new version needs beyond the old.
- `NAME:move` asks for all of it on any other node.

They try the gentlest way first: to stay in free room, then to move, and then to evict and stay.
Nothing of this is stored. After a restart they begin again, under uids that are drawn at random.
"""

import uuid

from moorage.adapters.nomad.affinity import Rules
from moorage.adapters.nomad.allocations import health_of, index_of
from moorage.adapters.nomad.attempts import CopyState
from moorage.adapters.nomad.mapping import pod_object, policy_of
from moorage.adapters.nomad.resources import held_by, wanted_by
from moorage.client.shapes import Json

_WITHOUT_EVICTING = {
    "NonPreemptible": "NonPreemptiblePreemptNever",
    "NonPreemptiblePreemptNever": "NonPreemptiblePreemptNever",
}


class Replacement:
    def __init__(self, job: Json, group: Json, name: str, old: Json) -> None:
        def pod(way: str, rules: Rules) -> Json:
            room = wanted_by(group).beyond(held_by(old)) if way == "stay" else wanted_by(group)
            return pod_object(job, group, f"{name}:{way}", uuid.uuid4().hex, room, rules)

        # Without labels they are not repelled by the copy that they replace.
        self._stay = pod("stay", Rules(replaces=name, on_node=old["NodeID"]))
        self._move = pod("move", Rules(replaces=name, off_node=old["NodeID"]))
        self._gentle_policy = _WITHOUT_EVICTING.get(policy_of(job, group), "Never")
        self._waited: set[str] = set()
        self._subject = (old["ID"], name, self._stay["spec"], self._move["spec"])

    def is_like(self, other: "Replacement") -> bool:
        return self._subject == other._subject

    def has(self, uid: str) -> bool:
        return uid in (self._stay["metadata"]["uid"], self._move["metadata"]["uid"])

    def note_wait(self, uid: str) -> None:
        self._waited.add(uid)

    def pods(self) -> list[Json]:
        stay, move = self._stay, self._move
        if move["metadata"]["uid"] not in self._waited:
            stay = stay | {"spec": stay["spec"] | {"preemptionPolicy": self._gentle_policy}}
        return [stay, move] if stay["metadata"]["uid"] in self._waited else [stay]


def next_to_replace(states: list[CopyState]) -> int | None:
    """The number of the outdated copy that Nomad will take first."""
    order = {
        number: index_of(state.running)
        for number, state in enumerate(states)
        if state.running and state.copy.outdated
    }
    return min(order, key=order.__getitem__, default=None)


def why_held(job: Json, deployment: Json, states: list[CopyState], max_parallel: int) -> str:
    """Why no copy may be replaced now.

    Each pin begins a new deployment, which knows nothing of how the last one went. So it falls to
    the adapter to wait for the new copies to be healthy.
    """
    if deployment.get("JobVersion") == job["Version"]:
        if deployment["Status"] == "paused":
            return "its deployment is paused"
        # The deadline may have passed only because there was no room.
        if deployment["Status"] == "failed" and "deadline" not in deployment["StatusDescription"]:
            return "its deployment has failed"
    new = [state for state in states if not (state.running and state.copy.outdated)]
    if any(state.running and health_of(state.running) is False for state in new):
        return "a new copy is unhealthy"
    unready = sum(not (state.running and state.copy.healthy) for state in new)
    if 0 < max_parallel <= unready:
        return f"max_parallel is {max_parallel}, and so many copies wait or are not yet healthy"
    return ""
