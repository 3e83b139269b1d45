"""What a plugin is: something that turns what a pod asks for into filters and a score.

The hooks come in three groups, by how much of a pod they are shown. The less a hook is shown, the
more pods share its answer.

- `filters` and `score` see a `Shape`: the pod's spec without its size and priority.
- `needs` and `size_score` see a `Template`: the spec with those.
- `not_ready`, `pod_filters`, `allocate`, `choices` and `wake_keys` see the whole `Pod`.

The first two groups are asked again whenever any node object changes or a mix of pods is renewed,
and the last at every turn. So a hook may work things out from the node objects, and keep them in
what it returns. It has to read their labels through `NodeTable.label`, as `nodes/masks.py` does: a
change to a label that was never asked for there counts as no change. It must not look at the pods
on the nodes: only the `passes` or `of` that it returns may do that.

A filter or a score may say that it is `recordable`: each time that it is called, it does the same
arithmetic on the same columns, and reads nothing else that changes as pods come and go. It is then
called once, and the compiled kernel repeats what it did. That changes only the speed.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from enum import Enum, auto
from typing import ClassVar

import msgspec
import numpy as np

from moorage.core.columns.counts import Domains, NodeCounts
from moorage.core.columns.rows import Array, Column, Feasible, Rows, Values
from moorage.core.model.errors import BrokenPlugin
from moorage.core.nodes.info import NodeInfo
from moorage.core.plugins.shape import Shape
from moorage.core.pods.pod import Allocation, Pod
from moorage.core.pods.pod_set import PodSet
from moorage.core.pods.template import Template
from moorage.core.state.changes import ANYTHING, WakeKey
from moorage.core.state.cluster import Cluster
from moorage.core.state.occupancy import can_be_watched
from moorage.wire.config import Profile

NODE_NAME = "\0name"  # stands for a label that holds the name. Input with a NUL is refused.


class Scope(Enum):
    """How far a filter looks to judge one node. The cache keeps its answers exact by this."""

    STATIC = auto()  # only at that node's own object, so no eviction can change the answer
    NODE_PODS = auto()  # also at the pods on that node
    TOPOLOGY = auto()  # also at pods on other nodes


class Filter(msgspec.Struct):
    """One reason for which a node may refuse a pod."""

    reason: str
    scope: Scope
    passes: Callable[[Rows], Values]
    # For TOPOLOGY: all that it reads of other nodes. Each is the `members_by_node` or the
    # `term_owners` of a `PodSet`, or a `claim_wake_key` for the pods that use a claim. Read a
    # count through `over`: its `by_node` does not show the reservations on other nodes.
    watches: tuple[WakeKey, ...] = ()
    # For NODE_PODS: what can turn its refusal into a pass, other than a pod leaving the node. If
    # nothing can, say so with `()`, and a refused pod is tried again far less often.
    helped_by: Sequence[WakeKey] = (ANYTHING,)
    # These three are optional. They rule out a gang that could never be arranged, which spares it
    # a search after every bind. No node takes two pods whose filters give the same `exclusive_in`,
    # or the pod beside a member of `repels`. `most_by_domain` is given how many members of a gang
    # could come to each node, and whether they may evict. For each of the filter's `domains`, it
    # gives how many pods like this one could pass there, if each counts where it goes.
    exclusive_in: Hashable = None
    repels: PodSet | None = None
    most_by_domain: Callable[[Array, bool], Values] | None = None
    # Finds afresh the domains over which it adds up counts, if it reads other nodes in no other
    # way. A refused pod is then not tried again for each node that joins one of them. A filter
    # that is NODE_PODS only while each domain has one node has to give this.
    domains: Callable[[], Sequence[Domains]] | None = None
    # For STATIC, these keep a refused pod from being tried again for each node that is added. The
    # first is set by `static_filter`. The second is optional: pairs of a label's key, or NODE_NAME,
    # and the values of which every node that passes has one.
    shared_by: Hashable = None
    only_labels: Collection[tuple[str, frozenset[str]]] = ()
    # These two only choose which reasons a node gives, to match kube-scheduler's.
    pre_filter: bool = False  # its reason comes before those of all other plugins
    reported_together: bool = False  # a node gives this reason along with the plugin's others
    recordable: bool = False  # it matters only for NODE_PODS
    # A resource claim of the pod's. If this refuses a node, the `unschedulable` asks to clear it.
    deallocate: str = ""

    def __post_init__(self) -> None:
        if self.scope is not Scope.TOPOLOGY and not self.watches:
            return
        if self.scope is not Scope.TOPOLOGY or not self.watches:
            raise BrokenPlugin(
                f'filter "{self.reason}": give `watches` if and only if the scope is TOPOLOGY'
            )
        if not all(map(can_be_watched, self.watches)):
            raise BrokenPlugin(
                f'filter "{self.reason}": only claims and the counts of a PodSet can be watched'
            )


class Need(msgspec.Struct, gc=False):
    """An amount of a resource that has to be free on the node. Preemption does sums with it."""

    resource: str
    amount: int
    reason: str


class Supply(msgspec.Struct):
    """A node that has less than `amount` of this fails one of the plugin's `pod_filters`."""

    name: str  # it is no resource's, and supplies of one name have the same `of_nodes`
    amount: int
    of_nodes: Callable[[], Array]  # as things are when it is called; it never rises unnotified
    holds_until: WakeKey = None
    is_on_pods: bool = False  # it rises instead as pods leave the node, so evictions can raise it
    # Each pod that is placed takes `amount` for itself, so it also bounds how many of a gang fit.
    # Whatever ends that has to requeue the pod, since `holds_until` is not watched for a gang.
    is_used_up: bool = False


class Score(msgspec.Struct):
    """A whole number from 0 to 100 for each node, whichever others are feasible. It is cached."""

    of: Callable[[Rows], Values]
    # All nodes score the same, so the score shows in explanations but cannot change a decision.
    constant: bool = False
    # One node's score depends on the objects of other nodes, such as on how many there are. A score
    # that depends on the pods of other nodes has to be a `RelativeScore`.
    reads_all_nodes: bool = False
    # It reads only the node's resources, so nodes of one size and load are scored just once.
    resources_only: bool = False
    recordable: bool = False
    # For a `size_score` that does much for each node. It is asked only about nodes that pass the
    # cached filters, and about all those at once, so `read` always gives it arrays.
    costly: bool = False


class RelativeScore(msgspec.Struct):
    """A whole number from 0 to 100 for each feasible node, by how it compares with the others."""

    of: Callable[[Feasible], Values]
    # All that it reads of a node. Of nodes that are alike in these, it is asked about only one.
    reads: Sequence[Column | NodeCounts]
    recordable: bool = False


class PreFilterFailed(Exception):
    """Raised by `filters` or `pod_filters`: no node will do, whatever the nodes are like."""

    def __init__(self, reason: str) -> None:
        if not reason:
            raise BrokenPlugin("PreFilterFailed needs a reason; give one")
        super().__init__(reason)
        self.reason = reason


class Plugin:
    """A filter or a score, named as kube-scheduler names it. Override the hooks that apply."""

    name: ClassVar[str]
    # The hooks that see the whole `Pod` are asked about every pod, unless this names attributes of
    # `Pod`: then only if one of them is set. Name some if you can, since a pod that they are asked
    # about is tried by itself and not in its replicas' lane.
    applies_if_set: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        for name in vars(cls):
            if not name.startswith("_") and not hasattr(Plugin, name):
                raise BrokenPlugin(
                    f"{cls.__name__}.{name} is no hook, so nothing would use it; "
                    "mend its spelling, or begin its name with an underscore"
                )
        for path in cls.applies_if_set:
            if not hasattr(Pod, path.partition(".")[0]):
                raise BrokenPlugin(
                    f"{cls.__name__}.applies_if_set names {path!r}, which `Pod` does not have; "
                    "write it as in core/pods/pod.py"
                )
        cls.name = cls.__name__

    def __init__(self, cluster: Cluster, profile: Profile) -> None:
        self.config, self.profile = cluster.config, profile
        self.nodes, self.occupancy = cluster.nodes, cluster.occupancy
        self.templates = cluster.templates
        self.pod_mixes = cluster.pod_mixes  # a score that reads these has to give a `stamp`
        # Only the hooks that see the whole `Pod` may read these two.
        self.storage, self.resource_claims = cluster.storage, cluster.resource_claims

    @classmethod
    def overrides(cls, *hooks: Callable[..., object]) -> bool:
        """Whether it has its own version of any of these methods of `Plugin`."""
        return any(getattr(cls, hook.__name__) is not hook for hook in hooks)

    def filters(self, shape: Shape) -> Iterable[Filter]:
        return ()

    def score(self, shape: Shape) -> Score | RelativeScore | None:
        return None

    def needs(self, template: Template) -> Iterable[Need]:
        return ()

    def size_score(self, template: Template) -> Score | None:
        """For a score that reads requests or limits. It looks at one node, but see `stamp`."""
        return None

    def not_ready(self, pod: Pod) -> str:
        """A reason that comes before all others. `pod_filters` has to raise it too."""
        return ""

    def pod_filters(self, pod: Pod) -> Iterable[Filter]:
        """Filters that read what differs between replicas. Their answers are not cached."""
        return ()

    def allocate(self, pod: Pod, node: NodeInfo, so_far: Allocation) -> Allocation:
        """Add what the pod gets on a node that has passed every filter. Change no state."""
        return so_far

    def choices(self, pod: Pod, node: NodeInfo, so_far: Allocation) -> Iterable[Allocation]:
        """As `allocate`, for what can be left open until the bind. Give each way, the best first.

        The pod may be among the node's pods, as are those that have reserved it. Leave out any way
        that leaves no room for those. Of the rest, the bind takes the first that holds allow.
        """
        return [so_far]

    def choice_scores(self, pod: Pod, node: NodeInfo, choices: Sequence[Allocation]) -> list[int]:
        """For a score that cares which of the `choices` is taken. The highest is tried first."""
        return [0] * len(choices)

    def stamp(self) -> Hashable:
        """What its `size_score` takes from `pod_mixes`, or from the objects of other nodes.

        Cached totals are dropped when this differs, so the less often it does the better.
        """
        return None

    def likeness(self, pod: Pod) -> Hashable:
        """Pods of one class for which this is equal get the same filters, and may share a lane."""
        return pod.key

    def wake_keys(self, pod: Pod) -> Iterable[WakeKey]:
        """What `pod_filters` depends on, other than the pod and the nodes that it judges.

        A refused pod is tried again when one of these is notified. The default is always right,
        but slow with many such pods waiting: return `()` if the filters depend on nothing else.
        """
        return [ANYTHING]

    def supplies(self, pod: Pod) -> Iterable[Supply]:
        """Optional. After a wake key is notified, a pod is tried only if a node has all these."""
        return ()

    def static_filter(
        self,
        reason: str,
        mask: Callable[[], Array],
        shared_by: Hashable = None,
        only_labels: Collection[tuple[str, frozenset[str]]] = (),
    ) -> list[Filter]:
        """A STATIC filter that passes the nodes in `mask()`. It costs nothing if all nodes pass.

        Each node's entry must follow from that node's object alone. If the mask is costly, give
        all that it reads of the pod as `shared_by`: pods that are equal in that share one mask.
        """

        def compute() -> Column | None:
            passing = np.asarray(mask(), bool)
            return Column(passing) if (self.nodes.present.array & ~passing).any() else None

        key = None if shared_by is None else (reason, shared_by)
        column = self.nodes.memo.get(key, compute) if key else compute()
        passes = (lambda rows: rows.read(column)) if column else every_node
        return [Filter(reason, Scope.STATIC, passes, shared_by=key, only_labels=only_labels)]


def every_node(rows: Rows) -> Values:
    return True
