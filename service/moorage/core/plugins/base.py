"""What a plugin is: something that turns a class of pods into checks and a score.

A plugin is asked again whenever a node's description changes, so what it returns may hold on to
anything derived from the nodes. Counts of pods it has to read when it is called. How far a check
looks, its `Reach`, is all that the cache needs to know to keep its answers exact.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from enum import Enum, auto
from typing import ClassVar

import msgspec

from moorage.core.changes import Topic
from moorage.core.cluster import Cluster
from moorage.core.pod import Pod
from moorage.core.rows import Array, Column, Feasible, Rows, Values
from moorage.core.shape import Shape
from moorage.core.tally import Tally
from moorage.core.template import Template
from moorage.wire.config import Profile


class Reach(Enum):
    NODE = auto()  # the node's own description: no eviction helps
    ROOM = auto()  # what is free of one resource on the node
    ROW = auto()  # the pods on the node
    DOMAIN = auto()  # pods on other nodes as well


class Check(msgspec.Struct):
    reason: str
    reach: Reach
    passes: Callable[[Rows], Values]
    watches: tuple[Topic, ...] = ()  # for DOMAIN: the counts that it reads
    need: tuple[str, int] = ("", 0)  # for ROOM: the resource, and how much of it
    early: bool = False  # a pre-filter's: judged before all others
    jointly: bool = False  # a node gives this reason along with the plugin's others


class Score(msgspec.Struct):
    """From 0 to 100 for each row, whatever the other nodes are like. It is cached."""

    of: Callable[[Rows], Values]
    # The same for all nodes, so it shows in explanations but cannot change a decision.
    constant: bool = False
    # Whatever else, beyond the row, it depends on.
    stamp: Hashable = None


class RelativeScore(msgspec.Struct):
    """From 0 to 100 for each feasible row, by how it compares with the others."""

    of: Callable[[Feasible], Values]
    # All that it reads of a node. Of nodes that are alike in these, it is asked about only one.
    reads: Sequence[Column | Tally]


class Refused(Exception):
    """No node will do, for one reason that has nothing to do with any of them."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class Plugin:
    """Named as kube-scheduler names it. Override what applies."""

    name: ClassVar[str]

    def __init_subclass__(cls) -> None:
        cls.name = cls.__name__

    def __init__(self, cluster: Cluster, profile: Profile) -> None:
        self.cluster, self.nodes, self.profile = cluster, cluster.nodes, profile

    def checks(self, shape: Shape) -> Iterable[Check]:
        return ()

    def score(self, shape: Shape) -> Score | RelativeScore | None:
        return None

    # Asked apart from the shape, so that pods which differ only in size share all the rest.
    # Of a node, these two may read only its resources.
    def size_checks(self, template: Template) -> Iterable[Check]:
        return ()

    def size_score(self, template: Template) -> Score | None:
        return None

    def own_checks(self, pod: Pod) -> Iterable[Check]:
        """For a pod's pin and volumes, which are laid over its class's answer."""
        return ()

    def node_check(self, reason: str, key: Hashable, mask: Callable[[], Array]) -> Iterable[Check]:
        """A check of the nodes' descriptions, shared under `key`; nothing if all nodes pass."""

        def compute() -> Column | None:
            passing = mask()
            return Column(passing) if (self.nodes.present.array > passing).any() else None

        column = self.nodes.memo((reason, key), compute)
        return [Check(reason, Reach.NODE, lambda rows: rows.read(column))] if column else []
