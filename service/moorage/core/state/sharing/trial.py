"""What the unit whose turn it is has done so far in open transactions, as limits count it."""

from moorage.core.model.requests import Amounts
from moorage.core.nodes.info import NodeInfo
from moorage.core.pods.pod import Pod
from moorage.core.state.sharing.amounts import add
from moorage.core.state.sharing.queue import Limits, Queue


class Trial:
    """It is empty between turns."""

    def __init__(self) -> None:
        self.placed: list[tuple[Pod, NodeInfo]] = []
        self.asked: Amounts = {}  # by those
        self.removed: list[tuple[Pod, NodeInfo]] = []  # for any cause, while there are holds
        self.evicted: list[tuple[Pod, Limits]] = []  # the victims that were under a limit
        self.freed: dict[tuple[Queue, bool], Amounts] = {}  # by a limited queue, and if marked

    def place(self, pod: Pod, node: NodeInfo, sign: int) -> None:
        if sign > 0:
            self.placed.append((pod, node))
        else:
            self.placed.pop()
        add(self.asked, pod.template.requests.amounts.items(), sign)

    def evict(self, pod: Pod, limits: Limits, sign: int) -> None:
        if sign > 0:
            self.evicted.append((pod, limits))
        else:
            self.evicted.pop()
        for queue in limits:
            freed = self.freed.setdefault((queue, pod.evicting), {})
            add(freed, pod.template.requests.amounts.items(), sign)
            if not freed:
                del self.freed[queue, pod.evicting]
