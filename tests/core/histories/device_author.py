"""Writes a history of a pool with numbered devices or pool resources."""

import copy
import json
from dataclasses import dataclass

from tests.core.plain.devices import device_requests, pieces_of

from .dice import GPU, make
from .sharing import notes_of
from .sharing_author import SharingAuthor

NIC, LICENCE, SEAT = "example.com/nic", "example.com/licence", "example.com/seat"
SHARES = ("200m", "300m", "400m", "400m", "500m", "500m", "600m", "600m", "700m")


@dataclass(frozen=True)
class Equipment:
    numbered: float = 0  # this and the next are the shares of pods that ask for such a thing
    pooled: float = 0
    churn: float = 1  # the weight of changes to them


class DeviceAuthor(SharingAuthor):
    def __init__(self, theme, dice):
        self.equipment = equipment = theme.equipment
        super().__init__(theme, dice)
        self.RECONFIGURES *= equipment.churn
        self.changes |= {
            self.annotate: 2 * equipment.numbered * equipment.churn,
            self.put_pool_resource: 2 * equipment.pooled * equipment.churn,
            self.delete_pool_resource: equipment.pooled * equipment.churn / 2,
        }

    def config(self):
        if not self.equipment.numbered:
            return super().config()
        is_off = self.dice.chance(0.1 * self.equipment.churn)
        names = [] if is_off else self.dice.pick([GPU], [NIC, GPU], [GPU, NIC, LICENCE])
        return super().config() | {"devices": {"numbered": names}}

    def set_the_scene(self):
        for name in (LICENCE, SEAT) if self.equipment.pooled else ():
            self.put_pool_resource(name)
        super().set_the_scene()

    def node(self, name):
        dice, node = self.dice, super().node(name)
        (amounts,) = node["status"].keys() & {"allocatable", "capacity"}
        cards = dice.pick("1", "2", "2", "2", "3", "4") if dice.chance(0.97) else "2500m"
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
            name: dice.sample(range(max(3, size + 1)), size + dice.chance(0.1))
            for name, amount in device_requests(pod).items()
            if (size := len(pieces_of(amount))) and dice.chance(0.9)
        }
        notes_of(obj)["moorage/devices"] = json.dumps(numbers)
        obj["spec"]["nodeName"] = pod.node or self.some_node()
        if dice.chance(0.5):
            obj["metadata"] |= {"name": f"s{dice.randrange(99)}", "uid": f"u{next(self.uids)}"}
            obj["spec"]["nodeName"] = self.some_node()
        self.send("MODIFIED", obj)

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
