"""Keeps a pod off nodes whose free room is on the wrong devices, and picks the pod's devices."""

from collections.abc import Hashable, Iterable, Iterator
from functools import partial
from itertools import product

from msgspec.structs import replace

from moorage.core.columns.rows import Array, Column, OneRow, Rows, Values
from moorage.core.model.packing import devices_needed, fit_together
from moorage.core.nodes.devices import Devices
from moorage.core.nodes.info import NodeInfo
from moorage.core.plugins.base import Filter, Plugin, Scope, Supply
from moorage.core.pods.pod import Allocation, Pod
from moorage.core.state.changes import WakeKey
from moorage.wire.devices import WHOLE

_UNUSED = Devices()


class NumberedDevices(Plugin):
    applies_if_set = ("template.devices",)

    def pod_filters(self, pod: Pod) -> Iterator[Filter]:
        for name, amount in self._unsettled_by_sums(pod):
            where = "on any one device" if amount < WHOLE else "as whole devices"
            passes = partial(self._passes, name, amount)
            yield Filter(f"Insufficient {name} {where}", Scope.NODE_PODS, passes, helped_by=())

    def choices(self, pod: Pod, node: NodeInfo, so_far: Allocation) -> Iterator[Allocation]:
        asked = pod.template.devices
        for numbers in product(*[_numbers(pod, node, *each) for each in asked.items()]):
            yield replace(so_far, devices=dict(zip(asked, numbers, strict=True)))

    def likeness(self, pod: Pod) -> Hashable:
        return ()

    def wake_keys(self, pod: Pod) -> Iterable[WakeKey]:
        return ()

    def supplies(self, pod: Pod) -> Iterator[Supply]:
        for name, amount in self._unsettled_by_sums(pod):
            is_share, of_nodes = amount < WHOLE, partial(self._room, name, amount)
            yield Supply(f"\0{name, is_share}", _in_kind(amount), of_nodes, is_on_pods=True)
            if pod.gang:
                copies = partial(self._copies, name, amount)
                yield Supply(f"\0{name} {amount}", 1, copies, is_on_pods=True, is_used_up=True)

    def _unsettled_by_sums(self, pod: Pod) -> list[tuple[str, int]]:
        """Until a pod asks for a share, a node with enough in all has enough whole devices."""
        fit = self.profile.fit
        ignores_any = fit.ignored_resources or fit.ignored_resource_groups
        is_summed = "NodeResourcesFit" in self.profile.filters and not ignores_any
        asked = pod.template.devices.items()
        return [each for each in asked if not is_summed or each[0] in self.templates.shared]

    def _column(self, name: str, amount: int) -> Column:
        table = self.nodes.devices[name]
        return table.largest_share if amount < WHOLE else table.wholly_free

    def _room(self, name: str, amount: int) -> Array:
        return self._column(name, amount).array

    def _copies(self, name: str, amount: int) -> Array:
        pieces: Array = (self.nodes.devices[name].free // min(amount, WHOLE)).sum(1)
        return pieces // devices_needed(amount)

    def _passes(self, name: str, amount: int, rows: Rows) -> Values:
        column, undecided = self._column(name, amount), self.nodes.devices[name].undecided
        if isinstance(rows, OneRow) and rows.row in undecided:
            free, others = undecided[rows.row]
            return fit_together(free, [*others, amount])
        if isinstance(rows, OneRow) or not undecided:
            return rows.read(column) >= _in_kind(amount)
        passing = column.array >= _in_kind(amount)
        for row, (free, others) in undecided.items():
            passing[row] = fit_together(free, [*others, amount])
        return rows.read(Column(passing))


def _in_kind(amount: int) -> int:
    """A share in thousandths, and any other request in devices."""
    return amount if amount < WHOLE else devices_needed(amount)


def _numbers(pod: Pod, node: NodeInfo, name: str, amount: int) -> list[list[int]]:
    """Each way to meet the request that leaves room for the node's other unnumbered pods."""
    devices = node.devices.get(name, _UNUSED)
    free = devices.free(node.device_count(name))
    others = [each for key, each in devices.unnumbered.items() if key != pod.key]
    if amount >= WHOLE:  # whole devices that are free are all alike
        numbers = [number for number, left in enumerate(free) if left == WHOLE]
        fits = fit_together(free, [*others, amount])
        return [numbers[: devices_needed(amount)]] if fits else []
    fullest_first = sorted([(left, number) for number, left in enumerate(free) if left >= amount])
    return [
        [number]
        for left, number in fullest_first
        if not others or fit_together([*free[:number], left - amount, *free[number + 1 :]], others)
    ]
