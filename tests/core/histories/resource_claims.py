"""Random device classes, slices and resource claims."""

from tests.core.plain.reading import ZONE
from tests.core.plain.slices import DRIVER, EXPRESSIONS, MALFORMED

from .dice import make

OWN_DRIVER, OTHER_DRIVER, *SAFE, BY_MODEL, BY_MEMORY = EXPRESSIONS
CLASSES = ("gpu", "gpu", "gpu", "any")
SHARED_CLAIMS = ("c0", "c1", "c2")


def selectors(*expressions):
    return [{"cel": {"expression": each}} for each in expressions]


def device_class(dice, name):
    expressions = [OWN_DRIVER] * (name == "gpu")
    if dice.chance(0.1):
        expressions.append(dice.pick(*SAFE, BY_MODEL, OTHER_DRIVER))
    return make("DeviceClass", name, spec={"selectors": selectors(*expressions)})


def device(dice, name):
    model, numa = {"string": dice.pick("a", "a", "b")}, {"int": dice.pick(0, 1)}
    attributes = dice.maybe(0.93, model=model, **{dice.pick("numa", f"{DRIVER}/numa"): numa})
    capacity = dice.maybe(0.95, memory={"value": dice.pick("1Gi", "2Gi")})
    taints = dice.maybe(0.03, taints=[{"key": "broken", "effect": "NoSchedule"}])
    return {"name": name, "attributes": attributes, "capacity": capacity, **taints}


def resource_slice(dice, node, part):
    """Without a node, it is of a pool that several nodes reach."""
    rule = {"key": dice.pick(ZONE, "rack"), "operator": "NotIn", "values": [dice.pick("a", "1")]}
    selector = {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}
    where = (
        {"nodeName": node} if node else dice.pick({"allNodes": True}, {"nodeSelector": selector})
    )
    pool = {"name": node or "fabric", "generation": int(dice.chance(0.1))}
    pool["resourceSliceCount"] = 2 if dice.chance(0.7 if part else 0.1) else 1
    prefix = "d0" if dice.chance(0.1) else f"d{part}"
    devices = [device(dice, f"{prefix}{n}") for n in dice.some(range(4), 2, 4 if node else 2)]
    driver = DRIVER if dice.chance(0.9) else "nic.example.com"
    spec = {"driver": driver, "pool": pool, "devices": devices, **where}
    return make("ResourceSlice", f"{pool['name']}-{part}", spec=spec)


def terms(dice):
    stated = {"deviceClassName": dice.choice(CLASSES)}
    stated |= dice.pick(*[{}] * 5, {"count": 2}, {"count": 2}, {"allocationMode": "All"})
    expression = dice.pick(*SAFE, *SAFE, BY_MODEL, BY_MEMORY) if dice.chance(0.93) else MALFORMED
    return stated | dice.maybe(0.4, selectors=selectors(expression))


def claim_spec(dice):
    requests, names = [], []
    for name in ("r0", "r1")[: dice.pick(1, 1, 2)]:
        if dice.chance(0.25):
            listed = [{"name": each, **terms(dice)} for each in ("first", "second")]
            requests.append({"name": name, "firstAvailable": listed})
            names += [name, f"{name}/first"]
        else:
            requests.append(
                {"name": name, "exactly": terms(dice) | dice.maybe(0.12, adminAccess=True)}
            )
            names.append(name)
    constraint = {"matchAttribute": f"{DRIVER}/{dice.pick('numa', 'model')}"}
    constraint |= dice.maybe(0.4, requests=dice.some(names, 1, 2))
    return {"devices": {"requests": requests, **dice.maybe(0.3, constraints=[constraint])}}
