"""Directed edge cases for storage capacity."""

from __future__ import annotations

from . import objects as k8s
from .objects import DRIVER, HOST, ZONE, Obj, three_nodes
from .script import Cases, Script
from .storage_cases import free, late_class, pending

case = Cases()


def driver(*, tracked: bool, name: str = DRIVER) -> Obj:
    return k8s.make("CSIDriver", name, spec={"storageCapacity": tracked})


def room(
    name: str, where: Obj | None, total: str | None, largest: str | None = None, of: str = "fast"
) -> Obj:
    fields = {"nodeTopology": where, "capacity": total, "maximumVolumeSize": largest}
    return k8s.make("CSIStorageCapacity", name, "default", storageClassName=of, **fields)


def at(node: str) -> Obj:
    return k8s.selecting(**{HOST: node})


def needing(s: Script, *sizes: str, of: str = "fast", also: tuple[str, ...] = ()) -> Obj:
    """A pod with a new claim of each size, and the claims in `also`."""
    names = [f"data{next(s.numbers)}" for _ in sizes]
    s.add(*(pending(name, of, size) for name, size in zip(names, sizes, strict=True)))
    return k8s.pod(volumes=k8s.claims(*names, *also))


def cluster(s: Script) -> None:
    s.add(*three_nodes(), driver(tracked=True), late_class("fast", DRIVER))


@case("capacity")
def only_for_drivers_that_ask(s: Script) -> None:
    s.add(*three_nodes(), late_class("fast", DRIVER), room("small", at("n0"), "1Gi"))
    s.add(driver(tracked=True, name="files.example.com"))
    s.ask(needing(s, "5Gi"))
    ours = s.stage.add(driver(tracked=False))
    s.ask(needing(s, "5Gi"))
    s.stage.patch(ours, {"spec": {"storageCapacity": True}})
    s.ask(needing(s, "5Gi"), needing(s, "1Gi"))
    s.stage.delete(ours)
    s.ask(needing(s, "5Gi"))


@case("capacity")
def the_largest_volume_overrides_the_total(s: Script) -> None:
    cluster(s)
    s.add(room("total", at("n0"), "10Gi"), room("split", at("n1"), "100Gi", "5Gi"))
    thin = s.stage.add(room("thin", at("n2"), "1Gi", "20G"))
    s.ask(*(needing(s, size) for size in ("5Gi", "5368709121", "10Gi", "20G", "20Gi")))
    for change in ({"capacity": None}, {"capacity": "50Gi", "maximumVolumeSize": "0"}):
        s.stage.patch(thin, change)
        s.ask(needing(s, "11Gi"))
    s.stage.patch(thin, {"capacity": None, "maximumVolumeSize": None})
    s.ask(needing(s, "1"))


@case("capacity")
def topologies(s: Script) -> None:
    cluster(s)
    s.add(room("nowhere", None, "9Gi"), room("everywhere", {}, "1Gi"))
    s.add(room("zonal", k8s.selecting(**{ZONE: "zone-a"}), "2Gi"))
    s.add(room("others", k8s.matching(k8s.expression(HOST, "NotIn", "n0", "n2")), "3Gi"))
    s.ask(*(needing(s, f"{size}Gi") for size in (1, 2, 3, 4)))
    s.relabel(s.stage.live("Node")[2], {ZONE: "zone-a"})
    s.add(k8s.node("n3"))
    s.ask(needing(s, "2Gi"), needing(s, "3Gi"))


@case("capacity")
def nothing_is_added_up_or_used_up(s: Script) -> None:
    cluster(s)
    first, second = s.add(room("first", at("n0"), "4Gi"), room("second", at("n0"), "4Gi"))
    s.ask(needing(s, "5Gi"))
    s.submit(needing(s, "4Gi", "4Gi", "3Gi"))
    s.submit(needing(s, "4Gi"))
    for each in (first, second):
        s.stage.delete(each)
        s.ask(needing(s, "4Gi"))
    s.ask(k8s.pod(volumes=s.stage.live("Pod")[0]["spec"]["volumes"]))  # bound, so it needs none


@case("capacity")
def by_class_in_any_namespace(s: Script) -> None:
    cluster(s)
    s.add(late_class("slow", DRIVER), k8s.make("Namespace", "team-a"))
    elsewhere = room("same-name", at("n0"), "9Gi")
    elsewhere["metadata"]["namespace"] = "team-a"
    s.add(elsewhere, room("same-name", at("n1"), "9Gi", of="slow"), pending("cold", "slow"))
    s.ask(needing(s, "1Gi"), needing(s, "1Gi", of="slow"), needing(s, "1Gi", also=("cold",)))
    s.add(room("shared", {}, "1Gi", of="slow"))
    s.ask(needing(s, "1Gi", also=("cold",)))


@case("capacity")
def among_the_other_volume_reasons(s: Script) -> None:
    cluster(s)
    s.add(late_class("zonal", DRIVER, "zone-a"), room("far", at("n2"), "9Gi", of="zonal"))
    s.ask(needing(s, "1Gi", of="zonal"))
    s.add(pending("small", "zonal"), pending("large", "zonal", "3Gi"))
    s.ask(needing(s, "2Gi", also=("small",)), needing(s, "2Gi", also=("large",)))
    s.add(k8s.volume("pv", {}, k8s.matching(k8s.expression(HOST, "In", "n0"))))
    s.add(k8s.claim("bound", "pv"))
    s.ask(needing(s, "1Gi", also=("bound",)))


@case("capacity")
def an_existing_volume_needs_none(s: Script) -> None:
    cluster(s)
    s.add(free("ready", "n0", storageClassName="fast"))
    s.ask(needing(s, "1Gi", "2Gi"))
    s.add(room("some", at("n0"), "2Gi"))
    s.ask(needing(s, "1Gi", "2Gi"))


@case("capacity")
def a_claim_promised_to_a_node(s: Script) -> None:
    cluster(s)
    promised = pending("promised", "fast", "2Gi")
    promised["metadata"]["annotations"] = {"volume.kubernetes.io/selected-node": "n0"}
    s.add(promised, room("elsewhere", at("n1"), "9Gi"))
    s.ask(needing(s, also=("promised",)))
    s.add(room("here", at("n0"), "2Gi"))
    s.ask(needing(s, also=("promised",)))
