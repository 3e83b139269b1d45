"""Writes a history of a pool that is shared: one with queues, holds or gangs that keep together."""

import copy
import math
from dataclasses import dataclass

from tests.core.plain.membership import QUEUE_LABEL
from tests.core.plain.reading import ZONE, as_text
from tests.core.plain.records import GROUP_LABEL

from . import sharing
from .author import Author
from .dice import GPU, make


@dataclass(frozen=True)
class Wishes:
    queues: float = 0  # this and the next six are probabilities
    guarantees: float = 0.5
    limits: float = 0.15
    oddities: float = 0.02  # of the tree: cohorts, circles and missing parents
    history: float = 0
    holds: float = 0
    topology: float = 0
    gangs: float = 0  # this and the next are weights among the changes
    queue_churn: float = 1


class SharingAuthor(Author):
    PAUSES = (0, 0, 1, 10, 30, 30, 60, 60, 120, 300)
    RECONFIGURES = 0.07

    def __init__(self, theme, dice):
        super().__init__(theme, dice)
        self.wishes = wishes = theme.sharing
        self.changes |= {
            self.put_queue: wishes.queues * wishes.queue_churn,
            self.delete_queue: wishes.queues * wishes.queue_churn / 4,
            self.resubmit_victims: 4,
            self.end_pods: 10 * wishes.holds,
            self.edit_holder: wishes.holds,
            self.offer_backfill: 3 * wishes.holds,
            self.new_gang: wishes.gangs,
            self.replace_member: wishes.gangs / 2,
            self.edit_group: wishes.gangs / 5,
        }

    def config(self):
        return super().config() | sharing.config(self.dice, self.wishes)

    def set_the_scene(self):
        if self.dice.chance(self.wishes.queues):
            for name in self.dice.some(sharing.PARENTS, 6, 6):
                self.put_queue(name)
        super().set_the_scene()

    def status(self):
        status = super().status()
        if "startTime" in status:
            status["startTime"] = as_text(self.cluster.now - self.dice.pick(0, 0, 30, 60, 600))
        return status

    def node(self, name):
        node = super().node(name)
        for amounts in node["status"].keys() & {"allocatable", "capacity"}:
            node["status"][amounts] |= self.dice.maybe(0.5, **{GPU: "2"})
        if self.wishes.topology and ZONE in node["metadata"]["labels"]:
            node["metadata"]["labels"][ZONE] = self.dice.pick("a", "b")
        return node

    def queue(self, name):
        return sharing.queue(self.dice, name, self.wishes)

    def put_queue(self, name=None):
        name = name or self.dice.choice(list(sharing.PARENTS))
        self.send("ADDED", self.queue(name))

    def delete_queue(self):
        everything = self.dice.chance(self.wishes.oddities)
        for name in sharing.PARENTS if everything else self.dice.some(sharing.PARENTS, 1, 1):
            self.send("DELETED", make("Queue", name))

    def replace(self, pod):
        """As a controller does: the pod goes, and one like it comes."""
        obj = copy.deepcopy(pod.obj)
        obj["metadata"]["uid"] = f"u{next(self.uids)}"
        obj["metadata"].pop("deletionTimestamp", None)
        obj.pop("status", None)
        obj.get("spec", {}).pop("nodeName", None)
        if self.dice.chance(0.7):
            self.send("DELETED", make("Pod", pod.name, pod.namespace))
        else:
            obj["metadata"]["name"] = f"r{self.dice.randrange(4)}"
        self.send("ADDED", obj)

    def resubmit_victims(self):
        for pod in [pod for pod in self.cluster.pods.values() if pod.marked]:
            self.replace(pod)

    def end_pods(self):
        for pod in list(self.cluster.pods.values()):
            is_due = pod.node and pod.end(pod.bound_at) <= self.cluster.now
            if pod.node and self.dice.chance(0.8 if is_due else 0.05):
                self.send("DELETED", make("Pod", pod.name, pod.namespace))

    def offer_backfill(self):
        """A small pod that ends just before a hold's time, or just after it."""
        timed = [hold for hold in self.cluster.holds if self.cluster.now < hold.until < math.inf]
        if not timed:
            return
        dice = self.dice
        pod, left = (
            self.instance(f"b{dice.randrange(4)}"),
            dice.choice(timed).until - self.cluster.now,
        )
        pod["spec"]["containers"] = self.small("500m")
        pod["spec"] |= {"priority": -5, "activeDeadlineSeconds": int(left) + dice.pick(0, 0, 1)}
        self.send("ADDED", pod)

    def edit_holder(self):
        if pod := self.some_pod(self.cluster.hold_of):
            labels = self.dice.pick({"tier": "3"}, {QUEUE_LABEL: sharing.queue_name(self.dice)})
            meta = pod.obj["metadata"] | {"labels": pod.labels | labels}
            self.send("MODIFIED", pod.obj | {"metadata": meta})

    def new_gang(self):
        """It may be running already, and may have no PodGroup."""
        dice, name = self.dice, self.dice.pick("g", "h", "k")
        for pod in list(self.cluster.pods.values()):
            if pod.gang == ("default", name) and dice.chance(0.95):
                self.send("DELETED", make("Pod", pod.name, pod.namespace))
        size, first = dice.pick(2, 2, 3, 3, 4), self.instance("")
        if dice.chance(0.6):  # small and urgent, so that it often gets somewhere
            first["spec"]["containers"] = self.small("1")
            first["spec"] |= dice.maybe(0.6, priority=9)
        group = sharing.pod_group(dice, name, max(1, size - dice.pick(0, 0, 1, 2)), self.wishes)
        is_annotated, is_running = dice.chance(0.15), dice.chance(0.2)
        self.send("DELETED" if is_annotated else "ADDED", group)
        for index in range(size):
            pod = self.new_gang_member(first)
            meta = pod["metadata"]
            meta |= {"name": f"{name}{index}", "namespace": "default"}
            if dice.chance(0.9):
                meta["labels"] = dict(first["metadata"]["labels"])
            if is_annotated:
                sharing.notes_of(pod).update(sharing.instead_of_group(group))
            else:
                meta["labels"][GROUP_LABEL] = name
            if is_running:
                pod["spec"] |= {"nodeName": self.some_node(), "priority": dice.pick(0, 0, 1)}
                pod["status"] = self.status()
            self.send("ADDED", pod)

    def new_gang_member(self, first):
        return copy.deepcopy(first) if self.dice.chance(0.75) else self.instance("")

    def replace_member(self):
        if pod := self.some_pod(lambda pod: pod.gang and pod.node):
            self.replace(pod)

    def edit_group(self):
        name, minimum = self.dice.pick("g", "h", "k"), self.dice.pick(1, 2, 2, 3)
        group = sharing.pod_group(self.dice, name, minimum, self.wishes)
        self.send(self.dice.pick("ADDED", "ADDED", "ADDED", "DELETED"), group)
