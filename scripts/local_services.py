"""A real Apache Kafka and a real Postgres on loopback, for tests and benchmarks.

Only the standard library is used, so this runs before anything is installed.
"""

import base64
import collections
import contextlib
import fcntl
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

KAFKA_VERSION = "4.2.0"
LOG4J_VERSION = "2.25.3"
JARS = [
    ("org.apache.kafka", "kafka_2.13", KAFKA_VERSION),
    ("org.apache.logging.log4j", "log4j-core", LOG4J_VERSION),
    ("org.apache.logging.log4j", "log4j-slf4j-impl", LOG4J_VERSION),
]
START_TIMEOUT_S = 180


class Unavailable(Exception):
    """A service cannot be had on this machine."""


# A port looks free until its server has started, and a cluster asks for a dozen before that.
_recent_ports: collections.deque[int] = collections.deque(maxlen=100)


def free_port() -> int:
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        if port not in _recent_ports:
            _recent_ports.append(port)
            return port


def _run(command: list, **options) -> str:
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    if done.returncode:
        raise Unavailable(f"{Path(command[0]).name} failed:\n{done.stdout[-2000:]}")
    return done.stdout


def _children(parent: int) -> list[int]:
    if not Path("/proc/self/stat").exists():
        found = subprocess.run(["pgrep", "-P", str(parent)], stdout=subprocess.PIPE)
        return [int(pid) for pid in found.stdout.split()]
    children = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):  # it has ended meanwhile
            if int((process / "stat").read_bytes().rpartition(b")")[2].split()[1]) == parent:
                children.append(int(process.name))
    return children


def _signal_each(pids: list[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def _find(program: str) -> str | None:
    # Debian keeps Postgres' programs off the PATH.
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{program}"))
    return shutil.which(program) or (str(debian[-1]) if debian else None)


def require(program: str, apt: str, brew: str) -> str:
    """The program's path, after installing it if it is missing and we can."""
    if not _find(program):
        if shutil.which("apt-get") and (os.geteuid() == 0 or shutil.which("sudo")):
            sudo = [] if os.geteuid() == 0 else ["sudo", "-n"]
            apt_get = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get"]
            _run([*apt_get, "update"])
            _run([*apt_get, "install", "-y", "--no-install-recommends", apt])
        elif shutil.which("brew"):
            _run(["brew", "install", brew])
    if not (path := _find(program)):
        raise Unavailable(f"{program} is missing and could not be installed; install {apt}")
    return path


def _kafka_jars() -> Path:
    """The official jars, resolved once into the user's cache folder."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "moorage"
    jars = cache / f"kafka-{KAFKA_VERSION}"
    cache.mkdir(parents=True, exist_ok=True)
    with open(cache / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if jars.is_dir():
            return jars
        maven = require("mvn", apt="maven", brew="maven")
        dependencies = "".join(
            f"<dependency><groupId>{group}</groupId><artifactId>{name}</artifactId>"
            f"<version>{version}</version></dependency>"
            for group, name, version in JARS
        )
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            Path(scratch, "pom.xml").write_text(
                "<project><modelVersion>4.0.0</modelVersion><groupId>moorage</groupId>"
                "<artifactId>kafka</artifactId><version>1</version>"
                f"<dependencies>{dependencies}</dependencies></project>"
            )
            copy = ["dependency:copy-dependencies", "-DincludeScope=runtime"]
            _run([maven, "-B", "-q", *copy, "-DoutputDirectory=jars"], cwd=scratch)
            Path(scratch, "jars").rename(jars)
    return jars


def new_cluster_id() -> str:
    # An id that began with "-" would be read as an option.
    return base64.urlsafe_b64encode(b"M" + uuid.uuid4().bytes[1:]).decode().rstrip("=")


class Service:
    """A server process with a folder of its own. `with` starts it, and removes both after."""

    name: str
    ready_line: str

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix=f"moorage-{self.name}-"))
        self.port = free_port()
        self._process: subprocess.Popen | None = None
        self._frozen: list[int] = []

    def _spawn(self) -> None:
        raise NotImplementedError

    def crash(self) -> None:
        """Stop with no chance to tidy up. `start` recovers the same data on the same port."""
        raise NotImplementedError

    def freeze(self) -> None:
        """Go silent: the kernel still accepts connections, and nothing answers or closes them."""
        # The parent stops first, so that it starts no child that we would miss.
        self._process.send_signal(signal.SIGSTOP)
        self._frozen = [*_children(self._process.pid), self._process.pid]
        _signal_each(self._frozen, signal.SIGSTOP)

    def thaw(self) -> None:
        _signal_each(self._frozen, signal.SIGCONT)
        self._frozen = []

    def _popen(self, command: list, **options) -> None:
        with open(self.folder / "output", "w") as output:
            # In its own session, Ctrl-C reaches the tests first and they end before their servers.
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=self.folder,
                start_new_session=True,
                **options,
            )

    def _signal(self, number: int) -> None:
        if self._process:
            # Signalled before they are thawed, frozen processes do no more work.
            _signal_each(self._frozen, number)
            self._process.send_signal(number)
            self.thaw()
            self._process.wait()

    def start(self) -> None:
        self._spawn()
        deadline = time.monotonic() + START_TIMEOUT_S
        while self.ready_line not in (output := (self.folder / "output").read_text()):
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise Unavailable(f"{self.name} did not start:\n{output[-2000:]}")
            time.sleep(0.05)

    def __enter__(self):
        with contextlib.ExitStack() as on_failure:
            on_failure.push(self)
            self.start()
            on_failure.pop_all()
        return self

    def __exit__(self, *_) -> None:
        self.crash()
        shutil.rmtree(self.folder, ignore_errors=True)


class Kafka(Service):
    """One KRaft node. `properties` override or add to its configuration before `start`."""

    name = "kafka"
    ready_line = "Kafka Server started"

    def __init__(self) -> None:
        super().__init__()
        self.hosts = f"127.0.0.1:{self.port}"
        controller = f"127.0.0.1:{free_port()}"
        self.cluster_id = new_cluster_id()
        self.format_options: list[str] = []
        # The quick compiler alone starts sooner, and leaves the cores to what is under test.
        self.java_options = ["-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        self.properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "listeners": f"PLAINTEXT://{self.hosts},CONTROLLER://{controller}",
            "advertised.listeners": f"PLAINTEXT://{self.hosts}",
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "PLAINTEXT",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
            "log.dirs": self.folder / "data",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
            "share.coordinator.state.topic.replication.factor": 1,
            "share.coordinator.state.topic.min.isr": 1,
            "group.initial.rebalance.delay.ms": 0,
            "log.cleaner.dedupe.buffer.size": 2097152,
            "broker.heartbeat.interval.ms": 500,
            "broker.session.timeout.ms": 4000,
            "num.network.threads": 2,
            "num.io.threads": 4,
        }

    def _spawn(self) -> None:
        java = require("java", apt="default-jre-headless", brew="openjdk")
        java = [java, *self.java_options, "-cp", f"{_kafka_jars()}/*"]
        file = self.folder / "server.properties"
        if not file.exists():
            file.write_text("".join(f"{key}={value}\n" for key, value in self.properties.items()))
            tool = ["kafka.tools.StorageTool", "format", "-t", self.cluster_id, "-c", file]
            _run([*java, *tool, *self.format_options])
        self._popen([*java, "-Dlog4j2.level=INFO", "kafka.Kafka", file])

    def crash(self) -> None:
        self._signal(signal.SIGKILL)


class Postgres(Service):
    """One server with default durability. `settings` apply from the next `start`."""

    name = "postgres"
    ready_line = "ready to accept"  # "connections", or on a replica "read-only connections"

    def __init__(self) -> None:
        super().__init__()
        self.url = f"postgresql://moorage@127.0.0.1:{self.port}/postgres"
        self.data = self.folder / "data"
        self.settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
            "lc_messages": "C",
        }
        self._owner = {}
        if os.geteuid() == 0:  # Postgres refuses to run as root
            nobody = pwd.getpwnam("nobody")
            self._owner = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        self.own(self.folder)

    def own(self, path: Path) -> None:
        """Give a file to the user that the server runs as."""
        if self._owner:
            os.chown(path, self._owner["user"], self._owner["group"])

    @staticmethod
    def _program(name: str) -> Path:
        initdb = Path(require("initdb", apt="postgresql", brew="postgresql")).resolve()
        return initdb.with_name(name)

    def _run_tool(self, name: str, *arguments) -> str:
        return _run([self._program(name), *arguments], cwd=self.folder, **self._owner)

    def sql(self, statement: str) -> str:
        """What psql prints for it, with no headings."""
        return self._run_tool("psql", "-XqAt", "-d", self.url, "-c", statement).strip()

    def follow(self, primary: "Postgres") -> None:
        """Give up this server's data, and start as a streaming replica of `primary`."""
        self.crash()
        shutil.rmtree(self.data, ignore_errors=True)
        options = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest"]
        self._run_tool("pg_basebackup", "-d", primary.url, "-D", self.data, *options)
        self.start()

    def _spawn(self) -> None:
        if not self.data.exists():
            options = ["-U", "moorage", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
            self._run_tool("initdb", "-D", self.data, *options)
        settings = [f"--{key}={value}" for key, value in self.settings.items()]
        self._popen([self._program("postgres"), "-D", self.data, *settings], **self._owner)

    def crash(self) -> None:
        self._signal(signal.SIGQUIT)  # "immediate" shutdown: the next start replays the WAL
