"""Playing a history on either scheduler, and cutting a failing one down."""

import json
import re
from dataclasses import asdict, replace
from datetime import UTC, datetime

import msgspec

from moorage.core.audit import audit
from moorage.core.cycle import OpenCycle
from moorage.core.engine import Engine
from moorage.core.views import queue_views
from moorage.wire.config import parse_config
from moorage.wire.events import parse_event
from tests.core.plain.devices import device_requests
from tests.core.plain.units import Units

from .author import begin, feed
from .promises import AuditedScheduler

NO_LIMIT = 10_000
# The plain scheduler stops at these words, after which the real one gives details or a remedy.
DETAILED = re.compile(r"(on a device|valid CEL|to be whole|an invalid pool|names no claim).*", re.S)


def briefly(reason):
    return DETAILED.sub(r"\1", reason)


def one_cycle(engine, round_, max_decisions, *, again=False):
    """The round's cycle or, `again`, one that goes on from where it was stopped."""
    config = None if again or round_.config is None else parse_config(round_.config)
    cycle = OpenCycle(engine, datetime.fromtimestamp(round_.time, UTC), config=config)
    for event in () if again else round_.events:
        cycle.take(parse_event(event), "history")
    return cycle.close(max_decisions)


def play_round(engine, round_, max_decisions=NO_LIMIT):
    """The cycles that the round takes: more than one if `max_decisions` is reached."""
    cycles = [one_cycle(engine, round_, max_decisions)]
    while cycles[-1].full:
        assert len(cycles) * max_decisions < NO_LIMIT, "scheduling does not end"
        cycles.append(one_cycle(engine, round_, max_decisions, again=True))
    return cycles


def decisions_of(cycles):
    return json.loads(msgspec.json.encode([each for cycle in cycles for each in cycle.decisions]))


def as_plain(decision, wanted):
    """The real decision, cut down to what the plain one says."""
    found = {field: decision.get(field) for field in wanted}
    if "volumes" in found:
        found["volumes"] = found["volumes"] or {}
    if found.get("victims"):
        fields = "pod", "uid", "node", "queue"
        found["victims"] = [{name: each.get(name) for name in fields} for each in found["victims"]]
    if found.get("reasons"):  # with no nodes, a refusal is still given, and counts none
        found["reasons"] = {briefly(reason): n for reason, n in found["reasons"].items() if n}
    if "reasons" in wanted and wanted["reasons"] is None:
        found["reasons"] = None
    return found


def comparable(explanation):
    """A plugin with nothing to say may be absent or score 0; a node's reasons have no order."""
    feasible = {
        node: (each["total"], {name: score for name, score in each["scores"].items() if score})
        for node, each in explanation["feasible"].items()
    }
    return feasible, {
        node: sorted(map(briefly, why)) for node, why in explanation["infeasible"].items()
    }


def check_at_rest(engine, plain):
    units = Units(plain.cluster)
    for pod in units.waiting if not plain.cluster.sync else ():
        # A holder may wait for its victims, so as not to take the device that another has cleared.
        has_victim = any(each.marked and each.node == pod.reserved for each in units.bound)
        is_patient = has_victim and device_requests(pod)
        if not (units.shortfall(pod) or (is_patient and pod.gang)):
            passed_over = {pod.reserved, *plain.cluster.suspects()} if is_patient else set()
            feasible = engine.explain(pod.key)["feasible"].keys() - passed_over
            assert not feasible, f"{pod.key} waits, but fits"


def check_questions(engine, plain, questions):
    for question in questions:
        if (wanted := plain.explain(question)) is not None:
            got, wanted = comparable(engine.explain(question)), comparable(wanted)
            assert got == wanted, f"explain {question}\n real: {got}\nplain: {wanted}"


def comparable_queue(row):
    amounts = "guarantee", "demand", "entitlement", "usage"
    row = row | {"problem": bool(row["problem"])}
    return row | {field: {name: n for name, n in row[field].items() if n} for field in amounts}


def check_queues(engine, plain):
    got = [comparable_queue(row) for row in msgspec.to_builtins(queue_views(engine))]
    wanted = [comparable_queue(row) for row in plain.queues()]
    assert got == wanted, f"queues\n real: {got}\nplain: {wanted}"


def compare(history, *, probing=True):
    """Play both schedulers, and return the tally.

    Dry runs and audits could hide a stale entry of the cache: without `probing` there are none.
    """
    engine, plain = Engine(), AuditedScheduler()
    for round_ in history:
        begin(plain, round_)
        wanted = [each for event in round_.events for each in feed(plain, event)]
        wanted += plain.schedule()
        got = decisions_of(play_round(engine, round_))
        got = [*map(as_plain, got, wanted), *got[len(wanted) :]]
        assert got == wanted, f"decisions\n real: {got}\nplain: {wanted}"
        if probing:
            audit(engine)
            check_queues(engine, plain)
            check_questions(engine, plain, round_.questions)
            check_at_rest(engine, plain)
    return plain.tally


def failure_of(check, history):
    try:
        check(history)
    except Exception as error:
        return type(error), str(error).split(" ")[0].split("\n")[0]
    return None


def cut_down(check, history):
    """A shorter history that fails in the same way."""
    failure = failure_of(check, history)
    for _ in range(2):
        for index in reversed(range(len(history))):
            before, round_, after = history[:index], history[index], history[index + 1 :]
            if failure_of(check, before + after) == failure:
                history = before + after
                continue
            for part in ("events", "questions"):
                for at in reversed(range(len(getattr(round_, part)))):
                    items = getattr(round_, part)
                    shorter = replace(round_, **{part: items[:at] + items[at + 1 :]})
                    if failure_of(check, [*before, shorter, *after]) == failure:
                        round_ = shorter
            history = [*before, round_, *after]
    return history


def describe(history):
    lines = []
    for round_ in map(asdict, history):
        lines.append(f"at {round_['time']}, config {json.dumps(round_['config'])}")
        lines += [f"  {json.dumps(event)}" for event in round_["events"]]
        lines += [f"  explain {json.dumps(question)}" for question in round_["questions"]]
    return "\n".join(lines)
