"""Seeded faults under load, with an audit after each. For a long run:

python -m tests.service.faults [--replicated] [--only FAULT,...] COUNT [SEED]

It prints how soon decisions resumed after each fault, and exits with 1 if that was ever too late.
"""

import argparse
import asyncio
import collections
import random
import statistics
import sys
import time

from scripts.local_services import Kafka, Postgres
from scripts.replicated_services import KafkaCluster, PostgresPair
from tests.service import connection_faults, failover_faults, process_faults
from tests.service.trial import ReplicatedTrial, Trial

RESUME_WITHIN_S = 10

# The numbers are weights.
FAULTS = {
    process_faults.kill: 8,
    process_faults.pause: 4,
    process_faults.terminate: 2,
    process_faults.restart_database: 4,
    process_faults.restart_broker: 2,
    process_faults.stall_database: 1,
    process_faults.stall_broker: 1,
}
REPLICATED_FAULTS = {
    process_faults.kill: 2,
    process_faults.pause: 2,
    process_faults.terminate: 1,
    failover_faults.kill_events_leader: 1,
    failover_faults.kill_decisions_leader: 1,
    failover_faults.kill_coordinator: 1,
    failover_faults.kill_any_broker: 1,
    failover_faults.freeze_events_leader: 2,
    failover_faults.freeze_decisions_leader: 2,
    failover_faults.freeze_coordinator: 2,
    failover_faults.freeze_any_broker: 1,
    failover_faults.kill_primary: 2,
    failover_faults.freeze_primary: 3,
    failover_faults.stall_primary: 1,
    failover_faults.stall_replica: 1,
    connection_faults.drop_leader_database: 2,
    connection_faults.drop_one_database: 1,
    connection_faults.drop_standby_database: 2,
    connection_faults.drop_kafka: 2,
    connection_faults.drop_one_kafka: 2,
    connection_faults.drop_kafka_and_kill: 1,
}


def deal(weights, count, seed):
    """From shuffled decks, so that a run as long as one deck misses no kind."""
    rng, faults = random.Random(seed), []
    deck = list(collections.Counter(weights).elements())
    while len(faults) < count:
        faults += rng.sample(deck, len(deck))
    return faults[:count]


class Report:
    def __init__(self):
        self._started = time.monotonic()
        self._outcomes = []

    def add(self, outcome, audit):
        self._outcomes.append(outcome)
        note = f" ({outcome.note})" if outcome.note else ""
        print(
            f"{len(self._outcomes)}: {outcome.fault}{note}: resumed in {outcome.resumed_s:.1f} s, "
            f"{outcome.sending_s:.1f} s of it to send the input; {len(audit.logged)} inputs, "
            f"{len(audit.decisions)} decisions, {time.monotonic() - self._started:.0f} s so far",
            *(outcome.messages if outcome.resumed_s > RESUME_WITHIN_S else ()),
            sep="\n    ",
            flush=True,
        )

    @property
    def late(self):
        return sum(outcome.resumed_s > RESUME_WITHIN_S for outcome in self._outcomes)

    def summarize(self):
        by_kind = collections.defaultdict(list)
        for outcome in self._outcomes:
            by_kind[outcome.fault].append(outcome.resumed_s)
        print(f"\n{'fault':24} count  median, s  slowest, s")
        for kind, seconds in sorted(by_kind.items()):
            median = statistics.median(seconds)
            print(f"{kind:24} {len(seconds):5} {median:10.1f} {max(seconds):11.1f}")
        print(f"{len(self._outcomes)} survived; {self.late} took over {RESUME_WITHIN_S} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[-1])
    parser.add_argument("--replicated", action="store_true", help="three brokers, two databases")
    parser.add_argument("--only", metavar="FAULT,...", help="use no other kinds of fault")
    parser.add_argument("count", type=int)
    parser.add_argument("seed", type=int, nargs="?", default=1)
    options = parser.parse_args()

    trial, kafka, postgres, weights = Trial, Kafka, Postgres, FAULTS
    if options.replicated:
        trial, kafka, postgres = ReplicatedTrial, KafkaCluster, PostgresPair
        weights = REPLICATED_FAULTS
    if options.only:
        known = {fault.__name__: fault for fault in weights}
        try:
            weights = {known[name]: 1 for name in options.only.split(",")}
        except KeyError as unknown:
            parser.error(f"no fault is called {unknown}; choose from {', '.join(known)}")

    faults, report = deal(weights, options.count, options.seed), Report()
    with kafka() as brokers, postgres() as database:
        try:
            asyncio.run(trial(brokers, database, options.seed).run(faults, report.add))
        finally:
            report.summarize()
    return 1 if report.late else 0


if __name__ == "__main__":
    sys.exit(main())
