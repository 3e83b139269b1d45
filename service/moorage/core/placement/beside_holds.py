"""Whether a holder would still fit once its prefix has gone, if another pod took a node."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from operator import attrgetter

import numpy as np

from moorage.core.columns.counts import NodeCounts
from moorage.core.columns.rows import Array
from moorage.core.columns.runs import flags
from moorage.core.model.requests import Amounts
from moorage.core.nodes.info import NodeInfo
from moorage.core.placement.choices import first_choices
from moorage.core.placement.context import PodContext
from moorage.core.placement.given_nodes import Placement, place_on_given_nodes
from moorage.core.pods.pod import NO_ALLOCATION, Allocation, Pod
from moorage.core.policy.holds import NOBODY, OwnPods, StandingHold
from moorage.core.policy.precedence import Precedence
from moorage.core.policy.reservations import Reservations, reservations_for
from moorage.core.state.sharing.amounts import add, requested
from moorage.core.state.transaction import Transaction

HELD = "node(s) were held for a waiting pod"


class HoldTest:
    """For one pod, beside the members of its unit that open transactions have placed.

    Only a pod that would be bound now may be backfilled, and not one that would reserve its node.
    """

    def __init__(self, context: PodContext, may_backfill: bool) -> None:
        self._pod, self._reservations = context.pod, context.reservations
        self._cluster, self._holds = context.cluster, context.reservations.precedence.holds
        self._may_backfill, self._own = may_backfill, context.reservations.own_pods()
        self._allocate, self._pod_class = context.allocate, context.pod_class
        self._placed = list(self._cluster.ledger.trial.placed)
        self._within_limits: bool | None = None  # with no victims, it is the same on every node

    def allows(self, node: NodeInfo, victims: Sequence[Pod] = ()) -> bool:
        if victims or self._within_limits is None:
            within_limits = self._leaves_limits(victims)
            self._within_limits = self._within_limits if victims else within_limits
        else:
            within_limits = self._within_limits
        if not within_limits:
            return False
        concerned = dict.fromkeys(self._holds.by_node.get(node.name, ()))
        concerned.update(dict.fromkeys(self._reading([self._pod, *victims])))
        standing = filter(self._is_concerned, concerned)
        if not all(self._leaves_room(each, node, victims) for each in standing):
            return False
        is_held = node.name in self._holds.by_node
        is_choosing = is_held and self._may_backfill and self._pod_class.has_choices
        return not is_choosing or self._has_a_choice(node)

    def allowed(self, among: Array) -> Array:
        """That mask, without the nodes on which the pod may not be bound."""
        nodes, allowed = self._cluster.nodes, among.copy()
        if not self._leaves_limits(()):
            return np.zeros_like(among)
        readers = list(filter(self._is_concerned, self._reading([self._pod])))
        is_held = np.zeros_like(among)
        is_held[[nodes.by_name[n].row for n in self._holds.by_node if n in nodes.by_name]] = True
        for node in nodes.at(among & is_held):
            allowed[node.row] = self.allows(node)
        if readers and len(rows := (among & ~is_held).nonzero()[0]):
            columns = self._kinds(readers)[:, rows]
            _, firsts, kinds = np.unique(columns, return_index=True, return_inverse=True, axis=1)
            tested = [nodes.by_row[row] for row in rows[firsts].tolist()]
            allowed[rows] = flags([bool(node and self.allows(node)) for node in tested])[kinds]
        return allowed

    def refuses_everywhere(self) -> bool:
        return self._within_limits is False

    def _has_a_choice(self, node: NodeInfo) -> bool:
        """What the pod may have now need not be what would leave the holders their room."""
        class_of = self._pod_class.cache.known_class_of
        placed = [pod for pod, its_node in self._placed if its_node is node]
        here = [Placement(pod, class_of(pod), node, NO_ALLOCATION) for pod in placed]
        here = [each for each in here if each.pod_class.has_choices]
        here.append(Placement(self._pod, self._pod_class, node, self._allocate(node)))
        with Transaction(self._cluster) as transaction:
            transaction.place(self._pod, node, here[-1].allocation)
            return choices_beside_holds(self._reservations, node, here) is not None

    def _kinds(self, readers: list[StandingHold]) -> Array:
        """A column for each row. Of the nodes that nobody holds, equal ones get the same answer."""
        cluster, nodes = self._cluster, self._cluster.nodes
        lines: list[Array] = [np.zeros(nodes.size, np.int64)]
        if self._pod.has_claims and any(each.has_claims for each in readers):
            lines.append(np.arange(nodes.size))  # what its claims take may depend on the node
        moved = [node for _, node in (*self._placed, *cluster.ledger.trial.removed)]
        moved += filter(
            None, [nodes.by_name.get(p.intended_node) for p in cluster.reserved.values()]
        )
        lines[0][[node.row for node in moved]] = [node.row + 1 for node in moved]
        for hold in readers:
            for counts, going in hold.counts.going(()).items():
                for sums in counts.all_sums():
                    codes = sums.domains.counted_in.array
                    if sums.domains.per_node:  # only its count matters, not which domain it is
                        lines += [codes > 0, sums.sums.array[codes].astype(np.int64) - going]
                    else:
                        lines.append(codes)
        return np.stack(lines)

    def _reading(self, pods: Sequence[Pod]) -> list[StandingHold]:
        """The holders whose filters may see these pods, wherever they are."""
        if not self._holds.entangled:
            return []
        touched = {key for pod in pods for key in self._cluster.occupancy.touched_by(pod)}
        any_claim = any(pod.has_claims for pod in pods)
        return [
            hold
            for hold in self._holds.entangled
            if (any_claim and hold.has_claims) or not touched.isdisjoint(hold.watches)
        ]

    def _stands(self, hold: StandingHold) -> bool:
        return self._reservations.hold_stands(hold) and not self._is_backfill(self._pod, hold)

    def _is_concerned(self, hold: StandingHold) -> bool:
        """A backfilled pod gives back its room, but a hold cannot count on what its claims take."""
        if self._pod.has_claims and hold.has_claims:
            return self._reservations.hold_stands(hold)
        return self._stands(hold)

    def _is_backfill(self, pod: Pod, hold: StandingHold) -> bool:
        return self._may_backfill and hold.is_backfilled_by(pod, self._cluster.now_us)

    def _leaves_room(self, hold: StandingHold, node: NodeInfo, victims: Sequence[Pod]) -> bool:
        stays = not self._is_backfill(self._pod, hold)
        if stays and node.name in hold.by_node and not self._leaves_resources(hold, node, victims):
            return False
        if hold.is_plain:
            return True
        with Transaction(self._cluster) as transaction:
            for pod, its_node in self._placed:
                if self._is_backfill(pod, hold):
                    transaction.remove(pod, its_node)
            transaction.assume(victims)
            if not stays:
                transaction.settle_claims(self._pod, node, self._allocate(node))
            elif self._pod.has_claims and hold.has_claims:  # it may take what the holder needs
                transaction.place(self._pod, node, self._allocate(node))
            else:
                transaction.add(self._pod, node)
            return _fits_by_filters(self._reservations.precedence, hold, self._own)

    def _leaves_resources(self, hold: StandingHold, node: NodeInfo, victims: Sequence[Pod]) -> bool:
        staying = [each for each in self._placed if not self._is_backfill(each[0], hold)]
        if self._cluster.transactions or self._pod.reservation or self._pod.hold or self._pod.gang:
            spare = self._holds.spare_on(hold, node, self._own)
        else:
            spare = self._holds.spare_for_others(hold, node)
        taken = requested([self._pod, *[pod for pod, its_node in staying if its_node is node]])
        gone = [pod for pod in victims if pod.node == node.name and not hold.waits_for(pod)]
        add(taken, requested(gone).items(), -1)
        return all(taken.get(name, 0) <= left for name, left in spare.items())

    def _leaves_limits(self, victims: Sequence[Pod]) -> bool:
        ledger = self._cluster.ledger
        asked = ledger.trial.asked, self._pod.template.requests.amounts
        for queue in self._reservations.precedence.limits(self._pod):
            if queue not in self._holds.under or not self._holds.is_tight(queue, *asked):
                continue
            named = [(pod, ledger.limits_over(pod, ledger.leaf_of(pod))) for pod in victims]
            gone = *ledger.trial.evicted, *named
            under = [pod for pod, limits in gone if queue in limits and not pod.evicting]
            for hold, spare in self._holds.spare_under(queue, self._own):
                if self._exceeds(spare, hold, under) and self._stands(hold):
                    return False
        return True

    def _exceeds(self, spare: Amounts, hold: StandingHold, victims: list[Pod]) -> bool:
        taken = self._pod.template.requests.amounts
        if self._placed or victims:
            staying = [pod for pod, _ in self._placed if not self._is_backfill(pod, hold)]
            taken = requested([self._pod, *staying])
            add(taken, requested([pod for pod in victims if not hold.waits_for(pod)]).items(), -1)
        return any(taken.get(name, 0) > left for name, left in spare.items())


def choices_beside_holds(
    reservations: Reservations,
    node: NodeInfo,
    here: Sequence[Placement],
    *conditions: Callable[[], bool],
) -> dict[str, Allocation] | None:
    """For the members on one node, in a transaction that has placed their unit."""
    cluster, precedence = reservations.cluster, reservations.precedence
    holds = precedence.holds.by_node.get(node.name, ()) if reservations.heeds_holds else ()
    concerned = [
        hold
        for hold in holds
        if any(hold.classes[pod.key].has_choices for pod in hold.by_node[node.name])
        and reservations.hold_stands(hold)
        and not all(hold.is_backfilled_by(each.pod, cluster.now_us) for each in here)
    ]

    def leaves_room(hold: StandingHold) -> bool:
        with Transaction(cluster) as transaction:
            for pod, its_node in list(cluster.ledger.trial.placed):
                if hold.is_backfilled_by(pod, cluster.now_us):
                    transaction.remove(pod, its_node)
            return _fits_by_filters(precedence, hold, reservations.own_pods())

    return first_choices(
        reservations, node, here, [*conditions, *[partial(leaves_room, each) for each in concerned]]
    )


def holder_fits(precedence: Precedence, hold: StandingHold) -> bool:
    """On its nodes, once its prefix has gone. Its limits are not asked about."""
    holds = precedence.holds
    nodes = holds.nodes_of(hold)
    if len(nodes) < len(hold.by_node):
        return False
    if not hold.is_plain:
        return _fits_by_filters(precedence, hold, NOBODY)
    for node in nodes:
        shapes = {hold.classes[pod.key].shape() for pod in hold.by_node[node.name]}
        if not all(node.read(shape.eligible) for shape in shapes):
            return False
        if min(holds.spare_on(hold, node, NOBODY).values(), default=0) < 0:
            return False
    return True


def settle_held_claims(
    transaction: Transaction, precedence: Precedence, before_seq: float, own: OwnPods
) -> None:
    """The earlier holders take what they would now for their claims, so none is promised twice."""
    cluster = precedence.cluster
    earlier = [h for h in precedence.holds.entangled if h.has_claims and h.seq < before_seq]
    for hold in sorted(earlier, key=attrgetter("seq")):
        for pod in hold.pods:
            node = cluster.nodes.by_name.get(pod.hold.node if pod.hold else "")
            if node and pod not in own and cluster.unsettled_claims(pod):
                reservations = reservations_for(precedence, hold.first)
                context = PodContext(pod, hold.classes[pod.key], reservations)
                if context.per_pod_stages and context.eligible(node):
                    transaction.settle_claims(pod, node, context.allocate(node))


def _fits_by_filters(precedence: Precedence, hold: StandingHold, own: OwnPods) -> bool:
    cluster, holds = precedence.cluster, precedence.holds
    by_name, reservations = cluster.nodes.by_name, reservations_for(precedence, hold.first)
    members = [
        (pod, hold.classes[pod.key], by_name[pod.hold.node])
        for pod in hold.pods
        if pod.hold and pod.hold.node in by_name
    ]
    watches = hold.watches

    def is_seen(pod: Pod, node: str) -> bool:
        if node in hold.by_node:
            return node in by_name
        return node in by_name and not watches.isdisjoint(cluster.occupancy.touched_by(pod))

    nodes = dict.fromkeys(holds.nodes_of(hold))
    # The users of a claim have no sums to shift. They are few, and are really moved.
    for key in watches:
        if not isinstance(key, NodeCounts):
            nodes.update(dict.fromkeys(_nodes_in(precedence, key)))
    bound = [pod for node in nodes for pod in node.pods.values() if pod.node]
    reserved = (
        cluster.reserved.values() if watches else [p for n in nodes for p in n.reserved.values()]
    )
    earlier: Collection[StandingHold] = holds.by_leaf.values()
    if not watches:
        earlier = {each: None for name in hold.by_node for each in holds.by_node[name]}
    with Transaction(cluster) as transaction:
        transaction.assume([p for p in bound if hold.will_have_gone(p) and is_seen(p, p.node)])
        if watches:
            removed = {p.key: p for p, n in cluster.ledger.trial.removed if p.key not in n.pods}
            gone = [pod for pod in removed.values() if pod.node and hold.will_have_gone(pod)]
            for counts, going in hold.counts.going(but=gone).items():
                transaction.shift(counts, np.arange(len(going)), -going)
        transaction.assume([p for p in reserved if p not in own and is_seen(p, p.intended_node)])
        for other in earlier:
            for name, pods in other.by_node.items() if other.seq < hold.seq else ():
                for pod in pods:
                    if pod not in own and is_seen(pod, name):
                        transaction.add(pod, by_name[name])
        if hold.has_claims:
            settle_held_claims(transaction, precedence, hold.seq, own)
        placed = place_on_given_nodes(transaction, reservations, members, PodContext.fits)
    return len(placed) == len(hold.pods)


def _nodes_in(precedence: Precedence, key: object) -> Iterable[NodeInfo]:
    by_row = precedence.cluster.nodes.by_row
    return filter(None, [by_row[each.row] for each in precedence.cluster.occupancy.nodes_in(key)])
