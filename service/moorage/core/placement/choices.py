"""Choosing among what pods could be given on their node, such as one device or another.

That is put off until they are bound, so that a reservation, a hold and a gang's other members may
each fit in any way. The choice then has to leave them one.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack

from moorage.core.nodes.info import NodeInfo
from moorage.core.placement.given_nodes import Placement
from moorage.core.pods.pod import Allocation
from moorage.core.policy.reservations import Reservations
from moorage.core.state.transaction import Transaction

MOST_DEAD_ENDS = 32  # on one node, before the search gives up


def first_choices(
    reservations: Reservations,
    node: NodeInfo,
    placements: Sequence[Placement],
    conditions: Sequence[Callable[[], bool]],
) -> dict[str, Allocation] | None:
    """For pods that an open transaction has put on the node. The earlier choose first.

    The `conditions` are asked after each choice, with the pods so far given theirs.
    """
    cluster, chosen = reservations.cluster, list[Allocation]()
    # The choices themselves look ahead, so only the conditions make it worth going back.
    dead_ends_left = MOST_DEAD_ENDS if conditions else 0

    def choices_of(placement: Placement) -> Iterator[Allocation]:
        with Transaction(cluster) as transaction:
            transaction.assume(reservations.on(node))
            return iter(placement.pod_class.choices(placement.pod, node, placement.allocation))

    untried, given = [choices_of(placements[0])], list[ExitStack]()
    with ExitStack() as all_given:
        while True:
            if (choice := next(untried[-1], None)) is not None:
                given.append(all_given.enter_context(ExitStack()))
                transaction = given[-1].enter_context(Transaction(cluster))
                transaction.give(placements[len(chosen)].pod, node, choice)
                chosen.append(choice)
                if all(each() for each in conditions):
                    if len(chosen) == len(placements):
                        return {p.pod.key: each for p, each in zip(placements, chosen, strict=True)}
                    untried.append(choices_of(placements[len(chosen)]))
                    continue
            elif chosen and dead_ends_left:
                untried.pop()
                dead_ends_left -= 1
            else:
                return None
            chosen.pop()
            given.pop().close()
