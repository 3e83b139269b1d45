"""Directed cases for what an API server fills in. Their objects are recorded as submitted."""

from __future__ import annotations

from . import objects as k8s
from .objects import DRIVER, GPU, ZONE, Labels, Obj, three_nodes
from .resize_cases import sized
from .script import Cases, Script
from .storage_cases import free, late_class, using

case = Cases(as_submitted=True)

HUGE = "hugepages-2Mi"
UNLIMITED = "team-a"  # a namespace with no LimitRange


def stating(name: str = "main", **resources: Labels) -> Obj:
    return k8s.container(name, **({"resources": resources} if resources else {}))


def sidecar(name: str = "side", **resources: Labels) -> Obj:
    return stating(name, **resources) | {"restartPolicy": "Always"}


def pod(*containers: Obj, namespace: str = "default", **spec: object) -> Obj:
    return k8s.pod(namespace=namespace, containers=list(containers or [stating()]), **spec)


def limit_range(*limits: Obj, name: str = "limits", namespace: str = "default") -> Obj:
    typed = [{"type": "Container"} | each for each in limits]
    return k8s.make("LimitRange", name, namespace, spec={"limits": typed})


def ladder(s: Script) -> None:
    """Nodes of four sizes: those that a pod fits show what it asks, even where scores do not."""
    s.add(k8s.make("Namespace", UNLIMITED))
    for size in (1, 2, 3, 4):
        amounts = sized(str(size), f"{2 * size}Gi") | {HUGE: f"{64 * size}Mi", GPU: str(size - 1)}
        s.add(k8s.node(f"n{size}", allocatable=amounts))


def measure(s: Script) -> None:
    s.ask(k8s.pod(namespace=UNLIMITED, cpu="1m"))


def weigh(s: Script, *templates: Obj) -> None:
    """Show what each pod asks for when it is scheduled, and what it holds when it arrives bound."""
    for template in templates:
        s.ask(template)
        bound = s.place("n4", template)
        measure(s)
        s.stage.delete(bound)


def weigh_under(s: Script, *limits: Obj) -> None:
    """Pods that state nothing, only a request or only a limit, under each entry in turn."""
    ladder(s)
    for each in limits:
        added = s.stage.add(limit_range(each))
        weigh(s, pod(), pod(stating(requests={"cpu": "700m"})))
        weigh(s, pod(stating(limits={"memory": "3Gi"})))
        s.stage.delete(added)


@case("admission")
def one_field_of_a_limit_range(s: Script) -> None:
    weigh_under(
        s,
        {"defaultRequest": sized("1200m")},
        {"default": sized("2200m", "2500Mi")},
        {"max": sized("3100m", "5Gi")},
        {"min": sized("600m", "700Mi")},
    )


@case("admission")
def several_fields_of_a_limit_range(s: Script) -> None:
    bounds = {"min": sized("300m", "500Mi"), "max": sized("3500m", "7Gi")}
    weigh_under(
        s,
        bounds,
        bounds | {"default": sized("2500m", "5Gi")},
        bounds | {"default": {"memory": "5Gi"}, "defaultRequest": {"cpu": "1500m"}},
    )


@case("admission")
def several_entries_and_ranges(s: Script) -> None:
    ladder(s)
    storage = {"type": "PersistentVolumeClaim", "max": {"storage": "9Gi"}}
    other_types = s.stage.add(limit_range({"type": "Pod", "max": sized("3", "7Gi")}, storage))
    weigh(s, pod(stating(requests={"cpu": "0"}, limits=sized("2"))))
    s.stage.delete(other_types)
    s.add(limit_range({"defaultRequest": sized("1500m")}, name="first"))
    s.add(limit_range({"default": {GPU: "2"}}, name="second"))
    weigh(s, pod(), pod(stating(requests={"cpu": "0"}, limits={GPU: "0"})))


@case("admission")
def every_kind_of_container_gets_the_defaults(s: Script) -> None:
    ladder(s)
    s.add(limit_range({"defaultRequest": sized("800m", "1500Mi")}))
    small = stating(requests=sized("100m", "64Mi"))
    weigh(
        s,
        pod(stating("a"), stating("b"), small),
        pod(small, initContainers=[stating("setup")]),
        pod(small, initContainers=[sidecar()]),
        pod(small, initContainers=[sidecar(), stating("setup")]),
        pod(small, initContainers=[stating("setup"), sidecar()]),
        pod(initContainers=[sidecar(limits={"cpu": "1"}), stating("setup", limits={"cpu": "2"})]),
    )


@case("admission")
def a_pod_keeps_the_defaults_of_its_arrival(s: Script) -> None:
    ladder(s)

    def arrive(name: str, node: str) -> Obj:
        s.place(node, pod())
        gated = pod(schedulingGates=[{"name": "example.com/later"}])
        gated["metadata"]["name"] = name
        s.add(gated)
        return gated

    early = arrive("early", "n2")
    limits = s.stage.add(limit_range({"defaultRequest": sized("1100m")}))
    measure(s)
    s.stage.submit(early)
    late = arrive("late", "n3")
    s.submit(pod())
    s.stage.patch(limits, {"spec": limit_range({"defaultRequest": sized("400m")})["spec"]})
    weigh(s, pod())
    s.stage.delete(limits)
    weigh(s, pod())
    s.stage.submit(late)
    measure(s)


@case("admission")
def a_limit_range_serves_its_own_namespace(s: Script) -> None:
    ladder(s)
    s.add(k8s.make("Namespace", "team-b"))
    s.add(limit_range({"defaultRequest": sized("2500m")}, namespace="team-b"))
    weigh(s, pod(), pod(namespace="team-b"))
    s.add(limit_range({"defaultRequest": sized("1500m")}))
    weigh(s, pod(), pod(namespace="team-b"))


@case("admission")
def pod_level_resources_under_a_limit_range(s: Script) -> None:
    ladder(s)
    for field in ("defaultRequest", "default"):
        added = s.stage.add(limit_range({field: sized("600m", "1200Mi")}))
        for amounts in ({"cpu": "2500m"}, {"memory": "5Gi"}, sized("1500m", "7Gi")):
            weigh(s, *(pod(resources={part: amounts}) for part in ("requests", "limits")))
        weigh(s, pod(resources={"requests": {"cpu": "1500m"}, "limits": sized("4", "5Gi")}))
        weigh(s, pod(stating(requests={"cpu": "300m"}), resources={"limits": sized("3", "5Gi")}))
        s.stage.delete(added)


@case("admission")
def pod_level_limits_as_requests(s: Script) -> None:
    ladder(s)
    for limits in ({"cpu": "2500m"}, {"memory": "5Gi"}, sized("2500m", "7Gi")):
        whole = {"limits": limits}
        weigh(
            s,
            pod(resources=whole),
            pod(stating(requests={"cpu": "1200m"}), stating("bare"), resources=whole),
            pod(stating(limits={"memory": "3Gi"}), resources=whole),
            pod(stating(requests=sized("0", "0")), resources=whole),
            pod(initContainers=[stating("setup", requests=sized("1200m"))], resources=whole),
        )
    weigh(s, pod(resources={"requests": {"cpu": "1500m"}, "limits": sized("4", "3Gi")}))


@case("admission")
def pod_level_huge_pages(s: Script) -> None:
    ladder(s)

    def paging(mebibytes: int) -> Obj:
        return stating(limits={"cpu": "100m", HUGE: f"{mebibytes}Mi"})

    whole = {"limits": {"cpu": "500m", HUGE: "192Mi"}}
    for template in (
        pod(resources=whole),
        pod(paging(64), resources=whole),
        pod(paging(128), resources={"limits": {"cpu": "500m"}}),
    ):
        s.ask(template)
        bound = s.place("n4", template)
        s.ask(*(pod(paging(mebibytes)) for mebibytes in (64, 128, 192)))
        s.stage.delete(bound)


def runtime_class(name: str, **fields: Obj) -> Obj:
    return k8s.make("RuntimeClass", name, handler=name, **fields)


@case("admission")
def a_runtime_class_adds_to_the_node_selector(s: Script) -> None:
    nodes = s.add(*three_nodes())
    s.add(runtime_class("zonal", scheduling={"nodeSelector": {ZONE: "zone-a"}}))
    selectors: list[Labels] = [{}, {ZONE: "zone-a"}, {k8s.HOST: "n0"}, {k8s.HOST: "n2"}]
    pods = [k8s.pod(runtimeClassName="zonal", nodeSelector=each) for each in selectors]
    s.ask(*pods, k8s.pod())
    s.relabel(nodes[2], {ZONE: "zone-a"})
    s.ask(*pods)


@case("admission")
def a_runtime_class_adds_tolerations_and_overhead(s: Script) -> None:
    walled, shy = k8s.taint("walled", "yes", "NoSchedule"), k8s.taint("shy", "", "PreferNoSchedule")
    own = k8s.taint("own", "", "NoSchedule")
    for index, taints in enumerate(([], [walled], [walled, own], [shy])):
        s.add(k8s.node(f"n{index}", {"walls": "yes"}, {"cpu": str(index + 1)}, taints=taints))
    s.add(k8s.node("open"), k8s.make("Namespace", UNLIMITED))
    scheduling = {
        "nodeSelector": {"walls": "yes"},
        "tolerations": [walled, {"key": "shy", "operator": "Exists"}],
    }
    s.add(runtime_class("walled", scheduling=scheduling, overhead={"podFixed": sized("600m")}))
    s.ask(k8s.pod(), k8s.pod(runtimeClassName="walled"))
    for tolerations in ([walled], [own], [{"operator": "Exists"}]):
        s.ask(k8s.pod(cpu="500m", runtimeClassName="walled", tolerations=tolerations))
    s.ask(k8s.pod(cpu="3500m", runtimeClassName="walled"))
    s.add(limit_range({"defaultRequest": sized("1500m")}))
    s.submit(pod(runtimeClassName="walled"))
    s.place("open", pod(runtimeClassName="walled"))
    measure(s)


def default_class(name: str, zone: str, value: str = "true", group: str = "storageclass") -> Obj:
    made = late_class(name, DRIVER, zone)
    made["metadata"]["annotations"] = {f"{group}.kubernetes.io/is-default-class": value}
    return made


def classless(s: Script, annotations: Labels | None = None, **spec: object) -> Obj:
    """A pod with a new claim."""
    claim = k8s.claim(f"data{next(s.numbers)}")
    claim["metadata"]["annotations"] = annotations or {}
    claim["spec"] |= spec
    s.add(claim)
    return using(claim["metadata"]["name"])


@case("admission")
def claims_that_get_the_default_class(s: Script) -> None:
    s.add(*three_nodes(), late_class("named", DRIVER, "zone-b"), default_class("usual", "zone-a"))
    s.ask(classless(s), *(classless(s, storageClassName=name) for name in ("", "named")))
    for name in ("", "named"):
        s.ask(classless(s, {"volume.beta.kubernetes.io/storage-class": name}))
    s.add(free("ready", "n2", storageClassName="usual"))
    s.ask(classless(s))


@case("admission")
def which_class_is_the_default(s: Script) -> None:
    s.add(*three_nodes(), default_class("declined", "zone-b", "false"))
    s.ask(classless(s))
    s.stage.delete(s.stage.live("PersistentVolumeClaim")[0])  # a controller would give it a class
    s.add(default_class("older", "zone-a", group="storageclass.beta"))
    s.ask(classless(s))
    earlier = classless(s)
    newer = s.stage.add(default_class("newer", "zone-b"))  # also first by name, for a tie in time
    s.ask(classless(s), earlier)
    orphaned = classless(s)
    s.stage.delete(newer)
    s.ask(classless(s), orphaned)
