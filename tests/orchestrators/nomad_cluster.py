"""A real Nomad that can reach nothing: one server and three clients that run `raw_exec` tasks.

By default an agent probes cloud metadata addresses, Consul and Docker, and as root it makes
cgroups on the host. So these run unprivileged, only in a network namespace that has nothing but
loopback, and with Consul and Docker pointed at a socket that does not exist: a namespace does not
hide a Unix socket. Keep every line of the configuration.
"""

import contextlib
import json
import os
import pwd
import shutil
import subprocess
import tempfile
import urllib.request
from pathlib import Path
from urllib.parse import quote

from tests.orchestrators.waiting import until

ADDRESS = "http://127.0.0.1:4646"
COMMON = """
bind_addr = "127.0.0.1"  disable_update_check = true
advertise { http = "127.0.0.1"  rpc = "127.0.0.1"  serf = "127.0.0.1" }
consul {
  address = "unix://DIR/none.sock"
  auto_advertise = false  server_auto_join = false  client_auto_join = false
}
vault { enabled = false }
plugin "docker" { config { endpoint = "unix://DIR/none.sock" } }
plugin "raw_exec" { config { enabled = true } }
"""
SERVER = """
name = "s"  data_dir = "DIR/s"
server {
  enabled = true  bootstrap_expect = 1
  default_scheduler_config { preemption_config { system_scheduler_enabled = false } }
}
"""
CLIENT = """
name = "n%(size)d"  data_dir = "DIR/n%(size)d"  ports { http = 565%(size)d }
client {
  enabled = true  servers = ["127.0.0.1:4647"]  network_interface = "lo"
  cpu_total_compute = %(cpu)d  memory_total_mb = %(memory)d
  meta { zone = "%(zone)s" }  reserved { cpu = 100  memory = 64 }
  options {
    "driver.allowlist" = "raw_exec"
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
  }
}
"""


def require_only_loopback():
    links = json.loads(subprocess.check_output(["ip", "-json", "link", "show", "up"]))
    if [link["ifname"] for link in links if link] != ["lo"]:
        raise RuntimeError("Nomad is started only with loopback alone; use scripts/orchestrators")


class NomadCluster:
    """Nodes n1, n2 and n3 are in zones a, b and c, with 900, 1900 and 2900 MHz to give."""

    def __enter__(self):
        require_only_loopback()
        self.folder = Path(tempfile.mkdtemp(prefix="moorage-nomad-"))
        self.agents = {}
        self._user = {}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self._user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
        with contextlib.ExitStack() as on_failure:
            on_failure.push(self)
            self._start()
            on_failure.pop_all()
        return self

    def __exit__(self, *_):
        try:
            with contextlib.suppress(OSError):
                self.clear()  # tasks would outlive their agents
        finally:
            for agent in reversed(self.agents.values()):
                agent.terminate()
            for agent in self.agents.values():
                agent.wait()
            shutil.rmtree(self.folder, ignore_errors=True)

    def _start(self):
        # The cache may lie in a home folder that the agents' user cannot enter.
        shutil.copy(shutil.which("nomad"), self.folder / "nomad")
        self._write("common", COMMON)
        self._write("s", SERVER)
        self.start_agent("s")
        # A client that comes before the keyring backs off for half a minute.
        until(self._has_keyring, lambda: self.log("s"))
        for size, zone in enumerate("abc", start=1):
            values = {"size": size, "zone": zone, "cpu": 1000 * size, "memory": 1024 * size}
            self._write(f"n{size}", CLIENT % values)
            self.start_agent(f"n{size}")
        until(lambda: len(self._ready_nodes()) == 3, lambda: self.log("n1"))
        self.node_ids = {node["Name"]: node["ID"] for node in self._ready_nodes()}

    def _write(self, name, text):
        (self.folder / f"{name}.hcl").write_text(text.replace("DIR", str(self.folder)))

    def start_agent(self, name):
        with open(self.folder / f"{name}.log", "ab") as log:
            self.agents[name] = subprocess.Popen(
                [self.folder / "nomad", "agent", "-config", "common.hcl", "-config", f"{name}.hcl"],
                env={"PATH": "/usr/bin:/bin", "HOME": str(self.folder), "CHECKPOINT_DISABLE": "1"},
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self._user,
            )

    def _has_keyring(self):
        with contextlib.suppress(OSError):
            return self.call("GET", "/v1/operator/keyring/keys")

    def _ready_nodes(self):
        return [node for node in self.call("GET", "/v1/nodes") if node["Status"] == "ready"]

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()[-3000:]

    def call(self, method, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(ADDRESS + path, data, method=method)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(request, timeout=60) as response:
            return json.loads(response.read() or "null")

    def submit(self, hcl):
        job = self.call("POST", "/v1/jobs/parse", {"JobHCL": hcl, "Canonicalize": True})
        self.call("POST", "/v1/jobs", {"Job": job})

    def allocations(self, job=None):
        """Oldest first."""
        every = self.call("GET", "/v1/allocations?namespace=*")
        mine = [each for each in every if job in (None, each["JobID"])]
        return sorted(mine, key=lambda each: each["CreateIndex"])

    def clear(self):
        """Stop every job, and undo every drain."""
        jobs = self.call("GET", "/v1/jobs?namespace=*")
        paths = [f"/v1/job/{quote(job['ID'], safe='')}" for job in jobs]
        for path in paths:
            self.call("DELETE", path)
        until(lambda: not {"pending", "running"} & {a["ClientStatus"] for a in self.allocations()})
        for path in paths:  # only now, since a purge hides tasks that are still stopping
            self.call("DELETE", f"{path}?purge=true")
        for node in self.call("GET", "/v1/nodes"):
            self.call("POST", f"/v1/node/{node['ID']}/drain", {"MarkEligible": True})
