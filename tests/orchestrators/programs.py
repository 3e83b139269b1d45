"""`moorage serve` and an adapter, as the processes that a user runs."""

import asyncio
import json
import os
import re
import subprocess
import sys

from tests.client.topics import sent
from tests.orchestrators.uids import reused_uids
from tests.orchestrators.waiting import until


class Program:
    def __init__(self, folder, *arguments):
        self._folder, self._arguments = folder, arguments
        self._log = folder / f"{arguments[0]}.log"
        self._log.touch()
        self.process = None
        self.environment = {}

    def start(self):
        # Nothing is inherited, so no address or credential but the test's own can be used.
        environment = {"PATH": os.environ["PATH"], "HOME": str(self._folder)} | self.environment
        with self._log.open("ab") as log:
            command = [sys.executable, "-m", "moorage", *map(str, self._arguments)]
            self.process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    @property
    def log(self):
        return self._log.read_text()

    def http(self):
        """Its host:port, once it listens."""
        return until(lambda: re.search('"http": "(.*?)"', self.log), lambda: self.log)[1]


class Moorage:
    """A pool of its own, with its leader and its adapter."""

    def __init__(self, folder, kafka, db, pool, *adapter_arguments, config=None):
        self.kafka, self.pool = kafka, pool
        shared = ["--kafka", kafka, "--pool", pool]
        serving = ["--db", db, "--http", "127.0.0.1:0"]
        if config:
            (folder / "config.json").write_text(json.dumps(config))
            serving += ["--config", folder / "config.json"]
        self.serve = Program(folder, "serve", *shared, *serving)
        self.adapter = Program(folder, "adapter", *adapter_arguments, *shared)
        self.returning_pods = 0  # events that cannot help bringing back a uid

    def __enter__(self):
        self.serve.start()
        return self

    def __exit__(self, *_):
        self.adapter.kill()
        self.serve.kill()
        assert "Traceback" not in self.adapter.log, self.adapter.log
        faults = reused_uids(self._sent())
        assert len(faults) == self.returning_pods, "\n".join(faults)

    def start_adapter(self):
        syncs = self.adapter.log.count("synced")
        self.adapter.start()
        self.until(lambda: self.adapter.log.count("synced") > syncs)

    def send(self, *objects):
        """As an administrator would, past the orchestrator."""
        command = [sys.executable, "-m", "moorage", "send", "-", "--kafka", self.kafka]
        lines = "\n".join(map(json.dumps, objects))
        subprocess.run([*command, "--pool", self.pool], input=lines, text=True, check=True)

    def until(self, condition):
        def logs():
            return f"adapter:\n{self.adapter.log[-4000:]}\nserve:\n{self.serve.log[-2000:]}"

        def while_serving():
            assert self.serve.process.poll() is None, logs()
            assert self.adapter.process.poll() in (None, -9), logs()
            return condition()

        return until(while_serving, logs)

    def until_logged(self, text):
        self.until(lambda: text in self.adapter.log)

    def events(self):
        """All that the adapter has sent, as one text to search."""
        return str(asyncio.run(sent(self.kafka, self.pool)))

    def pod_events(self, name):
        """The type, the uid and the phase of each event for the pod, oldest first."""
        return [
            (each["type"], meta.get("uid"), each["object"].get("status", {}).get("phase"))
            for each in self._sent()
            if (meta := each.get("object", {}).get("metadata", {})).get("name") == name
        ]

    def last_reason(self, name):
        named = [
            e for e in self._sent() if e.get("object", {}).get("metadata", {}).get("name") == name
        ]
        return named[-1].get("reason")

    def _sent(self):
        return [event for _, event in asyncio.run(sent(self.kafka, self.pool))]
