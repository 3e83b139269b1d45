"""What one demand would be given on each node, worked out again only where something changed.

All that the demand can tell of a node is its *situation*: the facts of its slices, and which of
their devices are in use. Nodes in one situation share one search. A slice that several nodes reach
stands in a situation as itself, so taking one of its devices touches situations and not nodes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from moorage.core.columns.rows import Array
from moorage.core.nodes.info import NodeInfo
from moorage.core.nodes.table import NodeTable
from moorage.core.state.claims.demand import Alternative, Demand, Facts, Problem
from moorage.core.state.claims.search import MANY, GaveUp, Pick
from moorage.core.state.claims.selectors import are_too_costly
from moorage.core.state.claims.slices import Inventory, Slice, listed_twice

NO_DEVICES = Problem(None, "cannot allocate all claims")
_GAVE_UP = Problem(
    None, "gave up the search for devices; give the claims fewer constraints or alternatives"
)
_TOO_LARGE = Problem(None, "the claims' devices are too many for one bind; ask for fewer")
_TOO_COSTLY = Problem(
    None,
    "the claims' selectors cost too much for this many kinds of device; "
    "use fewer, or have them name each attribute that they read",
)
_INVALID = Problem(None, "cannot allocate from an invalid pool; mend its slices")


class _Situation(NamedTuple):
    slices: tuple[tuple[Facts, int | Slice], ...]  # with the devices in use, or the shared slice
    problem: Problem | None  # it stands whatever is free
    if_lacking: Problem


class Outcomes:
    """`charge` is told of the memory that it takes, in bytes."""

    def __init__(
        self, demand: Demand, inventory: Inventory, nodes: NodeTable, charge: Callable[[int], None]
    ) -> None:
        self.demand, self._inventory, self._nodes, self._charge = demand, inventory, nodes, charge
        self._problems: list[Problem] = [NO_DEVICES]
        self._layout = self._position = self._shared_changes = self._slice_changes = -1
        self._is_too_costly = False
        self._by_row: Array = np.zeros(0, np.int64)

    def refusals(self) -> list[tuple[Problem, Array]]:
        """Each problem, with a mask of the nodes that do not have it."""
        by_row = self._up_to_date()
        found = [(NO_DEVICES, by_row != 0)]
        for place, problem in enumerate(self._problems[1:], 1):
            if (having := (by_row == -place) & self._nodes.present.array).any():
                first = self._situations[self._numbers_by_row.item(having.argmax())].if_lacking
                found.append((first if first.text == problem.text else problem, ~having))
        return found

    def in_doubt(self) -> Array | None:
        """The nodes that were refused at a limit, and so may do once fewer devices are free."""
        by_row = self._up_to_date()
        places = [-n for n, each in enumerate(self._problems) if each in (_GAVE_UP, _TOO_LARGE)]
        return np.isin(by_row, places) if places else None

    def most_copies(self) -> Array:
        """No node could meet the demand more often than this."""
        copies: Array = np.maximum(self._up_to_date(), 0)
        if (in_doubt := self.in_doubt()) is not None:
            copies[in_doubt] = MANY
        return copies

    def on(self, node: NodeInfo) -> list[tuple[Alternative, Slice, int]]:
        """For a node that will do: each device that it gives, by its place in its slice."""
        self._up_to_date()
        devices = [
            (listing, position)
            for listing in self._inventory.offer_to(node).slices
            if (facts := self.demand.facts_of(listing))
            for position in range(facts.size)
        ]
        picks = self._outcome(self._numbers_by_row.item(node.row))[1]
        return [(self.demand.alternatives[number], *devices[at]) for number, at in picks]

    def _up_to_date(self) -> Array:
        """By row: its `most_copies` if it will do, or else minus its place in `_problems`."""
        journal, nodes = self._inventory.journal, self._nodes
        if self._slice_changes != self._inventory.slice_changes:
            self._slice_changes = self._inventory.slice_changes
            is_too_costly = are_too_costly(self.demand.selectors.values(), self._inventory)
            if is_too_costly != self._is_too_costly:
                self._is_too_costly, self._layout = is_too_costly, -1
        rows = journal.since(self._position) if self._layout == nodes.layout else None
        if rows is None or len(self._situations) > 2 * nodes.size + 512:
            self._start_over()
            changed = list(nodes.by_name.values())
        elif not rows and self._shared_changes == self._inventory.shared_changes:
            return self._by_row
        else:
            changed = list(filter(None, map(nodes.by_row.__getitem__, dict.fromkeys(rows))))
        self._position = journal.position
        any_stale = self._follow_shared_slices()
        for node in changed:
            number = self._numbers_by_row[node.row] = self._number_of(node)
            self._by_row[node.row] = self._outcome(number)[0]
        if any_stale:
            used = np.bincount(self._numbers_by_row, minlength=len(self._situations))
            places = np.zeros(len(used), self._by_row.dtype)
            places[used > 0] = [self._outcome(each)[0] for each in used.nonzero()[0].tolist()]
            self._by_row = places.take(self._numbers_by_row)
        return self._by_row

    def _start_over(self) -> None:
        size, self._layout = self._nodes.size, self._nodes.layout
        nothing = _Situation((), NO_DEVICES, NO_DEVICES)  # for the rows without a node
        self._situations, self._numbers = [nothing], {nothing: 0}
        self._outcomes: dict[int, tuple[int, list[Pick]]] = {}
        self._shared: dict[Slice, tuple[int, list[int]]] = {}  # its use, and its situations
        self._numbers_by_row, self._by_row = np.zeros(size, np.intp), np.zeros(size, np.int64)
        self._problems = self._problems[:1]
        self._charge(16 * size)

    def _follow_shared_slices(self) -> bool:
        any_stale = False
        if self._shared_changes != self._inventory.shared_changes:
            self._shared_changes = self._inventory.shared_changes
            for listing, (in_use, numbers) in self._shared.items():
                if in_use != listing.in_use:
                    any_stale, self._shared[listing] = True, (listing.in_use, numbers)
                    for number in numbers:
                        self._outcomes.pop(number, None)
        return any_stale

    def _number_of(self, node: NodeInfo) -> int:
        situation = self._situation_of(node)
        number = self._numbers.get(situation)
        if number is None:
            number = self._numbers[situation] = len(self._situations)
            self._situations.append(situation)
            for facts, use in situation.slices:
                self._charge(512 + 64 * facts.size * len(facts.values) + 40 * len(facts.accepted))
                if isinstance(use, Slice):
                    self._shared.setdefault(use, (use.in_use, []))[1].append(number)
        return number

    def _situation_of(self, node: NodeInfo) -> _Situation:
        if self._is_too_costly:
            return _Situation((), _TOO_COSTLY, _TOO_COSTLY)
        offer, slices = self._inventory.offer_to(node), list[tuple[Facts, int | Slice]]()
        if offer.flaw and (each := self.demand.first_for_all):
            text = f"request {each.name}: All needs every pool of the node to be whole"
            problem = Problem(each.claim, text, offer.flaw)
            return _Situation((), problem, problem)
        for listing in offer.slices:
            if facts := self.demand.facts_of(listing):
                if facts.problem:
                    return _Situation((), facts.problem, facts.problem)
                use = listing.in_use & facts.wanted if listing.spec.node_name else listing
                slices.append((facts, use))
        if_lacking = NO_DEVICES
        if offer.invalid and (invalid := next(filter(self.demand.facts_of, offer.invalid), None)):
            if_lacking = _INVALID._replace(detail=listed_twice(invalid))
        return _Situation(tuple(slices), None, if_lacking)

    def _outcome(self, number: int) -> tuple[int, list[Pick]]:
        if number not in self._outcomes:
            self._outcomes[number] = self._search(self._situations[number])
        return self._outcomes[number]

    def _search(self, situation: _Situation) -> tuple[int, list[Pick]]:
        if situation.problem:
            return self._refused(situation.problem)
        slices = [
            (facts, use.in_use & facts.wanted if isinstance(use, Slice) else use)
            for facts, use in situation.slices
        ]
        search = self.demand.search_among(slices)
        try:
            picks = search.first()
        except GaveUp:
            return self._refused(_GAVE_UP)
        if picks is None:
            return self._refused(situation.if_lacking)
        if not self.demand.fit_in_a_bind(slices, picks):
            return self._refused(_TOO_LARGE)
        return search.most_copies(), picks

    def _refused(self, problem: Problem) -> tuple[int, list[Pick]]:
        problem = problem._replace(detail="")
        if problem not in self._problems:
            self._problems.append(problem)
        return -self._problems.index(problem), []
