"""Random objects of every kind but Pod, and random configurations."""

from tests.core.plain.placement import FILTERS, SCORES
from tests.core.plain.reading import HOST, ZONE

from . import features
from .dice import GPU, NAMESPACES, NODE_LABELS, POD_LABELS, TEAMS, make

DRIVER = "disk.example.com"
DRIVERS = (DRIVER, DRIVER, "ebs.csi.aws.com", "pd.csi.storage.gke.io", "disk.csi.azure.com")
VOLUMES = ("v0", "v1", "v2", "v3", "v4")
CLASSES = ("local", "local", "dynamic", "dynamic", "instant")
ANY_POOLS_SCORES = [each for each in SCORES if each != "Fragmentation"]  # that one needs devices
TAINTS = (
    {"key": "busy", "value": "very", "effect": "NoSchedule"},
    {"key": "busy", "effect": "NoExecute"},
    {"key": "slow", "effect": "PreferNoSchedule"},
    {"key": "busy", "effect": "PreferNoSchedule"},
)


def node(dice, name, cpus, quirks):
    amounts = {"cpu": dice.choice(cpus), "memory": dice.pick("4Gi", "8Gi")}
    amounts |= dice.maybe(
        quirks,
        pods=dice.pick("2", "4"),
        **{GPU: "2", "ephemeral-storage": "3Gi", features.HUGE_PAGES: "6Mi"},
    )
    status = {dice.pick("allocatable", "allocatable", "capacity"): amounts}
    if dice.chance(quirks):
        names = dice.some(("web:latest", "db:1", "host:5000/tool:latest"), 1, 3)
        status["images"] = [{"names": [n], "sizeBytes": dice.pick(300, 900) << 20} for n in names]
    spec = dice.maybe(quirks, taints=dice.some(TAINTS, 1, 2))
    spec |= dice.maybe(quirks / 4, unschedulable=True)
    labels = dice.labels(NODE_LABELS, 0.88) | dice.maybe(quirks / 5, **{HOST: "n0"})
    return make("Node", name, meta={"labels": labels}, spec=spec, status=status)


def namespace(dice):
    return make(
        "Namespace", dice.pick("default", "other"), meta={"labels": dice.labels(TEAMS, 0.8)}
    )


def priority_class(dice):
    extras = dice.maybe(0.3, globalDefault=True, preemptionPolicy=dice.choice(features.POLICIES))
    return make("PriorityClass", dice.pick("gold", "tin"), value=dice.pick(1, 7, 30), **extras)


def runtime_class(dice):
    tolerations = [{"key": "busy", "operator": "Exists"}]
    scheduling = {"nodeSelector": dice.labels(NODE_LABELS, 0.4)}
    scheduling |= dice.maybe(0.5, tolerations=tolerations)
    overhead = {"podFixed": {"cpu": dice.pick("250m", "1")}}
    return make("RuntimeClass", "vm", **dice.maybe(0.7, overhead=overhead, scheduling=scheduling))


def limit_range(dice):
    def limit():
        fields = dice.some(("defaultRequest", "default", "max", "min"), 1, 3)
        amounts = {name: features.amounts(dice) for name in fields}
        return {"type": dice.pick("Container", "Container", "Container", "Pod"), **amounts}

    spec = {"limits": dice.several(limit)}
    return make("LimitRange", dice.pick("r0", "r1"), dice.choice(NAMESPACES), spec=spec)


def service(dice):
    spec = {"selector": dice.labels(POD_LABELS, 0.4)}
    return make("Service", dice.pick("s0", "s1"), dice.choice(NAMESPACES), spec=spec)


def controller(dice):
    kind = dice.choice(features.OWNERS)
    selector = dice.labels(POD_LABELS, 0.4) if kind == "ReplicationController" else dice.selector()
    return make(kind, "set", dice.choice(NAMESPACES), spec={"selector": selector})


def budget(dice):
    bound = {dice.pick("minAvailable", "maxUnavailable"): dice.pick(0, 1, 2, "50%", "34%")}
    status = {"disruptionsAllowed": dice.pick(0, 1, 1, 2)}
    status |= dice.maybe(0.15, disruptedPods={f"p{dice.randrange(8)}": "2026-01-01T00:00:00Z"})
    name, spec = dice.pick("b0", "b1"), {"selector": dice.selector(), **bound}
    where = dice.choice(NAMESPACES)
    return make("PodDisruptionBudget", name, where, spec=spec, **dice.maybe(0.6, status=status))


def pod_group(dice):
    name, where = dice.pick("g", "g", "h"), dice.choice(NAMESPACES)
    count = dice.pick(1, 2, 2, 3, 3, 4)
    policy = dice.pick({"gang": {"minCount": count}}, {"basic": {}}, {})
    spec = {"minMember": count} if dice.chance(0.85) else {"schedulingPolicy": policy}
    return make("PodGroup", name, where, spec=spec)


def storage_class(dice):
    name = dice.choice(CLASSES)
    provisioner = "kubernetes.io/no-provisioner" if name == "local" else dice.choice(DRIVERS)
    zones = [{"matchLabelExpressions": [{"key": ZONE, "values": dice.some("abc", 1, 2)}]}]
    late = dice.maybe(0.1 if name == "instant" else 0.97, volumeBindingMode="WaitForFirstConsumer")
    topologies = dice.maybe(0.3, allowedTopologies=zones)
    notes = dice.maybe(0.3, **{"storageclass.kubernetes.io/is-default-class": "true"})
    meta = {"annotations": notes}
    return make("StorageClass", name, meta=meta, provisioner=provisioner, **late, **topologies)


def csi_driver(dice):
    return make("CSIDriver", dice.choice(DRIVERS), spec={"storageCapacity": dice.chance(0.8)})


def capacity(dice):
    where = dice.pick(
        {}, {"matchLabels": {HOST: dice.choice(features.NODES)}}, {"matchLabels": {ZONE: "a"}}
    )
    fields = dice.maybe(0.9, nodeTopology=where, capacity=dice.pick("1Gi", "2Gi"))
    fields |= dice.maybe(0.2, maximumVolumeSize=dice.pick("0", "1Gi", "9Gi"))
    name, where = dice.pick("k0", "k1"), dice.choice(NAMESPACES)
    return make("CSIStorageCapacity", name, where, storageClassName=dice.choice(CLASSES), **fields)


def attachment(dice):
    spec = {"attacher": dice.choice(DRIVERS), "nodeName": dice.choice(features.NODES)}
    spec["source"] = {"persistentVolumeName": dice.choice(VOLUMES)}
    return make("VolumeAttachment", dice.pick("a0", "a1", "a2", "a3"), spec=spec)


def volume(dice):
    name = dice.choice(VOLUMES)
    spec = {"capacity": {"storage": dice.pick("1Gi", "2Gi", "2Gi")}}
    spec["storageClassName"] = dice.choice(CLASSES)
    spec["accessModes"] = ["ReadWriteOnce", *dice.some(["ReadWriteOncePod"], 0, 1)]
    spec |= dice.pick(
        *[{"csi": {"driver": dice.choice(DRIVERS), "volumeHandle": name}}] * 4,
        {"awsElasticBlockStore": {"volumeID": dice.pick("d0", name)}},
    )
    terms = dice.several(lambda: features.node_term(dice))
    spec |= dice.maybe(0.5, nodeAffinity={"required": {"nodeSelectorTerms": terms}})
    spec |= dice.maybe(
        0.15, claimRef={"namespace": "default", "name": dice.choice(features.CLAIMS)}
    )
    spec |= dice.maybe(0.05, volumeMode="Block")
    labels = dice.maybe(0.2, **{ZONE: dice.pick("a", "a__b", "c")})
    status = dice.maybe(0.7, phase=dice.pick(*["Available"] * 6, "Released"))
    return make("PersistentVolume", name, meta={"labels": labels}, spec=spec, status=status)


def claim(dice, name=None, namespace="default", owner=None):
    spec = {"resources": {"requests": {"storage": dice.pick("1Gi", "1Gi", "2Gi")}}}
    spec["accessModes"] = [dice.pick(*["ReadWriteOnce"] * 3, "ReadWriteMany", "ReadWriteOncePod")]
    spec |= dice.maybe(0.05, selector={"matchLabels": {ZONE: "a"}})
    notes = {}
    if dice.chance(0.85):
        spec |= dice.maybe(0.8, storageClassName=dice.choice((*CLASSES * 3, "")))
    else:
        notes["volume.beta.kubernetes.io/storage-class"] = dice.choice(CLASSES)
    if dice.chance(0.35):
        spec["volumeName"] = dice.choice(VOLUMES)
        notes |= dice.maybe(0.9, **{"pv.kubernetes.io/bind-completed": "yes"})
    notes |= dice.maybe(0.06, **{"volume.kubernetes.io/selected-node": dice.choice(features.NODES)})
    meta = {"annotations": notes} | dice.maybe(0.03, deletionTimestamp="2026-01-01T00:00:00Z")
    meta |= {"ownerReferences": [owner]} if owner else {"uid": dice.pick("u1", "u1", "u1", "u2")}
    lost = dice.maybe(0.03, status={"phase": "Lost"})
    name = name or dice.choice(features.CLAIMS)
    return make("PersistentVolumeClaim", name, namespace, meta, spec=spec, **lost)


def csi_node(dice):
    drivers = [
        {"name": name, **dice.maybe(0.9, allocatable={"count": dice.pick(0, 1, 1, 2)})}
        for name in dice.some(DRIVERS[1:], 2, 4)
    ]
    return make("CSINode", dice.choice(features.NODES), spec={"drivers": drivers})


def plugin_arguments(dice):
    names = dice.some(("cpu", "memory", "ephemeral-storage", GPU), 1, 4)
    resources = [{"name": name, "weight": dice.randint(1, 3)} for name in names]
    shape = [{"utilization": at, "score": dice.randint(0, 10)} for at in (10, 45, 90)]
    strategy = dice.pick(
        {"type": "LeastAllocated"},
        {"type": "MostAllocated"},
        {"type": "RequestedToCapacityRatio", "requestedToCapacityRatio": {"shape": shape}},
    )
    defaults = dice.several(lambda: features.spread_rule(dice))
    return dice.maybe(
        0.35,
        NodeResourcesFit={"scoringStrategy": strategy | dice.maybe(0.6, resources=resources)}
        | dice.maybe(0.2, ignoredResources=[GPU], ignoredResourceGroups=["example.com"]),
        NodeResourcesBalancedAllocation={"resources": [{"name": name} for name in names]},
        NodeAffinity={"addedAffinity": features.node_affinity(dice)},
        InterPodAffinity=dice.maybe(
            0.5, hardPodAffinityWeight=dice.pick(0, 40), ignorePreferredTermsOfExistingPods=True
        ),
        PodTopologySpread={"defaultingType": "List", "defaultConstraints": defaults},
    )


def profile(dice, name):
    switches = (*FILTERS, "DefaultPreemption", "SchedulingGates")
    scores = [
        {"name": each, "weight": dice.randint(1, 4)} for each in dice.some(ANY_POOLS_SCORES, 1, 3)
    ]
    plugins = dice.maybe(
        0.3,
        multiPoint={"disabled": [{"name": each} for each in dice.some(switches, 1, 2)]},
        filter={dice.pick("enabled", "disabled"): [{"name": n} for n in dice.some(FILTERS, 1, 2)]},
    ) | dice.maybe(0.6, score={"enabled": scores, **dice.maybe(0.2, disabled=[{"name": "*"}])})
    arguments = [{"name": key, "args": args} for key, args in plugin_arguments(dice).items()]
    return {"schedulerName": name, "plugins": plugins, "pluginConfig": arguments}


def config(dice, profiles):
    """`profiles` is the probability of having any."""
    limits = dice.pick({"cpu": "2"}, {"cpu": "3", "memory": "2Gi"}, {"pods": "2"})
    preemption = dice.maybe(
        0.4,
        budgets="strict",
        criticalPriority=dice.pick(10, 20),
        nonPreemptibleQuota={dice.pick("*", "default"): limits},
    )
    names = ("default-scheduler", "second")[: dice.pick(1, 2, 2)]
    listed = dice.maybe(profiles, profiles=[profile(dice, name) for name in names])
    return {"preemption": preemption, **listed, **dice.maybe(0.3, antiAffinityMatch="all")}
