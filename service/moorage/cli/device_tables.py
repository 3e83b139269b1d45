"""What `moorage get` prints of resource claims and pool resources, for people."""

from __future__ import annotations

from typing import TYPE_CHECKING

from moorage.cli.printing import Table
from moorage.replay.device_wording import requests_text
from moorage.wire.wording import first_few

if TYPE_CHECKING:
    from moorage.core.device_views import ClaimView, PoolResourceView

_MOST_NAMED = 8


def print_claims(claims: list[ClaimView]) -> None:
    Table("CLAIM", "STATE", "REQUESTS", "DEVICES", "PODS").print(
        (
            claim.claim,
            claim.state,
            requests_text(claim.requests) or "-",
            _listed([f"{each.pool}/{each.device}" for each in claim.devices]),
            _listed(claim.pods),
        )
        for claim in claims
    )


def print_pool_resources(resources: list[PoolResourceView]) -> None:
    Table("RESOURCE", "CAPACITY", "USED", "WAITING", "HOLDERS").print(
        (
            each.resource,
            each.capacity,
            each.used,
            each.waiting,
            _listed([f"{pod} ({amount})" for pod, amount in each.holders.items()]),
        )
        for each in resources
    )


def _listed(names: list[str]) -> str:
    return first_few(names, _MOST_NAMED) or "-"
