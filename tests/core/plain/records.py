"""What is remembered about a pod, a node or a hold, and the cluster as a rule sees it."""

import math
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from .reading import annotation, dig, labels_of, seconds

GROUP_LABEL = "scheduling.x-k8s.io/pod-group"
NON_PREEMPTIBLE = ("NonPreemptible", "NonPreemptiblePreemptNever")
NEVER = datetime(9001, 1, 1, tzinfo=UTC).timestamp()
PREEMPTING = ("PreemptLowerPriority", "NonPreemptible")


@dataclass
class BackOff:
    failures: int = 0
    until: float = 0

    def fail(self, now):
        self.failures += 1
        self.until = now + min(2 ** (self.failures - 1), 60)


@dataclass
class Tries:
    """Of a pod, or of a gang as one."""

    wasted: int = 0  # preemptions after which it failed to start
    preempted: bool = False


@dataclass(eq=False)
class Pod:
    namespace: str
    name: str
    uid: str
    arrival: int
    first_labels: dict
    obj: dict
    overhead: dict | None = None  # its own or its RuntimeClass's
    defaults: dict | None = None  # of the LimitRanges at its arrival
    scheduling: dict | None = None  # its RuntimeClass's
    admitted: bool = False  # an API server has applied its RuntimeClass
    resize: tuple = ({}, False)
    spec: dict = field(default_factory=dict)  # as written, with all of those
    numbered: frozenset = frozenset()  # the resources that are numbered at present
    requests: dict = field(default_factory=dict)
    claims: dict = field(default_factory=dict)  # its resource claims, by its names for them
    priority: int | None = None  # None while its class is unknown
    policy: str = "PreemptLowerPriority"
    finished: bool = False
    succeeded: bool = False
    reported: bool = False
    owed: bool = False  # a sync showed that its bind or preempt must be said again

    node: str | None = None
    devices: dict = field(default_factory=dict)  # its numbers there, by resource
    bind_devices: dict = field(default_factory=dict)  # those that its binds there have named
    annotated_devices: dict | None = None
    kept: dict = field(default_factory=dict)  # by resource claim: its devices when it was deleted
    bound_order: int = 0
    bound_at: float = 0
    queue: str | None = None  # the name that it keeps while it is bound
    bind: dict | None = None  # our decision, while it stands
    ever_bound_by_us: bool = False
    failed_on: dict = field(default_factory=dict)  # node name: BackOff

    waiting_since: float | None = None
    first_hold: float = math.inf  # this and the next are places in the order of binding
    reserved_since: float = math.inf
    reserved: str | None = None
    victims: list = field(default_factory=list)
    tries: Tries = field(default_factory=Tries)
    marked: bool = False
    spared: BackOff = field(default_factory=BackOff)

    @property
    def key(self):
        return f"{self.namespace}/{self.name}"

    @property
    def written(self):
        return self.obj.get("spec") or {}

    @property
    def nominated(self):
        placed_by_its_event = self.written.get("nodeName")
        return None if placed_by_its_event else dig(self.obj, "status", "nominatedNodeName")

    @property
    def intended(self):
        return self.reserved or self.nominated

    @property
    def labels(self):
        return labels_of(self.obj)

    @property
    def gang(self):
        name = self.labels.get(GROUP_LABEL) or dig(self.written, "schedulingGroup", "podGroupName")
        name = name or annotation(self.obj, "moorage/pod-group")
        return (self.namespace, name) if name else None

    @property
    def claim_keys(self):
        return {(self.namespace, each.claim) for each in self.claims.values()}

    @property
    def is_protected(self):
        return self.policy in NON_PREEMPTIBLE

    @property
    def started(self):
        stated = dig(self.obj, "status", "startTime")
        return stated and datetime.fromisoformat(stated).timestamp()

    def start(self, bound_at):
        return self.started or bound_at

    def end(self, bound_at):
        run_time = annotation(self.obj, "moorage/run-time")
        length = self.written.get("activeDeadlineSeconds") or (run_time and seconds(run_time))
        end = self.start(bound_at) + (length or math.inf)
        return end if end < NEVER else math.inf

    @property
    def terminating(self):
        return bool(dig(self.obj, "metadata", "deletionTimestamp"))


@dataclass(eq=False)
class Node:
    name: str
    labels: dict
    allocatable: dict
    obj: dict


@dataclass(frozen=True)
class Given:
    """What a pod gets on its node besides room."""

    volumes: dict = field(default_factory=dict)
    devices: dict = field(default_factory=dict)  # chosen only for a bind
    claims: list = field(default_factory=list)


NOTHING = Given()


@dataclass(frozen=True)
class Assumed:
    """What a bind gave a resource claim."""

    given: dict
    pod: Pod | None  # whose bind named it, while that pod is on a node


def assumed_for(pod, claims):
    return {(pod.namespace, each["claim"]): Assumed(each, pod) for each in claims}


@dataclass(eq=False)
class Seat:
    """A node for a pod, with what it takes to put the pod there."""

    pod: Pod
    node: Node
    given: Given = NOTHING
    victims: list = field(default_factory=list)  # most important first
    violations: int = 0


def victims_of(seats):
    return [victim for each in seats for victim in each.victims]


def largest_first(pods):
    return sorted(pods, key=lambda p: (-p.requests.get("cpu", 0), -p.requests.get("memory", 0)))


@dataclass(eq=False)
class Hold:
    nodes: dict  # pod: node name, for the pods that still have it
    leaf: str | None
    taken: float
    until: float  # infinite if a pod of the prefix never ends
    prefix: set  # the bound order of each pod that was due by the last to end
    last_to_end: str | None
    is_outdated: bool = False  # one of its pods has other labels or another spec
    backfilled: set = field(default_factory=set)  # bound orders too

    def waits_for(self, pod):
        is_fellow = pod.gang and pod.gang == next(iter(self.nodes)).gang
        return pod.bound_order in self.backfilled or (
            pod.bound_order in self.prefix and not is_fellow
        )

    def outlasts(self, pod, now):
        """Whether the pod would end in time if it were bound now."""
        return pod.end(now) <= self.until < math.inf


@dataclass(frozen=True)
class World:
    """The real cluster or an imagined one. Only pods on nodes that exist are placed."""

    nodes: list
    placed: list  # (pod, node)
    settled: dict  # (namespace, claim name): (volume name or "", node name)
    objects: dict  # kind: {(namespace, name): object}
    now: float
    deleted_nodes: set
    given_classes: dict  # (namespace, claim name): the default class at the time
    numbered: frozenset
    pool: dict  # pool resource: capacity
    mixes: dict  # numbered resource: the mix of pods that ask for it
    assumed: dict  # (namespace, resource claim): Assumed
    claim_users: list  # the pods on any node, even victims, and those that are seated
    numbers: dict = field(default_factory=dict)  # pod: the devices that it is imagined to have

    def get(self, kind, name, namespace=""):
        return self.objects[kind].get((namespace, name))

    def all(self, kind, namespace=""):
        return [obj for key, obj in self.objects[kind].items() if key[0] == namespace]

    def node(self, name):
        return next((node for node in self.nodes if node.name == name), None)

    def pods_on(self, node):
        return [pod for pod, where in self.placed if where is node]

    def numbers_of(self, pod):
        return self.numbers.get(pod, pod.devices)

    def adding(self, pod, node, given=NOTHING):
        chosen = given.volumes.items()
        settled = {(pod.namespace, claim): (volume, node.name) for claim, volume in chosen}
        return replace(
            self,
            placed=[*self.placed, (pod, node)],
            settled=self.settled | settled,
            assumed=self.assumed | assumed_for(pod, given.claims),
            claim_users=self.claim_users + [pod] * (given is not NOTHING),
            numbers=self.numbers | {pod: given.devices},
        )

    def seating(self, seats):
        world = self
        for each in seats:
            world = world.adding(each.pod, each.node, each.given)
        return world

    def without_marked(self):
        return self.without([pod for pod, _ in self.placed if pod.marked])

    def without(self, pods):
        return replace(self, placed=[each for each in self.placed if each[0] not in pods])
