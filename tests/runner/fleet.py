"""Imagined nodes, an unreliable way to the embedded scheduler, and a clock that never waits."""

import asyncio
import functools
import inspect
import json
import selectors
from collections import Counter, deque
from dataclasses import dataclass, field

import moorage
from moorage.client import KafkaUnavailable, Refused, Runner
from moorage.core.views import pod_keys

FOR_EVER = 10**6
TIMEOUT_S = 10


def in_virtual_time(test):
    """Whenever every task sleeps, the clock jumps to the first that will wake."""

    class Selector(selectors.DefaultSelector):
        now = 0.0

        def select(self, timeout=None):
            self.now += timeout
            assert self.now < 5000, "the test does not end"
            return super().select(0)

    def make_loop():
        selector = Selector()
        loop = asyncio.SelectorEventLoop(selector)
        loop.time = lambda: selector.now
        loop.jump = lambda seconds: setattr(selector, "now", selector.now + seconds)
        return loop

    @functools.wraps(test)
    def run(**arguments):
        with asyncio.Runner(loop_factory=make_loop) as runner:
            runner.run(test(**arguments))

    del run.__wrapped__  # or pytest-asyncio would take it for its own
    run.__signature__ = inspect.signature(test)
    return run


class Link:
    """A `moorage.Scheduler` behind a Kafka that can be down, in a service that can be frozen."""

    def __init__(self):
        self.scheduler = moorage.Scheduler()
        self.kafka_is_down = self.moorage_is_frozen = False
        self.events, self.decisions, self.rejections = [], [], []
        self._unread, self._undelivered = deque(), []

    def apply(self, event):
        self._check()
        if isinstance(event, dict) and event["type"] == "BOOKMARK":
            self._unread.append(event)
            return
        self.events.append(event if isinstance(event, dict) else json.loads(event))
        self._unread.append(event)

    def schedule(self):
        while self._unread and not self.moorage_is_frozen:
            try:
                self.scheduler.apply(self._unread.popleft())
            except moorage.InvalidEvent as error:
                rejection = moorage.Rejected(0, 0, "", "", error.kind, error.name, error.message)
                self.rejections.append(rejection)
                self._undelivered.append(rejection)
        made, self._undelivered = self._undelivered + self.scheduler.schedule(), []
        self.decisions += made
        self._check()  # those that were made are lost to the runner
        return made

    def pods(self):
        self.schedule()
        return list(pod_keys(self.scheduler._engine))

    def count(self, kind):
        return sum(isinstance(each, kind) for each in self.decisions)

    def _check(self):
        if self.kafka_is_down:
            raise KafkaUnavailable("Kafka is down")


@dataclass
class Work:
    attempt: object
    cpu: int
    outcome: asyncio.Future
    waiting: asyncio.Task | None = None


@dataclass
class Machine:
    cpu: int
    is_broken: bool = False
    is_cut_off: bool = False  # calls to stop or list its work fail
    awake: asyncio.Event = field(default_factory=asyncio.Event)
    work: dict = field(default_factory=dict)

    def running(self):
        return [each for each in self.work.values() if not each.outcome.done()]


class Fleet:
    """A payload is the seconds that a job takes, "no start", or an exception to raise after 1 s."""

    def __init__(self, **cpus):
        self.machines = {name: Machine(cpu) for name, cpu in cpus.items()}
        for machine in self.machines.values():
            machine.awake.set()
        self.link = Link()
        self.tries, self.starts, self.stops = Counter(), Counter(), Counter()
        self.overfull, self.unstoppable = [], set()
        self.delay = lambda: 0.01

    def runner(self, **options):
        work = {"start": self.start, "stop": self.stop, "existing": self.existing}
        return Runner(self.link, **work | {"node_timeout": TIMEOUT_S} | options)

    def join(self, runner):
        """Add the nodes, and send their heartbeats."""

        async def beat():
            while True:
                for name, machine in self.machines.items():
                    if machine.awake.is_set():
                        runner.heartbeat(name)
                await asyncio.sleep(1)

        for name, machine in self.machines.items():
            runner.add_node(name, cpu=machine.cpu)
        self.beating = asyncio.create_task(beat())

    def running(self, node=None):
        machines = [self.machines[node]] if node else self.machines.values()
        return sorted(each.attempt.job for machine in machines for each in machine.running())

    def cut_off(self, node, seconds):
        """Every wait for the node's work fails, and the work goes on."""
        machine = self.machines[node]
        machine.is_cut_off = True
        for each in machine.running():
            each.waiting.cancel()
        asyncio.get_running_loop().call_later(seconds, setattr, machine, "is_cut_off", False)

    async def start(self, attempt):
        machine, payload = await self._reach(attempt.node), attempt.payload
        self.tries[attempt.job] += 1
        if machine.is_broken:
            raise Refused("disk full")
        if payload == "no start":
            raise FileNotFoundError("secret-command")
        cpu = json.loads(attempt.manifest)["spec"]["resources"]["requests"]["cpu"]
        loop = asyncio.get_running_loop()
        machine.work[attempt.uid] = work = Work(attempt, cpu, loop.create_future())
        if isinstance(payload, Exception):
            loop.call_later(1, lambda: work.outcome.done() or work.outcome.set_result(payload))
        else:
            result = f"{attempt.job} done"
            loop.call_later(payload, lambda: work.outcome.done() or work.outcome.set_result(result))
        self.starts[attempt.job] += 1
        if sum(each.cpu for each in machine.running()) > machine.cpu:
            self.overfull.append(attempt)
        return self._wait(attempt.node, work)

    async def stop(self, attempt):
        machine = await self._reach(attempt.node)
        if machine.is_cut_off:
            raise ConnectionError
        if attempt.job in self.unstoppable:
            raise Refused("it is busy")
        if (work := machine.work.pop(attempt.uid, None)) and not work.outcome.done():
            work.outcome.set_result("killed")
            self.stops[attempt.job] += 1

    async def existing(self, node):
        machine = await self._reach(node)
        if machine.is_cut_off:
            raise ConnectionError
        return {each.attempt.manifest: self._wait(node, each) for each in machine.work.values()}

    def _wait(self, node, work):
        async def wait():
            result = await asyncio.shield(work.outcome)
            await self._reach(node)
            if isinstance(result, Exception):
                raise result
            return result

        work.waiting = asyncio.create_task(wait())
        return work.waiting

    async def _reach(self, node):
        await asyncio.sleep(self.delay())
        await self.machines[node].awake.wait()
        return self.machines[node]


async def kill(runner, fleet):
    """As kill -9 does: the runner sends nothing more, and stops nothing."""
    fleet.beating.cancel()
    await runner._tasks.cancel()
