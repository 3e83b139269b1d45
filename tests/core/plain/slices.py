"""The devices that a node reaches through ResourceSlices, and what selectors say of them."""

from dataclasses import dataclass, field

from .reading import dig, name_of, selects_node, thousandths

DRIVER = "gpu.example.com"
_OWN = f'device.attributes["{DRIVER}"]'
MALFORMED = "device.driver =="
# There is no CEL here. A KeyError is an expression that fails on that device.
EXPRESSIONS = {
    f'device.driver == "{DRIVER}"': lambda device: device.driver == DRIVER,
    f'device.driver != "{DRIVER}"': lambda device: device.driver != DRIVER,
    f"has({_OWN}.model) && {_OWN}.model == 'a'": lambda device: (
        device.attributes.get(f"{DRIVER}/model") == {"string": "a"}
    ),
    f"has({_OWN}.numa) && {_OWN}.numa > 0": lambda device: (
        dig(device.attributes, f"{DRIVER}/numa", "int", default=0) > 0
    ),
    f"{_OWN}.model == 'b'": lambda device: device.attributes[f"{DRIVER}/model"] == {"string": "b"},
    f'device.capacity["{DRIVER}"].memory.isGreaterThan(quantity("1Gi"))': lambda device: (
        thousandths(device.capacity[f"{DRIVER}/memory"]["value"]) > thousandths("1Gi")
    ),
}


@dataclass(eq=False)
class Device:
    driver: str
    pool: str
    name: str
    attributes: dict  # these two go by names with a domain
    capacity: dict
    is_usable: bool
    home: dict  # its slice's spec

    @property
    def id(self):
        return self.driver, self.pool, self.name


@dataclass
class Offer:
    """Each slice is a list of devices."""

    slices: list = field(default_factory=list)
    invalid: list = field(default_factory=list)  # those of pools that list a device twice
    is_whole: bool = True


def devices_in(spec):
    def qualified(named):
        return {key if "/" in key else f"{spec['driver']}/{key}": n for key, n in named.items()}

    return [
        Device(
            *pool_of(spec),
            each["name"],
            qualified(each.get("attributes", {})),
            qualified(each.get("capacity", {})),
            not each.get("taints"),
            spec,
        )
        for each in spec.get("devices", ())
    ]


def pool_of(spec):
    return spec["driver"], spec["pool"]["name"]


def is_selected(node, selector):
    terms = selector["nodeSelectorTerms"]
    return any(selects_node(term, node.labels, node.name) for term in terms)


def reaches(node, spec):
    if "nodeSelector" in spec:
        return is_selected(node, spec["nodeSelector"])
    return spec.get("allNodes") or spec.get("nodeName") == node.name


def offer_to(node, world):
    specs = [each["spec"] for each in sorted(world.all("ResourceSlice"), key=name_of)]
    reached, offer = [spec for spec in specs if reaches(node, spec)], Offer()
    for pool in sorted(set(map(pool_of, reached))):
        own = [spec for spec in reached if pool_of(spec) == pool]
        newest = max(spec["pool"].get("generation", 0) for spec in own)
        own = [spec for spec in own if spec["pool"].get("generation", 0) == newest]
        names = [device["name"] for spec in own for device in spec.get("devices", ())]
        is_valid = len(names) == len(set(names))
        (offer.slices if is_valid else offer.invalid).extend(map(devices_in, own))
        offer.is_whole &= is_valid and len(own) == own[0]["pool"].get("resourceSliceCount", 1)
    return offer


def nodes_that_reach(devices):
    """A node selector, or None for every node."""
    for name in (each.home["nodeName"] for each in devices if each.home.get("nodeName")):
        own = {"key": "metadata.name", "operator": "In", "values": [name]}
        return {"nodeSelectorTerms": [{"matchFields": [own]}]}
    joined = {}
    for each in devices:
        for term in dig(each.home, "nodeSelector", "nodeSelectorTerms", default=[]):
            for part, rules in term.items():
                known = joined.setdefault(part, [])
                known += [rule for rule in rules if rule not in known]
    return {"nodeSelectorTerms": [joined]} if joined else None
