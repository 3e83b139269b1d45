"""What the claims without a volume ask for, so that a volume wakes only those that it may suit."""

from collections import Counter

from moorage.core.model.label_indexes import SelectorIndex
from moorage.core.state.storage_terms import Demand, VolumeKind, access_modes_of, kind_of
from moorage.wire.objects import PersistentVolume, PersistentVolumeClaim


class Demands:
    """The `Demand` of every claim that names no volume. Each serves as a wake key."""

    def __init__(self) -> None:
        self._claims: Counter[Demand] = Counter()
        self._by_kind: dict[VolumeKind, SelectorIndex[Demand]] = {}

    def add(self, claim: PersistentVolumeClaim) -> None:
        demand = Demand.of(claim)
        if demand not in self._claims:
            self._by_kind.setdefault(demand.kind, SelectorIndex()).add(demand.selector, demand)
        self._claims[demand] += 1

    def remove(self, claim: PersistentVolumeClaim) -> None:
        demand = Demand.of(claim)
        self._claims[demand] -= 1
        if not self._claims[demand]:
            del self._claims[demand]
            self._by_kind[demand.kind].remove(demand.selector, demand)
            if not self._by_kind[demand.kind]:
                del self._by_kind[demand.kind]

    def met_by(self, volume: PersistentVolume) -> list[Demand]:
        """A demand's selector may yet refuse the volume."""
        index, lacking = self._by_kind.get(kind_of(volume)), ~access_modes_of(volume)
        candidates = index.candidates(volume.metadata.labels) if index else ()
        return [each for each in candidates if not each.access_modes & lacking]
