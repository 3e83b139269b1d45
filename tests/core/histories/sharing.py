"""Random queues, gangs, topologies and run times, and the configuration that goes with them."""

from tests.core.plain.membership import QUEUE_LABEL
from tests.core.plain.reading import HOST, ZONE

from .dice import GPU, NAMESPACES, make

LEAVES = ("a", "a", "b", "b", "c", "d")
PARENTS = {"a": "lab", "b": "lab", "c": "org", "d": "", "lab": "org", "org": ""}
LEVELS = (ZONE, "rack", HOST)


def notes_of(pod):
    return pod["metadata"].setdefault("annotations", {})


def queue_name(dice):
    return dice.choice(LEAVES) if dice.chance(0.95) else dice.pick("lab", "unknown", "")


# Features of pods


def queued(dice, pod):
    pod["metadata"]["labels"][QUEUE_LABEL] = queue_name(dice)


def queued_indirectly(dice, pod):
    if dice.chance(0.8):
        pod["metadata"]["labels"].pop(QUEUE_LABEL, None)
    notes_of(pod).update(
        dice.pick({"moorage/foreign-queue": queue_name(dice)}, {"moorage/local-queue": "jobs"}, {})
    )


def run_time(dice, pod):
    if dice.chance(0.7):
        pod["spec"]["activeDeadlineSeconds"] = dice.pick(60, 120, 300, 600, 900)
    if dice.chance(0.4):
        notes_of(pod)["moorage/run-time"] = dice.pick("1m", "2m30s", "1h")


def restarts(dice, pod):
    pod["spec"]["restartPolicy"] = dice.pick("Always", "Always", "Never")


def wide(dice, pod):
    requests = {"cpu": dice.pick("2", "3", "3", "4")} | dice.maybe(0.3, memory="3Gi")
    pod["spec"]["containers"] = [{"resources": {"requests": requests}}]


def accelerated(dice, pod):
    requests = {GPU: dice.pick("1", "1", "2")} | dice.maybe(0.6, cpu="500m")
    pod["spec"]["containers"] = [{"resources": {"requests": requests}}]


def protected(dice, pod):
    notes_of(pod)["moorage/preemption-policy"] = "NonPreemptible"


# Other objects


def queue(dice, name, wishes):
    def amounts(*cpus):
        others = dice.maybe(0.15, memory=dice.pick("2Gi", "4Gi"), **{GPU: dice.pick("1", "2")})
        return dice.maybe(0.9, cpu=dice.choice(cpus)) | others

    spec = dice.maybe(0.85, parent=PARENTS[name]) | dice.maybe(0.4, weight=dice.pick(2, 3, 7))
    spec |= dice.maybe(wishes.guarantees, guarantee=amounts("0", "1", "2", "3", "4", "6"))
    limit = amounts("2", "3", "3", "4", "6") | dice.maybe(0.25, pods=dice.pick("2", "3", "4"))
    spec |= dice.maybe(wishes.limits, limit=limit)
    spec |= dice.maybe(0.12, minRuntime=dice.pick("0s", "30s", "2m", "10m"))
    if dice.chance(wishes.oddities):
        spec["parent"] = dice.choice([*PARENTS, "unknown"])
    spec |= dice.maybe(wishes.oddities * 2, inCohort=True)
    spec |= dice.maybe(wishes.oddities * (0.2 if name in LEAVES else 3), cohort=True)
    spec |= dice.maybe(wishes.oddities / 8, weight=0, minRuntime="soon")
    return make("Queue", name, spec=spec)


def namespace(dice):
    labels = dice.maybe(0.7, **{QUEUE_LABEL: dice.pick("org", "org", "lab", "a", "c")})
    return make("Namespace", dice.pick("default", "other"), meta={"labels": labels})


def local_queue(dice):
    spec = {"clusterQueue": queue_name(dice)}
    return make("LocalQueue", "jobs", dice.choice(NAMESPACES), spec=spec)


def topology(dice):
    keys = dice.pick(LEVELS, LEVELS, LEVELS, LEVELS[:2], dice.some(LEVELS, 0, 3))
    levels = [{"nodeLabel": key} for key in keys]
    return make("Topology", dice.pick("dc", "dc", "all"), spec={"levels": levels})


def gang_topology(dice):
    required = dice.pick(ZONE, ZONE, ZONE, "rack", HOST)
    return dice.maybe(0.7, required=required, preferred=dice.pick("rack", "rack", HOST, HOST, ZONE))


def pod_group(dice, name, minimum, wishes):
    mode = {dice.pick("all", "all", "single"): {}}
    spec = {"minMember": minimum} | dice.maybe(0.5, disruptionMode=mode)
    field = dice.pick("queue", "queue", "queue", "foreignQueue")
    spec |= dice.maybe(wishes.queues * 0.7, **{field: queue_name(dice)})
    spec |= dice.maybe(wishes.topology, topology=gang_topology(dice))
    return make("PodGroup", name, "default", spec=spec)


def instead_of_group(group):
    """The annotations that stand for a PodGroup."""
    spec, notes = group["spec"], {"moorage/pod-group": group["metadata"]["name"]}
    for strength, key in spec.get("topology", {}).items():
        notes[f"moorage/{strength}-topology"] = key
    return notes | {"moorage/pod-group-size": str(spec["minMember"])}


def config(dice, wishes):
    resources = dice.pick(["cpu"], ["cpu", "memory"], [GPU], ["cpu", "pods"], [])
    sharing = dice.maybe(0.2, resources=resources)
    sharing |= dice.maybe(wishes.history, halfLife=dice.pick("90s", "10m", "1h"))
    sharing |= dice.maybe(0.3, historyWeight=dice.pick(0, 3, 20))
    holds = dice.maybe(wishes.holds, after=dice.pick("1s", "10s", "1m"))
    holds |= dice.maybe(0.6, patience=dice.pick("30s", "2m", "10m"))
    return {"sharing": sharing, "holds": holds}
