"""Writes a history of a pool with numbered devices or pool resources."""

import copy
import json
from dataclasses import dataclass

from tests.core.plain.devices import device_count, device_requests, free_on, pieces_of
from tests.core.plain.reading import HOST, dig
from tests.core.plain.records import GROUP_LABEL

from .dice import GPU, make
from .sharing import notes_of, pod_group
from .sharing_author import SharingAuthor

NIC, LICENCE, SEAT = "example.com/nic", "example.com/licence", "example.com/seat"
SHARES = ("200m", "300m", "400m", "400m", "500m", "500m", "600m", "600m", "700m")


@dataclass(frozen=True)
class Equipment:
    numbered: float = 0  # this and the next two are the shares of pods that ask for such a thing
    pooled: float = 0
    claims: float = 0
    packs: float = 0.3  # the probability that Fragmentation scores
    churn: float = 1  # this and the next are weights among the changes
    puzzles: float = 1  # pods that fit on some device only if others keep off it


class DeviceAuthor(SharingAuthor):
    def __init__(self, theme, dice):
        self.equipment = equipment = theme.equipment
        super().__init__(theme, dice)
        self.RECONFIGURES *= equipment.churn
        self.changes |= {
            self.annotate: 2 * equipment.numbered * equipment.churn,
            self.change_request: equipment.numbered * equipment.churn / 2,
            self.offer_share: 8 * equipment.numbered * equipment.puzzles,
            self.tight_gang: 2 * equipment.numbered * equipment.puzzles,
            self.crowd_out: 1.5 * equipment.numbered * equipment.puzzles,
            self.contend: equipment.numbered * equipment.puzzles,
            self.thin_out: 2 * equipment.numbered + 2 * equipment.pooled,
            self.put_pool_resource: 2 * equipment.pooled * equipment.churn,
            self.delete_pool_resource: equipment.pooled * equipment.churn / 2,
        }

    def config(self):
        config = super().config()
        for quota in config["preemption"].get("nonPreemptibleQuota", {}).values():
            quota |= self.dice.maybe(0.5, **{GPU: self.dice.pick("700m", "1500m"), LICENCE: "2"})
        if not self.equipment.numbered:
            return config
        is_off = self.dice.chance(0.1 * self.equipment.churn)
        names = [] if is_off else self.dice.pick([GPU], [NIC, GPU], [GPU, NIC, LICENCE])
        config["devices"] = {"numbered": names}
        if names and self.dice.chance(self.equipment.packs):
            for profile in config.setdefault("profiles", [{"plugins": {}}]):
                scores = profile["plugins"].setdefault("score", {}).setdefault("enabled", [])
                scores.append({"name": "Fragmentation", "weight": self.dice.pick(1, 10)})
        return config

    def set_the_scene(self):
        for name in (LICENCE, SEAT) if self.equipment.pooled else ():
            self.put_pool_resource(name)
        super().set_the_scene()

    def node(self, name):
        dice, node = self.dice, super().node(name)
        (amounts,) = node["status"].keys() & {"allocatable", "capacity"}
        cards = dice.pick("1", "2", "2", "3", "3", "4") if dice.chance(0.97) else "2500m"
        node["status"][amounts] |= dice.maybe(0.9, **{GPU: cards, NIC: dice.pick("1", "2")})
        node["status"][amounts] |= dice.maybe(0.2, **{LICENCE: "1"})
        return node

    def template(self):
        pod = super().template()
        for each in pod["spec"].get("containers", [])[:2]:
            each["resources"].setdefault("requests", {}).update(self.extras())
        return pod

    def small(self, cpu):
        return [{"name": "c0", "resources": {"requests": {"cpu": cpu} | self.extras()}}]

    def extras(self):
        dice, asked = self.dice, {}
        if dice.chance(self.equipment.numbered):
            asked[GPU] = dice.pick(*SHARES, "1", "1", "1", "2") if dice.chance(0.98) else "1500m"
            asked |= dice.maybe(0.12, **{NIC: dice.pick("600m", "400m", "1")})
        if dice.chance(self.equipment.pooled):
            asked[dice.pick(LICENCE, LICENCE, LICENCE, SEAT)] = dice.pick("1", "1", "1", "2")
            asked |= dice.maybe(0.1, **{SEAT: dice.pick("1", "500m")})
        return asked

    def new_pod(self, placed=0.15):
        super().new_pod(placed / 3)  # on an overfull node, sums decide everything

    def squat(self):
        """Mostly on some device that has room, which leaves what is free in pieces."""
        dice, world = self.dice, self.cluster.world()
        share = dice.pick(200, 300, 400, 500, 600, 1000)
        places = [
            (node.name, number)
            for node in world.nodes
            if GPU in world.numbered
            for number, left in enumerate(free_on(GPU, node, world))
            if left >= share
        ]
        if not dice.chance(self.equipment.numbered):
            super().squat()
        elif places:
            self.run_on(*dice.choice(places), share)

    def run_on(self, node, number, share):
        dice = self.dice
        pod = self.sharer(f"s{dice.randrange(99)}", f"{share}m", dice.pick(-5, 0, 0, 2, 30))
        notes_of(pod)["moorage/devices"] = json.dumps({GPU: [number]})
        pod["spec"]["nodeName"] = node
        self.send("ADDED", pod | {"status": self.status()})

    def crowd_out(self):
        """Each device of a node is part used, and a pod comes that needs most of one."""
        dice, world = self.dice, self.cluster.world()
        if not (world.nodes and GPU in world.numbered):
            return
        node = dice.choice(world.nodes)
        self.delete(world.pods_on(node))
        for number in range(device_count(GPU, node)):
            self.run_on(node.name, number, dice.pick(300, 400, 500, 600, 700))
        pod = self.sharer(f"w{dice.randrange(2)}", dice.pick("800m", "900m", "1"), dice.pick(0, 9))
        pod["spec"] |= {"nodeSelector": {HOST: node.name}} | dice.maybe(
            0.7, preemptionPolicy="Never"
        )
        self.send("ADDED", pod)

    def sharer(self, name, share, priority):
        pod = self.instance(name)
        pod["metadata"]["labels"].pop(GROUP_LABEL, None)
        pod["spec"].pop("schedulingGroup", None)
        pod["spec"].pop("initContainers", None)
        containers = [{"name": "c0", "resources": {"requests": {GPU: share}}}]
        return pod | {"spec": pod["spec"] | {"containers": containers, "priority": priority}}

    def offer_share(self):
        """A small one that never ends, where it may be in the way of a reservation or a hold."""
        dice = self.dice
        if not (holder := self.some_pod(lambda pod: pod.reserved or self.cluster.hold_of(pod))):
            return
        pod = self.sharer(f"b{dice.randrange(6)}", dice.pick("100m", "200m", "300m"), -5)
        if dice.chance(0.8):
            pod["spec"].pop("activeDeadlineSeconds", None)
            pod["metadata"].pop("annotations", None)
        if dice.chance(0.7):
            node = holder.reserved or self.cluster.hold_of(holder).nodes[holder]
            pod["spec"]["nodeSelector"] = {HOST: node}
        self.send("ADDED", pod)

    def tight_gang(self):
        """Its shares are cut to fit a node's devices, as they are or once some pods have gone."""
        dice, world, name = self.dice, self.cluster.world(), self.dice.pick("t", "v")
        if not (world.nodes and GPU in world.numbered):
            return
        node, shares = dice.choice(world.nodes), []
        going = dice.some(world.pods_on(node), 1, 9)
        self.delete(going if dice.chance(0.5) else [])
        for left in dice.some(free_on(GPU, node, world.without(going)), 2, 3):
            cut = dice.randint(left // 500, left // 200) * 100
            shares += filter(None, (cut, left - cut - dice.pick(0, 0, min(100, cut))))
        self.delete([pod for pod in self.cluster.pods.values() if pod.gang == ("default", name)])
        shares = dice.some(shares, 5, 6)
        self.send("ADDED", pod_group(dice, name, max(1, len(shares)), self.wishes))
        first = self.sharer("", "1", dice.pick(0, 9))
        first["spec"] |= dice.maybe(0.6, nodeSelector={HOST: node.name})
        for index, share in enumerate(shares):
            first["metadata"] |= {"name": f"{name}{index}", "namespace": "default"}
            first["metadata"]["labels"][GROUP_LABEL] = name
            first["spec"]["containers"][0]["resources"]["requests"][GPU] = f"{share}m"
            self.send("ADDED", first)

    def contend(self):
        """Several shares preempt at once, and then their victims go one at a time."""
        dice = self.dice
        if victim := self.some_pod(lambda pod: pod.marked):
            self.delete([victim])
            return
        for _ in range(6):
            self.squat()
        for index in range(dice.randint(2, 4)):
            self.send("ADDED", self.sharer(f"m{index}", dice.pick(*SHARES, "1"), dice.pick(5, 9)))

    def thin_out(self):
        self.delete([pod for pod in self.cluster.pods.values() if self.dice.chance(0.25)])

    def delete(self, pods):
        for pod in pods:
            self.send("DELETED", make("Pod", pod.name, pod.namespace))

    def new_gang_member(self, first):
        """Unlike shares are what can be arranged in more than one way."""
        pod = super().new_gang_member(first)
        if self.dice.chance(0.4):
            pod["spec"]["containers"] = self.small("250m")
        return pod

    def annotate(self):
        """A pod, known or not, is said to have devices; perhaps taken, absent or too many ones."""
        dice = self.dice
        if not (pod := self.some_pod(lambda pod: device_requests(pod) and not pod.finished)):
            return
        obj = copy.deepcopy(pod.obj)
        numbers = {
            name: dice.sample(range(max(3, size + 1)), size + dice.chance(0.25))
            for name, amount in device_requests(pod).items()
            if (size := len(pieces_of(amount))) and dice.chance(0.9)
        }
        notes_of(obj)["moorage/devices"] = json.dumps(numbers)
        obj["spec"]["nodeName"] = pod.node or self.some_node()
        if dice.chance(0.5):
            obj["metadata"] |= {"name": f"s{dice.randrange(99)}", "uid": f"u{next(self.uids)}"}
            obj["spec"]["nodeName"] = self.some_node()
        elif dice.chance(0.4):  # a bare report
            obj["spec"] = {"nodeName": obj["spec"]["nodeName"]}
        seq = dice.pick(1, dig(pod.bind or {}, "seq", default=1))
        self.send("MODIFIED", obj, **dice.maybe(0.3, seq=seq))

    def change_request(self):
        if pod := self.some_pod(lambda pod: pod.devices):
            amount = self.dice.pick("300m", "800m", "1", "2", "3")
            containers = [{"name": "c0", "resources": {"requests": {GPU: amount}}}]
            self.send("MODIFIED", pod.obj | {"spec": pod.written | {"containers": containers}})

    def pool_resource_name(self):
        return self.dice.pick(*[LICENCE] * 6, SEAT, SEAT, GPU)

    def put_pool_resource(self, name=None):
        spec = {"capacity": self.dice.pick(0, 2, 3, 3, 4, 4, 5, 6, 8)}
        self.send("ADDED", make("PoolResource", name or self.pool_resource_name(), spec=spec))

    def delete_pool_resource(self):
        self.send("DELETED", make("PoolResource", self.dice.pick(GPU, self.pool_resource_name())))

    def queue(self, name):
        dice, queue = self.dice, super().queue(name)
        for field in sorted(queue["spec"].keys() & {"guarantee", "limit"}):
            for resource, share, amounts in (
                (GPU, self.equipment.numbered, ("500m", "1", "1500m", "2", "3")),
                (LICENCE, self.equipment.pooled, ("1", "2", "3")),
            ):
                queue["spec"][field] |= dice.maybe(0.7 * share, **{resource: dice.choice(amounts)})
        return queue
