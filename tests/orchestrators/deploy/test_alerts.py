"""The alert rules under `promtool test rules`.

Each case changes some series of a healthy pool, and lists all the alerts that then fire.
"""

import json
import re

import pytest

from tests.orchestrators.deploy.shipped import ALERTS, RULES, tool

STEPS_A_MINUTE = 2
CPU, QUEUE = 'resource="cpu"', 'queue="q"'
QUEUE_CPU = f"{QUEUE},{CPU}"
REJECTED = 'decisions_total{type="rejected"}'


def steps(first, *changes):
    """A value by the minute: `first`, and then each (minute, value). None is no series."""
    return lambda now: [first, *(value for minute, value in changes if minute <= now)][-1]


def rising(a_minute, until=10**6):
    return lambda now: a_minute * min(now, until)


def histogram(name, bounds, slow_share):
    quick, slow = bounds
    shares = {quick: 1 - slow_share, slow: 1, "+Inf": 1}
    return {f'{name}_bucket{{le="{le}"}}': rising(1000 * share) for le, share in shares.items()}


EVERY_COPY = {
    "ready": 1,
    "seq": rising(100),
    "failures_total": 0,
    "set_aside_total": 0,
    "aborted_syncs_total": 0,
    "failed_binds_total": 0,
    REJECTED: 0,
    "open_sync_seconds": 0,
    "suspect_nodes": 0,
    "oldest_reservation_seconds": 0,
    "oldest_waiting_pod_seconds": 0,
    f"allocatable{{{CPU}}}": 100,
    f"requested{{{CPU}}}": 90,
    f"waiting_requests{{{CPU}}}": 5,
    f"queue_usage{{{QUEUE_CPU}}}": 8,
    f"queue_entitlement{{{QUEUE_CPU}}}": 10,
    f"queue_waiting_pods{{{QUEUE}}}": 1,
    f"queue_victims_total{{{QUEUE}}}": 0,
}
HEALTHY = {
    "a": EVERY_COPY
    | {"leader": 1, "input_lag_records": 0, "publish_lag_decisions": 0, "table_lag_seconds": 1}
    | histogram("cycle_seconds", ("1.0", "2.5"), 0.005)
    | histogram("wait_seconds", ("900.0", "3600.0"), 0.05),
    # A standby is scraped at another moment, so under load its seq is never the leader's.
    "b": EVERY_COPY | {"leader": 0, "seq": lambda now: max(0, 100 * now - 30)},
    "adapter": {"adapter_synced": 1},
}


def gone(instance, minute):
    def until_then(value):
        return lambda now: None if now >= minute else value(now) if callable(value) else value

    return {name: until_then(value) for name, value in HEALTHY[instance].items()}


def on_both(**series):
    return {"a": series, "b": series}


def fires(alert, **labels):
    return [{"alertname": f"Moorage{alert}", "namespace": "ns", "pool": "p"} | labels]


# Each has the changed series by instance, and what fires by the minute.
CASES = {
    "a healthy pool": ({}, {1: [], 65: []}),
    "a pool with no adapter": ({"adapter": gone("adapter", 0)}, {10: []}),
    "a failover, in which counters start again": (
        {
            "a": {
                "leader": steps(1, (5, None), (6, 0)),
                REJECTED: steps(7, (5, None), (6, 0)),
                "failed_binds_total": steps(7, (5, None), (6, 0)),
                "set_aside_total": steps(7, (5, None), (6, 0)),
            },
            "b": {"leader": steps(0, (5.5, 1))},
        },
        {5: [], 5.5: [], 6: [], 12: []},
    ),
    "a failover just after the standby was scraped": (
        {"a": gone("a", 5), "b": {"leader": steps(0, (6, 1))}},
        {5.5: [], 6: []},
    ),
    "nothing is scraped": (
        {each: gone(each, 0) for each in HEALTHY},
        {4: [], 6: [{"alertname": "MoorageNotScraped"}]},
    ),
    "nobody leads": ({"a": {"leader": steps(1, (5, 0))}}, {5: [], 6: fires("NoLeader")}),
    "all copies have gone": (
        {"a": gone("a", 5), "b": gone("b", 5)},
        {6: fires("NoLeader"), 20: [*fires("NoLeader"), {"alertname": "MoorageNotScraped"}]},
    ),
    "two lead": ({"b": {"leader": steps(0, (5, 1))}}, {5.5: [], 7: fires("SeveralLeaders")}),
    "the standby has gone": ({"b": gone("b", 5)}, {19: [], 21: fires("NoStandby")}),
    "the standby is not ready": ({"b": {"ready": 0}}, {16: fires("NoStandby")}),
    "the standby is stuck": (
        {"b": {"seq": rising(100, until=2)}},
        {7: [], 10: fires("StandbyBehind", instance="b")},
    ),
    "one failure": ({"a": {"failures_total": steps(0, (2, 3))}}, {3: [], 8: []}),
    "failures go on": ({"b": {"failures_total": rising(2)}}, {4: [], 7: fires("Failing")}),
    "a burst is worked off": ({"a": {"input_lag_records": lambda now: 9e5 - 5e4 * now}}, {12: []}),
    "input piles up": (
        {"a": {"input_lag_records": rising(1000)}},
        {6: [], 8: fires("InputBacklog")},
    ),
    "input is stuck": ({"a": {"input_lag_records": 5000}}, {8: fires("InputBacklog")}),
    "input stays far behind, by a little more or less": (
        {"a": {"input_lag_records": lambda now: 5e5 + 1000 * (now % 3)}},
        {12: fires("InputBacklog")},
    ),
    "decisions pile up": (
        {"a": {"publish_lag_decisions": steps(9000, (3, 11_000))}},
        {3: [], 5: fires("PublishBacklog")},
    ),
    "cycles are slow": (
        {"a": histogram("cycle_seconds", ("1.0", "2.5"), 0.05)},
        {9: [], 12: fires("SlowCycles")},
    ),
    "the tables stand still": (
        {"a": {"table_lag_seconds": rising(60)}},
        {14: [], 17: fires("TablesBehind")},
    ),
    "an object is set aside": (
        {"a": {"set_aside_total": steps(0, (2, 1))}},
        {3: fires("ObjectSetAside"), 63: []},
    ),
    "the adapter is out of step": (
        {"adapter": {"adapter_synced": steps(1, (1, 0), (3, 1), (4, 0))}},
        {8: [], 10: fires("AdapterNotSynced")},
    ),
    "the adapter has gone": ({"adapter": gone("adapter", 2)}, {8: fires("AdapterNotSynced")}),
    "a sync stays open": (on_both(open_sync_seconds=rising(60)), {1: [], 2: fires("SyncOpen")}),
    "a sync is aborted": (
        {"a": {"aborted_syncs_total": steps(0, (2, 1))}},
        {3: fires("SyncAborted"), 18: []},
    ),
    "an event is rejected": (
        {"a": {REJECTED: steps(0, (2, 1))}},
        {3: fires("EventsRejected"), 18: []},
    ),
    "one bind fails": ({"a": {"failed_binds_total": steps(0, (2, 1))}}, {3: [], 8: []}),
    "binds keep failing": ({"a": {"failed_binds_total": rising(2)}}, {7: fires("BindsFailing")}),
    "a node is suspect": (on_both(suspect_nodes=1), {1: fires("SuspectNodes")}),
    "victims stay": (
        on_both(oldest_reservation_seconds=rising(60)),
        {10: [], 11: fires("VictimsLinger")},
    ),
    "a pod waits": (
        on_both(oldest_waiting_pod_seconds=steps(3000, (2, 3700))),
        {1: [], 3: fires("PodWaitsLong")},
    ),
    "a standby that is catching up reports the past": (
        {
            "b": {
                "open_sync_seconds": 9999,
                "suspect_nodes": 1,
                "oldest_reservation_seconds": 9999,
                "oldest_waiting_pod_seconds": 9999,
                f"waiting_requests{{{CPU}}}": 50,
                f"queue_usage{{{QUEUE_CPU}}}": 0,
            }
        },
        {32: []},
    ),
    "many pods wait long": (
        {"a": histogram("wait_seconds", ("900.0", "3600.0"), 0.2)},
        {29: [], 32: fires("WaitsLong")},
    ),
    "cpu is short": (
        on_both(**{f"waiting_requests{{{CPU}}}": 11}),
        {29: [], 31: fires("ResourceShort", resource="cpu")},
    ),
    "a queue is starved": (
        on_both(**{f"queue_usage{{{QUEUE_CPU}}}": 0}),
        {29: [], 31: fires("QueueBelowEntitlement", queue="q", resource="cpu")},
    ),
    "a queue loses pods once": (
        {"a": {f"queue_victims_total{{{QUEUE}}}": steps(0, (2, 50))}},
        {3: [], 63: []},
    ),
    "a queue keeps losing pods": (
        {"a": {f"queue_victims_total{{{QUEUE}}}": rising(2)}},
        {59: [], 62: fires("QueueKeepsLosingPods", queue="q")},
    ),
}


def input_series(changes, minutes, namespace="ns"):
    for instance, healthy in HEALTHY.items():
        for series, value in (healthy | changes.get(instance, {})).items():
            name, _, own = series.rstrip("}").partition("{")
            times = [step / STEPS_A_MINUTE for step in range(int(minutes * STEPS_A_MINUTE) + 1)]
            values = [value(now) if callable(value) else value for now in times]
            labels = f'namespace="{namespace}",pool="p",instance="{instance}",{own}'
            yield {
                "series": f"moorage_{name}{{{labels}}}",
                "values": " ".join("stale" if each is None else str(each) for each in values),
            }


def sample_of(labels):
    return {"labels": "{" + ",".join(f'{k}="{v}"' for k, v in labels.items()) + "}", "value": 1}


def check(folder, series, expected, rules=RULES, fails=False):
    firing = 'sum without (alertstate, severity) (ALERTS{alertstate="firing"})'
    interval = f"{60 // STEPS_A_MINUTE}s"
    checks = [
        {"expr": firing, "eval_time": f"{int(60 * at)}s", "exp_samples": [*map(sample_of, alerts)]}
        for at, alerts in expected.items()
    ]
    case = {"interval": interval, "input_series": list(series), "promql_expr_test": checks}
    whole = {"rule_files": [str(rules)], "evaluation_interval": interval, "tests": [case]}
    (folder / "case.yaml").write_text(json.dumps(whole))
    return tool("promtool", "test", "rules", folder / "case.yaml", fails=fails)


@pytest.mark.parametrize(("changes", "expected"), CASES.values(), ids=CASES)
def test_case(changes, expected, tmp_path):
    check(tmp_path, input_series(changes, max(expected)), expected)


def test_a_pool_of_the_same_name_elsewhere_hides_nothing(tmp_path):
    series = [*input_series({"a": {"leader": 0}}, 3), *input_series({}, 3, "staging")]
    check(tmp_path, series, {3: fires("NoLeader")})
    assert "MoorageNoLeader" in check(tmp_path, series, {3: []}, fails=True)


def test_every_alert_fires_in_some_case_with_the_labels_that_its_text_names():
    assert "SUCCESS" in tool("promtool", "check", "rules", RULES)
    fired = {
        alert["alertname"]: alert
        for _, expected in CASES.values()
        for alerts in expected.values()
        for alert in alerts
    }
    assert fired.keys() == ALERTS.keys()
    for name, rule in ALERTS.items():
        assert rule["annotations"].keys() == {"summary", "description"}
        assert set(re.findall(r"\$labels\.(\w+)", str(rule["annotations"]))) <= fired[name].keys()
