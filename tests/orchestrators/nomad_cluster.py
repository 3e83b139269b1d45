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
import re
import shutil
import ssl
import subprocess
import tempfile
import urllib.request
from datetime import datetime
from pathlib import Path
from urllib.parse import quote

from tests.orchestrators.waiting import until

ADDRESS = "http://127.0.0.1:4646"
MANUAL = Path(__file__).parents[2] / "docs" / "nomad.md"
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
ACL = "acl { enabled = true }\n"
REGION = """
name = "%(region)s"  data_dir = "DIR/%(region)s"  region = "%(region)s"
ports { http = %(port)d6  rpc = %(port)d7  serf = %(port)d8 }
server { enabled = true  bootstrap_expect = 1 }
tls {
  http = true  rpc = true  verify_https_client = true  ca_file = "DIR/nomad-agent-ca.pem"
  cert_file = "DIR/%(region)s-server-nomad.pem"  key_file = "DIR/%(region)s-server-nomad-key.pem"
}
"""


def require_only_loopback():
    links = json.loads(subprocess.check_output(["ip", "-json", "link", "show", "up"]))
    if [link["ifname"] for link in links if link] != ["lo"]:
        raise RuntimeError("Nomad is started only with loopback alone; use scripts/orchestrators")


class Agents:
    """A folder of agents, which a subclass starts in `_start`."""

    address, token, _tls = ADDRESS, "", None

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
            # The cache may lie in a home folder that the agents' user cannot enter.
            shutil.copy(shutil.which("nomad"), self.folder / "nomad")
            self._write("common", COMMON)
            self._start()
            on_failure.pop_all()
        return self

    def __exit__(self, *_):
        for agent in reversed(self.agents.values()):
            agent.terminate()
        for agent in self.agents.values():
            agent.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _write(self, name, text):
        (self.folder / f"{name}.hcl").write_text(text.replace("DIR", str(self.folder)))

    def _process(self, **environment):
        plain = {"PATH": "/usr/bin:/bin", "HOME": str(self.folder), "CHECKPOINT_DISABLE": "1"}
        return {"env": plain | environment, "cwd": self.folder, **self._user}

    def start_agent(self, name):
        with open(self.folder / f"{name}.log", "ab") as log:
            self.agents[name] = subprocess.Popen(
                [self.folder / "nomad", "agent", "-config", "common.hcl", "-config", f"{name}.hcl"],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self._process(),
            )

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()[-3000:]

    def command(self, *arguments, hcl="", **environment):
        process = self._process(NOMAD_ADDR=self.address, NOMAD_TOKEN=self.token, **environment)
        program = self.folder / "nomad"
        return subprocess.check_output([program, *arguments], input=hcl, text=True, **process)

    def call(self, method, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        headers = {"X-Nomad-Token": self.token}
        request = urllib.request.Request(self.address + path, data, headers, method=method)
        direct = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=self._tls)
        )
        with direct.open(request, timeout=60) as response:
            return json.loads(response.read() or "null")

    def _until_answered(self, name, method, path):
        def answer():
            with contextlib.suppress(OSError):
                return self.call(method, path)

        return until(answer, lambda: self.log(name))


class TwoRegions(Agents):
    """A server in "west" and one in "east", which want certificates. `address` is the first's."""

    address = "https://127.0.0.1:4746"

    def _start(self):
        self.command("tls", "ca", "create")
        self.command("tls", "cert", "create", "-cli", "-region", "west")
        for region, port in (("west", 474), ("east", 484)):
            self._certify(region)
            self._write(region, REGION % {"region": region, "port": port})
            self.start_agent(region)
        self._tls = ssl.create_default_context(cafile=self.folder / "nomad-agent-ca.pem")
        self._tls.load_cert_chain(*(self.folder / f"west-cli-nomad{e}.pem" for e in ("", "-key")))
        self._tls.check_hostname = False
        self._until_answered("west", "GET", "/v1/operator/keyring/keys")
        until(lambda: self.call("POST", "/v1/agent/join?address=127.0.0.1:4848")["num_joined"])
        self._until_answered("east", "GET", "/v1/operator/keyring/keys?region=east")

    def _certify(self, region):
        """Nomad's own command would name 127.0.0.1 too, and then no caller needs a server name."""
        name, stem = f"server.{region}.nomad", f"{region}-server-nomad"
        command = (
            f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "
            f"-subj /CN={name} -addext subjectAltName=DNS:{name} -addext basicConstraints=CA:FALSE "
            f"-CA nomad-agent-ca.pem -CAkey nomad-agent-ca-key.pem "
            f"-keyout {stem}-key.pem -out {stem}.pem"
        )
        subprocess.run(command.split(), check=True, capture_output=True, **self._process())


class NomadCluster(Agents):
    """Nodes n1, n2 and n3 are in zones a, b and c, with 900, 1900 and 2900 MHz to give.

    With `acl`, `adapter_token` has only the policy that the manual gives.
    """

    def __init__(self, *, acl=False):
        self._acl, self.adapter_token = acl, ""

    def __exit__(self, *_):
        try:
            with contextlib.suppress(OSError):
                self.clear()  # tasks would outlive their agents
        finally:
            super().__exit__()

    def _start(self):
        acl = ACL if self._acl else ""
        self._write("s", SERVER + acl)
        self.start_agent("s")
        if acl:
            self.token = self._until_answered("s", "POST", "/v1/acl/bootstrap")["SecretID"]
            policy = re.search(r"```hcl\n(namespace .*?)```", MANUAL.read_text(), re.DOTALL)[1]
            self.adapter_token = self.token_for("moorage", policy)
        # A client that comes before the keyring backs off for half a minute.
        self._until_answered("s", "GET", "/v1/operator/keyring/keys")
        for size, zone in enumerate("abc", start=1):
            values = {"size": size, "zone": zone, "cpu": 1000 * size, "memory": 1024 * size}
            self._write(f"n{size}", CLIENT % values + acl)
            self.start_agent(f"n{size}")
        until(lambda: len(self._ready_nodes()) == 3, lambda: self.log("n1"))
        self.node_ids = {node["Name"]: node["ID"] for node in self._ready_nodes()}

    def _ready_nodes(self):
        return [node for node in self.call("GET", "/v1/nodes") if node["Status"] == "ready"]

    def token_for(self, name, policy):
        self.call("POST", f"/v1/acl/policy/{name}", {"Name": name, "Rules": policy})
        return self.call("POST", "/v1/acl/token", {"Type": "client", "Policies": [name]})[
            "SecretID"
        ]

    def parse(self, hcl):
        return self.call("POST", "/v1/jobs/parse", {"JobHCL": hcl, "Canonicalize": True})

    def submit(self, hcl):
        self.call("POST", "/v1/jobs", {"Job": self.parse(hcl)})

    def scale(self, job, count):
        self.call("POST", f"/v1/job/{job}/scale", {"Count": count, "Target": {"Group": "main"}})

    def pin_of(self, job):
        return self.call("GET", f"/v1/job/{job}")["TaskGroups"][0]["Constraints"][0]["RTarget"]

    def allocations(self, job=None):
        """Oldest first."""
        every = self.call("GET", "/v1/allocations?namespace=*")
        mine = [each for each in every if job in (None, each["JobID"])]
        return sorted(mine, key=lambda each: each["CreateIndex"])

    def clear(self):
        """Stop every job, and undo every drain."""
        jobs = self.call("GET", "/v1/jobs?namespace=*")
        paths = [
            f"/v1/job/{quote(job['ID'], safe='')}?namespace={job['Namespace']}" for job in jobs
        ]
        for path in paths:
            self.call("DELETE", path)
        until(lambda: not {"pending", "running"} & {a["ClientStatus"] for a in self.allocations()})
        for path in paths:  # only now, since a purge hides tasks that are still stopping
            self.call("DELETE", f"{path}&purge=true")
        for node in self.call("GET", "/v1/nodes"):
            self.call("POST", f"/v1/node/{node['ID']}/drain", {"MarkEligible": True})


def ids(allocations):
    return {each["ID"] for each in allocations}


def _seconds(time):
    return datetime.fromisoformat(time).timestamp()


def made_s(allocation):
    return allocation["CreateTime"] / 1e9


def started_s(allocation):
    return _seconds(allocation["TaskStates"]["task"]["StartedAt"])


def ended_s(allocation):
    return _seconds(allocation["TaskStates"]["task"]["FinishedAt"])
