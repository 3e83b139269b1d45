"""Random pools that play the orchestrator, and keep their own books from the decisions alone."""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from fractions import Fraction

from tests.core.histories.dice import GPU, make
from tests.core.schedulers import play

LICENCE = "example.com/licence"
PARENTS = {"lab": "", "a": "lab", "b": "lab", "c": "", "d": ""}
START = 1_800_000_000


@dataclass
class Job:
    queue: str
    requests: dict
    priority: int = 0
    size: int = 1  # more than one makes it a gang
    spec: dict = field(default_factory=dict)
    has_claim: bool = False


class Pool:
    """It checks each bind against the nodes and the limits."""

    def __init__(self, make_scheduler, config, dice):
        self.scheduler, self.dice = make_scheduler(config), dice
        self.now, self.events, self.submitted = START, [], 0
        self.pods, self.bound = {}, {}  # key: (gang, job); key: (node, time)
        self.nodes, self.limits, self.tally = {}, {}, Counter()
        for index in range(dice.randint(1, 3)):
            amounts = self.nodes[f"n{index}"] = {"cpu": dice.randint(2, 6), GPU: dice.randint(1, 6)}
            self.events.append(make("Node", f"n{index}", status={"allocatable": amounts}))

    def add_queues(self, limited):
        dice = self.dice
        for name, parent in PARENTS.items():
            bounds = {
                "cpu": dice.randint(2, 7),
                GPU: dice.randint(1, 5),
                "pods": dice.randint(2, 4),
            }
            self.limits[name] = dice.maybe(limited, **bounds)
            spec = {"parent": parent, "weight": dice.pick(1, 1, 2, 3), "limit": self.limits[name]}
            spec["guarantee"] = dice.maybe(0.25, cpu=dice.randint(1, 4), **{GPU: 2})
            self.events.append(make("Queue", name, spec=spec))

    def job(self, queues, priorities):
        dice = self.dice
        requests = {"cpu": dice.pick(1, 1, 2, 3, 4)} | dice.maybe(0.4, **{GPU: dice.randint(1, 3)})
        return Job(dice.choice(queues), requests, dice.choice(priorities), dice.pick(1, 1, 1, 2, 3))

    def small(self, job):
        return replace(job, requests={"cpu": 1}, size=1)

    def submit(self, job):
        gang = f"g{self.submitted}" if job.size > 1 else ""
        if gang:
            spec = {"minMember": job.size, "disruptionMode": {"all": {}}}
            self.events.append(make("PodGroup", gang, spec=spec))
        for _ in range(job.size):
            self.add_pod(gang, job)

    def add_pod(self, gang, job):
        name, self.submitted = f"p{self.submitted}", self.submitted + 1
        labels = {"moorage/queue": job.queue, "scheduling.x-k8s.io/pod-group": gang}
        spec = self.spec_of(name, job)
        self.events.append(make("Pod", name, meta={"labels": labels}, spec=spec))
        self.pods[f"default/{name}"] = gang, job

    def spec_of(self, name, job):
        requests = {resource: f"{amount * 1000}m" for resource, amount in job.requests.items()}
        return {"resources": {"requests": requests}, "priority": job.priority, **job.spec}

    def delete(self, key):
        self.events.append({"type": "DELETED", "object": make("Pod", key.removeprefix("default/"))})
        del self.bound[key]
        return self.pods.pop(key)

    def schedule(self):
        time = datetime.fromtimestamp(self.now, UTC).isoformat()
        decisions = play(self.scheduler, {"type": "BOOKMARK", "time": time}, *self.events)
        self.events = []
        for each in decisions:
            self.tally[each["type"]] += 1
            if each["type"] == "bind":
                self.bound[each["pod"]] = each["node"], self.now
                self.check(each)
        return decisions

    def check(self, bind):
        job, node = self.pods[bind["pod"]][1], bind["node"]
        jobs = [(self.pods[key][1], where) for key, (where, _) in self.bound.items()]
        bounds = [([each for each, where in jobs if where == node], self.nodes[node])]
        for name in filter(None, (job.queue, PARENTS.get(job.queue))):
            below = [each for each, _ in jobs if name in (each.queue, PARENTS.get(each.queue))]
            bounds.append((below, self.limits[name]))
        for index, (sharers, amounts) in enumerate(bounds):
            for resource, most in amounts.items():
                taken = sum((each.requests | {"pods": 1}).get(resource, 0) for each in sharers)
                assert taken <= most, f"{resource} is overdrawn on {node} or above {job.queue}"
                self.tally["bind up to a limit"] += index and taken == most


class DevicePool(Pool):
    """Its GPUs are numbered and shared, it has a few licences, and some pods have a claim."""

    def __init__(self, make_scheduler, config, dice):
        scores = {"enabled": [{"name": "Fragmentation"}] * dice.chance(0.5)}
        config = config | {
            "devices": {"numbered": [GPU]},
            "profiles": [{"plugins": {"score": scores}}],
        }
        super().__init__(make_scheduler, config, dice)
        self.licences, self.binds = dice.randint(2, 5), {}
        self.events.append(make("PoolResource", LICENCE, spec={"capacity": self.licences}))
        self.events.append(make("DeviceClass", "card"))
        for node in self.nodes:
            spec = {"driver": "cards.example.com", "pool": {"name": node}, "nodeName": node}
            devices = [{"name": f"card{number}"} for number in range(dice.randint(1, 3))]
            self.events.append(make("ResourceSlice", node, spec=spec | {"devices": devices}))

    def job(self, queues, priorities):
        dice, job = self.dice, super().job(queues, priorities)
        gpus = dice.pick(*(Fraction(tenths, 10) for tenths in range(2, 8)), 1, 1, 2)
        requests = {"cpu": dice.pick(0, 0, 1, 2)} | dice.maybe(0.9, **{GPU: gpus})
        requests |= dice.maybe(0.3, **{LICENCE: dice.pick(1, 1, 2)})
        return replace(job, requests=requests, has_claim=dice.chance(0.25))

    def small(self, job):
        return replace(job, requests={GPU: Fraction(self.dice.randint(1, 4), 10)}, size=1)

    def spec_of(self, name, job):
        if not job.has_claim:
            return super().spec_of(name, job)
        requests = [{"name": "card", "exactly": {"deviceClassName": "card"}}]
        self.events.append(make("ResourceClaim", name, spec={"devices": {"requests": requests}}))
        claims = [{"name": "card", "resourceClaimName": name}]
        return super().spec_of(name, job) | {"resourceClaims": claims}

    def check(self, bind):
        super().check(bind)
        self.binds[bind["pod"]] = bind
        loads, cards = Counter(), []
        for key, (node, _) in self.bound.items():
            job, its = self.pods[key][1], self.binds[key]
            asked, numbers = job.requests.get(GPU, 0), its.get("devices") or {}
            assert len(set(numbers.get(GPU, ()))) == -(-asked // 1), "it has too many or too few"
            for number in numbers.get(GPU, ()):
                assert number < self.nodes[node][GPU], f"{node} has no such device"
                loads[node, number] += min(asked, 1)
            own = [each for claim in its.get("claims") or () for each in claim["devices"]]
            assert [each["pool"] for each in own] == [node] * job.has_claim
            cards += [(node, each["device"]) for each in own]
        assert max(loads.values(), default=0) <= 1, "a device is overfilled"
        assert len(cards) == len(set(cards)), "a claim's device is given twice"
        taken = sum(self.pods[key][1].requests.get(LICENCE, 0) for key in self.bound)
        assert taken <= self.licences, "the licences are overdrawn"
