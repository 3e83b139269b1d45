"""Prefers nodes that have the pod's images, the more so the more widespread those are."""

from collections import Counter

import numpy as np

from moorage.core.columns.rows import Column
from moorage.core.plugins.base import Plugin, Score
from moorage.core.plugins.shape import Shape

_WORTHLESS_BYTES = 23 * 2**20
_FULL_MARKS_BYTES = 1000 * 2**20  # for each container


class ImageLocality(Plugin):
    def score(self, shape: Shape) -> Score | None:
        images = tuple(map(_with_tag, shape.rules.images))
        if self.nodes.images.keys().isdisjoint(images):
            return None
        scores = self.nodes.memo.get((self.name, images), lambda: self._scores(images))
        # One node coming or going changes how widespread an image is, and so every row.
        return Score(lambda rows: rows.read(scores), reads_all_nodes=True, recordable=True)

    def _scores(self, images: tuple[str, ...]) -> Column:
        present = np.zeros(self.nodes.size)
        for image, containers in Counter(images).items():
            sizes = self.nodes.images.get(image, {})
            share = len(sizes) / len(self.nodes.by_name)
            rows = [node.row for node in sizes]
            present[rows] += containers * np.floor(np.fromiter(sizes.values(), float) * share)
        span = _FULL_MARKS_BYTES * len(images) - _WORTHLESS_BYTES
        return Column(np.floor(100 * np.clip(present - _WORTHLESS_BYTES, 0, span) / span))


def _with_tag(image: str) -> str:
    return image if ":" in image.rpartition("/")[2] else f"{image}:latest"
