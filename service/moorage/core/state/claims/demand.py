"""What a pod's unallocated claims ask for together, with their device classes looked up."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.json import encode

from moorage.core.state.claims.search import Option, Pick, Search
from moorage.core.state.claims.selectors import Selectors
from moorage.core.state.claims.situations import Sight
from moorage.core.state.claims.slices import Slice, positions
from moorage.wire.decisions import MAX_CLAIMS_BYTES
from moorage.wire.objects import DeviceClass
from moorage.wire.resource_claims import (
    MAX_CLAIM_DEVICES,
    DeviceConstraint,
    DeviceRequest,
    ExactRequest,
    ResourceClaimSpec,
)

_MOST_BYTES_OF_A_CLAIMS_NAMES = 3300  # its name and its uid, with every character escaped


class Problem(NamedTuple):
    """Why a claim cannot be allocated. Like claims share it, so it does not name the claim."""

    claim: int | None  # its place among the claims, if the reason is to say which it is
    text: str
    detail: str = ""  # what may differ from node to node


class Alternative(NamedTuple):
    claim: int
    request: int  # it counts through all the claims
    name: str
    terms: ExactRequest
    selectors: Selectors  # the class's, and then its own
    constraints: int  # a bit for each that binds it

    def selector(self, place: int) -> str:
        of_class = len(self.selectors.expressions) - len(self.terms.selectors)
        if place < of_class:
            name = self.terms.device_class_name
            return f"request {self.name}: selector {place} of device class {name}"
        return f"request {self.name}: selector {place - of_class}"


class Facts(NamedTuple):
    """All that a demand can tell of a slice, other than which devices are in use."""

    size: int
    wanted: int  # the devices that any alternative accepts
    accepted: tuple[int, ...]  # by alternative
    unsupported: int
    values: tuple[tuple[Hashable, ...], ...]  # by constraint, and then by wanted device
    size_bytes: tuple[int, ...]
    problem: Problem | None

    @property
    def memory_bytes(self) -> int:
        return 400 + 8 * self.size * len(self.values) + 40 * len(self.accepted)


class Demand:
    """If `problem` is set, no node will do."""

    def __init__(self, specs: Sequence[ResourceClaimSpec], classes: Mapping[str, DeviceClass]):
        self.alternatives: list[Alternative] = []
        self.selectors: dict[tuple[str, ...], Selectors] = {}
        self._attributes: list[str] = []  # by constraint
        self._claims, self._requests = len(specs), 0
        for claim, spec in enumerate(specs):
            self._add(claim, spec, classes)
        self.classes = dict.fromkeys(each.terms.device_class_name for each in self.alternatives)
        self.problem = next(self._problems(specs, classes), None)
        self.first_for_all = next((a for a in self.alternatives if _wants_all(a.terms)), None)
        self.slip = next(self._slips(), "")
        programs = [program for each in self.selectors.values() for program in each.programs]
        paths = [path for each in programs for path in (*each.reads.paths, *each.reads.compared)]
        self.sight = Sight(frozenset(paths), tuple(sorted(set(self._attributes))))
        # All that a search goes by, other than the facts of the slices.
        self.terms = encode(
            [
                (a.claim, a.request, hex(a.constraints), t.allocation_mode, t.count, t.admin_access)
                for a in self.alternatives
                for t in [a.terms]
            ]
        )

    def facts_of(self, listing: Slice) -> Facts | None:
        """None if the slice is of no concern to it."""
        wanted, accepted = 0, []
        for each in self.alternatives:
            judged = each.selectors.judge(listing)
            if judged.error:
                text = f"{each.selector(judged.failed)} fails on a device; mend it"
                return Facts(0, 0, (), 0, (), (), Problem(each.claim, text, judged.error))
            wanted |= judged.accepted
            accepted.append(judged.accepted)
        if not wanted:
            return None
        values = [
            tuple([of_all[position] for position in positions(wanted)])
            for of_all in map(listing.values_of, self._attributes)
        ]
        size, unsupported = wanted.bit_length(), listing.unsupported & wanted
        return Facts(
            size, wanted, tuple(accepted), unsupported, tuple(values), listing.size_bytes, None
        )

    def search_among(self, slices: Sequence[tuple[Facts, int]]) -> Search:
        """Each slice comes with its devices in use. Positions count on through the slices."""
        accepted, in_use, unsupported, start = [0] * len(self.alternatives), 0, 0, 0
        by_value: list[dict[Hashable, int]] = [{} for _ in self._attributes]
        for facts, busy in slices:
            accepted = [
                old | new << start for old, new in zip(accepted, facts.accepted, strict=True)
            ]
            in_use |= busy << start
            unsupported |= facts.unsupported << start
            for sharing, values in zip(by_value, facts.values, strict=True):
                for position, value in zip(positions(facts.wanted), values, strict=True):
                    sharing[value] = sharing.get(value, 0) | 1 << (start + position)
            start += facts.size
        lacking = [sharing.pop(None, 0) for sharing in by_value]
        requests: list[list[Option]] = [[] for _ in range(self._requests)]
        for number, (each, devices) in enumerate(zip(self.alternatives, accepted, strict=True)):
            is_admin = each.terms.admin_access
            wanted = max(devices.bit_count(), 1) if _wants_all(each.terms) else each.terms.count
            devices &= ~(unsupported if is_admin else unsupported | in_use)
            for constraint in positions(each.constraints):
                devices &= ~lacking[constraint]
            option = Option(number, each.claim, devices, wanted, is_admin, each.constraints)
            requests[each.request].append(option)
        constraints = [list(sharing.values()) for sharing in by_value]
        return Search(list(map(tuple, requests)), constraints)

    def fit_in_a_bind(self, slices: Sequence[tuple[Facts, int]], picks: list[Pick]) -> bool:
        homes = [index for index, (facts, _) in enumerate(slices) for _ in range(facts.size)]
        chosen = [(self.alternatives[number], homes[position]) for number, position in picks]
        total = self._claims * _MOST_BYTES_OF_A_CLAIMS_NAMES
        total += sum([len(encode(a.name)) + slices[home][0].size_bytes[1] for a, home in chosen])
        selectors = {(each.claim, home) for each, home in chosen}
        total += sum([slices[home][0].size_bytes[0] for _, home in selectors])
        return total <= MAX_CLAIMS_BYTES

    def _add(self, claim: int, spec: ResourceClaimSpec, classes: Mapping[str, DeviceClass]) -> None:
        constraints = list(enumerate(spec.devices.constraints, len(self._attributes)))
        self._attributes += [each.match_attribute for _, each in constraints]
        for request in spec.devices.requests:
            for name, terms in _alternatives_of(request):
                found = classes.get(terms.device_class_name)
                selectors = *(found.spec.selectors if found else ()), *terms.selectors
                expressions = tuple([each.cel.expression for each in selectors])
                if expressions not in self.selectors:
                    self.selectors[expressions] = Selectors(expressions)
                binding = sum(1 << n for n, each in constraints if _binds(each, request.name, name))
                self.alternatives.append(
                    Alternative(
                        claim, self._requests, name, terms, self.selectors[expressions], binding
                    )
                )
            self._requests += 1

    def _slips(self) -> Iterator[str]:
        for each in self.alternatives:
            for place, program in enumerate(each.selectors.programs):
                if program.slip:
                    yield f"{each.selector(place)} {program.slip}"

    def _problems(
        self, specs: Sequence[ResourceClaimSpec], classes: Mapping[str, DeviceClass]
    ) -> Iterator[Problem]:
        for each in self.alternatives:
            if (name := each.terms.device_class_name) not in classes:
                yield Problem(None, f"request {each.name}: device class {name} does not exist")
        for claim, spec in enumerate(specs):
            yield from (Problem(claim, text) for text in _problems_of(spec))
        for each in self.alternatives:
            for place, program in enumerate(each.selectors.programs):
                if program.problem:
                    yield Problem(each.claim, f"{each.selector(place)} {program.problem}")


def _problems_of(spec: ResourceClaimSpec) -> Iterator[str]:
    least, names = 0, set[str]()
    for request in spec.devices.requests:
        alternatives = _alternatives_of(request)
        least += min(1 if _wants_all(terms) else terms.count for _, terms in alternatives)
        names.update([request.name], [name for name, _ in alternatives])
        for name in (name for name, terms in alternatives if terms.capacity):
            yield f"request {name}: part of a device's capacity cannot be had; leave out capacity"
    if least > MAX_CLAIM_DEVICES:
        yield f"{least} devices are more than the {MAX_CLAIM_DEVICES} of one claim; split it"
    for place, each in enumerate(spec.devices.constraints):
        if "/" not in each.match_attribute:
            yield f"constraint {place}: only matchAttribute is supported; give it as domain/name"
        for name in (name for name in each.requests if name not in names):
            yield f"constraint {place}: there is no request {name}; name one of the claim's"


def _alternatives_of(request: DeviceRequest) -> list[tuple[str, ExactRequest]]:
    if request.exactly:
        return [(request.name, request.exactly)]
    return [(f"{request.name}/{each.name}", each) for each in request.first_available]


def _wants_all(terms: ExactRequest) -> bool:
    return terms.allocation_mode == "All"


def _binds(constraint: DeviceConstraint, *names: str) -> bool:
    return not constraint.requests or any(name in constraint.requests for name in names)
