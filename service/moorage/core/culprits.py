"""Telling which object makes the core fail, and what can be kept of an event that does."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from moorage.core.engine import Engine
from moorage.core.pods.pod import Pod
from moorage.wire import objects as wire
from moorage.wire.errors import InvalidEvent
from moorage.wire.events import REJECTED, SYNC_CLOSES, UPSERTS, Event
from moorage.wire.fields import MAX_AMOUNTS
from moorage.wire.pods import Container, PodSpec, Resources

Placeholder = list[Event]  # what is logged in the place of an event, or of an object in the pool
Record = wire.AnyObject | Pod


class Culprit(NamedTuple):
    """An object that makes every turn fail, and the events that take it out of the way."""

    kind: str
    key: str
    placeholder: Placeholder  # empty for a pod that waits: it only has to leave the queue


class PodInHand(NamedTuple):
    key: str
    template: object  # the same object for pods with the same spec


def pod_in_hand(engine: Engine) -> PodInHand | None:
    """After an exception in scheduling: the waiting pod that was being worked on, if any."""
    pod = engine.machine.cluster.in_hand
    return PodInHand(pod.key, pod.template) if pod else None


def count_bindings(engine: Engine) -> int:
    return engine.machine.cluster.bindings


def placeholders(parsed: Event | InvalidEvent) -> list[Placeholder]:
    """Best first, since a placeholder may fail as the event did.

    A running pod holds its room, an object counts as listed in a sync, and a sync ends.
    """
    nameless = Event(REJECTED)  # an open sync deletes nothing after one of these
    if isinstance(parsed, Event) and parsed.type in SYNC_CLOSES:
        return [[nameless, parsed]]
    choices = [nameless]
    if isinstance(parsed, Event) and (subject := parsed.object):
        named = wire.identity(subject)
        choices.insert(0, Event(REJECTED, object=named))
        if isinstance(subject, wire.Pod) and subject.spec.node_name and parsed.type in UPSERTS:
            room = _room(subject.spec, subject.spec.node_name)
            sized = wire.Pod(metadata=named.metadata, spec=room, status=subject.status)
            choices.insert(0, Event(REJECTED, seq=parsed.seq, object=sized))
    return [[each] for each in choices]


def culprits_in_pool(
    engine: Engine, bindings: int, at_most: int, free_memory: Callable[[], None]
) -> list[Culprit] | None:
    """What makes the turn fail even of a pod that asks for nothing, if anything does.

    Every pod's turn would fail on it, so without this every waiting pod would be set aside.
    None if such a pod fails whatever is taken out of the pool. `bindings` is from
    `count_bindings`, before the failed cycle's decisions, which will not be logged.
    """

    def fails(records: Sequence[Record], then: Iterable[Event] = ()) -> bool:
        failed = _fails(engine, records, then)
        free_memory()  # each test leaves a copy of the pool that only the collector can free
        return failed

    cluster = engine.machine.cluster
    records: list[Record] = [each for kind in cluster.objects.values() for each in kind.values()]
    records += [pod for pod in cluster.pods.values() if pod.node and not pod.finished]
    if not fails(records):
        return []
    count = bisect_left(range(len(records)), True, key=lambda n: fails(records[:n]))
    if count == 0:
        return None
    failing, last = records[:count], records[count - 1]

    def culprit(pod: Pod) -> Culprit:
        waits = pod.waiting or pod.bound_order > bindings
        return Culprit("Pod", pod.key, []) if waits else _stripped(pod)

    if isinstance(last, Pod):
        if last.bound_order > bindings or not fails(failing, _stripped(last).placeholder):
            # A Deployment's pods fail alike, and two recoveries for each would stop the pool.
            under_any_name = fails([*failing[:-1], replace(last, key=f"{last.key} twin")])
            twins = _twins(engine, last) if under_any_name else []
            return [culprit(pod) for pod in [last, *twins][:at_most]]
        # The pod cannot even hold its room, so its node must take no more pods.
        if last.node not in cluster.objects["Node"]:
            return None
        last = cluster.objects["Node"][last.node]
    deletion = [Event("DELETED", object=wire.identity(last))]
    return None if fails(failing, deletion) else [Culprit(last.kind, last.key, deletion)]


def _twins(engine: Engine, model: Pod) -> list[Pod]:
    return [
        pod
        for pod in engine.machine.cluster.pods.values()
        if pod is not model and (pod.node or pod.waiting) and not pod.finished
        if pod.template is model.template and pod.labels == model.labels
    ]


def _stripped(pod: Pod) -> Culprit:
    """A running pod is replaced by one that only holds its room."""
    named = pod.identity()
    sized = replace(named, spec=_room(pod.template.spec, pod.node))
    events = [Event("DELETED", object=named), Event(REJECTED, object=sized)]
    return Culprit("Pod", pod.key, events)


def _room(spec: PodSpec, node: str) -> PodSpec:
    def sizes(containers: tuple[Container, ...]) -> tuple[Container, ...]:
        return tuple(
            replace(each, image="", ports=(), resources=_storable(each.resources))
            for each in containers
        )

    return PodSpec(
        node_name=node,
        containers=sizes(spec.containers),
        init_containers=sizes(spec.init_containers),
        resources=_storable(spec.resources),
        overhead=spec.overhead,
        priority=spec.priority,
        priority_class_name=spec.priority_class_name,
        preemption_policy=spec.preemption_policy,
    )


def _storable(resources: Resources | None) -> Resources | None:
    """Defaults and a resize can take a set of amounts past what the log can be read back with."""
    if resources is None:
        return None
    both = (resources.requests, resources.limits)
    return Resources(*[dict(islice(each.items(), MAX_AMOUNTS)) for each in both])


def _fails(engine: Engine, records: Sequence[Record], then: Iterable[Event]) -> bool:
    """Whether a pod that asks for nothing fails in a pool of these records and a plain node."""
    scratch = Engine()
    scratch.configure(engine.config)
    profile = next(iter(engine.machine.cluster.profiles), "")
    node = wire.Node(metadata=wire.Metadata("a plain node"))
    pod = wire.Pod(metadata=wire.Metadata("a plain pod"), spec=PodSpec(scheduler_name=profile))
    try:
        for record in records:
            _add(scratch, record)
        for event in (*then, Event("ADDED", object=node), Event("ADDED", object=pod)):
            scratch.apply(event)
        scratch.schedule()
    except Exception:
        return True
    return False


def _add(scratch: Engine, record: Record) -> None:
    if isinstance(record, Pod):
        old, templates = record.template, scratch.machine.cluster.templates
        template = templates.of(record, old.written, old.additions)
        scratch.machine.cluster.put(
            None, replace(record, template=template, needs_resend=False, charged_budgets=())
        )
    else:
        scratch.machine.object_events.store(record)
