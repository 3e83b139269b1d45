"""The outcomes of the demands that have been met lately, within a bound on their memory."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from msgspec.json import encode

from moorage.core.nodes.table import NodeTable
from moorage.core.state.claims.demand import Demand
from moorage.core.state.claims.outcomes import Outcomes, Searches
from moorage.core.state.claims.situations import Sight, Situations
from moorage.core.state.claims.slices import Inventory
from moorage.wire.objects import DeviceClass
from moorage.wire.resource_claims import ResourceClaimSpec

Specs = Sequence[ResourceClaimSpec]
_PROGRAM_BYTES = 32_000


class OutcomeCache:
    """`awaited` gives the claims of each pod that waits."""

    MOST_BYTES = 64 << 20

    def __init__(
        self,
        classes: Mapping[str, DeviceClass],
        inventory: Inventory,
        nodes: NodeTable,
        awaited: Callable[[], Iterable[Specs]],
    ) -> None:
        self._classes, self._inventory, self._nodes = classes, inventory, nodes
        self._awaited = awaited
        self._outcomes: dict[bytes, Outcomes] = {}
        self._situations: dict[Sight, Situations] = {}
        self._searches = Searches()
        self._expressions: set[str] = set()  # whose programs have been charged for
        self._size_bytes = 0

    def get(self, specs: Specs) -> Outcomes:
        key = encode(specs)
        if self._size_bytes > self.MOST_BYTES:
            self._make_room(key)
        outcomes = self._outcomes.get(key)
        if outcomes is None:
            demand = Demand(specs, self._classes)
            shared = self._inventory, self._nodes, self._charge
            situations = self._situations.get(demand.sight) or Situations(demand.sight, *shared)
            outcomes = Outcomes(demand, situations, self._searches, *shared)
            self._keep(key, outcomes, situations)
        return outcomes

    def forget_class(self, name: str) -> None:
        kept = self._outcomes.items()
        self._outcomes = {key: each for key, each in kept if name not in each.demand.classes}

    def _make_room(self, in_hand: bytes) -> None:
        """Waiting pods are asked about in turn, so dropping the oldest would leave none to find."""
        outcomes, situations = self._outcomes, self._situations
        self._outcomes, self._situations, self._expressions, self._size_bytes = {}, {}, set(), 0
        awaited = set(map(encode, self._awaited()))
        for key in dict.fromkeys([in_hand, *filter(awaited.__contains__, outcomes)]):
            if key in outcomes and self._size_bytes < self.MOST_BYTES * 3 // 4:
                self._keep(key, outcomes[key], situations[outcomes[key].demand.sight])

    def _keep(self, key: bytes, outcomes: Outcomes, situations: Situations) -> None:
        demand = outcomes.demand
        if demand.sight not in self._situations:
            self._situations[demand.sight] = situations
            self._charge(situations.size_bytes)
        new = {each for listed in demand.selectors for each in listed} - self._expressions
        self._expressions |= new
        self._outcomes[key] = outcomes
        self._charge(4000 + 8 * len(key) + _PROGRAM_BYTES * len(new) + outcomes.size_bytes)

    def _charge(self, size_bytes: int) -> None:
        self._size_bytes += size_bytes
