"""For audits: all that a settled ledger holds, by names, without what depends on its past."""

from moorage.core.state.sharing.division import lowest_terms
from moorage.core.state.sharing.ledger import Ledger
from moorage.core.state.sharing.queue import Queue
from moorage.core.state.sharing.units import RunningUnit

_LEFT_OUT = {"number", "parent", "children", "chain", "limited", "is_demand_stale"}
_LEFT_OUT |= {"refreshed_at", "shares", "load", "is_content"}
_POOL_SUMS = ("limit", "usage", "reserved", "marked", "lasting", "reclaimable", "preemptible")


def contents_of(ledger: Ledger) -> dict[str, object]:
    books = ledger.books
    return {
        "queues": {name: _queue(ledger, each) for name, each in ledger.tree.by_name.items()},
        "units": {key: _unit(each) for key, each in ledger.units.items()},
        "entries": {
            key: [each.name, _name(each.leaf), each.is_on_a_node, each.asks]
            for key, each in books.entries.items()
        },
        "assignments": {
            key: [_name(each.leaf), each.priority, each.blocker, each.may_hold]
            for key, each in ledger.assignments.items()
        },
        "gangs": {
            key: [_name(each.leaf), each.is_strict, each.marked, list(each.party), each.total]
            for key, each in ledger.gangs.items()
            if each.party or each.minimum
        },
        "by name": {name: set(keys) for name, keys in books.by_name.items()},
        "lenders": {each.name for each in books.lenders},
        "pool": [getattr(ledger.pool, name) for name in _POOL_SUMS],
        "indivisible": books.indivisible,
        "ends": books.ends and [books.ends.in_order, set(books.ends.changed)],
    }


def _queue(ledger: Ledger, queue: Queue) -> dict[str, object]:
    found = {name: value for name, value in vars(queue).items() if name not in _LEFT_OUT}
    found["chain"] = [[each.name for each in part] for part in (queue.chain, queue.limited)]
    shares = {name: ledger.entitlements.share_of(queue, name) for name in queue.demand}
    found["entitlement"] = {name: lowest_terms(*each) for name, each in shares.items()}
    if queue.is_leaf:
        found["left"] = ledger.refresh(queue).left_for(-(2**31), None)
        found["load"] = queue.load, queue.is_content
    return found


def _unit(unit: RunningUnit) -> dict[str, object]:
    found = {name: getattr(unit, name) for name in RunningUnit.__struct_fields__}
    found["leaf"], found["minimum"] = _name(unit.leaf), unit.minimum and list(unit.minimum.pods)
    found["further"] = None if unit.further is None else set(unit.further)
    found["counted"] = dict(unit.counted)
    return found


def _name(leaf: Queue | None) -> str:
    return leaf.name if leaf else ""
