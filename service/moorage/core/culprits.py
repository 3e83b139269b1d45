"""Telling which object makes the core fail, and what can be kept of an event that does."""

import msgspec

from moorage.core.engine import Engine
from moorage.wire import objects as wire
from moorage.wire.errors import InvalidEvent
from moorage.wire.events import REJECTED, UPSERTS, Event
from moorage.wire.pods import Container, PodSpec


def stand_ins(parsed: Event | InvalidEvent) -> list[Event]:
    """What to log in an event's place, best first, since a stand-in may fail as the event did.

    A running pod holds its room, and an object counts as listed in a sync.
    """
    choices = [Event(REJECTED)]
    if isinstance(parsed, Event) and (subject := parsed.object):
        named = wire.identity(subject)
        choices.insert(0, Event(REJECTED, object=named))
        if isinstance(subject, wire.Pod) and subject.spec.node_name and parsed.type in UPSERTS:
            sized = wire.Pod(metadata=named.metadata, spec=_room(subject), status=subject.status)
            choices.insert(0, Event(REJECTED, seq=parsed.seq, object=sized))
    return choices


def _room(pod: wire.Pod) -> PodSpec:
    def sizes(containers: tuple[Container, ...]) -> tuple[Container, ...]:
        return tuple(msgspec.structs.replace(each, image="", ports=()) for each in containers)

    spec = pod.spec
    return PodSpec(
        node_name=spec.node_name,
        containers=sizes(spec.containers),
        init_containers=sizes(spec.init_containers),
        resources=spec.resources,
        overhead=spec.overhead,
        priority=spec.priority,
        priority_class_name=spec.priority_class_name,
        preemption_policy=spec.preemption_policy,
    )


def faulty_node(engine: Engine) -> str | None:
    """A node on which even a pod that asks for nothing cannot be judged.

    Every pod's turn would fail on it, so without this every pod would be set aside.
    """
    nodes = list(engine.cluster.objects["Node"].values())
    plain = wire.Node(metadata=wire.Metadata("a plain node"))
    if not _fails(engine, nodes) or _fails(engine, [plain]):
        return None
    while len(nodes) > 1:
        half = len(nodes) // 2
        nodes = nodes[:half] if _fails(engine, nodes[:half]) else nodes[half:]
    return nodes[0].key if nodes and _fails(engine, nodes) else None


def _fails(engine: Engine, nodes: list[wire.AnyObject]) -> bool:
    trial = Engine()
    trial.configure(engine.config)
    profile = next(iter(engine.cluster.profiles), "")
    pod = wire.Pod(metadata=wire.Metadata("a plain pod"), spec=PodSpec(scheduler_name=profile))
    try:
        for each in (*nodes, pod):
            trial.apply(Event("ADDED", object=each))
        trial.schedule()
    except Exception:
        return True
    return False
