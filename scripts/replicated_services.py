"""Kafka and Postgres that outlive the loss of a server, on loopback. Standard library only."""

import contextlib
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from scripts.local_services import (
    START_TIMEOUT_S,
    Kafka,
    Postgres,
    Unavailable,
    free_port,
    new_cluster_id,
    require,
)
from scripts.proxy import Proxy

BROKERS = 3
REPLICATED = {
    "controller.listener.names": "CONTROLLER",
    "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,PROXIED:PLAINTEXT,CONTROLLER:PLAINTEXT",
    "default.replication.factor": BROKERS,
    "min.insync.replicas": 2,
    "offsets.topic.replication.factor": BROKERS,
    "transaction.state.log.replication.factor": BROKERS,
    "transaction.state.log.min.isr": 2,
    # A leader moves only when a test makes it.
    "auto.leader.rebalance.enable": "false",
    "broker.session.timeout.ms": 3000,
    # Brokers wait this long for each other. With the default, a transaction whose marker was
    # sent to a frozen broker stays open for 30 s, whatever its producer does.
    "request.timeout.ms": 3000,
    "replica.fetch.backoff.ms": 200,
}


def _hosts(ports: Iterable[int]) -> str:
    return ",".join(f"127.0.0.1:{port}" for port in ports)


class KafkaCluster:
    """Three brokers, whose node ids are their indexes in `brokers`, and a KRaft controller.

    The controller is a process of its own, so losing a broker takes the same time whichever it
    is. A client that starts from `proxied_hosts` reaches every broker through `proxies`. One that
    starts from `hosts` goes direct, as the brokers do among themselves.
    """

    name = Kafka.name

    def __init__(self) -> None:
        self.brokers = [Kafka() for _ in range(BROKERS)]
        self.controller = Kafka()
        self.proxies: list[Proxy] = []
        cluster_id = new_cluster_id()
        for node_id, node in enumerate([*self.brokers, self.controller]):
            node.cluster_id = cluster_id
            node.java_options[0] = "-Xmx320m"
            node.properties |= REPLICATED | {
                "node.id": node_id,
                "controller.quorum.voters": f"{BROKERS}@{self.controller.hosts}",
            }
        self.controller.properties |= {
            "process.roles": "controller",
            "listeners": f"CONTROLLER://{self.controller.hosts}",
            "advertised.listeners": f"CONTROLLER://{self.controller.hosts}",
        }
        for broker in self.brokers:
            port = free_port()
            self.proxies.append(proxy := Proxy(port))
            direct = f"PLAINTEXT://{broker.hosts}"
            broker.properties |= {
                "process.roles": "broker",
                "listeners": f"{direct},PROXIED://127.0.0.1:{port}",
                "advertised.listeners": f"{direct},PROXIED://127.0.0.1:{proxy.port}",
            }
        self.hosts = _hosts(broker.port for broker in self.brokers)
        self.proxied_hosts = _hosts(proxy.port for proxy in self.proxies)

    def __enter__(self):
        nodes = [self.controller, *self.brokers]
        with contextlib.ExitStack() as running:
            for node in nodes:
                running.push(node)
            for proxy in self.proxies:
                running.enter_context(proxy)
            # Four threads must not each try to install it.
            require("java", apt="default-jre-headless", brew="openjdk")
            with ThreadPoolExecutor(len(nodes)) as threads:
                list(threads.map(Kafka.start, nodes))
            self._running = running.pop_all()
        return self

    def __exit__(self, *_) -> None:
        self._running.close()


class PostgresPair:
    """A primary and its synchronous replica. `url` names both, in the order of `servers`."""

    name = Postgres.name

    def __init__(self) -> None:
        self.servers = [Postgres(), Postgres()]
        self.primary, self.replica = self.servers
        for server in self.servers:
            # A replica that was frozen must find the WAL that it missed.
            server.settings |= {"wal_keep_size": "64MB", "wal_retrieve_retry_interval": "200ms"}
        self.url = self.url_of(server.port for server in self.servers)

    @staticmethod
    def url_of(ports: Iterable[int]) -> str:
        """For a client that reaches the servers through proxies."""
        return f"postgresql://moorage@{_hosts(ports)}/postgres"

    def promote(self) -> None:
        """Crash or freeze the primary first. The new one commits alone until `rebuild_replica`."""
        if self.replica.sql("SELECT pg_promote()") != "t":
            raise Unavailable("the replica was not promoted")
        self.primary, self.replica = self.replica, self.primary

    def rebuild_replica(self) -> None:
        """Make the other server a synchronous replica. If frozen, it never wakes as a primary."""
        # The copy is taken before the setting is made, or once promoted it would wait for ever.
        self.replica.follow(self.primary)
        self.primary.sql("ALTER SYSTEM SET synchronous_standby_names = '*'")
        self.primary.sql("SELECT pg_reload_conf()")
        deadline = time.monotonic() + START_TIMEOUT_S
        in_step = "SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync'"
        while not self.primary.sql(in_step):
            if time.monotonic() > deadline:
                raise Unavailable("the replica did not become synchronous")
            time.sleep(0.05)

    def __enter__(self):
        with contextlib.ExitStack() as running:
            for server in self.servers:
                running.push(server)
            self.primary.start()
            self.rebuild_replica()
            self._running = running.pop_all()
        return self

    def __exit__(self, *_) -> None:
        self._running.close()
