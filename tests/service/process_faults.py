"""Faults of one process: the leading copy, or a server that has no other to take over from it."""

import asyncio
import signal
from contextlib import asynccontextmanager

from tests.service.trial import Outage

STALL_S = (1, 6)  # on both sides of the lease


@asynccontextmanager
async def _replaced(trial, leader, number, status):
    outage = Outage()
    leader.signal(number)
    assert await leader.exited() == status, leader.output
    trial.copies.remove(leader)
    yield outage
    # Any sooner, and the new copy could take over in place of a standby that is stuck.
    await trial.add_copy()


def kill(trial, leader):
    return _replaced(trial, leader, signal.SIGKILL, -signal.SIGKILL)


def terminate(trial, leader):
    return _replaced(trial, leader, signal.SIGTERM, 0)


@asynccontextmanager
async def pause(trial, leader):
    leader.signal(signal.SIGSTOP)
    yield Outage()
    await asyncio.sleep(trial.rng.uniform(0, 0.2))
    leader.signal(signal.SIGCONT)


@asynccontextmanager
async def _restarted(server):
    server.crash()
    await asyncio.to_thread(server.start)
    yield Outage()


def restart_broker(trial, _):
    return _restarted(trial.kafka)


def restart_database(trial, _):
    return _restarted(trial.postgres)


@asynccontextmanager
async def stalled(trial, server):
    """Frozen for a while, and then thawed."""
    seconds = trial.rng.uniform(*STALL_S)
    server.freeze()
    await asyncio.sleep(seconds)
    server.thaw()
    yield Outage(note=f"for {seconds:.1f} s")


def stall_broker(trial, _):
    return stalled(trial, trial.kafka)


def stall_database(trial, _):
    return stalled(trial, trial.postgres)
