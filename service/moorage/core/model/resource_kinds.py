"""Which resources are sets of numbered devices, and which belong to the whole pool."""

from collections.abc import Mapping
from typing import NamedTuple

from moorage.wire.devices import WHOLE
from moorage.wire.quantity import Quantity, format_amount, in_units, thousandths


def in_devices(units: int) -> float:
    """For users, who count devices and not thousandths of them."""
    return units / WHOLE if units % WHOLE else units // WHOLE


class ResourceKinds(NamedTuple):
    """No resource is both. Inside the core, a numbered one is counted in thousandths."""

    numbered: frozenset[str] = frozenset()
    pooled: frozenset[str] = frozenset()

    def units(self, name: str, quantity: Quantity) -> int:
        amount = thousandths(quantity)
        return amount if name in self.numbered else in_units(name, amount)

    def per_item(self, name: str) -> int:
        """How many of the core's units make one of what users count."""
        return WHOLE if name in self.numbered else 1

    def shown(self, name: str, units: int) -> float:
        return in_devices(units) if name in self.numbered else units

    def all_shown(self, amounts: Mapping[str, int]) -> dict[str, float]:
        if not self.numbered:
            return dict(amounts)
        return {name: self.shown(name, units) for name, units in amounts.items()}

    def text(self, name: str, units: int) -> str:
        return format_amount(name, self.shown(name, units))
