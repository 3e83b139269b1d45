"""A stand-in for a kubelet, which runs each pod of a namespace as a local process.

A process gets the image's entry point, and its pod's arguments, variables and volumes, at their
paths in a mount namespace whose root is read-only. Its address is one of loopback's. The pod's
own probes say when it is ready. The user and the rest of the security context are not applied.
"""

import base64
import contextlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

from tests.cli.commands import ROOT

ENTRYPOINT = json.loads(re.search(r"^ENTRYPOINT (.*)", (ROOT / "Dockerfile").read_text(), re.M)[1])
ACCOUNT = "/run/secrets/kubernetes.io/serviceaccount"
_MOUNTS = 'mount --bind -o ro "$0" /run && mount -o remount,bind,ro / && exec "$@"'


class Container:
    def __init__(self, pod, address, folder):
        self.name, self.address, self._folder = pod["metadata"]["name"], address, folder
        [self.spec] = pod["spec"]["containers"]
        self.is_ready = self.is_stopping = False

    def write(self, path, data):
        file = self._folder / Path(path).relative_to("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)

    def start(self, environment):
        for each in self.spec["env"]:
            if "valueFrom" in each:
                assert each["valueFrom"]["fieldRef"]["fieldPath"] == "status.podIP"
            value = each.get("value", self.address)
            environment[each["name"]] = re.sub(r"\$\((\w+)\)", lambda m: environment[m[1]], value)
        (self._folder / "run").mkdir(parents=True, exist_ok=True)
        unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
        command = [*unshare, "sh", "-c", _MOUNTS, self._folder / "run", *ENTRYPOINT]
        with (self._folder / "log").open("wb") as log:
            self.process = subprocess.Popen(
                [*command, *self.spec["args"]], env=environment, stdout=log, stderr=log
            )

    @property
    def log(self):
        return (self._folder / "log").read_text()

    def get(self, path, port="http"):
        """The page, or None unless the status is 200."""
        [number] = [each["containerPort"] for each in self.spec["ports"] if each["name"] == port]
        with (
            contextlib.suppress(OSError),
            urlopen(f"http://{self.address}:{number}{path}", timeout=5) as answer,
        ):
            return answer.read().decode()
        return None

    def probe(self, kind):
        request = self.spec[f"{kind}Probe"]["httpGet"]
        return self.get(request["path"], request["port"])


class Kubelet:
    def __init__(self, cluster, namespace, node, folder):
        self._cluster, self._node, self._folder = cluster, node, folder
        self._api = f"/api/v1/namespaces/{namespace}"
        self.running, self.ended = {}, []  # the first by uid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for each in self.running.values():
            each.process.kill()
            each.process.wait()

    def logs(self):
        return "\n".join(
            f"{c.name}:\n{c.log[-2000:]}" for c in (*self.ended, *self.running.values())
        )

    def containers(self, name):
        return [each for each in self.running.values() if each.spec["name"] == name]

    def sync(self):
        """One round. A container that ends is not started again."""
        for pod in self._cluster.request("GET", f"{self._api}/pods")["items"]:
            meta = pod["metadata"]
            path, container = f"{self._api}/pods/{meta['name']}", self.running.get(meta["uid"])
            if "deletionTimestamp" in meta:
                self._stop(meta["uid"], path)
            elif not container:
                self._start(pod, path)
            elif container.is_ready != (is_ready := bool(container.probe("readiness"))):
                container.is_ready = is_ready
                conditions = [{"type": "Ready", "status": str(is_ready)}]
                status = {"status": {"phase": "Running", "conditions": conditions}}
                self._cluster.request(
                    "PATCH", f"{path}/status", status, "application/merge-patch+json"
                )

    def _stop(self, uid, path):
        if container := self.running.get(uid):
            if not container.is_stopping:
                container.is_stopping = True
                container.process.terminate()
            if container.process.poll() is None:
                return
            self.ended.append(self.running.pop(uid))
        with contextlib.suppress(HTTPError):  # it has gone already
            self._cluster.request(
                "DELETE", path, {"gracePeriodSeconds": 0, "preconditions": {"uid": uid}}
            )

    def _start(self, pod, path):
        meta, spec, cluster = pod["metadata"], pod["spec"], self._cluster
        binding = {"metadata": {"name": meta["name"]}, "target": {"name": self._node}}
        cluster.request("POST", f"{path}/binding", binding)
        address = f"127.0.1.{1 + len(self.running) + len(self.ended)}"
        container = Container(pod, address, self._folder / meta["uid"])
        volumes = {each["name"]: each for each in spec.get("volumes", ())}
        for mount in container.spec.get("volumeMounts", ()):
            for name, data in self._files(volumes[mount["name"]], meta):
                container.write(f"{mount['mountPath']}/{name}", data)
        if spec["automountServiceAccountToken"]:
            request = f"{self._api}/serviceaccounts/{spec['serviceAccountName']}/token"
            token = cluster.request("POST", request, {"spec": {}})["status"]["token"]
            container.write(f"{ACCOUNT}/token", token.encode())
            container.write(
                f"{ACCOUNT}/ca.crt", (cluster.folder / "certs/apiserver.crt").read_bytes()
            )
        container.start(
            {
                "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
                "HOME": "/home/moorage",
                "KUBERNETES_SERVICE_HOST": "127.0.0.1",
                "KUBERNETES_SERVICE_PORT": str(cluster.port),
            }
        )
        self.running[meta["uid"]] = container

    def _files(self, volume, meta):
        if "downwardAPI" in volume:
            for item in volume["downwardAPI"]["items"]:
                field = re.fullmatch(r"metadata\.(\w+)\['(.*)'\]", item["fieldRef"]["fieldPath"])
                yield item["path"], meta[field[1]][field[2]].encode()
            return
        for source in (each["secret"] for each in volume["projected"]["sources"]):
            data = self._cluster.request("GET", f"{self._api}/secrets/{source['name']}")["data"]
            for item in source["items"]:
                yield item["path"], base64.b64decode(data[item["key"]])
