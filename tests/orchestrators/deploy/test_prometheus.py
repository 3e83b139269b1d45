"""A real Prometheus scrapes a leader, a standby and an adapter, and evaluates every query."""

import contextlib
import json
import re
import subprocess
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest

from scripts.local_services import free_port
from tests.builders import event, queue, queued
from tests.cli.commands import ROOT
from tests.orchestrators.deploy.shipped import ALERTS, DASHBOARD, RULES
from tests.orchestrators.kubernetes_objects import node
from tests.orchestrators.programs import Program
from tests.orchestrators.waiting import until

QUERIES = {
    (panel["title"], target.get("legendFormat")): target["expr"]
    for panel in DASHBOARD["panels"]
    for target in panel.get("targets", ())
}


class Prometheus:
    def __init__(self, folder, programs):
        self._address = f"127.0.0.1:{free_port()}"
        targets = [each.http() for each in programs]
        config = {
            "global": {"scrape_interval": "250ms", "evaluation_interval": "1s"},
            "rule_files": [str(RULES)],
            "scrape_configs": [{"job_name": "moorage", "static_configs": [{"targets": targets}]}],
        }
        (folder / "prometheus.yaml").write_text(json.dumps(config))
        flags = ["--config.file=prometheus.yaml", "--storage.tsdb.path=data", "--log.level=error"]
        command = ["prometheus", *flags, f"--web.listen-address={self._address}"]
        self._process = subprocess.Popen(command, cwd=folder)

    def close(self):
        self._process.kill()
        self._process.wait()

    def ask(self, path, **query):
        with urlopen(f"http://{self._address}/api/v1/{path}?{urlencode(query)}") as answer:
            return json.load(answer)["data"]

    def query(self, text):
        """The labels and the value of each series."""
        return [
            (e["metric"], float(e["value"][1])) for e in self.ask("query", query=text)["result"]
        ]

    def has(self, text):
        with contextlib.suppress(OSError):  # it is starting
            return self.query(text)


@pytest.fixture
def prometheus(kube, pool_for, kafka, postgres, pool, tmp_path):
    kube.create(node("n", cpu=4))
    (tmp_path / "standby").mkdir()
    where = ["--kafka", kafka, "--db", postgres, "--pool", pool, "--http", "127.0.0.1:0"]
    standby = Program(tmp_path / "standby", "serve", *where)
    with contextlib.ExitStack() as stack:
        moorage = stack.enter_context(pool_for(kube.adapter_kubeconfig, "--http", "127.0.0.1:0"))
        stack.callback(standby.kill)
        standby.start()
        moorage.start_adapter()
        prometheus = Prometheus(tmp_path, [moorage.serve, standby, moorage.adapter])
        stack.callback(prometheus.close)
        moorage.send(queue("team"))
        until(lambda: len(prometheus.has("moorage_queue_waiting_pods") or ()) == 2)
        pods = queued("small", "team", "1"), queued("large", "team", "6")
        moorage.send(*(event("ADDED", each) for each in pods), {"type": "SYNC_END"})  # rejected
        until(lambda: len(prometheus.has("moorage_queue_waiting_pods offset 1s > 0")) == 2)
        yield prometheus


def test_the_dashboard_and_the_rules_on_a_real_pool(prometheus, pool):
    chosen = {"namespace": ".*", "pool": pool, "resource": "cpu", "queue": ".*"}

    def filled(text):
        return re.sub(r"\$(\w+)", lambda name: (chosen | {"__rate_interval": "1m"})[name[1]], text)

    shown = {key: prometheus.query(filled(text)) for key, text in QUERIES.items()}
    assert [key for key, series in shown.items() if not series] == []
    for (_, legend), series in shown.items():
        assert all(set(re.findall("{{(.*?)}}", legend or "")) <= set(own) for own, _ in series)
    expected = {
        ("Leaders", None): [1],
        ("Standbys", None): [1],
        ("Nodes", None): [1],
        ("Waiting pods", None): [1],
        ("$resource", "allocatable"): [4],
        ("$resource", "requested"): [1],
        ("$resource", "waiting"): [6],
        ("Requested, of allocatable", "{{resource}}"): [0, 0.25],
        ("Usage and entitlement of $resource", "{{queue}} uses"): [1],
        ("Wait until bind, 90%", "{{queue}}"): [0],
    }
    assert {key: sorted(value for _, value in shown[key]) for key in expected} == expected

    offered = {}
    for variable in DASHBOARD["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        offered[label] = prometheus.ask(f"label/{label}/values", **{"match[]": filled(series)})
    assert offered == {
        "namespace": [],
        "pool": [pool],
        "resource": ["cpu", "memory"],
        "queue": ["team"],
    }

    for selector in set(
        re.findall(r"moorage_\w+{.*?}", " ".join(a["expr"] for a in ALERTS.values()))
    ):
        assert prometheus.query(selector), selector
    for state, alert in (("firing", "EventsRejected"), ("pending", "ResourceShort")):
        until(
            lambda s=state, a=alert: prometheus.has(
                f'ALERTS{{alertstate="{s}", alertname="Moorage{a}"}}'
            )
        )
    rules = [rule for group in prometheus.ask("rules")["groups"] for rule in group["rules"]]
    assert [each["name"] for each in rules if each["health"] == "err"] == []
    assert [each["name"] for each in rules if each["state"] == "firing"] == [
        "MoorageEventsRejected"
    ]
    assert "error expanding" not in str(rules)

    page = (ROOT / "docs" / "monitoring.md").read_text()
    served = {name for name in prometheus.ask("metadata") if name.startswith("moorage_")}
    for name in (*served - {"moorage_cycle_seconds_created"}, *ALERTS):
        assert f"`{re.sub('^moorage_(queue_)?', '', name)}`" in page
    for text in re.findall(r"```promql\n(.*?)```", page, re.DOTALL):
        assert prometheus.query(text), text
