"""Writes a history, playing the orchestrator: a forgetful and sometimes mistaken one."""

import copy
from dataclasses import dataclass, field
from itertools import count

from tests.core.plain import PlainScheduler, Unreadable
from tests.core.plain.admission import asked
from tests.core.plain.reading import REQUIRED, dig
from tests.core.plain.records import GROUP_LABEL
from tests.core.plain.resources import used

from . import features, scenery
from .dice import NAMESPACES, POD_LABELS, make

STATUSES = {"containers": "containerStatuses", "initContainers": "initContainerStatuses"}
SELECTED_NODE = "volume.kubernetes.io/selected-node"
START = 1_800_000_000
BAD_SELECTOR = {"matchExpressions": [{"key": "app", "operator": "Near"}]}
BAD_RULE = {"podAffinity": {REQUIRED: [{"topologyKey": "rack", "labelSelector": BAD_SELECTOR}]}}


@dataclass
class Round:
    """One cycle: its time, a change of configuration, its events, and dry runs after it."""

    time: int
    config: dict | None = None
    events: list = field(default_factory=list)
    questions: list = field(default_factory=list)


def begin(plain, round_):
    plain.cluster.advance(round_.time)
    if round_.config is not None:
        plain.cluster.configure(round_.config)


def feed(plain, event):
    """Apply an event as a cycle does, where a rejection is a decision too."""
    try:
        plain.apply(event)
    except Unreadable:
        plain.seq += 1
        return [{"type": "rejected", "seq": plain.seq}]
    return []


class Author:
    PAUSES = (0, 0, 0, 1, 1, 2, 5, 60)  # the seconds between rounds
    RECONFIGURES = 0.04

    def __init__(self, theme, dice):
        self.theme, self.dice = theme, dice
        self.plain = PlainScheduler()
        self.cluster = self.plain.cluster
        self.templates = [self.template() for _ in range(dice.randint(3, 9))]
        self.rounds, self.binds, self.sent = [], [], []
        self.uids = count()
        self.changes = {
            self.new_pod: theme.arrivals,
            self.squat: theme.crowd,
            self.delete_pod: 3,
            self.edit_pod: 4,
            self.echo: 2,
            self.stop_victims: 3,
            self.put_node: theme.node_churn,
            self.delete_node: theme.node_churn / 3,
            self.replace_nodes: theme.node_churn / 20,
            self.put_object: theme.scenery_churn * (2 + len(theme.scenery) / 2),
            self.delete_object: theme.scenery_churn,
            self.fail_bind: theme.trouble,
            self.fail_preemption: theme.trouble + theme.crowd / 4,
            self.sync: theme.trouble / 3,
            self.bad_event: theme.trouble / 3,
            self.repeat: theme.disorder,
            self.come_late: theme.disorder,
            self.report: theme.disorder,
            self.submit_again: theme.disorder / 2,
            self.refuse_starts: theme.refusals,
            self.replace_gang: theme.whole_gangs,
            self.resize: theme.resizes,
            self.answer_claim: theme.provisioning,
            self.nominate: theme.nominations,
        }

    def write(self):
        dice, theme, time = self.dice, self.theme, START
        for number in range(theme.rounds):
            pause = dice.choice(self.PAUSES)
            time += 200 if self.cluster.sync and pause == 60 else pause
            self.rounds.append(Round(time))
            if number == 0 or dice.chance(self.RECONFIGURES):
                self.rounds[-1].config = self.config()
            begin(self.plain, self.rounds[-1])
            if number == 0:
                self.set_the_scene()
            burst = dice.pick(1, dice.randint(0, theme.burst), theme.burst)
            for change in dice.choices(list(self.changes), list(self.changes.values()), k=burst):
                change()
            if self.cluster.sync and dice.chance(0.6):
                self.close_sync()
            self.binds += [each for each in self.plain.schedule() if each["type"] == "bind"]
            self.ask()
        return self.rounds

    def config(self):
        return scenery.config(self.dice, self.theme.profiles) | self.theme.config

    def send(self, change, obj=None, **fields):
        event = copy.deepcopy({"type": change, **({"object": obj} if obj else {}), **fields})
        self.send_as_it_is(event)

    def send_as_it_is(self, event):
        self.sent.append(event)
        self.rounds[-1].events.append(event)
        feed(self.plain, event)

    def ask(self):
        known = self.some_pod(lambda pod: not (pod.finished or pod.terminating))
        if self.dice.chance(0.5):
            self.rounds[-1].questions.append(self.instance("question"))
        if known and self.dice.chance(0.3):
            self.rounds[-1].questions.append(known.key)

    def set_the_scene(self):
        for index in range(self.dice.randint(self.theme.nodes // 2, self.theme.nodes)):
            self.put_node(f"n{index}")
        for _ in range(self.dice.randint(3, 8) * len(self.theme.scenery)):
            self.put_object()
        for _ in range(self.theme.crowd * self.theme.nodes):
            self.squat()
        for _ in range(self.dice.randint(0, self.theme.pods // 2)):
            self.new_pod(placed=0.8)

    # Pods

    def template(self):
        dice = self.dice
        requests = {"cpu": dice.pick("500m", "1", "1", "2"), "memory": dice.pick("256Mi", "1Gi")}
        spec = {"containers": [{"image": "web", "resources": {"requests": requests}}]}
        meta = {"labels": dice.labels(POD_LABELS, 0.8)}
        pod = make("Pod", "", dice.choice(NAMESPACES), meta, spec=spec)
        for feature, share in self.theme.features.items():
            if dice.chance(share):
                feature(dice, pod)
        for index, each in enumerate(spec.get("containers", []) + spec.get("initContainers", [])):
            each["name"] = f"c{index}"
        return pod

    def instance(self, name):
        pod = copy.deepcopy(self.dice.choice(self.templates))
        pod["metadata"]["name"] = name
        if self.dice.chance(0.25):
            pod["metadata"]["labels"] |= self.dice.labels(POD_LABELS, 0.4)
        return pod

    def small(self, cpu):
        return [{"name": "c0", "resources": {"requests": {"cpu": cpu}}}]

    def some_pod(self, wanted=lambda pod: True):
        found = [pod for pod in self.cluster.pods.values() if wanted(pod)]
        return self.dice.choice(found) if found else None

    def some_node(self):
        return f"n{self.dice.randrange(self.theme.nodes)}"

    def status(self):
        started = f"2026-01-01T00:00:0{self.dice.randrange(3)}Z"
        ready = [{"type": "Ready", "status": self.dice.pick("True", "False")}]
        return self.dice.maybe(0.6, phase="Running", startTime=started, conditions=ready)

    def new_pod(self, placed=0.15):
        dice = self.dice
        if dice.chance(0.06):
            self.templates[dice.randrange(len(self.templates))] = self.template()
        pod = self.instance(f"p{dice.randrange(self.theme.pods)}")
        meta = pod["metadata"]
        meta |= dice.maybe(0.85, uid=f"u{next(self.uids)}")
        if dice.chance(placed):
            pod["spec"]["nodeName"], pod["status"] = self.some_node(), self.status()
            if "priority" in pod["spec"] and dice.chance(0.6):
                pod["spec"]["priority"] = dice.pick(-5, 0, 1)
        self.send("ADDED", pod)
        for volume in pod["spec"].get("volumes", ()):
            if "ephemeral" in volume and dice.chance(0.8):
                owner = {"kind": "Pod", "name": meta["name"], "controller": True}
                owner["uid"] = meta.get("uid", "") if dice.chance(0.9) else "stranger"
                name = f"{meta['name']}-{volume['name']}"
                self.send("ADDED", scenery.claim(dice, name, meta["namespace"], owner))

    def squat(self):
        """Take free room with a pod of low priority, so that others have to preempt."""
        dice, world = self.dice, self.cluster.world()
        pod = self.instance(f"s{dice.randrange(99)}")
        pod["metadata"]["labels"].pop(GROUP_LABEL, None)
        pod["spec"].pop("schedulingGroup", None)
        roomy = [n for n in world.nodes if used("cpu", world.pods_on(n)) < n.allocatable["cpu"]]
        if roomy:
            pod["spec"] |= {"nodeName": dice.choice(roomy).name, "priority": dice.pick(-5, 0, 0, 2)}
            pod["spec"].pop("initContainers", None)
            pod["spec"]["containers"] = self.small(dice.choice(self.theme.squatters))
            self.send("ADDED", pod | {"status": self.status()})

    def replace_gang(self):
        """A whole gang comes at once, into a pool that may just have been filled up again."""
        dice, name = self.dice, self.dice.pick("g", "g", "h")
        for pod in list(self.cluster.pods.values()):
            if pod.gang == ("default", name):
                self.send("DELETED", make("Pod", pod.name, pod.namespace))
        for _ in range(dice.pick(0, 0, 8)):
            self.squat()
        members = []
        for role in dice.pick("x", "xy", "xy", "xy", "xyz"):
            pod = self.instance("")
            features.role(dice, pod, role)
            pod["metadata"]["labels"][GROUP_LABEL] = name
            members += [pod] * dice.pick(1, 1, 2, 3)
        minimum = max(1, len(members) - dice.pick(0, 0, 0, 1, 2))
        self.send("ADDED", make("PodGroup", name, "default", spec={"minMember": minimum}))
        for index, pod in enumerate(members):
            self.send("ADDED", pod | {"metadata": pod["metadata"] | {"name": f"{name}{index}"}})

    def delete_pod(self):
        if pod := self.some_pod():
            uid = self.dice.pick(pod.uid, pod.uid, pod.uid, "", "stranger")
            self.send("DELETED", make("Pod", pod.name, pod.namespace, {"uid": uid}))

    def edit_pod(self):
        if not (pod := self.some_pod()):
            return
        obj, dice = copy.deepcopy({"spec": {}} | pod.obj), self.dice
        match dice.randrange(9):
            case 0 | 1 | 2:
                obj["metadata"]["labels"] = self.instance("")["metadata"]["labels"]
            case 3:
                obj["spec"] = self.instance("")["spec"]
            case 4:
                obj["spec"]["nodeName"] = self.some_node()
            case 5:
                obj["status"] = {"phase": dice.pick("Succeeded", "Failed")}
            case 6:
                obj["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
            case _:
                obj["spec"].pop("schedulingGates", None)
                obj["status"] = self.status()
        self.send("MODIFIED", obj)

    def resize(self):
        dice = self.dice
        if not (pod := self.some_pod(lambda pod: pod.node or dice.chance(0.2))):
            return

        def report(container):
            actual = {"requests": dice.pick(features.amounts(dice), asked(container))}
            said = dice.maybe(0.8, resources=actual, allocatedResources=features.amounts(dice))
            return {"name": container["name"], **said}

        reason = dice.pick("Infeasible", "Deferred")
        pending = [{"type": "PodResizePending", "status": "True", "reason": reason}]
        status = dice.maybe(0.4, conditions=pending)
        for listed, reported in STATUSES.items():
            status[reported] = [report(each) for each in pod.written.get(listed, ())]
        self.send("MODIFIED", pod.obj | {"status": status})

    def nominate(self):
        """As another scheduler leaves things: it has named a node, and begun to clear that."""
        name = self.some_node()
        for pod in list(self.cluster.pods.values()):
            if pod.node == name and self.dice.chance(0.6):
                meta = pod.obj["metadata"] | {"deletionTimestamp": "2026-01-01T00:00:00Z"}
                self.send("MODIFIED", pod.obj | {"metadata": meta})
        pod = self.instance(f"p{self.dice.randrange(self.theme.pods)}")
        pod["metadata"]["uid"] = f"u{next(self.uids)}"
        self.send("ADDED", pod | {"status": {"nominatedNodeName": name}})

    def answer_claim(self):
        """Say which node a claim is to be provisioned on, and perhaps give it back."""
        if not self.cluster.settled:
            return
        key, (_, node) = self.dice.choice(list(self.cluster.settled.items()))
        claim = copy.deepcopy(self.cluster.objects["PersistentVolumeClaim"][key])
        claim["metadata"]["annotations"][SELECTED_NODE] = node
        self.send("MODIFIED", claim)
        if self.dice.chance(0.6):
            del claim["metadata"]["annotations"][SELECTED_NODE]
            self.send("MODIFIED", claim)

    def answer(self, change):
        """Answer a recent bind, which may have been superseded since."""
        bind = self.dice.choice(self.binds[-5:]) if self.binds else {}
        if pod := self.some_pod(lambda pod: pod.key == bind.get("pod")):
            obj = pod.obj | {
                "spec": pod.written | {"nodeName": bind["node"]},
                "status": self.status(),
            }
            self.send(change, obj, **self.dice.maybe(0.6, seq=bind["seq"]))

    def echo(self):
        self.answer("MODIFIED")

    def fail_bind(self):
        self.answer("BIND_FAILED")

    def refuse_starts(self):
        """One node is broken, and pods of high priority start nowhere."""
        self.stop_victims()
        for pod in list(self.cluster.pods.values()):
            if pod.bind and (pod.node == "n0" or pod.priority > 4) and self.dice.chance(0.9):
                named = make("Pod", pod.name, pod.namespace, spec={"nodeName": pod.node})
                self.send("BIND_FAILED", named)
                self.squat()

    def stop_victims(self):
        marked = [pod for pod in self.cluster.pods.values() if pod.marked]
        for pod in self.dice.some(marked, 1, 3):
            self.send("DELETED", make("Pod", pod.name, pod.namespace))

    def fail_preemption(self):
        if pod := self.some_pod(lambda pod: pod.marked or self.dice.chance(0.05)):
            self.send("PREEMPT_FAILED", make("Pod", pod.name, pod.namespace))

    # Records that come twice, late or with little in them

    def repeat(self):
        self.send_as_it_is(self.dice.choice(self.sent[-3:]))

    def come_late(self):
        if about_pods := [each for each in self.sent if dig(each, "object", "kind") == "Pod"]:
            self.send_as_it_is(self.dice.choice(about_pods))

    def report(self):
        dice = self.dice
        if pod := self.some_pod(lambda pod: pod.node or dice.chance(0.3)):
            obj = make("Pod", pod.name, pod.namespace, dice.maybe(0.7, uid=pod.uid))
            obj |= dice.maybe(0.6, spec={"nodeName": pod.node or self.some_node()})
            phase = dice.pick("Pending", "Running", "Unknown", "Succeeded", "Succeeded", "Failed")
            self.send("MODIFIED", obj | dice.maybe(0.7, status={"phase": phase}))

    def submit_again(self):
        if pod := self.some_pod(lambda pod: pod.finished):
            obj = self.instance(pod.name)
            obj["metadata"] |= {"namespace": pod.namespace, "uid": self.dice.pick("", pod.uid)}
            self.send("ADDED", obj)

    # The rest

    def node(self, name):
        return scenery.node(self.dice, name, self.theme.cpus, self.theme.quirks)

    def put_node(self, name=None):
        node = self.node(name or self.some_node())
        old = self.cluster.objects["Node"].get(("", node["metadata"]["name"]))
        if old and self.dice.chance(0.7):  # change one part, so that the others stay cached
            part = self.dice.pick("metadata", "spec", "status")
            node = old | {part: node[part]}
        self.send("MODIFIED", node)

    def delete_node(self):
        self.send("DELETED", make("Node", self.some_node()))

    def replace_nodes(self):
        names = [f"n{index}" for index in range(self.theme.nodes)]
        for name in self.dice.some(names, len(names) // 2, len(names)):
            self.send("DELETED", make("Node", name))
        for name in self.dice.some(names, len(names) // 2, len(names)):
            self.put_node(name)

    def put_object(self):
        self.send("ADDED", self.dice.choice(self.theme.scenery)(self.dice))

    def delete_object(self):
        self.send("DELETED", self.dice.choice(self.theme.scenery)(self.dice))

    def sync(self):
        kinds = self.dice.maybe(0.4, kinds=self.dice.pick(["Pod"], ["Node"], ["Pod", "Node"]))
        known = [obj for objects in self.cluster.objects.values() for obj in objects.values()]
        for pod in self.cluster.pods.values():
            where = self.dice.maybe(0.6, nodeName=pod.node) if pod.node else {}
            spec = {key: value for key, value in pod.written.items() if key != "nodeName"}
            known.append(pod.obj | {"spec": spec | where})
        self.send("SYNC_BEGIN", **kinds, **self.dice.maybe(0.7, id=self.dice.pick("a", "b")))
        for obj in known:
            if self.dice.chance(0.93):
                self.send("ADDED", obj)
        if self.dice.chance(0.6):
            self.close_sync()

    def close_sync(self):
        sync_id = self.cluster.sync.id if self.dice.chance(0.85) else "a"
        self.send("SYNC_END" if self.dice.chance(0.8) else "SYNC_ABORT", id=sync_id)

    def bad_event(self):
        pod = self.instance(f"p{self.dice.randrange(self.theme.pods)}")
        pod["spec"] |= self.dice.maybe(0.6, nodeName=self.some_node())
        match self.dice.randrange(8):
            case 0:
                self.send("SYNC_END")
            case 1:
                self.send("ADDED", make("Pod", ""))
            case 2:
                self.send("ADDED", make("ConfigMap", "ignored"))
            case 3:
                self.send("ADDED", pod | {"spec": pod["spec"] | {"overhead": {"cpu": "2GB"}}})
            case 4:
                self.send("ADDED", pod | {"spec": pod["spec"] | {"node_selector": {"a": "b"}}})
            case 5:
                where = self.dice.maybe(0.6, nodeName=self.some_node())
                self.send("ADDED", pod | {"spec": where | {"requests": {"cpu": "1"}}})
            case _:
                self.send("ADDED", pod | {"spec": pod["spec"] | {"affinity": BAD_RULE}})
