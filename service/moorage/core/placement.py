"""Choosing a node for a pod: the class's cached answer, with the rest laid over it."""

import numpy as np

from moorage.core.applicant import Applicant
from moorage.core.nodes import Host, NodeTable
from moorage.core.occupancy import Trial
from moorage.core.outlook import Outlook
from moorage.core.pipeline import ShapePlan, adding, passing
from moorage.core.pod import Pod
from moorage.core.row_memo import RowMemo, memo_for
from moorage.core.rows import Array


def choose(applicant: Applicant, outlook: Outlook | None) -> Host | None:
    """The best node on which the pod fits now. `outlook` is None if nothing is reserved."""
    pod, nodes = applicant.pod, applicant.cluster.nodes
    if pod.reservation and not (outlook and outlook.applied):
        host = nodes.hosts.get(pod.reservation.node)
        if host and _fits_now(applicant, host, outlook):
            return host
    if pod.pin and applicant.pod_class.family.pipeline.filters_pins:
        host = nodes.hosts.get(pod.pin)
        return host if host and _fits_now(applicant, host, outlook) else None

    plan = applicant.plan
    totals = applicant.pod_class.totals(plan, applicant.size)
    best = _first_of_best(nodes, totals)
    if best and (plan.domain_checks or applicant.own):
        checks = plan.domain_checks + applicant.own_checks()
        # If the best node passes and nothing can displace it, the others need not be asked.
        if plan.relative_scores or outlook or not passing(checks, best):
            passed = passing(checks, nodes.all)
            totals = totals if passed is True else totals * passed
            best = _first_of_best(nodes, totals)
    if best and outlook and not outlook.applied:
        totals = totals * _respecting_reservations(applicant, outlook)
        best = _first_of_best(nodes, totals)
    return nodes.by_row[_best_finished(plan, totals)] if best and plan.relative_scores else best


def _first_of_best(nodes: NodeTable, totals: Array) -> Host | None:
    row = totals.argmax()
    return nodes.by_row[row] if totals.item(row) else None


def _best_finished(plan: ShapePlan, totals: Array) -> int:
    rows = plan.contenders.among(totals)
    if len(rows.positions) == 1:
        return int(rows.positions[0])
    finished = adding(plan.relative_scores, rows, totals[rows.positions].astype(float))
    return int(rows.positions[finished.argmax()])


def _fits_now(applicant: Applicant, host: Host, outlook: Outlook | None) -> bool:
    if not applicant.fits(host):
        return False
    if outlook is None:
        return True
    reserved = outlook.reserved_on(host) + outlook.reserved_afar(applicant.watches)
    return not reserved or fits_with(applicant, host, outlook, reserved)


def fits_with(applicant: Applicant, host: Host, outlook: Outlook, moved: list[Pod]) -> bool:
    with Trial(applicant.cluster.occupancy) as trial:
        outlook.take_up(trial, moved)
        return applicant.fits(host)


def _respecting_reservations(applicant: Applicant, outlook: Outlook) -> Array:
    cluster = applicant.cluster
    memo = memo_for(applicant, outlook, _Unreserved)
    mask = memo.mask(applicant, outlook)
    if afar := outlook.reserved_afar(applicant.watches):
        with Trial(cluster.occupancy) as trial:
            outlook.take_up(trial, afar)
            mask = mask & passing(applicant.domain_checks, cluster.nodes.all)
    return mask


class _Unreserved(RowMemo):
    """The nodes on which reservations leave room, by the checks that look no further."""

    def mask(self, applicant: Applicant, outlook: Outlook) -> Array:
        cluster, nodes = applicant.cluster, applicant.cluster.nodes
        rows = self.changed_rows(nodes, cluster.gangs.version)
        if rows is None:
            self._mask = np.ones(nodes.size, bool)
            rows = {
                nodes.hosts[p.reservation.node].row
                for p in cluster.reserved.values()
                if p.reservation
            }
        checks = applicant.size.checks + applicant.row_checks
        for host in filter(None, map(nodes.by_row.__getitem__, rows)):
            with Trial(cluster.occupancy) as trial:
                outlook.take_up(trial, reserved := outlook.reserved_on(host))
                self._mask[host.row] = not reserved or passing(checks, host)
        return self._mask
