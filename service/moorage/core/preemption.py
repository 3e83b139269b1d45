"""Choosing the node on which a pod evicts, and telling whether a reservation still holds.

Vector arithmetic rules most nodes out. On the rest the victims are worked out by the checks that
look no further than the node, and kept for the class until the node changes. Checks across nodes
are then laid over that as a mask, except on the nodes where an eviction could change what they
say: those are searched afresh each time.
"""

from bisect import bisect_left, insort
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from moorage.core.applicant import Applicant
from moorage.core.budgets import Budget
from moorage.core.changes import BUDGETS, Topic
from moorage.core.cluster import Cluster
from moorage.core.evictable import Evictable, Evictables
from moorage.core.nodes import Host
from moorage.core.occupancy import Trial
from moorage.core.outlook import Outlook
from moorage.core.pipeline import passing
from moorage.core.placement import fits_with
from moorage.core.pod import Pod
from moorage.core.row_memo import RowMemo, memo_for
from moorage.core.rows import Rows, Values
from moorage.core.victims import Allowances, Eviction, Search, broken


class Plan(NamedTuple):
    """A reservation to be made."""

    pod: Pod
    host: Host
    victims: tuple[Pod, ...] = ()
    broken_budgets: tuple[str, ...] = ()


def allowances_now(cluster: Cluster) -> Allowances:
    strict = cluster.config.preemption.budgets == "strict"
    return Allowances(lambda budget: cluster.budgets.allowance(budget, strict))


def fits_in_future(
    applicant: Applicant, host: Host, outlook: Outlook, victims: tuple[Pod, ...] = ()
) -> bool:
    moved = [*outlook.future_of(host), *outlook.future_afar(applicant.watches), *victims]
    return fits_with(applicant, host, outlook, moved)


class Preemptor:
    def __init__(self, cluster: Cluster, evictables: Evictables) -> None:
        self._cluster, self._evictables = cluster, evictables
        # Left by a search that failed: what else, if it changed, might let one succeed.
        self.obstacles: set[Topic] = set()

    def plan(self, applicant: Applicant, outlook: Outlook, allowances: Allowances) -> Plan | None:
        cluster, pod = self._cluster, applicant.pod
        evictable = self._evictables.below(pod.priority) if applicant.may_evict else None
        if evictable is None:
            return None
        with Trial(cluster.occupancy) as trial:
            outlook.take_up(trial, outlook.future_afar(applicant.watches))
            best = self._best(applicant, outlook, evictable, allowances, override=False)
            if best is None and pod.priority >= cluster.config.preemption.critical_priority:
                best = self._best(applicant, outlook, evictable, allowances, override=True)
        host = cluster.nodes.by_row[best.row] if best else None
        if best is None or host is None:
            return None
        budgets = broken(applicant, best.victims, allowances) if cluster.budgets.by_key else ()
        return Plan(pod, host, best.victims, tuple(budgets))

    def _best(
        self,
        applicant: Applicant,
        outlook: Outlook,
        evictable: Evictable,
        allowances: Allowances,
        override: bool,
    ) -> Eviction | None:
        memo = memo_for(applicant, outlook, _Evictions, override)
        memo.refresh(applicant, outlook, evictable, allowances, override)
        nodes = self._cluster.nodes
        allowed = (
            np.broadcast_to(passing(applicant.domain_checks, nodes.all), nodes.size)
            if applicant.watches
            else None
        )
        best = next((each for each in memo.ranked if allowed is None or allowed[each.row]), None)
        over_budget = list(memo.over_budget.values())
        for host in memo.entangled.values():
            search = Search(
                applicant, host, applicant.row_checks + applicant.domain_checks, override
            )
            found = search.run(outlook, allowances)
            if found and (best is None or found < best):
                best = found
            if search.over_budget:
                over_budget.append(host)
        if best is None and over_budget:
            self.obstacles.update((BUDGETS, *over_budget))
        return best


class _Evictions(RowMemo):
    BYTES_PER_ROW = 400

    def refresh(
        self,
        applicant: Applicant,
        outlook: Outlook,
        evictable: Evictable,
        allowances: Allowances,
        override: bool,
    ) -> None:
        cluster, nodes = applicant.cluster, applicant.cluster.nodes
        stamp = (cluster.gangs.version, cluster.budgets.version, applicant.watches)
        rows = self.changed_rows(nodes, stamp)
        hosts: Iterable[Host]
        if rows is None:
            self._start_over()
            hosts = nodes.hosts_at(_has_a_chance(applicant, evictable, nodes.all))
        else:
            rows.update(self._under_changed_budgets(allowances))
            for row in rows:
                self._drop(row)
            changed = filter(None, map(nodes.by_row.__getitem__, rows))
            hosts = [host for host in changed if _has_a_chance(applicant, evictable, host)]
        checks, watches = applicant.row_checks, applicant.watches
        touched_by = cluster.occupancy.touched_by
        for host in hosts:
            search = Search(applicant, host, checks, override)
            if watches and any(not watches.isdisjoint(touched_by(p)) for p in search.evictable):
                self.entangled[host.row] = host
                continue
            if found := search.run(outlook, allowances):
                self._by_row[host.row] = found
                insort(self.ranked, found)
            if search.over_budget:
                self.over_budget[host.row] = host
            for budget, covered in search.consulted.items():
                self._consulted.setdefault(budget, (allowances[budget], {}))[1][host.row] = covered

    def _start_over(self) -> None:
        self.ranked: list[Eviction] = []
        self.entangled: dict[int, Host] = {}
        self.over_budget: dict[int, Host] = {}
        self._by_row: dict[int, Eviction] = {}
        # What each budget allowed, and by row how many evictable pods it covered.
        self._consulted: dict[Budget, tuple[int, dict[int, int]]] = {}

    def _drop(self, row: int) -> None:
        if old := self._by_row.pop(row, None):
            del self.ranked[bisect_left(self.ranked, old[:-1])]
        self.entangled.pop(row, None)
        self.over_budget.pop(row, None)

    def _under_changed_budgets(self, allowances: Allowances) -> Iterable[int]:
        for budget, (before, rows) in list(self._consulted.items()):
            now = allowances[budget]
            if now != before:
                self._consulted[budget] = (now, rows)
                if max(now, before) > 0:
                    yield from [row for row, covered in rows.items() if covered > min(now, before)]


def _has_a_chance(applicant: Applicant, evictable: Evictable, rows: Rows) -> Values:
    chance = rows.read(evictable.has_lower) & applicant.eligible(rows)
    for name, amount in applicant.size.needs:
        chance = chance & (rows.read(evictable.room(name)) >= amount)
    return chance
