"""Prefers the node and device that leave least of a numbered resource unusable to the usual pods.

The idea is that of Weng et al., USENIX ATC 2023. docs/packing.md has the rule.
"""

from collections.abc import Hashable, Sequence
from functools import partial

import numpy as np

from moorage.core.columns.rows import Array, Column, Rows, Values
from moorage.core.model.requests import Amounts
from moorage.core.nodes.devices import Devices
from moorage.core.nodes.info import NodeInfo
from moorage.core.plugins.base import Plugin, Score
from moorage.core.plugins.usable_devices import HOST_RESOURCES, UsableDevices
from moorage.core.pods.pod import Allocation, Pod
from moorage.core.pods.template import Template
from moorage.wire.devices import MAX_DEVICES, WHOLE
from moorage.wire.quantity import LARGEST

# Stranding this much more scores 25, and this much less 75. Most choices differ by less, so the
# hundred points are spent there.
_HALFWAY = WHOLE // 10
_MORE_THAN_ANY_NODE_HAS = (MAX_DEVICES + 1) * WHOLE
_MANY_NODES = 256


class Fragmentation(Plugin):
    def stamp(self) -> Hashable:
        measures = self._measures().items()
        return tuple([(self.pod_mixes[name].in_force, name, m.scarcity) for name, m in measures])

    def size_score(self, template: Template) -> Score | None:
        measures = self._measures()
        if not measures:
            return None
        numbers = self.nodes.memo.get("row numbers", lambda: Column(np.arange(self.nodes.size)))
        return Score(
            partial(self._score, measures, template.requests.amounts, numbers), costly=True
        )

    def choice_scores(self, pod: Pod, node: NodeInfo, choices: Sequence[Allocation]) -> list[int]:
        scores = [0] * len(choices)
        for name, amount in pod.template.devices.items():
            if amount < WHOLE and (measure := self._measures().get(name)):
                free = np.array(node.devices.get(name, Devices()).free(node.device_count(name)))
                losses = measure.share_losses(np.array([node.row]), free[:, None], amount)
                for index, choice in enumerate(choices):
                    scores[index] -= losses.item((choice.devices or {})[name][0])
        return scores

    def _measures(self) -> dict[str, UsableDevices]:
        nodes = self.nodes
        return {
            name: nodes.memo.get((self.name, name), partial(UsableDevices, nodes, name, in_force))
            for name, mix in self.pod_mixes.items()
            if (in_force := mix.in_force)
        }

    def _score(
        self, measures: dict[str, UsableDevices], asked: Amounts, numbers: Column, rows: Rows
    ) -> Values:
        nodes = self.nodes
        at: Array = rows.read(numbers)
        spare = np.array([nodes.resource(name).free.array.take(at) for name in HOST_RESOURCES])
        frees = [nodes.devices[name].free.take(at, 0).T for name in measures]
        if len(at) < _MANY_NODES:
            return _scores(measures, asked, at, spare, frees)
        # Most of a large pool's nodes are empty, full or without devices, so many are alike.
        devices = np.concatenate(frees, dtype=np.int64).copy("C")
        groups = [each.groups.take(at) for each in measures.values()]
        some, like = _distinct(np.vstack([devices, spare * devices.any(0), *groups]))
        frees = [each[:, some] for each in frees]
        return _scores(measures, asked, at[some], spare[:, some], frees).take(like)


def _scores(
    measures: dict[str, UsableDevices], asked: Amounts, at: Array, spare: Array, frees: list[Array]
) -> Array:
    wanted = [[min(asked.get(name, 0), LARGEST)] for name in HOST_RESOURCES]
    # Each node is measured as it is and with the pod, in one call.
    twice, spare = np.concatenate([at, at]), np.concatenate([spare, spare - wanted], 1)
    stranded: Array = np.zeros(len(at), np.int64)
    fits: Values = True
    for (name, measure), free in zip(measures.items(), frees, strict=True):
        before = after = free.astype(np.int64, order="C")
        if amount := min(asked.get(name, 0), _MORE_THAN_ANY_NODE_HAS):
            after, fits_devices = measure.take(at, before, amount)
            fits = fits & fits_devices
        usable = measure.usable(twice, np.concatenate([before, after], 1), spare)
        stranded += (usable[: len(at)] - usable[len(at) :]) // measure.total_weight - amount
    scale = abs(stranded) + _HALFWAY
    scores: Array = 50 * (scale - stranded) // scale * fits
    return scores


def _distinct(states: Array) -> tuple[Array, Array]:
    """Some of the columns, and for every column the place among them of one that equals it.

    The hash only brings equal columns together, which spares a sort by every row.
    """
    hashes = np.zeros(states.shape[1], np.int64)
    for row in states:
        hashes = hashes * 1_000_003 + row
    order = hashes.argsort()
    in_order = states.take(order, 1)
    is_first = np.concatenate([[True], (in_order[:, 1:] != in_order[:, :-1]).any(0)])
    like = np.empty_like(order)
    like[order] = is_first.cumsum() - 1
    return order[is_first], like
