"""Directed cases for first consumers, ephemeral volumes, in-tree disks and attachments."""

from __future__ import annotations

from . import objects as k8s
from .objects import DRIVER, HOST, ZONE, Obj, three_nodes
from .script import Cases, Script

case = Cases()

LOCAL = "kubernetes.io/no-provisioner"
# source: (its in-tree plugin, its CSI driver)
IN_TREE = {
    "awsElasticBlockStore": ("kubernetes.io/aws-ebs", "ebs.csi.aws.com"),
    "gcePersistentDisk": ("kubernetes.io/gce-pd", "pd.csi.storage.gke.io"),
    "azureDisk": ("kubernetes.io/azure-disk", "disk.csi.azure.com"),
}


def mounting(*volumes: Obj) -> Obj:
    """A pod large enough for `three_nodes` never to tie."""
    return k8s.pod(containers=[k8s.asking({"memory": "1Gi"})], volumes=list(volumes))


def using(*names: str) -> Obj:
    return mounting(*k8s.claims(*names))


def late_class(name: str, provisioner: str, *zones: str) -> Obj:
    topologies = [{"matchLabelExpressions": [{"key": ZONE, "values": [zone]}]} for zone in zones]
    fields = {"volumeBindingMode": "WaitForFirstConsumer", "allowedTopologies": topologies}
    return k8s.make("StorageClass", name, provisioner=provisioner, **fields)


def pending(name: str, storage_class: str, size: str = "1Gi", **spec: object) -> Obj:
    claim = k8s.claim(name)
    sized = {"resources": {"requests": {"storage": size}}}
    claim["spec"] |= {"storageClassName": storage_class, **sized, **spec}
    return claim


def free(name: str, node: str, size: str = "1Gi", **spec: object) -> Obj:
    volume = k8s.volume(name, {}, k8s.matching(k8s.expression(HOST, "In", node)))
    volume["spec"] |= {"storageClassName": "local", "capacity": {"storage": size}, **spec}
    return volume | {"status": {"phase": "Available"}}


@case("storage")
def the_smallest_sufficient_volume(s: Script) -> None:
    s.add(*three_nodes(), late_class("local", LOCAL))
    s.add(*(pending(f"c{index}", "local", "2Gi") for index in range(4)))
    s.ask(using("c0"))
    s.add(free("tiny", "n2"), free("huge", "n1", "9Gi"), free("snug", "n1", "3Gi"))
    s.add(free("far", "n0", "2Gi"))
    s.ask(*(using(f"c{index}") for index in range(4)), using("c0"), using("c0", "c2"))


@case("storage")
def several_claims_of_one_pod(s: Script) -> None:
    s.add(*three_nodes(), late_class("local", LOCAL))
    s.add(pending("large", "local", "4Gi"), pending("small", "local"))
    s.add(free("alone", "n2", "9Gi"), free("first", "n0", "5Gi"))
    s.ask(using("large", "small"))
    s.add(free("second", "n0", "6Gi"))
    s.ask(using("large", "small"))
    s.add(pending("third", "local"), pending("too-large", "local", "20Gi"))
    s.ask(using("small", "third"), using("small", "too-large"))


@case("storage")
def volumes_that_do_not_suit(s: Script) -> None:
    s.add(*three_nodes(), late_class("local", LOCAL), pending("data", "local"))
    s.add(free("block", "n2", volumeMode="Block"), free("foreign", "n2", storageClassName="other"))
    s.add(free("single", "n2", accessModes=["ReadWriteOnce"]))
    s.add(free("released", "n2") | {"status": {"phase": "Released"}})
    s.add(free("promised", "n2", claimRef={"namespace": "default", "name": "kept"}))
    s.ask(using("data"))
    s.add(pending("picky", "local", selector=k8s.selecting(speed="high")))
    ordinary = s.stage.add(free("ordinary", "n0"))
    s.ask(using("picky"))
    s.relabel(ordinary, {"speed": "high"})
    s.ask(using("picky"))
    s.add(
        pending("raw", "local", volumeMode="Block"), pending("kept", "local"), free("spare", "n1")
    )
    s.ask(using("raw"), using("kept"))


@case("storage")
def provisioning_within_allowed_topologies(s: Script) -> None:
    s.add(*three_nodes(), late_class("anywhere", DRIVER), late_class("zonal", DRIVER, "zone-a"))
    s.add(late_class("nowhere", DRIVER, "zone-c", "zone-d"))
    for name in ("anywhere", "zonal", "nowhere"):
        s.add(pending(name, name))
        s.ask(using(name), using(name))
    s.add(pending("mixed", "zonal"), free("ready", "n2", storageClassName="zonal"))
    s.ask(using("mixed"))
    selected = pending("selected", "anywhere")
    selected["metadata"]["annotations"] = {"volume.kubernetes.io/selected-node": "n0"}
    s.add(selected)
    s.ask(using("selected", "zonal"), using("selected"))


@case("storage")
def unbound_claims_count_toward_attach_limits(s: Script) -> None:
    s.add(*three_nodes(), late_class("disks", DRIVER), k8s.csi_node("n2", 1), k8s.csi_node("n1", 2))
    s.add(*(pending(name, "disks") for name in "abcde"))
    s.place("n2", using("a"))
    s.submit(using("b", "c"))
    s.ask(using("d"))


def ephemeral(s: Script, name: str, volume_name: str, *, owner: str = "") -> None:
    """Submit a pod whose claim is made while a gate holds it back."""
    template = {"spec": k8s.claim("")["spec"]}
    pod = mounting({"name": "scratch", "ephemeral": {"volumeClaimTemplate": template}})
    pod["metadata"]["name"] = name
    pod["spec"]["schedulingGates"] = [{"name": "example.com/claim"}]
    uid = s.stage.add(pod)["metadata"]["uid"]
    own = f"{name}-scratch"
    claim = k8s.claim(own, volume_name) if volume_name else pending(own, "disks")
    reference = {"apiVersion": "v1", "kind": "Pod", "name": name, "uid": owner or uid}
    claim["metadata"]["ownerReferences"] = [reference | {"controller": True}]
    s.add(claim)
    s.stage.submit(pod)


@case("storage")
def generic_ephemeral_volumes(s: Script) -> None:
    s.add(*three_nodes(), late_class("disks", DRIVER), k8s.csi_node("n2", 1))
    template = {"spec": k8s.claim("")["spec"]}
    s.ask(mounting({"name": "scratch", "ephemeral": {"volumeClaimTemplate": template}}))
    ephemeral(s, "stranger", "", owner="someone-else")
    ephemeral(s, "first", "")
    ephemeral(s, "second", "")
    s.add(free("near", "n0"), k8s.volume("zonal", {ZONE: "zone-b"}))
    ephemeral(s, "pinned", "near")
    ephemeral(s, "zoned", "zonal")


def source(kind: str, name: str) -> Obj:
    if kind == "azureDisk":
        uri = f"/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/disks/{name}"
        return {kind: {"diskName": name, "diskURI": uri, "kind": "Managed"}}
    return {kind: k8s.disk(kind, f"vol-{name}", read_only=True)[kind]}


def migrated_node(name: str, limit: int) -> Obj:
    drivers = [
        {"name": driver, "nodeID": name, "allocatable": {"count": limit}}
        for _, driver in IN_TREE.values()
    ]
    made = k8s.make("CSINode", name, spec={"drivers": drivers})
    plugins = ",".join(plugin for plugin, _ in IN_TREE.values())
    made["metadata"]["annotations"] = {"storage.alpha.kubernetes.io/migrated-plugins": plugins}
    return made


@case("storage")
def in_tree_disks_count_toward_their_drivers_limit(s: Script) -> None:
    s.add(*three_nodes(), *(migrated_node(f"n{index}", index + 1) for index in range(3)))
    for kind, (_, driver) in IN_TREE.items():
        prefix = kind.lower()
        old = k8s.volume(f"{prefix}-old")
        del old["spec"]["csi"]
        old["spec"] |= source(kind, "old")
        s.add(old, k8s.volume(f"{prefix}-new", driver=driver))
        s.add(*(k8s.claim(f"{prefix}-{age}", f"{prefix}-{age}") for age in ("old", "new")))
        inline = [{"name": name, **source(kind, name)} for name in "abcd"]
        s.ask(*(mounting(*inline[:count]) for count in (1, 2, 3, 4)))
        s.place("n0", using(f"{prefix}-old"))
        s.place("n1", mounting(*inline[:2]))
        s.ask(using(f"{prefix}-old"), using(f"{prefix}-new"), mounting(inline[0]))
        s.ask(mounting(*inline[1:], *k8s.claims(f"{prefix}-old")))


def attachment(volume_name: str, node: str, attacher: str = DRIVER) -> Obj:
    spec = {"attacher": attacher, "nodeName": node, "source": {"persistentVolumeName": volume_name}}
    return k8s.make("VolumeAttachment", f"{volume_name}-on-{node}", spec=spec)


def one_node_with_slots(s: Script, limit: int) -> None:
    """Also claims a to d. No case asks for one that is attached with no pod (see README.md)."""
    s.add(k8s.node("n0"), k8s.csi_node("n0", limit))
    for name in "abcd":
        s.add(k8s.volume(name), k8s.claim(name, name))


@case("storage")
def an_attachment_with_no_pod_takes_a_slot(s: Script) -> None:
    one_node_with_slots(s, 2)
    first, _ = s.add(attachment("a", "n0"), attachment("b", "elsewhere"))
    s.ask(using("c"), using("c", "d"))
    s.add(attachment("b", "n0") | {"status": {"attached": True}})
    s.ask(using("c"), using())
    s.stage.delete(first)
    s.ask(using("c"), using("c", "d"))


@case("storage")
def an_attachment_and_its_pod_count_once(s: Script) -> None:
    one_node_with_slots(s, 2)
    user, attached = s.place("n0", using("a")), s.stage.add(attachment("a", "n0"))
    pods = using("b"), using("b", "c")
    s.ask(*pods, using("a", "b"))
    s.stage.delete(user)
    s.ask(*pods)
    s.place("n0", using("a"))
    s.stage.delete(attached)
    s.ask(*pods)


@case("storage")
def an_attachment_needs_a_csi_volume(s: Script) -> None:
    one_node_with_slots(s, 1)
    shared = k8s.volume("shared")
    del shared["spec"]["csi"]
    shared["spec"]["nfs"] = {"server": "192.0.2.9", "path": "/"}
    inline = attachment("inline", "n0")
    whole = {key: k8s.volume("inline")["spec"][key] for key in ("accessModes", "csi")}
    inline["spec"]["source"] = {"inlineVolumeSpec": whole}
    s.add(shared)
    for each in (attachment("late", "n0"), attachment("shared", "n0"), inline):
        s.add(each)
        s.ask(using("a"))
    late = s.stage.add(k8s.volume("late"))
    s.ask(using("a"))
    s.stage.delete(late)
    s.ask(using("a"))


@case("storage")
def an_attachment_counts_toward_its_attacher(s: Script) -> None:
    one_node_with_slots(s, 1)
    s.add(attachment("a", "n0", "files.example.com"))
    s.ask(using("b"))
    s.add(k8s.volume("files", driver="files.example.com"), attachment("files", "n0"))
    s.ask(using("b"))


@case("storage")
def preemption_frees_no_attachment(s: Script) -> None:
    one_node_with_slots(s, 1)
    s.add(*map(k8s.priority_class, ("low", "high")))
    urgent = k8s.pod(volumes=k8s.claims("b"), priorityClassName="high")
    s.place("n0", k8s.pod(priorityClassName="low"), started=0)
    attached = s.stage.add(attachment("a", "n0"))
    s.ask(urgent)
    s.place("n0", k8s.pod(volumes=k8s.claims("a"), priorityClassName="low"), started=1)
    s.ask(urgent)
    s.stage.delete(attached)
    s.ask(urgent, urgent)
