"""Kubernetes and Nomad pick their own devices, so the numbers in a bind are never passed on."""

import logging
from functools import cache

from moorage.client import Bind

log = logging.getLogger(__name__)


def warn_of_numbers(decision: Bind) -> None:
    for resource in decision.devices or ():
        _warn_once(resource)


@cache
def _warn_once(resource: str) -> None:
    log.warning(
        "the cluster picks its own %s devices, so the numbers in Moorage's binds are not those in "
        "use; take it out of the pool's devices.numbered",
        resource,
    )
