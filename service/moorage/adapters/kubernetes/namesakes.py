"""Sends the custom resources, of which several may have one name in Moorage.

Moorage knows them by that name alone. Without a choice here, the last to change would count, and
the deletion of any would take the others with it.
"""

import logging

from moorage.adapters.kubernetes.resources import OPTIONAL
from moorage.client.outbox import Outbox
from moorage.client.shapes import Json, pool_resource_object
from moorage.client.trimming import trimmed
from moorage.wire.foreign.kinds import group_of
from moorage.wire.foreign.translation import is_volcanos_root, own_form

log = logging.getLogger(__name__)


class Namesakes:
    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        # By Moorage's kind, namespace and name, and then by place in `OPTIONAL` and own name.
        self._objects: dict[tuple[str, str, str], dict[tuple[int, str], Json]] = {}

    def observe(self, subject: Json, *, deleted: bool) -> None:
        if is_volcanos_root(subject):
            return
        place = OPTIONAL.index((group_of(subject["apiVersion"]), subject["kind"]))
        rank = place, subject["metadata"]["name"]
        own = trimmed(_own_form(subject))
        meta = own["metadata"]
        key = (own["kind"], meta.get("namespace", ""), meta["name"])
        namesakes = self._objects.setdefault(key, {})
        if namesakes and rank not in namesakes:
            kinds = [f"{OPTIONAL[n][1]} of {OPTIONAL[n][0]}" for n, _ in sorted((rank, *namesakes))]
            name = "/".join(filter(None, key[1:]))
            log.warning("%s names a %s; only the first counts", name, " and a ".join(kinds))
        namesakes[rank] = own
        if deleted:
            del namesakes[rank]
        if namesakes:
            self._outbox.put(namesakes[min(namesakes)])
        else:
            del self._objects[key]
            self._outbox.delete(own)


def _own_form(subject: Json) -> Json:
    """An object's name in a cluster cannot have the "/" that a resource's needs."""
    if subject["kind"] != "PoolResource":
        return own_form(subject)
    return pool_resource_object(subject["spec"]["resourceName"], subject["spec"]["capacity"])
