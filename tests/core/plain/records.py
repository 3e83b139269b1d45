"""What is remembered about a pod or a node, and the cluster as a rule sees it."""

from dataclasses import dataclass, field, replace

from .reading import dig, labels_of

GROUP_LABEL = "scheduling.x-k8s.io/pod-group"
NON_PREEMPTIBLE = ("NonPreemptible", "NonPreemptiblePreemptNever")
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
    requests: dict = field(default_factory=dict)
    priority: int | None = None  # None while its class is unknown
    policy: str = "PreemptLowerPriority"
    finished: bool = False
    succeeded: bool = False
    reported: bool = False
    owed: bool = False  # a sync showed that its bind or preempt must be said again

    node: str | None = None
    bound_order: int = 0
    bind: dict | None = None  # our decision, while it stands
    ever_bound_by_us: bool = False
    failed_on: dict = field(default_factory=dict)  # node name: BackOff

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
        return name and (self.namespace, name)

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
class World:
    """The real cluster or an imagined one. Only pods on nodes that exist are placed."""

    nodes: list
    placed: list  # (pod, node)
    settled: dict  # (namespace, claim name): (volume name or "", node name)
    objects: dict  # kind: {(namespace, name): object}
    now: float
    deleted_nodes: set
    given_classes: dict  # (namespace, claim name): the default class at the time

    def get(self, kind, name, namespace=""):
        return self.objects[kind].get((namespace, name))

    def all(self, kind, namespace=""):
        return [obj for key, obj in self.objects[kind].items() if key[0] == namespace]

    def node(self, name):
        return next((node for node in self.nodes if node.name == name), None)

    def pods_on(self, node):
        return [pod for pod, where in self.placed if where is node]

    def adding(self, pod, node, volumes=None):
        chosen = (volumes or {}).items()
        settled = {(pod.namespace, claim): (volume, node.name) for claim, volume in chosen}
        return replace(self, placed=[*self.placed, (pod, node)], settled=self.settled | settled)

    def without(self, pods):
        return replace(self, placed=[each for each in self.placed if each[0] not in pods])
