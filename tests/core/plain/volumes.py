"""The four volume plugins."""

from .reading import ZONE, annotation, dig, labels_of, name_of, selects, selects_node, thousandths

REGION = "topology.kubernetes.io/region"
BETA_LABELS = {
    "failure-domain.beta.kubernetes.io/zone": ZONE,
    "failure-domain.beta.kubernetes.io/region": REGION,
}
NONE_TO_BIND = "node(s) didn't find available persistent volumes to bind"
ZONE_LABELS = (*BETA_LABELS, ZONE, REGION)
# source: (the field that names the disk, its CSI driver, its in-tree provisioner)
IN_TREE = {
    "awsElasticBlockStore": ("volumeID", "ebs.csi.aws.com", "kubernetes.io/aws-ebs"),
    "gcePersistentDisk": ("pdName", "pd.csi.storage.gke.io", "kubernetes.io/gce-pd"),
    "azureDisk": ("diskURI", "disk.csi.azure.com", "kubernetes.io/azure-disk"),
}


def claim_names(pod, *, ephemeral=True):
    for volume in pod.spec.get("volumes") or []:
        if "persistentVolumeClaim" in volume:
            yield volume["persistentVolumeClaim"]["claimName"]
        elif "ephemeral" in volume and ephemeral:
            yield f"{pod.name}-{volume['name']}"


def claim_of(pod, name, world):
    return world.get("PersistentVolumeClaim", name, pod.namespace)


def claims_of(pod, world, **which):
    found = [claim_of(pod, name, world) for name in dict.fromkeys(claim_names(pod, **which))]
    return [claim for claim in found if claim]


def written_class(obj):
    beta = annotation(obj, "volume.beta.kubernetes.io/storage-class")
    return dig(obj, "spec", "storageClassName") if beta is None else beta


def class_name(claim, world):
    given = world.given_classes.get((claim["metadata"]["namespace"], name_of(claim)), "")
    return written_class(claim) or given


def class_of(claim, world):
    return world.get("StorageClass", class_name(claim, world)) or {}


def is_default(storage_class):
    prefixes = ("storageclass.kubernetes.io", "storageclass.beta.kubernetes.io")
    return "true" in [annotation(storage_class, f"{each}/is-default-class") for each in prefixes]


def selected_node(claim):
    return annotation(claim, "volume.kubernetes.io/selected-node")


def is_bound(claim):
    completed = annotation(claim, "pv.kubernetes.io/bind-completed") is not None
    return completed and bool(dig(claim, "spec", "volumeName"))


def settlement(claim, world):
    key = claim["metadata"]["namespace"], name_of(claim)
    return world.settled.get(key, ("", None))


def volume_name(claim, world):
    """The volume that the claim is bound to, in fact or by one of our binds."""
    is_half_bound = dig(claim, "spec", "volumeName") and not is_bound(claim)
    return "" if is_half_bound else named_volume(claim, world)


def named_volume(claim, world):
    return dig(claim, "spec", "volumeName") or settlement(claim, world)[0]


def waits_for_consumer(claim, world):
    mode = class_of(claim, world).get("volumeBindingMode")
    return mode == "WaitForFirstConsumer" and not dig(claim, "spec", "volumeName")


# Refusals that hold for every node


def missing_claim(pod, world):
    for name in claim_names(pod, ephemeral=False):
        if not claim_of(pod, name, world):
            return f'persistentvolumeclaim "{name}" not found'
    return None


def is_owner(pod, claim):
    return any(
        owner.get("controller") and (not pod.uid or owner.get("uid", "") in ("", pod.uid))
        for owner in dig(claim, "metadata", "ownerReferences", default=[])
    )


def unusable_claim(pod, world):
    for name in claim_names(pod):
        claim = claim_of(pod, name, world)
        ephemeral = name not in claim_names(pod, ephemeral=False)
        quoted = f'persistentvolumeclaim "{name}"'
        if not claim and ephemeral:
            return f"waiting for ephemeral volume controller to create the {quoted}"
        if not claim:
            return f"{quoted} not found"
        if dig(claim, "status", "phase") == "Lost":
            volume = dig(claim, "spec", "volumeName", default="")
            return f'{quoted} bound to non-existent persistentvolume "{volume}"'
        if dig(claim, "metadata", "deletionTimestamp"):
            return f"{quoted} is being deleted"
        if ephemeral and not is_owner(pod, claim):
            return (
                f"PVC {pod.namespace}/{name} was not created for pod {pod.key} (pod is not owner)"
            )
    for claim in claims_of(pod, world):
        if not volume_name(claim, world) and not waits_for_consumer(claim, world):
            return "pod has unbound immediate PersistentVolumeClaims"
    return None


def missing_volume(pod, world):
    for claim_name in claim_names(pod, ephemeral=False):
        claim = claim_of(pod, claim_name, world)
        if not claim:
            return f'persistentvolumeclaim "{claim_name}" not found'
        name = named_volume(claim, world)
        if name and not world.get("PersistentVolume", name):
            return f'persistentvolume "{name}" not found'
        if not name and not waits_for_consumer(claim, world):
            return "PersistentVolume had no name"
    return None


# VolumeRestrictions


def same_disk(kind, first, second):
    if kind == "rbd":
        places = [(each.get("pool") or "rbd", each["image"]) for each in (first, second)]
        return places[0] == places[1] and bool(set(first["monitors"]) & set(second["monitors"]))
    field = "iqn" if kind == "iscsi" else IN_TREE[kind][0]
    return first[field] == second[field]


def clash(first, second):
    for kind in ("gcePersistentDisk", "awsElasticBlockStore", "iscsi", "rbd"):
        if kind in first and kind in second and same_disk(kind, first[kind], second[kind]):
            read_only = first[kind].get("readOnly") and second[kind].get("readOnly")
            return kind == "awsElasticBlockStore" or not read_only
    return False


def restrictions(pod, node, world, args):
    for volume in pod.spec.get("volumes") or []:
        for other in world.pods_on(node):
            if any(clash(volume, theirs) for theirs in other.spec.get("volumes") or []):
                return ["node(s) had no available disk"]
    for claim in claims_of(pod, world, ephemeral=False):
        if "ReadWriteOncePod" in dig(claim, "spec", "accessModes", default=[]) and any(
            other.namespace == pod.namespace
            and name_of(claim) in claim_names(other, ephemeral=False)
            for other, _ in world.placed
        ):
            return [
                "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod "
                "access mode already in-use by another pod"
            ]
    return []


# NodeVolumeLimits


def attachment(source):
    """(driver, disk) of a volume's spec or of an inline volume."""
    if "volumeHandle" in source.get("csi", {}):
        return source["csi"]["driver"], source["csi"]["volumeHandle"]
    for kind, (field, driver, _) in IN_TREE.items():
        if kind in source:
            return driver, source[kind][field]
    return None


def attachments(pod, world):
    found = {attachment(volume) for volume in pod.spec.get("volumes") or []}
    for claim in claims_of(pod, world):
        if volume := world.get("PersistentVolume", named_volume(claim, world)):
            found.add(attachment(volume["spec"]))
        elif provisioner := class_of(claim, world).get("provisioner"):
            drivers = {old: driver for _, driver, old in IN_TREE.values()}
            found.add((drivers.get(provisioner, provisioner), (pod.namespace, name_of(claim))))
    return found - {None}


def attach_limit(driver, node, world):
    for each in dig(world.get("CSINode", node.name) or {}, "spec", "drivers", default=[]):
        if each["name"] == driver:
            return dig(each, "allocatable", "count")
    return None


def limits(pod, node, world, args):
    wanted = attachments(pod, world)
    if not wanted:
        return []
    present = set().union(*(attachments(other, world) for other in world.pods_on(node)))
    for each in world.all("VolumeAttachment"):
        volume = world.get("PersistentVolume", dig(each, "spec", "source", "persistentVolumeName"))
        if volume and "csi" in volume["spec"] and each["spec"]["nodeName"] == node.name:
            present.add((each["spec"]["attacher"], volume["spec"]["csi"]["volumeHandle"]))
    for driver, _ in wanted - present:
        limit = attach_limit(driver, node, world)
        if limit is not None and sum(each[0] == driver for each in wanted | present) > limit:
            return ["node(s) exceed max volume count"]
    return []


# VolumeBinding


def reaches(volume, node):
    required = dig(volume, "spec", "nodeAffinity", "required")
    return required is None or any(
        selects_node(term, node.labels, None) for term in required["nodeSelectorTerms"]
    )


def size_of(volume):
    return thousandths(dig(volume, "spec", "capacity", "storage", default=0))


def request_of(claim):
    return thousandths(dig(claim, "spec", "resources", "requests", "storage", default=0))


def is_kept_for(volume, claim):
    reference, meta = volume["spec"].get("claimRef") or {}, claim["metadata"]
    named = all(reference.get(part) == meta[part] for part in ("namespace", "name"))
    return named and (not reference.get("uid") or meta.get("uid", "") in ("", reference["uid"]))


def is_free_for(volume, claim):
    spec, wanted = volume["spec"], claim["spec"]
    return (
        not spec.get("claimRef")
        and dig(volume, "status", "phase", default="Available") == "Available"
        and selects(wanted.get("selector", {}), labels_of(volume))
        and set(wanted.get("accessModes", ())) <= set(spec.get("accessModes", ()))
    )


def volume_for(claim, node, world, taken):
    volumes = [
        volume
        for volume in sorted(world.all("PersistentVolume"), key=lambda v: (size_of(v), name_of(v)))
        if name_of(volume) not in taken
        and (written_class(volume) or "") == class_name(claim, world)
        and size_of(volume) >= request_of(claim)
        and not dig(volume, "metadata", "deletionTimestamp")
        and len({each["spec"].get("volumeMode", "Filesystem") for each in (volume, claim)}) == 1
    ]
    kept = [volume for volume in volumes if is_kept_for(volume, claim)]
    options = kept[:1] or [volume for volume in volumes if is_free_for(volume, claim)]
    return next((name_of(volume) for volume in options if reaches(volume, node)), None)


def can_provision(claim, node, world):
    provisioner = class_of(claim, world).get("provisioner", "")
    return provisioner not in ("", "kubernetes.io/no-provisioner") and is_allowed_on(
        claim, node, world
    )


def is_allowed_on(claim, node, world):
    storage = class_of(claim, world)
    terms = [term["matchLabelExpressions"] for term in storage.get("allowedTopologies") or []]
    return not terms or any(
        term and all(node.labels.get(each["key"]) in each["values"] for each in term)
        for term in terms
    )


def has_space(claim, node, world):
    driver = world.get("CSIDriver", class_of(claim, world)["provisioner"]) or {}
    is_sized = "storage" in dig(claim, "spec", "resources", "requests", default={})
    if not (is_sized and dig(driver, "spec", "storageCapacity")):
        return True
    return any(
        each["storageClassName"] == class_name(claim, world)
        and selects(each.get("nodeTopology"), node.labels)
        and (size := each.get("maximumVolumeSize", each.get("capacity"))) is not None
        and thousandths(size) >= request_of(claim)
        for each in world.objects["CSIStorageCapacity"].values()
    )


def promises(claim, world):
    return list(filter(None, (selected_node(claim), settlement(claim, world)[1])))


def promised_node(claim, world):
    return next((name for name in promises(claim, world) if name not in world.deleted_nodes), None)


def unsettled_claims(pod, world):
    return {
        (pod.namespace, name_of(claim))
        for claim in claims_of(pod, world)
        if not named_volume(claim, world) and not promised_node(claim, world)
    }


def is_made_for_gang(claim, pod, world):
    modes = dig(claim, "spec", "accessModes", default=[])
    return pod.gang and promised_node(claim, world) and any("Many" in each for each in modes)


def choose(pod, node, world):
    """The volume for each unbound claim ("" to provision one), or else the node's reason."""
    everyone = world.objects["PersistentVolumeClaim"].values()
    chosen, taken = {}, {named_volume(claim, world) for claim in everyone}
    unbound = [claim for claim in claims_of(pod, world) if not volume_name(claim, world)]
    for claim in [each for each in unbound if is_made_for_gang(each, pod, world)]:
        unbound.remove(claim)
        selected = world.node(promised_node(claim, world))
        is_near = selected and selected.labels.get(ZONE) == node.labels.get(ZONE)
        if not (is_near and is_allowed_on(claim, node, world)):
            return NONE_TO_BIND
        if selected is node:
            chosen[name_of(claim)] = ""
    promised = [claim for claim in unbound if promised_node(claim, world)]
    if any(promised_node(claim, world) != node.name for claim in promised):
        return NONE_TO_BIND
    for claim in promised + sorted((c for c in unbound if c not in promised), key=request_of):
        if claim not in promised and (volume := volume_for(claim, node, world, taken)):
            chosen[name_of(claim)] = volume
            taken.add(volume)
        elif not can_provision(claim, node, world):
            return NONE_TO_BIND
        elif not has_space(claim, node, world):
            return "node(s) did not have enough free storage"
        else:
            chosen[name_of(claim)] = ""
    return chosen


def binding(pod, node, world, args):
    reasons = []
    for claim in claims_of(pod, world):
        if name := volume_name(claim, world):
            volume = world.get("PersistentVolume", name)
            if not volume:
                reasons.append(
                    "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"
                )
            elif not reaches(volume, node):
                reasons.append("node(s) didn't match PersistentVolume's node affinity")
        if reasons:
            break
    if isinstance(chosen := choose(pod, node, world), str):
        reasons.append(chosen)
    return reasons


def zones(pod, node, world, args):
    if not any(key in node.labels for key in ZONE_LABELS):
        return []
    for claim in claims_of(pod, world, ephemeral=False):
        volume = world.get("PersistentVolume", named_volume(claim, world))
        for key, value in (labels_of(volume) if volume else {}).items():
            allowed = value.split("__")
            here = node.labels.get(key, node.labels.get(BETA_LABELS.get(key)))
            if key in ZONE_LABELS and all(allowed) and here not in allowed:
                return ["node(s) had no available volume zone"]
    return []
