"""Faults of a `ReplicatedTrial` in which open connections go silent, and new ones work."""

from contextlib import asynccontextmanager

from tests.service.process_faults import kill
from tests.service.trial import Outage

# Decisions may flow on until the lease runs out, or until an idle connection is next used.
WATCH_S = 5


@asynccontextmanager
async def _dropped(proxies, choose=list):
    connections = [connection for proxy in proxies for connection in proxy.connections]
    assert connections, "nothing goes through the proxies"
    chosen = choose(connections)
    for connection in chosen:
        connection.drop()
    yield Outage(watch_s=WATCH_S, note=f"{len(chosen)} of {len(connections)} connections")
    for proxy in proxies:
        proxy.restore()


@asynccontextmanager
async def _dropped_at_a_takeover(trial, leader, proxies):
    """A standby's connections matter only once it is needed, so the leader is killed too."""
    async with _dropped(proxies) as outage, kill(trial, leader):
        yield outage


def drop_leader_database(trial, leader):
    return _dropped(trial.db_proxies[leader])


def drop_one_database(trial, leader):
    return _dropped(trial.db_proxies[leader], lambda connections: trial.rng.sample(connections, 1))


def drop_standby_database(trial, leader):
    (standby,) = set(trial.copies) - {leader}
    return _dropped_at_a_takeover(trial, leader, trial.db_proxies[standby])


def drop_kafka(trial, _):
    """Those of both copies, since a broker advertises the same proxy to each."""
    return _dropped(trial.kafka.proxies)


def drop_one_kafka(trial, _):
    return _dropped(trial.kafka.proxies, lambda connections: trial.rng.sample(connections, 1))


def drop_kafka_and_kill(trial, leader):
    return _dropped_at_a_takeover(trial, leader, trial.kafka.proxies)
