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
from moorage.core.state.claims.search import GaveUp, Pick
from moorage.core.state.claims.slices import Inventory, Slice, listed_twice

NO_DEVICES = Problem(None, "cannot allocate all claims")
_GAVE_UP = Problem(
    None, "gave up the search for devices; give the claims fewer constraints or alternatives"
)
_TOO_LARGE = Problem(None, "the claims' devices are too many for one bind; ask for fewer")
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
        self._problems: list[Problem | None] = [None, NO_DEVICES]
        self._layout, self._position, self._shared_changes = -1, -1, -1
        self._by_row: Array = np.ones(0, np.int32)

    def refusals(self) -> list[tuple[Problem, Array]]:
        """Each problem, with a mask of the nodes that do not have it."""
        by_row = self._up_to_date()
        found = [(NO_DEVICES, by_row != 1)]
        for place, problem in enumerate(self._problems[2:], 2):
            if problem and (having := (by_row == place) & self._nodes.present.array).any():
                first = self._situations[self._numbers_by_row.item(having.argmax())].if_lacking
                found.append((first if first.text == problem.text else problem, ~having))
        return found

    def in_doubt(self) -> Array | None:
        """The nodes that were refused at a limit, and so may do once fewer devices are free."""
        by_row = self._up_to_date()
        places = [n for n, each in enumerate(self._problems) if each in (_GAVE_UP, _TOO_LARGE)]
        return np.isin(by_row, places) if places else None

    def hopeful(self) -> Array:
        """1 for each node that will do, or is in doubt."""
        passing, in_doubt = self._up_to_date() == 0, self.in_doubt()
        found: Array = (passing if in_doubt is None else passing | in_doubt).astype(np.int64)
        return found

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
        """Each node's place in `_problems`, which is 0 if it will do."""
        journal, nodes = self._inventory.journal, self._nodes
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
            places = np.ones(len(used), self._by_row.dtype)
            places[used > 0] = [self._outcome(each)[0] for each in used.nonzero()[0].tolist()]
            self._by_row = places.take(self._numbers_by_row)
        return self._by_row

    def _start_over(self) -> None:
        size, self._layout = self._nodes.size, self._nodes.layout
        nothing = _Situation((), NO_DEVICES, NO_DEVICES)  # for the rows without a node
        self._situations, self._numbers = [nothing], {nothing: 0}
        self._outcomes: dict[int, tuple[int, list[Pick]]] = {}
        self._shared: dict[Slice, tuple[int, list[int]]] = {}  # its use, and its situations
        self._numbers_by_row, self._by_row = np.zeros(size, np.intp), np.ones(size, np.int32)
        self._problems = self._problems[:2]
        self._charge(12 * size)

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
        outcome = self._outcomes.get(number)
        if outcome is None:
            problem, picks = self._search(self._situations[number])
            if problem not in self._problems:
                self._problems.append(problem)
            outcome = self._outcomes[number] = self._problems.index(problem), picks
        return outcome

    def _search(self, situation: _Situation) -> tuple[Problem | None, list[Pick]]:
        if situation.problem:
            return situation.problem._replace(detail=""), []
        slices = [
            (facts, use.in_use & facts.wanted if isinstance(use, Slice) else use)
            for facts, use in situation.slices
        ]
        try:
            picks = self.demand.first_devices(slices)
        except GaveUp:
            return _GAVE_UP, []
        if picks is None:
            return situation.if_lacking._replace(detail=""), []
        return (None, picks) if self.demand.fit_in_a_bind(slices, picks) else (_TOO_LARGE, [])
