"""The devices that slices publish, the nodes that reach them, and which of them are in use.

A set of one slice's devices is an integer, with a bit for each in the order in which it lists them.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

from msgspec.json import encode
from msgspec.structs import astuple

from moorage.core.columns.journal import Journal
from moorage.core.model.label_indexes import SelectorIndex
from moorage.core.model.node_terms import NodeTerm, required_terms
from moorage.core.model.selectors import EVERYTHING
from moorage.core.nodes.info import NodeInfo
from moorage.core.nodes.masks import selected_by_any
from moorage.core.nodes.table import NodeTable
from moorage.core.state.key_index import index_key
from moorage.wire.resource_claims import AllocatedDevice, Device, SliceSpec

T = TypeVar("T")

_MOST_KEPT_BY_A_SLICE = 32
DeviceId = tuple[str, str, str]  # its driver, its pool and its name
_EVERY_NODE = frozenset([NodeTerm(EVERYTHING, frozenset())])


class Slice:
    __slots__ = ("in_use", "known", "name", "order", "pool", "size_bytes", "spec", "unsupported")

    def __init__(self, name: str, spec: SliceSpec) -> None:
        self.name, self.spec = name, spec
        self.pool = spec.driver, spec.pool.name
        self.order = *self.pool, name
        self.in_use = 0
        self.unsupported = bits(map(is_unsupported, spec.devices))
        # The most that its selector, and then each of its devices, adds to a bind. Being rounded
        # up, they are the same for like slices.
        name_bytes = max([len(encode(each.name)) for each in spec.devices], default=0)
        sizes = (
            len(encode((spec.node_name, spec.node_selector))),
            len(encode(self.pool)) + name_bytes,
        )
        self.size_bytes = tuple([(size | 127) + 128 for size in sizes])
        self.known: dict[Hashable, Any] = {}

    def kept(self, key: Hashable, work_out: Callable[["Slice"], T]) -> T:
        """For what follows from its spec alone."""
        known: T | None = self.known.get(key)
        if known is None:
            if len(self.known) >= _MOST_KEPT_BY_A_SLICE:
                self.known.clear()
            known = self.known[key] = work_out(self)
        return known

    def values_of(self, attribute: str) -> list[Hashable]:
        """By device, with None for one that lacks it."""

        def work_out(_: Slice) -> list[Hashable]:
            short = attribute.removeprefix(f"{self.spec.driver}/")
            found = [
                d.attributes.get(attribute) or d.attributes.get(short) for d in self.spec.devices
            ]
            return [astuple(each) if each else None for each in found]

        return self.kept(attribute, work_out)

    @property
    def terms(self) -> frozenset[NodeTerm]:
        """It has none if it is local to a node."""
        everywhere = _EVERY_NODE if self.spec.all_nodes else frozenset()
        return required_terms(self.spec.node_selector) or everywhere


class Offer(NamedTuple):
    """What one node reaches: the newest generation of each pool, in the order of allocation."""

    slices: tuple[Slice, ...]
    invalid: tuple[Slice, ...]  # those of pools that list a device twice
    flaw: str  # why nobody can tell which are all of the node's devices, if that is so


class Inventory:
    """Its `journal` has the row of each node whose offer, or whose local devices' use, changed."""

    def __init__(self, nodes: NodeTable) -> None:
        self._nodes = nodes
        self.slices: dict[str, Slice] = {}
        self._by_node: dict[str, set[str]] = {}  # the local ones, even if the node is unknown
        self._shared_by_node: dict[str, set[str]] = {}
        self._terms: SelectorIndex[tuple[NodeTerm, str]] = SelectorIndex()
        self._listed: dict[DeviceId, tuple[tuple[str, int], ...]] = {}  # by which slices, and where
        self._holders: dict[DeviceId, int] = {}
        self._offers: dict[str, Offer] = {}
        self.journal = Journal()
        self.device_count = self.slice_changes = 0
        self.shared_changes = 0  # to the use of devices that are not local

    def set_slice(self, name: str, spec: SliceSpec | None) -> None:
        self.slice_changes += 1
        if old := self.slices.pop(name, None):
            self._index(old, False)
        if spec:
            new = self.slices[name] = Slice(name, spec)
            self._index(new, True)

    def follow_node(self, name: str) -> None:
        """The node has been added, changed or deleted."""
        before = self._shared_by_node.pop(name, set())
        node, after = self._nodes.by_name.get(name), set[str]()
        if node and self._terms:
            candidates = self._terms.candidates(node.labels)
            after = {each for term, each in candidates if term.matches(name, node.labels)}
        if after:
            self._shared_by_node[name] = after
        if before != after or name not in self._offers or node is None:
            self._offer_changed(name)

    def hold(self, devices: Iterable[AllocatedDevice], sign: int) -> bool:
        """Count an allocation in or out. Returns whether any device's use has changed."""
        any_changed = False
        for key in [(d.driver, d.pool, d.device) for d in devices if not d.admin_access]:
            before = self._holders.pop(key, 0)
            if before + sign:
                self._holders[key] = before + sign
            if not (before and before + sign):
                any_changed = True
                for name, position in self._listed.get(key, ()):
                    self._turn_over(self.slices[name], position)
        return any_changed

    def offer_to(self, node: NodeInfo) -> Offer:
        offer = self._offers.get(node.name)
        if offer is None:
            names = *self._by_node.get(node.name, ()), *self._shared_by_node.get(node.name, ())
            offer = self._offers[node.name] = _offer_of(map(self.slices.__getitem__, names))
        return offer

    def _turn_over(self, listing: Slice, position: int) -> None:
        listing.in_use ^= 1 << position
        if not listing.spec.node_name:
            self.shared_changes += 1
        elif node := self._nodes.by_name.get(listing.spec.node_name):
            self.journal.append(node.row)

    def _index(self, listing: Slice, present: bool) -> None:
        spec, name = listing.spec, listing.name
        self.device_count += len(spec.devices) if present else -len(spec.devices)
        for position, device in enumerate(spec.devices):
            key = *listing.pool, device.name
            places = {*self._listed.pop(key, ())} ^ {(name, position)}
            if places:
                self._listed[key] = tuple(sorted(places))
            listing.in_use |= (key in self._holders) << position
        if spec.node_name:
            index_key(self._by_node, spec.node_name, name, present)
            self._offer_changed(spec.node_name)
            return
        for term in listing.terms:
            (self._terms.add if present else self._terms.remove)(term.labels, (term, name))
        for node in self._nodes.at(selected_by_any(self._nodes, listing.terms)):
            index_key(self._shared_by_node, node.name, name, present)
            self._offer_changed(node.name)

    def _offer_changed(self, name: str) -> None:
        self._offers.pop(name, None)
        if node := self._nodes.by_name.get(name):
            self.journal.append(node.row)


def bits(flags: Iterable[object]) -> int:
    return sum([1 << position for position, flag in enumerate(flags) if flag])


def positions(devices: int) -> Iterator[int]:
    while devices:
        yield (devices & -devices).bit_length() - 1
        devices &= devices - 1


def numbered(lists: Iterable[Iterable[Hashable]]) -> tuple[tuple[int | None, ...], ...]:
    """Each value but None gives way to a number, in order of first appearance."""
    numbers: dict[Hashable, int | None] = {None: None}
    return tuple([tuple([numbers.setdefault(v, len(numbers)) for v in each]) for each in lists])


def listed_twice(listing: Slice) -> str:
    return f"pool {'/'.join(listing.pool)} lists a device twice"


def _offer_of(reached: Iterable[Slice]) -> Offer:
    valid, invalid, flaw = list[Slice](), list[Slice](), ""
    for pool, group in groupby(sorted(reached, key=attrgetter("order")), attrgetter("pool")):
        listings = list(group)
        newest = max([each.spec.pool.generation for each in listings])
        listings = [each for each in listings if each.spec.pool.generation == newest]
        names = [device.name for each in listings for device in each.spec.devices]
        if len(set(names)) < len(names):
            invalid += listings
            flaw = flaw or listed_twice(listings[0])
            continue
        valid += listings
        if len(listings) != listings[0].spec.pool.resource_slice_count:
            flaw = flaw or f"pool {'/'.join(pool)} is being updated"
    return Offer(tuple(valid), tuple(invalid), flaw)


def is_unsupported(device: Device) -> bool:
    return bool(
        device.consumes_counters
        or device.taints
        or device.binding_conditions
        or device.binds_to_node
        or device.allow_multiple_allocations
    )
