"""The features that a pod may have. Each takes dice and a pod, and edits the pod."""

from tests.core.plain.reading import HOST, PREFERRED, REQUIRED
from tests.core.plain.records import GROUP_LABEL

from .dice import GPU, NODE_LABELS, TEAMS, TOPOLOGY_KEYS

POLICIES = ("PreemptLowerPriority", "Never", "PreemptNever")
POLICIES += ("NonPreemptible", "NonPreemptible", "NonPreemptiblePreemptNever")
IMAGES = ("web", "web:latest", "db:1", "host:5000/tool")
CLAIMS = ("c0", "c1", "c2", "c3")
OWNERS = ("ReplicaSet", "StatefulSet", "ReplicationController")
HUGE_PAGES = "hugepages-2Mi"
NODES = ("n0", "n1", "n2", "n3")


def amounts(dice):
    return dice.maybe(
        0.6, cpu=dice.pick("0", "250m", "1", "1500m", "0.0001"), memory=dice.pick("0", "1Gi", "1.5")
    ) | dice.maybe(
        0.15,
        **{
            GPU: dice.pick("1", "2"),
            "ephemeral-storage": "1Gi",
            HUGE_PAGES: dice.pick("2Mi", "4Mi"),
        },
    )


def container(dice):
    stated = dice.maybe(0.8, requests=amounts(dice)) | dice.maybe(0.3, limits=amounts(dice))
    return {"image": dice.choice(IMAGES), "resources": stated}


def sizes(dice, pod):
    spec = pod["spec"]
    spec["containers"] = dice.several(lambda: container(dice), 3)
    if dice.chance(0.3):
        spec["initContainers"] = dice.several(
            lambda: container(dice) | dice.maybe(0.5, restartPolicy="Always"), 3
        )
    if dice.chance(0.25):
        spec["resources"] = container(dice)["resources"]
        if dice.chance(0.5):
            del spec["containers"]
    spec |= dice.maybe(0.12, overhead={"cpu": "100m"}, runtimeClassName="vm")


def runtime(dice, pod):
    pod["spec"]["runtimeClassName"] = "vm"


def admitted(dice, pod):
    pod["status"] = {"qosClass": "Burstable"}


def node_term(dice):
    if dice.chance(0.4):
        names = dice.some(NODES, 1, 1 + dice.chance(0.2))
        field = {
            "key": "metadata.name",
            "operator": dice.pick("In", "In", "NotIn"),
            "values": names,
        }
        others = dice.maybe(0.3, matchExpressions=[dice.expression(NODE_LABELS)])
        return {"matchFields": [field], **others}
    if dice.chance(0.15):
        compared = {"key": "size", "operator": dice.pick("Gt", "Lt"), "values": ["3"]}
        return dice.maybe(0.8, matchExpressions=[compared])
    return {"matchExpressions": dice.several(lambda: dice.expression(NODE_LABELS | {HOST: NODES}))}


def node_affinity(dice):
    preferred = dice.several(lambda: {"weight": dice.pick(1, 30), "preference": node_term(dice)})
    required = {"nodeSelectorTerms": dice.several(lambda: node_term(dice))}
    return dice.pick({REQUIRED: required}, {PREFERRED: preferred})


def node_choice(dice, pod):
    if dice.chance(0.3):
        pod["spec"]["nodeSelector"] = dice.labels(NODE_LABELS, 0.3) or {HOST: dice.choice(NODES)}
    if dice.chance(0.8):
        pod["spec"].setdefault("affinity", {})["nodeAffinity"] = node_affinity(dice)


def tolerations(dice, pod):
    options = (
        {"key": "busy", "operator": "Exists"},
        {"key": "busy", "value": "very"},
        {"key": "slow", "effect": "PreferNoSchedule"},
        {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"},
        {"operator": "Exists", "effect": "NoSchedule"},
    )
    pod["spec"]["tolerations"] = dice.some(options, 1, 2)


def ports(dice, pod):
    port = {dice.pick("hostPort", "hostPort", "containerPort"): dice.pick(80, 81)}
    port = {"containerPort": 80} | port
    port |= dice.maybe(0.25, protocol="UDP", hostIP=dice.pick("10.0.0.1", "10.0.0.2", "0.0.0.0"))
    holders = pod["spec"].setdefault("containers", [{}]) + pod["spec"].get("initContainers", [])
    dice.choice(holders)["ports"] = [port]
    pod["spec"] |= dice.maybe(0.3, hostNetwork=True)


def pod_term(dice):
    term = {"topologyKey": dice.choice(TOPOLOGY_KEYS)}
    term |= dice.maybe(0.96, labelSelector=dice.selector())
    teams = {"matchExpressions": [dice.expression(TEAMS)]}
    term |= dice.maybe(0.15, namespaces=["other"], namespaceSelector=dice.pick({}, teams, teams))
    return term | dice.maybe(0.2, **{dice.pick("matchLabelKeys", "mismatchLabelKeys"): ["tier"]})


def pod_affinity(dice, pod):
    def weighted():
        return {"weight": dice.pick(1, 10, 100), "podAffinityTerm": pod_term(dice)}

    for _ in range(dice.pick(1, 1, 2)):
        side = dice.pick("podAffinity", "podAntiAffinity")
        rules = pod["spec"].setdefault("affinity", {}).setdefault(side, {})
        if dice.chance(0.6):
            rules[REQUIRED] = dice.several(lambda: pod_term(dice))
        else:
            rules[PREFERRED] = dice.several(weighted)


def spread_rule(dice):
    rule = {"topologyKey": dice.choice(TOPOLOGY_KEYS), "maxSkew": dice.pick(1, 1, 2)}
    rule["whenUnsatisfiable"] = dice.pick("DoNotSchedule", "ScheduleAnyway")
    if rule["whenUnsatisfiable"] == "DoNotSchedule":
        rule |= dice.maybe(0.2, minDomains=dice.pick(2, 3, 4))
    return rule | dice.maybe(0.25, nodeAffinityPolicy="Ignore", nodeTaintsPolicy="Honor")


def spread(dice, pod):
    def rule():
        selects = dice.maybe(0.96, labelSelector=dice.selector())
        return spread_rule(dice) | selects | dice.maybe(0.2, matchLabelKeys=["tier"])

    pod["spec"]["topologySpreadConstraints"] = dice.several(rule, 3)


def owner(dice, pod):
    reference = {"kind": dice.choice(OWNERS), "name": "set", "controller": dice.chance(0.9)}
    pod["metadata"]["ownerReferences"] = [reference]


def disk(dice):
    name, read_only = dice.pick("d0", "d1"), dice.maybe(0.5, readOnly=True)
    return dice.pick(
        {"gcePersistentDisk": {"pdName": name, **read_only}},
        {"awsElasticBlockStore": {"volumeID": name}},
        {"azureDisk": {"diskURI": name}},
        {"iscsi": {"iqn": name, **read_only}},
        {"rbd": {"image": name, "monitors": dice.some("mn", 1, 2), **read_only}},
    )


def volumes(dice, pod):
    def source():
        if dice.chance(0.7):
            return {"persistentVolumeClaim": {"claimName": dice.choice(CLAIMS)}}
        return {"ephemeral": {}} if dice.chance(0.3) else disk(dice)

    sources = dice.several(source, 3)
    pod["spec"]["volumes"] = [{"name": f"v{n}", **each} for n, each in enumerate(sources)]


def priority(dice, pod):
    if dice.chance(0.8):
        pod["spec"]["priority"] = dice.pick(-5, 1, 1, 5, 5, 10, 20)
    if dice.chance(0.2):
        pod["spec"]["priorityClassName"] = dice.pick("gold", "tin", "system-node-critical")


def policy(dice, pod):
    if dice.chance(0.5):
        pod["spec"]["preemptionPolicy"] = dice.choice(POLICIES)
    else:
        pod["metadata"]["annotations"] = {"moorage/preemption-policy": dice.choice(POLICIES)}


def gang(dice, pod):
    name = dice.pick("g", "g", "h")
    if dice.chance(0.85):
        pod["metadata"]["labels"][GROUP_LABEL] = name
    else:
        pod["spec"]["schedulingGroup"] = {"podGroupName": name}


def role(dice, pod, own):
    """It may follow the pods of a role, which may be its own, and may want a host to itself."""

    def term(wanted, key):
        return {"labelSelector": {"matchLabels": {"role": wanted}}, "topologyKey": key}

    pod["metadata"]["labels"]["role"], pod["metadata"]["namespace"] = own, "default"
    near = [
        term(dice.pick(own, "x", "x", "x"), key)
        for key in dice.some(TOPOLOGY_KEYS, 1, dice.pick(1, 1, 2))
    ]
    rules = pod["spec"].setdefault("affinity", {})
    rules |= dice.maybe(0.25 if own == "x" else 0.7, podAffinity={REQUIRED: near})
    rules |= dice.maybe(0.15, podAntiAffinity={REQUIRED: [term(own, HOST)]})


def oddity(dice, pod):
    pod["spec"] |= dice.pick(
        {"schedulingGates": [{"name": "hold"}]},
        {"resourceClaims": [{"name": "gpu"}]},
        {"schedulerName": "second"},
        {"schedulerName": "second"},
    )
