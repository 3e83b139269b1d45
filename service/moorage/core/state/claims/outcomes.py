"""What one demand would be given on each node, worked out once for each situation.

Where a slice that several nodes reach is of concern, the situations that look alike to the demand
are one *case*, so taking one of that slice's devices touches only cases.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from moorage.core.columns.rows import Array
from moorage.core.nodes.info import NodeInfo
from moorage.core.nodes.table import NodeTable
from moorage.core.state.claims.demand import Alternative, Demand, Facts, Problem
from moorage.core.state.claims.search import MANY, GaveUp, Pick
from moorage.core.state.claims.selectors import are_too_costly
from moorage.core.state.claims.situations import Situation, Situations
from moorage.core.state.claims.slices import Inventory, Slice, listed_twice, numbered

NO_DEVICES = Problem(None, "cannot allocate all claims")
_GAVE_UP = Problem(
    None, "gave up the search for devices; give the claims fewer constraints or alternatives"
)
_TOO_LARGE = Problem(None, "the claims' devices are too many for one bind; ask for fewer")
_TOO_COSTLY = Problem(
    None,
    "the claims' selectors cost too much for this many kinds of device; "
    "simplify them, or have them read no attribute that each device has its own value of",
)
_INVALID = Problem(None, "cannot allocate from an invalid pool; mend its slices")
_UNKNOWN = np.iinfo(np.int32).min

_Slices = tuple[tuple[Facts, int], ...]  # each with its devices in use
_Found = tuple[int, list[Pick] | None]  # the most copies, or -1 if the search gave up


class _Case(NamedTuple):
    slices: tuple[tuple[Facts, int | Slice], ...]  # with the devices in use, or the shared slice
    problem: Problem | None  # it stands whatever is free
    if_lacking: Problem

    def as_it_stands(self) -> _Slices:
        return tuple(
            [
                (f, use.in_use & f.wanted if isinstance(use, Slice) else use)
                for f, use in self.slices
            ]
        )


class Searches:
    """The latest results, for all the demands that ask the same of the same devices."""

    MOST_BYTES = 8 << 20

    def __init__(self) -> None:
        self._found: dict[tuple[bytes, _Slices], _Found] = {}
        self._size_bytes = 0

    def result(self, demand: Demand, slices: _Slices) -> _Found:
        found = self._found.get((demand.terms, slices))
        if found is None:
            search = demand.search_among(slices)
            try:
                found = search.most_copies(), search.first()
            except GaveUp:
                found = -1, None
            if self._size_bytes > self.MOST_BYTES:
                self._found, self._size_bytes = {}, 0
            self._found[demand.terms, slices] = found
            self._size_bytes += 300 + len(demand.terms) + 64 * len(found[1] or ())
            self._size_bytes += sum([facts.memory_bytes for facts, _ in slices])
        return found


class Outcomes:
    """`charge` is told of the memory that it takes, in bytes."""

    def __init__(
        self,
        demand: Demand,
        situations: Situations,
        searches: Searches,
        inventory: Inventory,
        nodes: NodeTable,
        charge: Callable[[int], None],
    ) -> None:
        self.demand, self._situations, self._searches = demand, situations, searches
        self._inventory, self._nodes, self._charge = inventory, nodes, charge
        self._no_devices = NO_DEVICES._replace(detail=demand.slip)
        self._shared_changes = self._slice_changes = -1
        self._is_too_costly = False
        self.size_bytes = 0
        self._start_over()

    def refusals(self) -> list[tuple[Problem, Array]]:
        """Each problem, with a mask of the nodes that do not have it."""
        results, by_row = self._up_to_date(), self._situations.by_row
        found = [(self._no_devices, (results != 0).take(by_row))]
        for place, problem in enumerate(self._problems[1:], 1):
            if (having := (results == -place).take(by_row) & self._nodes.present.array).any():
                first = self._case_of(
                    self._situations.by_number[by_row[having.argmax()]]
                ).if_lacking
                found.append((first if first.text == problem.text else problem, ~having))
        return found

    def in_doubt(self) -> Array | None:
        """The nodes that were refused at a limit, and so may do once fewer devices are free."""
        results = self._up_to_date()
        places = [-n for n, each in enumerate(self._problems) if each in (_GAVE_UP, _TOO_LARGE)]
        return np.isin(results, places).take(self._situations.by_row) if places else None

    def most_copies(self) -> Array:
        """No node could meet the demand more often than this."""
        results = np.maximum(self._up_to_date(), 0, dtype=np.int64)
        copies: Array = results.take(self._situations.by_row)
        if (in_doubt := self.in_doubt()) is not None:
            copies[in_doubt] = MANY
        return copies

    def on(self, node: NodeInfo) -> list[tuple[Alternative, Slice, int]]:
        """For a node that will do: each device that it gives, by its place in its slice."""
        offered = self._inventory.offer_to(node).slices
        slices = [(facts, each) for each in offered if (facts := self.demand.facts_of(each))]
        devices = [(each, position) for facts, each in slices for position in range(facts.size)]
        case = _Case(_renumbered(slices), None, NO_DEVICES)
        picks = self._searches.result(self.demand, case.as_it_stands())[1] or ()
        return [(self.demand.alternatives[number], *devices[at]) for number, at in picks]

    def _up_to_date(self) -> Array:
        """By situation: its `most_copies` if it will do, or else minus its place in `_problems`."""
        inventory, situations = self._inventory, self._situations
        situations.refresh()
        if self._slice_changes != inventory.slice_changes:
            self._slice_changes = inventory.slice_changes
            if are_too_costly(self.demand.selectors.values(), inventory) != self._is_too_costly:
                self._is_too_costly = not self._is_too_costly
                self._start_over()
        if len(self._cases) > 2 * len(self._results) + 64:
            self._start_over()
        if self._shared_changes != inventory.shared_changes:
            self._shared_changes = inventory.shared_changes
            self._follow_shared_slices()
        if self._version != situations.version:
            self._follow_situations()
        return self._results

    def _start_over(self) -> None:
        self._version, self._problems = -1, [NO_DEVICES]
        self._results: Array = np.zeros(1, np.int32)  # for the rows without a node
        self._case_numbers: Array = np.zeros(1, np.int32)  # by situation, or 0 if it shares none
        self._cases: dict[_Case, int] = {}  # they count from 1
        self._shared: dict[Slice, tuple[int, list[int]]] = {}  # its use, and its cases
        self._grow(-self.size_bytes)

    def _follow_situations(self) -> None:
        situations = self._situations
        if more := len(situations.made_in) - len(self._results):
            self._results = np.append(self._results, np.full(more, _UNKNOWN, np.int32))
            self._case_numbers = np.append(self._case_numbers, np.zeros(more, np.int32))
            self._grow(8 * more)
        self._forget(situations.made_in > max(self._version, 0))
        self._version = situations.version
        unknown = (self._results == _UNKNOWN) & (situations.rows_in > 0)
        for number in unknown.nonzero()[0].tolist():
            case = self._case_of(situations.by_number[number])
            self._results[number] = self._result(case)
            if shared := [use for _, use in case.slices if isinstance(use, Slice)]:
                self._case_numbers[number] = self._cases.get(case) or self._add_case(case, shared)

    def _add_case(self, case: _Case, shared: list[Slice]) -> int:
        number = self._cases[case] = len(self._cases) + 1
        for listing in shared:
            self._shared.setdefault(listing, (listing.in_use, []))[1].append(number)
        self._grow(sum([facts.memory_bytes for facts, _ in case.slices]))
        return number

    def _follow_shared_slices(self) -> None:
        stale = np.zeros(len(self._cases) + 1, bool)
        for listing, (in_use, numbers) in self._shared.items():
            if in_use != listing.in_use:
                stale[numbers], self._shared[listing] = True, (listing.in_use, numbers)
        if stale.any():
            situations, cases = self._situations, list(self._cases)
            affected = stale.take(self._case_numbers)
            has_nodes = situations.rows_in[: len(affected)] > 0
            self._forget(affected & ~has_nodes)
            numbers_left = self._case_numbers[affected & has_nodes]
            results = np.zeros(len(stale), np.int32)
            for number in np.unique(numbers_left).tolist():
                results[number] = self._result(cases[number - 1])
            self._results[affected & has_nodes] = results.take(numbers_left)

    def _forget(self, situations: Array) -> None:
        self._results[situations], self._case_numbers[situations] = _UNKNOWN, 0

    def _case_of(self, situation: Situation) -> _Case:
        if self._is_too_costly:
            return _Case((), _TOO_COSTLY, _TOO_COSTLY)
        offer, slices = situation.offer, list[tuple[Facts, int | Slice]]()
        if offer.flaw and (each := self.demand.first_for_all):
            text = f"request {each.name}: All needs every pool of the node to be whole"
            problem = Problem(each.claim, text, offer.flaw)
            return _Case((), problem, problem)
        for listing, use in zip(offer.slices, situation.uses, strict=True):
            if facts := self.demand.facts_of(listing):
                if facts.problem:
                    return _Case((), facts.problem, facts.problem)
                slices.append((facts, use if isinstance(use, Slice) else use & facts.wanted))
        if_lacking = NO_DEVICES
        if offer.invalid and (invalid := next(filter(self.demand.facts_of, offer.invalid), None)):
            if_lacking = _INVALID._replace(detail=listed_twice(invalid))
        return _Case(_renumbered(slices), None, if_lacking)

    def _result(self, case: _Case) -> int:
        if case.problem:
            return self._refused(case.problem)
        copies, picks = self._searches.result(self.demand, slices := case.as_it_stands())
        if picks is None:
            return self._refused(_GAVE_UP if copies < 0 else case.if_lacking)
        if not self.demand.fit_in_a_bind(slices, picks):
            return self._refused(_TOO_LARGE)
        return min(copies, MANY)

    def _refused(self, problem: Problem) -> int:
        if problem is NO_DEVICES:
            return 0
        problem = problem._replace(detail="")
        if problem not in self._problems:
            self._problems.append(problem)
        return -self._problems.index(problem)

    def _grow(self, size_bytes: int) -> None:
        self.size_bytes += size_bytes
        self._charge(size_bytes)


def _renumbered(
    slices: Sequence[tuple[Facts, int | Slice]],
) -> tuple[tuple[Facts, int | Slice], ...]:
    """A constraint asks only which values are equal, so nodes with other values look alike."""
    if not (slices and slices[0][0].values):
        return tuple(slices)
    by_constraint = map(numbered, zip(*[facts.values for facts, _ in slices], strict=True))
    by_slice = zip(slices, zip(*by_constraint, strict=True), strict=True)
    return tuple([(facts._replace(values=values), use) for (facts, use), values in by_slice])
