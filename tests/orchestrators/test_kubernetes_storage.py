"""Claims and volumes on a real API server. The test plays the provisioner."""

from tests.builders import HOST, thing
from tests.orchestrators.kubernetes_objects import SELECTED_NODE, claim, node, pod, using, volume


def selected_node(kube, name):
    found = kube.get("PersistentVolumeClaim", name)
    return found["metadata"].get("annotations", {}).get(SELECTED_NODE)


def give_back(kube, name):
    kube.patch("PersistentVolumeClaim", name, {"metadata": {"annotations": {SELECTED_NODE: None}}})


def provision(kube, name, on):
    owner = kube.get("PersistentVolumeClaim", name)["metadata"]
    reference = {key: owner[key] for key in ("namespace", "name", "uid")}
    kube.create(volume(f"for-{name}", "made", on=on, claimRef=reference))


def start_provisioning_on_n1(kube, moorage, *claims):
    """Then a second node comes."""
    kube.create(node("n1", cpu=8))
    for name in claims:
        kube.create(claim(name, "made"))
    kube.create(pod("db", volumes=using(*claims)))
    moorage.until(lambda: all(selected_node(kube, name) == "n1" for name in claims))
    kube.create(node("n2"))
    moorage.until(lambda: "'n2'" in moorage.events())
    assert kube.node_of("db") is None


def test_a_claim_is_bound_to_the_volume_that_was_chosen(kube, moorage):
    kube.create(node("n1", cpu=8))
    kube.create(node("n2"))
    kube.create(volume("disk", "local", on="n2"))
    kube.create(claim("data", "local"))
    kube.create(pod("db", volumes=using("data")))
    assert moorage.until(lambda: kube.node_of("db")) == "n2"
    assert kube.get("PersistentVolumeClaim", "data")["spec"]["volumeName"] == "disk"


def test_failed_provisioning_is_a_failed_bind(kube, moorage):
    start_provisioning_on_n1(kube, moorage, "data")
    give_back(kube, "data")
    assert moorage.until(lambda: selected_node(kube, "data")) == "n2"
    assert "cannot be provisioned on n1" in moorage.adapter.log
    assert "BIND_FAILED" in moorage.events()
    provision(kube, "data", on="n2")
    assert moorage.until(lambda: kube.node_of("db")) == "n2"


def test_a_claim_that_is_given_back_is_noticed_while_another_is_pending(kube, moorage):
    start_provisioning_on_n1(kube, moorage, "data", "logs")
    give_back(kube, "logs")
    moorage.until_logged("claim default/logs cannot be provisioned on n1")


def test_a_pod_is_not_bound_where_its_new_volume_cannot_be_reached(kube, moorage):
    start_provisioning_on_n1(kube, moorage, "data")
    provision(kube, "data", on="n2")
    assert moorage.until(lambda: kube.node_of("db")) == "n2"
    assert "the node affinity of volume for-data excludes the node" in moorage.adapter.log


def test_a_claim_whose_node_goes_during_provisioning_is_given_another(kube, moorage):
    start_provisioning_on_n1(kube, moorage, "data")
    kube.remove("Node", "n1")
    moorage.until_logged("the node was deleted while claim default/data was being bound")
    moorage.until(lambda: selected_node(kube, "data") == "n2")


def test_a_claim_that_another_writes_meanwhile_blames_no_node(kube, proxy, pool_for):
    proxy.throttle("PATCH .*/persistentvolumeclaims/", times=1)
    kube.create(node("n1"))
    kube.create(claim("data", "made"))
    kube.create(pod("db", volumes=using("data")))
    with pool_for(proxy.kubeconfig) as moorage:
        moorage.start_adapter()
        moorage.until(lambda: proxy.times_of("PATCH .*/persistentvolumeclaims/"))
        kube.patch("PersistentVolumeClaim", "data", {"metadata": {"labels": {"a": "b"}}})
        moorage.until(lambda: selected_node(kube, "data"))
        assert "BIND_FAILED" not in moorage.events()


def test_a_volume_is_asked_for_only_where_there_is_capacity(kube, moorage):
    kube.create(node("n1", cpu=8))
    kube.create(node("n2"))
    kube.create(thing("CSIDriver", "b.test", spec={"storageCapacity": True}))
    late = {"provisioner": "b.test", "volumeBindingMode": "WaitForFirstConsumer"}
    kube.create(thing("StorageClass", "tracked", **late))
    for name, size in (("n1", "1Mi"), ("n2", "2Mi")):
        room = {"nodeTopology": {"matchLabels": {HOST: name}}, "capacity": size}
        kube.create(thing("CSIStorageCapacity", name, storageClassName="tracked", **room))
    moorage.until(lambda: all(each in moorage.events() for each in ("storageCapacity", "'2Mi'")))
    kube.create(claim("data", "tracked"))
    kube.create(pod("db", volumes=using("data")))
    moorage.until(lambda: "enough free storage" in str(kube.events("db")))

    kube.patch("CSIStorageCapacity", "n2", {"capacity": "1Gi"})
    assert moorage.until(lambda: selected_node(kube, "data")) == "n2"


def test_a_volume_that_is_still_attached_counts_toward_the_limit(kube, moorage):
    kube.create(node("n1"))
    driver = {"name": "b.test", "nodeID": "n1", "allocatable": {"count": 1}}
    kube.create(thing("CSINode", "n1", spec={"drivers": [driver]}))
    for name in ("left", "new"):
        disk = volume(name, name, on="n1", csi={"driver": "b.test", "volumeHandle": name})
        del disk["spec"]["local"]
        kube.create(disk)
    attached = {"attacher": "b.test", "nodeName": "n1", "source": {"persistentVolumeName": "left"}}
    kube.create(thing("VolumeAttachment", "left", spec=attached))
    kube.create(claim("data", "new"))
    moorage.until(lambda: all(each in moorage.events() for each in ("attacher", "bind-completed")))
    kube.create(pod("db", volumes=using("data")))
    moorage.until(lambda: "max volume count" in str(kube.events("db")))

    kube.remove("VolumeAttachment", "left")
    moorage.until(lambda: kube.node_of("db"))
