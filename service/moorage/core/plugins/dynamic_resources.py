"""Keeps a pod where its resource claims can have their devices, and allocates those."""

from collections.abc import Iterable

from moorage.core.plugins.base import Filter, Plugin, PreFilterFailed
from moorage.core.pods.pod import Pod


class DynamicResources(Plugin):
    applies_if_set = ("resource_claims",)

    def pod_filters(self, pod: Pod) -> Iterable[Filter]:
        if not self.profile.allocates_claims:
            return ()
        raise PreFilterFailed("pod has resourceClaims, which Moorage cannot place")
