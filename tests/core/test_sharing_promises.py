"""What sharing promises, on random pools. The test keeps its own books, from the decisions alone.

The histories show that the two schedulers agree. These would fail if both had misread a rule.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from tests.core.histories.dice import GPU, Dice, make
from tests.core.schedulers import RealScheduler, both_schedulers, play
from tests.core.test_histories import LENGTH, SEED

PARENTS = {"lab": "", "a": "lab", "b": "lab", "c": "", "d": ""}
START = 1_800_000_000


@dataclass
class Job:
    queue: str
    requests: dict
    priority: int = 0
    size: int = 1  # more than one makes it a gang
    spec: dict = field(default_factory=dict)


class Pool:
    """It plays the orchestrator, and checks each bind against the nodes and the limits."""

    def __init__(self, scheduler, dice):
        self.scheduler, self.dice = scheduler, dice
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
        spec = {"resources": {"requests": job.requests}, "priority": job.priority, **job.spec}
        self.events.append(make("Pod", name, meta={"labels": labels}, spec=spec))
        self.pods[f"default/{name}"] = gang, job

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
                self.check_room(self.pods[each["pod"]][1], each["node"])
        return decisions

    def check_room(self, job, node):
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


def for_pools(make_scheduler, count, config, run):
    """Run on `count` pools, or a fifth as many with the slow scheduler, and return the tally."""
    tally = Counter()
    for number in range(round(count * LENGTH / (1 if make_scheduler is RealScheduler else 5))):
        pool = Pool(make_scheduler(config), Dice(f"{SEED} {run.__name__} {number}"))
        try:
            run(pool)
        except AssertionError as error:
            error.add_note(f"in pool {number}")
            raise
        tally += pool.tally
    return tally


def victims_in(decisions):
    return [victim["pod"] for each in decisions for victim in each.get("victims", ())]


@both_schedulers
def test_preemption_stops_although_every_victim_is_submitted_again(make_scheduler):
    def contended(pool):
        pool.add_queues(limited=0.1)
        for _ in range(3):
            for _ in range(pool.dice.randint(2, 4)):
                pool.submit(pool.job(["a", "a", "b", "b", "c", "c", "d", ""], [0, 0, 1, 2]))
            come_to_rest(pool)

    def come_to_rest(pool):
        # Twice over, with a pause that is long enough for remembered demand to be forgotten.
        quiet = 0
        for _ in range(40):
            victims = victims_in(pool.schedule())
            quiet = 0 if victims else quiet + 1
            if quiet == 2:
                return
            for key in victims:
                pool.add_pod(*pool.delete(key))
            pool.now += pool.dice.pick(0, 1, 600) if victims else 600
        raise AssertionError("it evicts for ever")

    assert for_pools(make_scheduler, 150, None, contended)["preempt"] > 20


@both_schedulers
def test_no_bind_passes_a_limit_while_victims_are_slow_to_go(make_scheduler):
    def limited(pool):
        pool.add_queues(limited=0.5)
        dice, marked = pool.dice, []
        for _ in range(15):
            pool.submit(pool.job("aabbc", [0, 1, 2, 3]))
            marked += victims_in(pool.schedule())
            for key in list(pool.bound):
                if dice.chance(0.4 if key in marked else 0.1):
                    pool.delete(key)
            pool.now += 60

    tally = for_pools(make_scheduler, 50, {"holds": {"after": "1m"}}, limited)
    assert all(tally[each] for each in ("preempt", "hold", "bind up to a limit"))


@both_schedulers
def test_a_holder_starts_by_its_time_if_pods_keep_to_theirs(make_scheduler):
    """All are in one leaf and of one priority, so that nothing outranks a holder."""

    def punctual(pool):
        dice, due = pool.dice, {}
        pool.add_queues(limited=0.2)
        queue = dice.pick("", "a")
        for minute in range(30):
            for key, (_, since) in list(pool.bound.items()):
                if since + pool.pods[key][1].spec["activeDeadlineSeconds"] <= pool.now:
                    pool.delete(key)
            if minute < 20 and dice.chance(0.7):
                spec = {"activeDeadlineSeconds": 60 * dice.pick(1, 2, 3, 5, 8)}
                job = replace(pool.job([queue], [0]), spec=spec)
                pool.submit(replace(job, requests={"cpu": 1}, size=1) if dice.chance(0.5) else job)
            for each in pool.schedule():
                if each["type"] == "hold":
                    due.setdefault(each["pod"], datetime.fromisoformat(each["until"]).timestamp())
                elif each["type"] == "bind":
                    pool.tally["holder starts"] += bool(due.pop(each["pod"], None))
                    pool.tally["bind past a holder"] += bool(due)
            assert [key for key, until in due.items() if until <= pool.now] == [], "holder is late"
            pool.now += 60

    tally = for_pools(make_scheduler, 50, {"holds": {"after": "1m"}}, punctual)
    assert min(tally["holder starts"], tally["bind past a holder"]) > 10
