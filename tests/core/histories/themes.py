"""What each family of histories dwells on."""

from dataclasses import dataclass, field

from tests.core.plain.reading import ZONE

from . import features as f
from . import scenery as s
from . import sharing as q
from .device_author import Equipment
from .sharing_author import Wishes


@dataclass(frozen=True)
class Theme:
    features: dict  # feature: the share of pod templates that have it
    scenery: tuple = ()  # makers of the other objects that come and go
    nodes: int = 4
    pods: int = 14
    cpus: tuple = ("2", "3", "4")
    quirks: float = 0.1  # how often a node has taints, images and the like
    profiles: float = 0.15
    crowd: int = 0  # pods of low priority that each node starts with
    squatters: tuple = ("1", "500m")  # the cpu of such a pod
    config: dict = field(default_factory=dict)  # laid over each random configuration
    length: float = 1  # it scales how many histories each test plays
    rounds: int = 20
    burst: int = 5  # the most changes in a round
    arrivals: int = 14  # this and the rest are weights among the changes
    scenery_churn: int = 1
    node_churn: int = 3
    trouble: int = 1  # syncs, failures and bad events
    disorder: float = 1  # records that come late, twice or with little in them
    refusals: float = 0  # starts that fail again and again
    whole_gangs: float = 0
    resizes: float = 0.5
    nominations: float = 0.5
    provisioning: float = 1  # what a provisioner says of the claims that binds have settled
    sharing: Wishes | None = None
    equipment: Equipment | None = None  # it needs `sharing`, which may be empty


STORAGE = (s.storage_class, s.csi_node, s.volume, s.volume, s.claim, s.claim, s.claim)
STORAGE += (s.csi_driver, s.capacity, s.attachment)
OWNERS = (s.service, s.controller, s.controller)
ROOMY = ("4", "8", "16")
EVERYTHING = dict.fromkeys((f.sizes, f.node_choice, f.tolerations, f.ports, f.pod_affinity), 0.2)
EVERYTHING |= dict.fromkeys((f.spread, f.owner, f.volumes, f.policy, f.gang), 0.2)
EVEN_ZONES = {"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
HARD_DEFAULTS = {
    "name": "PodTopologySpread",
    "args": {"defaultingType": "List", "defaultConstraints": [EVEN_ZONES]},
}
RULES = {f.pod_affinity: 0.3, f.spread: 0.25, f.ports: 0.15, f.node_choice: 0.15}
QUEUED = {q.queued: 0.9, f.priority: 0.7, q.accelerated: 0.15, q.protected: 0.1}
TIMED = {q.wide: 0.25, q.run_time: 0.85, q.restarts: 0.2}
CALM = {"quirks": 0.04, "profiles": 0.05, "node_churn": 1, "rounds": 20, "pods": 20}

THEMES = {
    "life": Theme(
        {f.sizes: 0.4, f.priority: 0.5, f.policy: 0.2, f.oddity: 0.25},
        (s.priority_class, s.runtime_class),
        pods=8,
        trouble=4,
        profiles=0.3,
    ),
    "many-producers": Theme(
        {f.priority: 0.7, f.gang: 0.4}, (s.pod_group,), pods=8, trouble=3, disorder=10, rounds=25
    ),
    "failing-starts": Theme(
        {f.priority: 1, f.gang: 0.5, f.pod_affinity: 0.2, f.spread: 0.2},
        (s.pod_group, s.pod_group, s.budget),
        nodes=3,
        crowd=3,
        quirks=0.03,
        pods=20,
        rounds=30,
        burst=3,
        arrivals=8,
        node_churn=1,
        refusals=25,
    ),
    "nodes": Theme(
        {f.sizes: 0.8, f.node_choice: 0.6, f.tolerations: 0.5, f.ports: 0.3, f.oddity: 0.1},
        (s.runtime_class,),
        nodes=6,
        quirks=0.4,
        profiles=0.6,
        node_churn=6,
    ),
    "admission": Theme(
        {f.sizes: 0.8, f.runtime: 0.5, f.admitted: 0.2, f.node_choice: 0.4, f.priority: 0.5},
        (s.limit_range, s.runtime_class),
        quirks=0.3,
        profiles=0.3,
        scenery_churn=2,
        resizes=8,
    ),
    "affinity": Theme(
        {f.pod_affinity: 0.8, f.node_choice: 0.1}, (s.namespace,), nodes=5, cpus=ROOMY, profiles=0.3
    ),
    "spread": Theme(
        {f.spread: 0.6, f.owner: 0.6, f.node_choice: 0.3, f.tolerations: 0.2},
        OWNERS,
        nodes=6,
        pods=20,
        cpus=ROOMY,
        quirks=0.2,
        profiles=0.4,
    ),
    "volumes": Theme({f.volumes: 0.9, f.priority: 0.4, f.gang: 0.1}, (*STORAGE, s.pod_group)),
    "preemption-for-volumes": Theme(
        {f.volumes: 0.7, f.priority: 1, f.gang: 0.25}, (*STORAGE, s.pod_group), nodes=3, crowd=3
    ),
    "preemption": Theme(
        {f.priority: 1, f.policy: 0.35, f.node_choice: 0.1},
        (s.budget, s.budget, s.priority_class),
        nodes=3,
        crowd=4,
        pods=18,
        node_churn=1,
        nominations=3,
    ),
    "preemption-by-rules": Theme(
        {f.priority: 1, f.pod_affinity: 0.5, f.spread: 0.3, f.ports: 0.2, f.policy: 0.15},
        (s.budget, s.namespace),
        cpus=("2", "3", "4"),
        crowd=3,
        node_churn=1,
    ),
    "gangs": Theme(
        {f.gang: 0.65, f.priority: 0.9, f.policy: 0.2, f.pod_affinity: 0.15, f.spread: 0.15},
        (s.pod_group, s.pod_group, s.budget),
        crowd=4,
        pods=18,
        node_churn=2,
    ),
    "whole-gangs": Theme(
        {f.priority: 1, f.policy: 0.1, f.ports: 0.05, f.spread: 0.1},
        (s.budget,),
        nodes=6,
        cpus=("2", "3", "4", "6"),
        squatters=("1", "2", "3"),
        quirks=0.02,
        pods=4,
        rounds=8,
        burst=2,
        arrivals=1,
        node_churn=1,
        whole_gangs=25,
    ),
    "gangs-with-volumes": Theme(
        {f.gang: 0.8, f.priority: 1, f.volumes: 0.7},
        (*STORAGE, s.pod_group, s.pod_group, s.pod_group),
        nodes=3,
        crowd=3,
        burst=3,
    ),
    "everything": Theme(
        EVERYTHING | {f.priority: 0.7, f.oddity: 0.05},
        (
            *STORAGE,
            *OWNERS,
            s.budget,
            s.pod_group,
            s.namespace,
            s.priority_class,
            s.runtime_class,
            s.limit_range,
        ),
        nodes=5,
        crowd=2,
        quirks=0.2,
        profiles=0.3,
    ),
    # In these three pods mostly wait, and the question is which changes wake them.
    "waiting-on-spread": Theme(
        {f.owner: 0.9, f.spread: 0.2, f.priority: 0.3, f.pod_affinity: 0.15},
        (*OWNERS, s.controller),
        cpus=("250m", "8", "8"),
        config={"profiles": [{"pluginConfig": [HARD_DEFAULTS]}]},
        scenery_churn=2,
        node_churn=6,
    ),
    "waiting-on-storage": Theme(
        {f.volumes: 1, f.gang: 0.15},
        (*STORAGE, s.storage_class, s.pod_group),
        cpus=ROOMY,
        scenery_churn=3,
        trouble=2,
    ),
    "waiting-gangs": Theme(
        {f.gang: 0.85, f.priority: 0.6, f.node_choice: 0.35, f.pod_affinity: 0.2, f.ports: 0.2},
        (s.pod_group,),
        nodes=3,
        crowd=1,
        pods=10,
        quirks=0.05,
        rounds=30,
        burst=3,
    ),
    "many-victims": Theme(
        {f.priority: 1, f.policy: 0.2, f.gang: 0.2, f.node_choice: 0.1},
        (s.budget, s.pod_group),
        nodes=14,
        crowd=4,
        pods=30,
        cpus=("1", "2"),
        rounds=12,
    ),
    # Enough nodes for the tables to grow and be compacted, and for every size of refresh.
    "large": Theme(
        {f.sizes: 0.3, f.node_choice: 0.3, f.pod_affinity: 0.2, f.spread: 0.2, f.priority: 0.3},
        (s.service,),
        nodes=90,
        pods=60,
        quirks=0.15,
        rounds=24,
        burst=8,
        node_churn=8,
    ),
    "queues": Theme(
        QUEUED | {f.policy: 0.1, f.node_choice: 0.1},
        (s.budget,),
        crowd=3,
        sharing=Wishes(queues=1, history=0.4),
        **CALM,
    ),
    "queue-limits": Theme(
        QUEUED | {f.priority: 1, f.node_choice: 0.3},
        (s.budget,),
        crowd=2,
        sharing=Wishes(queues=1, limits=0.6, gangs=1.5),
        **CALM,
    ),
    "changing-queues": Theme(
        QUEUED | {q.queued_indirectly: 0.4, f.sizes: 0.2, f.oddity: 0.05},
        (q.namespace, q.local_queue, q.local_queue, s.priority_class),
        crowd=2,
        trouble=2,
        sharing=Wishes(queues=1, oddities=0.12, history=0.7, holds=0.3, gangs=1, queue_churn=6),
        **CALM,
    ),
    "holds": Theme(
        TIMED | {f.priority: 0.3, f.policy: 0.3, f.node_choice: 0.1},
        (s.priority_class,),
        nodes=3,
        crowd=2,
        trouble=2,
        sharing=Wishes(holds=0.9, gangs=1.5, topology=0.2),
        **CALM,
    ),
    "holds-in-queues": Theme(
        QUEUED | TIMED,
        (s.budget,),
        crowd=2,
        sharing=Wishes(queues=1, limits=0.3, holds=0.95, gangs=1.5, queue_churn=2),
        **CALM,
    ),
    "indivisible-gangs": Theme(
        QUEUED | {q.queued: 0.5, f.priority: 1},
        (s.budget,),
        crowd=2,
        squatters=("500m", "1", "2"),
        burst=3,
        arrivals=6,
        sharing=Wishes(queues=0.8, gangs=12),
        **CALM,
    ),
    "topology": Theme(
        {f.priority: 1, q.queued: 0.2, f.node_choice: 0.1, f.ports: 0.1, q.run_time: 0.3},
        (q.topology, q.topology, s.budget),
        nodes=7,
        cpus=("2", "2", "3", "4"),
        squatters=("1", "2"),
        crowd=1,
        burst=3,
        arrivals=3,
        sharing=Wishes(queues=0.5, topology=0.9, holds=0.2, gangs=14),
        **CALM | {"rounds": 14},
    ),
    "sharing-by-rules": Theme(
        QUEUED | TIMED | RULES | {q.queued: 0.7, q.wide: 0.15, f.priority: 1, f.volumes: 0.1},
        (s.budget, s.budget, q.topology, s.claim, s.storage_class, s.csi_node),
        nodes=3,
        crowd=3,
        trouble=2,
        refusals=1,
        sharing=Wishes(queues=0.9, limits=0.35, history=0.2, holds=0.9, topology=0.4, gangs=4),
        **CALM | {"node_churn": 2, "rounds": 16},
    ),
    "devices": Theme(
        {f.priority: 0.9, f.policy: 0.15, f.gang: 0.2, f.sizes: 0.1, f.pod_affinity: 0.1},
        (s.budget, s.pod_group),
        nodes=3,
        cpus=ROOMY,
        crowd=3,
        profiles=0.3,
        trouble=2,
        rounds=12,
        sharing=Wishes(gangs=2),
        equipment=Equipment(numbered=0.9, churn=2, puzzles=2),
        length=0.35,
    ),
    "shared-devices": Theme(
        TIMED | {q.queued: 0.7, f.priority: 0.5, q.wide: 0, q.protected: 0.05},
        (s.budget,),
        nodes=3,
        cpus=ROOMY,
        crowd=3,
        sharing=Wishes(queues=0.7, history=0.3, holds=0.9, topology=0.2, gangs=4),
        equipment=Equipment(numbered=0.9),
        length=0.35,
        **CALM | {"rounds": 12},
    ),
    "device-puzzles": Theme(
        {q.run_time: 0.8, q.restarts: 0.2, f.priority: 0.5},
        (s.budget,),
        nodes=2,
        cpus=ROOMY,
        arrivals=3,
        burst=4,
        sharing=Wishes(holds=1),
        equipment=Equipment(numbered=1, churn=0.2, puzzles=8),
        length=0.35,
        **CALM | {"rounds": 12, "pods": 6},
    ),
    "resource-claims": Theme(
        {f.priority: 0.5, f.node_choice: 0.25, f.gang: 0.1, f.volumes: 0.05},
        (s.pod_group,),
        nodes=3,
        cpus=ROOMY,
        trouble=3,
        sharing=Wishes(),
        equipment=Equipment(claims=0.9, churn=2),
        length=0.35,
        **CALM | {"rounds": 12, "pods": 10},
    ),
    "shared-claims": Theme(
        TIMED | {q.queued: 0.4, f.priority: 0.9},
        (s.budget,),
        nodes=3,
        crowd=2,
        sharing=Wishes(queues=0.7, holds=0.8, topology=0.2, gangs=5),
        equipment=Equipment(claims=0.8, numbered=0.1, pooled=0.1, churn=0.5),
        length=0.35,
        **CALM | {"rounds": 12, "pods": 10},
    ),
    "fragmentation": Theme(
        {f.priority: 0.3, f.node_choice: 0.4, f.tolerations: 0.3, f.gang: 0.1},
        (s.pod_group,),
        nodes=5,
        cpus=ROOMY,
        quirks=0.2,
        rounds=12,
        sharing=Wishes(gangs=1),
        equipment=Equipment(numbered=0.8, pooled=0.05, packs=1, puzzles=0.5),
        length=0.35,
    ),
    "pool-resources": Theme(
        {q.queued: 0.4, f.priority: 1, f.policy: 0.2, q.run_time: 0.7, f.node_choice: 0.25},
        (s.budget,),
        nodes=3,
        cpus=("2", "4", "8"),
        crowd=1,
        sharing=Wishes(queues=0.7, limits=0.3, history=0.3, holds=0.6, topology=0.2, gangs=3),
        equipment=Equipment(numbered=0.15, pooled=0.7),
        length=0.35,
        **CALM | {"rounds": 12},
    ),
}
