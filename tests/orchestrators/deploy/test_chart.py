"""The Helm chart: as it renders, and installed on a real API server with its controllers."""

import json
import os
import re
import tomllib

import pytest
import yaml

from moorage.files.config import load_config
from moorage.wire.config import Config
from tests.builders import priority_class, thing
from tests.cli.commands import ROOT
from tests.orchestrators.deploy.kubelet import Kubelet
from tests.orchestrators.deploy.shipped import ALERTS, DASHBOARD, DEPLOY, tool
from tests.orchestrators.deploy.test_alerts import check, fires, gone, input_series
from tests.orchestrators.kubernetes_cluster import KubernetesCluster
from tests.orchestrators.kubernetes_objects import definition, node, pod
from tests.orchestrators.waiting import until
from tests.service import test_security as security

files, broker, database = security.files, security.broker, security.database

LEAST = {
    "image": {"repository": "moorage"},
    "kafka": {"servers": "kafka:9092"},
    "db": {"url": "postgresql://moorage@db/moorage"},
}
MONITORED = {"monitoring": {"serviceMonitor": True, "rules": True, "dashboard": True}}
NAMESPACE = "scheduling"
GPU_ADAPTER = {"kubernetes": {"schedulerName": "gpu", "crds": False}}
NOMAD = {"kind": "nomad", "nomad": {"address": "https://nomad:4646"}}


def profiles(*names):
    return {"profiles": [{"schedulerName": each} for each in names]}


def secret(key):
    return {"secret": "access", "key": key}


@pytest.fixture
def helm(tmp_path):
    """It knows no cluster but the one that it is given."""

    def run(*words, values=None, kubeconfig=tmp_path / "none", **options):
        environment = {"PATH": os.environ["PATH"], "HOME": tmp_path, "KUBECONFIG": kubeconfig}
        given = [DEPLOY, "--values", "-"] if values is not None else []
        command = ["helm", *words, *given, "--namespace", NAMESPACE]
        return tool(*command, input=json.dumps(values), env=environment, **options)

    return run


@pytest.fixture
def rendered(helm):
    def render(values, *flags, release="moorage"):
        text = helm("template", release, *flags, values=LEAST | values)
        return {(o["kind"], o["metadata"]["name"]): o for o in yaml.safe_load_all(text) if o}

    return render


def variables(workload):
    [container] = workload["spec"]["template"]["spec"]["containers"]
    return {each["name"]: each.get("value") for each in container["env"]}


def test_it_passes_lint_and_has_the_project_s_version(helm):
    helm("lint", "--strict", values=LEAST | MONITORED)
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((DEPLOY / "Chart.yaml").read_text())["appVersion"] == version


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"image": {}}, "Set image.repository. No image is published"),
        ({"kafka": {}}, "Set kafka.servers"),
        ({"db": {}}, "Set db.url"),
        ({"db": {"url": "log.db"}}, "cannot share a SQLite file"),
        ({"db": {"url": "postgresql://moorage:hunter2@db/moorage"}}, "db.url has a password"),
        ({"db": {"url": "host=db password=hunter2"}}, "db.url has a password"),
        ({"db": LEAST["db"] | {"password": "hunter2"}}, "password"),
        ({"db": LEAST["db"] | {"password": {"secret": "access"}}}, "key"),
        ({"adapter": {"kind": "nomad"}}, "Set adapter.nomad.address"),
        ({"adapter": {"replicas": 2}}, "replicas"),
        ({"pool": "a.b"}, "pool"),
        ({"kafka": LEAST["kafka"] | {"username": {"secret": "access"}}}, "username"),
        ({"config": {"profiles": [{}]}}, "only default-scheduler, so none"),
        ({"config": "profiles: [{schedulerName: gpu}]"}, "`schedulerName: moorage`"),
        ({"config": profiles("moorage"), "adapter": GPU_ADAPTER}, "`schedulerName: gpu`"),
        ({"config": profiles("gpu"), "adapter": GPU_ADAPTER | NOMAD}, "`schedulerName: moorage`"),
    ],
)
def test_values_that_cannot_work_are_refused(helm, values, complaint):
    told = helm("template", values=LEAST | values, fails=True)
    assert complaint in told
    assert "hunter2" not in told


def test_by_default_nothing_is_deleted_accepted_or_configured(rendered):
    optional = {"MOORAGE_KEEP", "MOORAGE_ACCEPT", "MOORAGE_CONFIG"}
    assert not optional & variables(rendered({})["Deployment", "moorage"]).keys()
    values = {"serve": {"keep": "30d", "accept": ["a-1", "b-2"]}, "db": {"url": "host=a,b"}}
    given = variables(rendered(values)["Deployment", "moorage"])
    assert (given["MOORAGE_KEEP"], given["MOORAGE_ACCEPT"]) == ("30d", "a-1 b-2")


def test_the_configuration_arrives_as_it_was_written(rendered, tmp_path):
    def loaded(values, *flags):
        template = rendered(values, *flags)["Deployment", "moorage"]["spec"]["template"]
        text = template["metadata"]["annotations"]["moorage/config"]
        (tmp_path / "mounted.yaml").write_text(text)
        return load_config(tmp_path / "mounted.yaml")

    assert loaded({"config": {}}) == Config()
    config = {"preemption": {"criticalPriority": 1_000_000_000}}  # Helm holds it as a float
    (tmp_path / "own.yaml").write_text(yaml.safe_dump(config))
    wanted = load_config(tmp_path / "own.yaml")
    assert wanted != Config()
    assert loaded({"config": config}) == wanted
    assert loaded({}, "--set-file", f"config={tmp_path / 'own.yaml'}") == wanted


def test_profiles_need_to_suit_only_the_adapter_that_there_is(rendered):
    for adapter in (GPU_ADAPTER, {"kind": "none"}):
        assert rendered({"config": profiles("other", "gpu"), "adapter": adapter})
    for left_to_the_service in ({"profiles": {"schedulerName": "a"}}, {"profiles": ["a"]}, "a: ["):
        assert rendered({"config": left_to_the_service})


def test_kafka_s_user_is_a_name_or_a_secret(rendered):
    def user(given):
        objects = rendered({"kafka": LEAST["kafka"] | {"username": given}})
        workloads = objects["Deployment", "moorage"], objects["StatefulSet", "moorage-adapter"]
        return [{k: v for k, v in variables(w).items() if "USERNAME" in k} for w in workloads]

    assert user("me") == 2 * [{"MOORAGE_KAFKA_USERNAME": "me"}]
    assert [list(each) for each in user(secret("user"))] == 2 * [["MOORAGE_KAFKA_USERNAME_FILE"]]


def test_the_nomad_adapter_gets_its_token_and_no_more(rendered):
    nomad = {"address": "https://nomad:4646", "token": secret("token")}
    db = LEAST["db"] | {"password": secret("db")}
    objects = rendered({"adapter": {"kind": "nomad", "nomad": nomad}, "db": db})
    adapter = objects["StatefulSet", "moorage-adapter"]
    assert [name for name in variables(adapter) if "_FILE" in name] == ["NOMAD_TOKEN_FILE"]
    assert not adapter["spec"]["template"]["spec"]["automountServiceAccountToken"]
    assert not {"ClusterRole", "CustomResourceDefinition"} & {kind for kind, _ in objects}


def test_long_names_of_releases_stay_apart(rendered):
    first = rendered({}, release=f"{'a' * 52}1")
    second = rendered({"adapter": GPU_ADAPTER}, release=f"{'a' * 52}2")
    assert not first.keys() & second.keys()
    assert [len(name) for kind, name in first if kind == "StatefulSet"] == [52]


def test_a_release_s_rules_watch_its_own_pool_alone(rendered, tmp_path):
    objects = rendered(MONITORED | {"pool": "p"})
    assert (
        json.loads(objects["ConfigMap", "moorage-dashboard"]["data"]["moorage.json"]) == DASHBOARD
    )
    spec = objects["PrometheusRule", "moorage"]["spec"]
    rules = [rule for group in spec["groups"] for rule in group["rules"]]
    assert [each["alert"] for each in rules] == list(ALERTS)
    for matchers in re.findall(r"moorage_\w+(\S*)", " ".join(each["expr"] for each in rules)):
        assert matchers == f'{{namespace="{NAMESPACE}",'
    (tmp_path / "rules.yaml").write_text(json.dumps(spec))
    leaderless = {"a": {"leader": 0}}
    series = [*input_series(leaderless, 2, NAMESPACE), *input_series(leaderless, 2, "other")]
    check(tmp_path, series, {2: fires("NoLeader", namespace=NAMESPACE)}, tmp_path / "rules.yaml")


@pytest.mark.parametrize(
    ("values", "missing", "alerts"),
    [
        ({}, "adapter", ["AdapterNotSynced"]),
        ({"adapter": {"kind": "none"}}, "adapter", []),
        ({}, "b", ["NoStandby"]),
        ({"serve": {"replicas": 1}}, "b", []),
    ],
)
def test_a_release_s_rules_miss_what_it_should_run(rendered, tmp_path, values, missing, alerts):
    spec = rendered(MONITORED | {"pool": "p"} | values)["PrometheusRule", "moorage"]["spec"]
    (tmp_path / "rules.yaml").write_text(json.dumps(spec))
    series = input_series({missing: gone(missing, 0)}, 16, NAMESPACE)
    firing = [alert for each in alerts for alert in fires(each, namespace=NAMESPACE)]
    check(tmp_path, series, {16: firing}, tmp_path / "rules.yaml")


def test_the_manual_s_values_render(helm):
    page = (ROOT / "docs" / "deploying.md").read_text()
    [values] = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
    assert "kind: StatefulSet" in helm("template", values=yaml.safe_load(values))


@pytest.fixture
def cluster():
    """Its namespace admits only pods that meet the `restricted` standard."""
    with KubernetesCluster() as cluster:
        cluster.start_controllers(
            "deployment-controller", "replicaset-controller", "statefulset-controller"
        )
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        cluster.create(thing("Namespace", NAMESPACE, labels))
        for kind in ("ServiceMonitor", "PrometheusRule"):
            cluster.create(definition("monitoring.coreos.com/v1", kind, "Namespaced"))
        cluster.create(priority_class("urgent", 1000))
        cluster.create(node("system", cpu=4))
        yield cluster


@pytest.fixture
def values(cluster, broker, database, files, pool):
    """Kafka wants a client certificate, and Postgres TLS and a password."""
    database.sql(f"CREATE ROLE service LOGIN PASSWORD '{security.PASSWORD}'")
    database.sql("CREATE SCHEMA AUTHORIZATION service")
    data = {name: (files / name).read_text() for name in ("cert.pem", "key.pem", "password")}
    secrets = f"/api/v1/namespaces/{NAMESPACE}/secrets"
    cluster.request("POST", secrets, thing("Secret", "access", stringData=data))
    tls = {"ca": secret("cert.pem"), "cert": secret("cert.pem"), "key": secret("key.pem")}
    url = f"{database.url.replace('moorage@', 'service@')}?sslmode=verify-full"
    return (LEAST | MONITORED) | {
        "pool": pool,
        "kafka": {"servers": broker.mutual, "securityProtocol": "SSL"} | tls,
        "db": {"url": url, "password": secret("password"), "ca": secret("cert.pem")},
        "serve": {"keep": "30d"},
    }


def test_install_place_a_pod_upgrade_and_uninstall(cluster, helm, values, tmp_path):
    def admin(*words, **options):
        return helm(*words, "moorage", kubeconfig=cluster.kubeconfig, **options)

    def roles():
        return sorted(each.probe("readiness") or "" for each in kubelet.containers("serve"))

    def after(condition, always=lambda: True):
        def step():
            kubelet.sync()
            for each in kubelet.running.values():
                assert each.is_stopping or each.process.poll() is None, kubelet.logs()
            assert len(kubelet.containers("adapter")) <= 1
            assert always(), kubelet.logs()
            return condition()

        return until(step, kubelet.logs)

    def is_up():
        adapters = [each.probe("readiness") for each in kubelet.containers("adapter")]
        is_known = all(each.is_ready for each in kubelet.running.values())
        return is_known and (roles(), adapters) == (["leader\n", "standby\n"], ["synced\n"])

    def has_two_copies():
        return sum(c.is_ready and not c.is_stopping for c in kubelet.containers("serve")) >= 2

    with Kubelet(cluster, NAMESPACE, "system", tmp_path) as kubelet:
        admin("install", values=values)
        after(is_up)
        for each in kubelet.running.values():
            assert each.probe("startup") == each.probe("liveness") == "ok\n"
        assert re.search(
            "moorage_adapter_synced.* 1", kubelet.containers("adapter")[0].get("/metrics")
        )
        assert security.PASSWORD not in admin("get", "manifest")

        cluster.create(pod("first"))
        assert after(lambda: cluster.node_of("first")) == "system"
        # It would fit if Moorage evicted its own pods.
        cluster.create(pod("large", cpu=4, priorityClassName="urgent"))
        assert (
            "Insufficient cpu"
            in after(lambda: cluster.condition("large", "PodScheduled"))["message"]
        )
        assert not kubelet.ended

        changed = {"config": {"preemption": {"budgets": "strict"}}, "image": {"repository": "new"}}
        admin("upgrade", values=values | changed)
        after(lambda: len(kubelet.ended) == 3 and is_up(), always=has_two_copies)
        assert [each.process.returncode for each in kubelet.ended] == [0, 0, 0]
        assert any('"to": "strict"' in each.log for each in kubelet.containers("serve"))
        assert not re.search('Traceback|"level": "error"', kubelet.logs())
        cluster.create(node("added", cpu=4))
        assert after(lambda: cluster.node_of("large")) == "added"

    assert cluster.get("ClusterRole", "moorage:schedulerName:moorage")
    admin("uninstall")
    assert cluster.get("ClusterRole", "moorage:schedulerName:moorage") is None
    assert (
        "deletionTimestamp"
        not in cluster.get("CustomResourceDefinition", "queues.moorage.internal")["metadata"]
    )


def test_a_second_release_needs_a_scheduler_name_of_its_own(cluster, helm):
    def install(release, adapter, **options):
        values = LEAST | {"adapter": adapter}
        return helm("install", release, values=values, kubeconfig=cluster.kubeconfig, **options)

    install("1.first", {})  # no Service could have this name
    same = {"kubernetes": {"crds": False}}
    assert "moorage:schedulerName:moorage" in install("second", same, fails=True)
    install("second", GPU_ADAPTER)


def test_a_change_of_the_configuration_leaves_all_that_the_old_pods_need(rendered):
    one, other = (rendered({"config": {"antiAffinityMatch": each}}) for each in ("any", "all"))
    differing = {kind for (kind, name), each in one.items() if each != other.get((kind, name))}
    assert differing == {"Deployment"}
