"""The attempts of a history, found by looking at every pod after each step."""

import json
from datetime import datetime

from moorage.core.cycle import Fold
from moorage.core.engine import Engine
from moorage.core.views import pod_views
from tests.core.histories.author import begin, feed
from tests.core.plain.membership import NO_QUEUE, OUTSIDE, named_queue
from tests.core.plain.scheduler import PlainScheduler
from tests.service.harness import execute

TIMES = ("arrived", "started", "ended")


async def attempts_in(db, pool):
    """The table's rows in order of arrival, alike from both databases. Times are in seconds."""
    query = "SELECT * FROM attempts WHERE pool = :pool ORDER BY arrival_event"
    rows = [row._asdict() for row in await execute(db, query, pool)]
    for row in rows:
        del row["pool"]
        for name in TIMES:
            row[name] = row[name] and datetime.fromisoformat(str(row[name])).timestamp()
        for name in ("labels", "requests"):
            row[name] = json.loads(row[name]) if isinstance(row[name], str) else row[name]
    return rows


def assert_as_plain(found, wanted):
    assert [{name: row[name] for name in wanted[0]} for row in found] == wanted


def lives_in(recorded):
    """Each pod's node and times, from all the pods before and after each step."""
    engine, lives = Engine(), {}

    def look():
        now = engine.time.timestamp() or None
        pods = {each.arrival: each for each in pod_views(engine)}
        for arrival, pod in pods.items():
            life = lives.setdefault(arrival, {"pod": pod.pod, "arrived": now})
            if "ended" not in life and life.get("node", "") != (pod.node or None):
                if not (pod.node and life.get("node")):
                    life["started"] = now if pod.node else None
                life["node"] = pod.node or None
        for arrival, life in lives.items():
            if arrival not in pods or pods[arrival].state == "finished":
                life.setdefault("ended", now)

    for cycle in recorded:
        fold = Fold(engine, cycle)
        for _ in fold:
            look()
        fold.finish()
        look()
        yield cycle, engine, [{"ended": None} | each for each in lives.values()]


class PlainAttempts:
    """By the plain scheduler, which shares no code with the real one."""

    def __init__(self):
        self._plain, self._rows, self._was_terminating = PlainScheduler(), {}, {}

    @property
    def rows(self):
        return [dict(each) for each in self._rows.values()]

    def play(self, round_):
        begin(self._plain, round_)
        self._look({})
        for event in round_.events:
            feed(self._plain, event)
            self._look(event)
        decisions = self._plain.schedule()
        by_key = {pod.key: self._rows[pod] for pod in self._plain.cluster.pods.values()}
        for each in decisions:
            if each["type"] == "bind":
                by_key[each["pod"]]["bind_seq"] = each["seq"]
            for victim in (by_key[victim["pod"]] for victim in each.get("victims") or ()):
                if not victim["victim"]:
                    victim.update(victim=True, evicted_by=each["pod"], evict_seq=each["seq"])
        self._look({})

    def _look(self, event):
        cluster = self._plain.cluster
        for pod, row in self._rows.items():
            is_there = cluster.pods.get((pod.namespace, pod.name)) is pod
            if not row["outcome"] and (pod.finished or not is_there):
                self._end(pod, row, event)
        for pod in cluster.pods.values():
            if pod not in self._rows:
                self._arrive(pod, event)
            elif not pod.finished:
                self._follow(pod, self._rows[pod])

    def _arrive(self, pod, event):
        now = self._plain.cluster.now or None
        unknown = ("node", "bind_seq", "started", "ended", "outcome", "reason")
        row = self._rows[pod] = dict.fromkeys(unknown)
        row.update(pod=pod.key, namespace=pod.namespace, arrived=now, failed_binds=0)
        self._follow(pod, row)
        if pod.finished:
            self._end(pod, row, event)
            if node := pod.written.get("nodeName"):
                row.update(node=node, started=now)

    def _follow(self, pod, row):
        cluster, self._was_terminating[pod] = self._plain.cluster, pod.terminating
        if pod.node and not row["node"]:
            row["started"] = cluster.now or None
        elif row["node"] and not pod.node:
            row.update(started=None, failed_binds=row["failed_binds"] + 1)
        if not pod.marked:
            row.update(victim=False, evicted_by=None, evict_seq=None)
        queue = pod.queue or named_queue(pod, cluster.objects)
        row.update(
            uid=pod.uid,
            node=pod.node,
            labels=pod.labels,
            gang=pod.gang and "/".join(pod.gang),
            queue=None if queue in (OUTSIDE, NO_QUEUE) else queue,
            cpu_millis=pod.requests.get("cpu", 0),
        )

    def _end(self, pod, row, event):
        cluster = self._plain.cluster
        how = {"DELETED": "deleted", "SYNC_END": "dropped"}.get(event.get("type"), "replaced")
        was_stopped = pod.terminating or self._was_terminating[pod]
        if pod.finished:
            how = "deleted" if was_stopped else "failed"
        row.update(uid=pod.uid, ended=cluster.now or None)
        row["reason"] = None if how in ("replaced", "dropped") else event.get("reason")
        if pod.succeeded and not was_stopped:
            how = "succeeded"
        elif row["victim"]:
            how = "evicted"
        elif row["node"] and ("", row["node"]) not in cluster.objects["Node"]:
            how = "node_lost"
        row["outcome"] = how
