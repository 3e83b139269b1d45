"""What `moorage explain` prints for people."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING

from moorage.cli.object_tables import print_pods, use_of
from moorage.cli.printing import Table
from moorage.replay.device_wording import bind_text, use_text
from moorage.replay.wording import amounts, clock, in_order, taint_text
from moorage.wire.decisions import Bind, Hold, Preempt, Unschedulable
from moorage.wire.wording import counted, first_few, plain

if TYPE_CHECKING:
    from moorage.core.device_views import PodDevices
    from moorage.core.views import PodView
    from moorage.core.waits import Miss
    from moorage.replay.dry_run import Forecast
    from moorage.replay.explain import PodReport
    from moorage.replay.node_story import NodeReport
    from moorage.replay.node_verdicts import NodeVerdicts
    from moorage.replay.standing import Eviction, FullStanding
    from moorage.replay.story import StoryEntry

_NODES_SCORED = 4
_NODES_NAMED = 3
_EARLIER_PODS = 5


def print_report(report: PodReport) -> None:
    pod, decided, now = report.pod, report.decided, report.now
    _say(f"{pod.pod} {_status_text(pod)}", _details(pod), *report.asks)
    _print_remarks(pod, report.devices, report.standing, report.eviction)
    if report.causes:
        _say("", *(each.text for each in report.causes))
    _print_story(report.story)
    if decided and decided.decision:
        if now and _is_same(decided, now):
            _print_verdicts(now, f"Just before seq {decided.decision.seq}, and still")
            now = None
        else:
            _print_verdicts(decided, f"Just before seq {decided.decision.seq}")
    if now:
        when = f"As of {clock(now.time)}" if now.time else "As things stand"
        _print_verdicts(now, f"{when}, if it were placed anew" if pod.node else when)
    if report.earlier_pods:
        print()
    for other in report.earlier_pods[-_EARLIER_PODS:]:
        way = f"--uid {other.uid}" if other.uid else other.last_seq and f"--at {other.last_seq}"
        came = f" on {clock(other.arrived)}" if other.arrived else ""
        _say(f"Another pod had this name{came}" + (f"; see it with {way}" if way else ""))


def print_node_report(report: NodeReport) -> None:
    if node := report.node:
        marks = [*["cordoned"] * node.cordoned, *["suspect"] * node.suspect]
        state = " and ".join(marks) or "in the pool"
        pods = counted(int(node.requested["pods"]), "pod")
        use = ", ".join(f"{name} {text}" for name, text in use_of(node).items() if name != "pods")
        _say(f"{node.node} is {state}, with {pods}{f': {use}' if use else ''}.")
        _say(*(f"Taint {taint_text(each)}." for each in node.taints))
        _say(*([f"Devices: {use_text(node.devices)}."] if node.devices else []))
    else:
        _say(f"{report.name} is not in the pool.")
    _say(*(each.text for each in report.remarks))
    _print_story(report.story)
    if report.pods:
        print()
        print_pods(report.pods)
    left_out = [f"{report.left_out:,} earlier entries"] if report.left_out else []
    if report.pods_after:
        left_out.append(f"the pods that came and went up to event {report.pods_after:,}")
    if left_out:
        _say("", f"Left out: {', and '.join(left_out)}. Give --since WHEN for all from then on.")


def _print_story(story: Sequence[StoryEntry]) -> None:
    if story:
        print()
    Table("TIME", "SEQ", "STORY").print((clock(e.time), e.seq or "-", e.text) for e in story)


def print_forecasts(forecasts: Sequence[Forecast]) -> None:
    if len(forecasts) > 1:
        Table("POD", "DRY RUN").print((each.pod.pod, _outcome_text(each)) for each in forecasts)
    for each in forecasts:
        if each.verdicts:
            if len(forecasts) > 1:
                print()
            _say(f"{each.pod.pod} {_outcome_text(each)}")
            _say(_details(each.pod), *each.asks)
            _print_remarks(each.pod, each.devices, each.standing)
            _print_verdicts(each.verdicts, "At its turn")


def _print_remarks(
    pod: PodView,
    devices: PodDevices | None,
    standing: FullStanding | None,
    eviction: Eviction | None = None,
) -> None:
    from moorage.replay.device_remarks import device_remarks
    from moorage.replay.remarks import remarks_on

    for remarks in (device_remarks(pod.pod, devices), remarks_on(pod, standing, eviction)):
        if texts := [each.text for each in remarks]:
            _say("", *texts)


def _status_text(pod: PodView) -> str:
    where = f" on {pod.node}" if pod.node else ""
    return {
        "bound": f"is bound to {pod.node}.",
        "evicting": f"is being evicted from {pod.node}.",
        "holding": f"is waiting, with a hold on {pod.held_node}.",
        "finished": f"has finished{where}.",
        "gone": f"is gone; it was{where}." if pod.node else "is gone; it had no node.",
        "waiting": f"is waiting: {pod.reason}",
    }.get(pod.state, pod.reason)


def _outcome_text(forecast: Forecast) -> str:
    match forecast.decision:
        case Bind() as bind:
            return f"would be bound to {bind.node}{bind_text(bind)}"
        case Preempt(node=node, victims=victims):
            stopping = ", ".join(each.pod for each in victims) or "no further pod"
            return f"would preempt on {node}, stopping {stopping}"
        case Hold(node=node):
            return f"would take a hold on {node}"
        case Unschedulable(message=message):
            return f"would wait: {message}"
    return f"would not be scheduled: it {_status_text(forecast.pod)}"


def _details(pod: PodView) -> str:
    parts = [
        f"Priority {pod.priority} ({pod.policy})",
        f"requests {amounts(pod.requests) or 'nothing'}",
    ]
    if pod.queue:
        parts.append(f"queue {pod.queue}")
    if pod.uid:
        parts.append(f"uid {pod.uid}")
    return "; ".join(parts) + "."


def _is_same(a: NodeVerdicts, b: NodeVerdicts) -> bool:
    return all(
        getattr(a, name) == getattr(b, name)
        for name in ("feasible", "infeasible", "nearest_misses", "gang")
    )


def _print_verdicts(verdicts: NodeVerdicts, when: str) -> None:
    feasible, infeasible = verdicts.feasible, verdicts.infeasible
    _say(
        "",
        f"{when}: it fits {len(feasible):,} of {counted(len(feasible) + len(infeasible), 'node')}.",
    )
    if gang := verdicts.gang:
        needs = "has no PodGroup" if gang.minimum is None else f"needs {gang.minimum:,}"
        done = f"{gang.succeeded:,} succeeded, " if gang.succeeded else ""
        _say(f"Its gang {gang.gang} {needs}: {done}{gang.bound:,} bound, {gang.waiting:,} waiting.")
        if gang.lost:
            _say(f"Another {gang.lost:,} do not count: being deleted, or on a node that is gone.")
    if verdicts.note:
        _say(verdicts.note)
    if feasible:
        print()
        _print_scores(verdicts)
    if infeasible:
        print()
        _print_refusals(infeasible)
    if verdicts.nearest_misses:
        print()
        _print_misses(verdicts.nearest_misses)


def _print_misses(misses: list[Miss]) -> None:
    devices = ["DEVICES"] if any(miss.devices for miss in misses) else []
    Table("NEAREST MISS", "LACKS", "BESIDES", *devices).print(
        (
            miss.node,
            _lack_text(miss) or "-",
            "; ".join(miss.reasons) or "-",
            *([use_text(miss.devices) or "-"] if devices else []),
        )
        for miss in misses
    )


def _lack_text(miss: Miss) -> str:
    return ", ".join(
        amounts({name: miss.short[name]}) + " (too small even if empty)" * (name in miss.too_small)
        for name in in_order(miss.short)
    )


def _print_scores(verdicts: NodeVerdicts) -> None:
    best = dict(islice(verdicts.feasible.items(), _NODES_SCORED))
    chosen = verdicts.decision.node if isinstance(verdicts.decision, Bind) else None
    marks = {name: " (suspect)" for name, each in best.items() if each.get("suspect")}
    headings = [
        plain(name) + (" (chosen)" if name == chosen else marks.get(name, "")) for name in best
    ]
    plugins = next(iter(best.values()))["scores"]
    rows = [[name, *(each["scores"][name] for each in best.values())] for name in plugins]
    Table("SCORE", *headings).print([*rows, ["Total", *(each["total"] for each in best.values())]])


def _print_refusals(infeasible: dict[str, list[str]]) -> None:
    by_reason: dict[str, list[str]] = {}
    for node, reasons in infeasible.items():
        for reason in reasons:
            by_reason.setdefault(reason, []).append(node)
    Table("REFUSED BY", "REASON", "NODES").print(
        (f"{len(nodes):,}", reason, first_few(nodes, _NODES_NAMED))
        for reason, nodes in sorted(by_reason.items(), key=lambda each: -len(each[1]))
    )


def _say(*lines: str) -> None:
    for line in lines:
        print(plain(line))
