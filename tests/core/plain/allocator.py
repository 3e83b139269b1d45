"""The first devices of a node that meet all of a pod's unallocated claims, by trying every way."""

from dataclasses import dataclass
from itertools import combinations

from .reading import dig
from .slices import EXPRESSIONS, MALFORMED, offer_to

MOST_DEVICES = 32  # of one claim


class Refused(Exception):
    """With the reason that the node gives."""


@dataclass(eq=False)
class Alternative:
    """One way to meet a request."""

    entry: str  # what the pod calls the claim
    claim: dict
    name: str
    terms: dict

    @property
    def is_admin(self):
        return bool(self.terms.get("adminAccess"))

    @property
    def wants_all(self):
        return self.terms.get("allocationMode") == "All"

    def reason(self, text):
        return f'claim "{self.entry}": request {self.name}: {text}'

    def selectors(self, world):
        """Each expression, with the words for its place."""
        name = self.terms["deviceClassName"]
        of_class = dig(world.get("DeviceClass", name), "spec", "selectors", default=[])
        lists = (of_class, f" of device class {name}"), (self.terms.get("selectors", ()), "")
        for selectors, whose in lists:
            for place, each in enumerate(selectors):
                yield each["cel"]["expression"], f"selector {place}{whose}"

    def accepted(self, devices, world):
        for expression, place in self.selectors(world):
            try:
                devices = list(filter(EXPRESSIONS[expression], devices))
            except KeyError:
                raise Refused(self.reason(f"{place} fails on a device")) from None
        return devices


def requests_in(claims):
    """For each request of those claims, which go by the pod's names for them, its alternatives."""
    requests = []
    for entry, claim in claims.items():
        for request in dig(claim, "spec", "devices", "requests", default=[]):
            name, listed = request["name"], request.get("firstAvailable", ())
            named = {f"{name}/{each['name']}": each for each in listed}
            named = named or {name: request["exactly"]}
            requests.append([Alternative(entry, claim, *each) for each in named.items()])
    return requests


def refusal(claims, world):
    """A reason that holds for every node, if there is one."""
    alternatives = [each for request in requests_in(claims) for each in request]
    for each in alternatives:
        if not world.get("DeviceClass", name := each.terms["deviceClassName"]):
            return f"request {each.name}: device class {name} does not exist"
    for each in alternatives:
        for expression, place in each.selectors(world):
            if expression == MALFORMED:
                return each.reason(f"{place} is not valid CEL")
    return None


def allocate(claims, node, world, in_use):
    """(alternative, device) for each device that is given. Raises if the node will not do."""
    requests, offer = requests_in(claims), offer_to(node, world)
    accepted = {each: [] for request in requests for each in request}
    for each in accepted:
        if each.wants_all and not offer.is_whole:
            raise Refused(each.reason("All needs every pool of the node to be whole"))
    for devices in offer.slices:
        for each, found in accepted.items():
            found += each.accepted(devices, world)
    for picks in ways(requests, [], accepted, in_use):
        return picks
    if any(is_of_concern(each, devices, world) for devices in offer.invalid for each in accepted):
        raise Refused("cannot allocate from an invalid pool")
    raise Refused("cannot allocate all claims")


def is_of_concern(alternative, devices, world):
    try:
        return bool(alternative.accepted(devices, world))
    except Refused:
        return True


def ways(requests, picks, accepted, in_use):
    if not requests:
        yield picks
        return
    for each in requests[0]:
        count = max(1, len(accepted[each])) if each.wants_all else each.terms.get("count", 1)
        free = [device for device in accepted[each] if may_take(each, device, picks, in_use)]
        for devices in combinations(free, count):
            more = picks + [(each, device) for device in devices]
            if keeps_constraints(each.claim, more):
                yield from ways(requests[1:], more, accepted, in_use)


def may_take(alternative, device, picks, in_use):
    takers = [each for each, taken in picks if taken is device]
    if alternative.is_admin:
        return device.is_usable and all(each.claim is not alternative.claim for each in takers)
    return device.is_usable and not takers and device.id not in in_use


def keeps_constraints(claim, picks):
    own = [(each.name, device) for each, device in picks if each.claim is claim]
    for constraint in dig(claim, "spec", "devices", "constraints", default=[]):
        named = constraint.get("requests")
        values = [
            device.attributes.get(constraint["matchAttribute"])
            for name, device in own
            if not named or name in named or name.split("/")[0] in named
        ]
        if any(value is None or value != values[0] for value in values):
            return False
    return len(own) <= MOST_DEVICES
