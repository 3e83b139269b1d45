"""Everything that a pod takes up by being on a node, and trials that change it for a moment."""

from collections.abc import Hashable, Iterator
from typing import Self

from moorage.core.changes import Topic, claim_topic
from moorage.core.nodes import Host, NodeTable
from moorage.core.pod import Pod
from moorage.core.selections import Selections
from moorage.core.storage import Attachment, Storage
from moorage.core.tally import Holders, Tally


def attached(attachment: Attachment) -> Hashable:
    """The thing that its node holds."""
    return "attached", attachment


class Occupancy:
    def __init__(self, nodes: NodeTable, selections: Selections, storage: Storage) -> None:
        self.nodes, self._selected, self._storage = nodes, selections.of, storage
        self.holders = Holders()  # of ports, disks, claims and attachments
        self.attached: dict[str, Tally] = {}  # by driver: distinct volumes
        self._attachments: dict[str, frozenset[Attachment]] = {}

    def add(self, pod: Pod, host: Host) -> None:
        host.pods[pod.key] = pod
        self._count(pod, host, 1)

    def remove(self, pod: Pod, host: Host) -> None:
        del host.pods[pod.key]
        self._count(pod, host, -1)

    def touched_by(self, pod: Pod) -> Iterator[Topic]:
        """The counts through which the pod can matter beyond its own node."""
        yield from (selection.seated for selection in self._selected.get(pod.key, ()))
        yield from (term.selection.holders for term in pod.template.rules.terms)
        yield from (claim_topic(pod.claim_key(claim.name)) for claim in pod.claims)

    def _count(self, pod: Pod, host: Host, sign: int) -> None:
        rules = pod.template.rules
        self.nodes.load(host, pod.template.demand, sign)
        for selection in self._selected.get(pod.key, ()):
            selection.seated.add(host, sign)
        for term in rules.terms:
            term.selection.holders.add(host, sign * term.weight)
        for thing in rules.holds:
            self.holders.add(thing, host, sign)
        if pod.claims or rules.volumes:
            self._count_volumes(pod, host, sign)

    def _count_volumes(self, pod: Pod, host: Host, sign: int) -> None:
        for claim in pod.claims:
            self.holders.add(claim_topic(pod.claim_key(claim.name)), host, sign)
        if sign > 0:
            attachments = self._attachments[pod.key] = self._storage.attachments(pod)
        else:
            attachments = self._attachments.pop(pod.key)
        for each in attachments:
            if self.holders.add(attached(each), host, sign):
                self.attached_by(each.driver).add(host, sign)

    def attached_by(self, driver: str) -> Tally:
        return self.attached.get(driver) or self.attached.setdefault(driver, Tally())

    def drop_idle_drivers(self) -> None:
        self.attached = {name: each for name, each in self.attached.items() if each.by_host}


class Trial:
    """Moves pods on and off nodes, and puts everything back on leaving the `with`.

    Cached results do not see a trial unless it is `journalled`; then they follow it there and
    back. Within one that is not, ask the checks directly.
    """

    __slots__ = ("_journalled", "_moves", "_occupancy")

    def __init__(self, occupancy: Occupancy, journalled: bool = False) -> None:
        self._occupancy, self._journalled = occupancy, journalled
        self._moves: list[tuple[Pod, Host]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._moves:
            self.undo()

    def add(self, pod: Pod, host: Host) -> None:
        if pod.key not in host.pods:
            self._moves.append((pod, host))
            self._toggle(pod, host)

    def remove(self, pod: Pod, host: Host) -> None:
        if pod.key in host.pods:
            self._moves.append((pod, host))
            self._toggle(pod, host)

    def undo(self) -> None:
        self._toggle(*self._moves.pop())

    def _toggle(self, pod: Pod, host: Host) -> None:
        if pod.key in host.pods:
            self._occupancy.remove(pod, host)
        else:
            self._occupancy.add(pod, host)
        if self._journalled:
            self._occupancy.nodes.journal.append(host.row)
