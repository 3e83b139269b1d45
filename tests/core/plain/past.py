"""What is remembered of attempts that are over, and how a partial or mistaken record is known."""

from collections import Counter, defaultdict

from .reading import Unreadable, dig
from .records import Tries

SUSPECT_SECONDS = 300


def phase_of(obj):
    return dig(obj, "status", "phase")


def has_size(obj):
    spec = obj.get("spec") or {}
    return bool(spec.get("containers")) or "resources" in spec


def is_report(obj, known):
    if phase_of(obj) == "Pending" and not dig(obj, "spec", "nodeName"):
        return not has_size(obj) and has_size(known.obj) and not known.finished
    return not has_size(obj) and (dig(obj, "spec", "nodeName") or phase_of(obj))


def says_only_that_it_runs(obj):
    is_bare = not has_size(obj) and not dig(obj, "spec", "nodeName")
    return is_bare and phase_of(obj) in ("Running", "Unknown")


def check_mistakes(obj):
    if {"requests", "limits", "node_selector"} & set(obj.get("spec") or ()):
        raise Unreadable("a field is misplaced, or in snake case")


class Past:
    MOST_FINISHED = 200_000

    def __init__(self):
        self.ended = set()  # (key, uid)
        self.left_out = {}  # key: uid
        self.finished = []
        self.expired_successes = Counter()  # by gang
        self.failures = []  # (node name, pod, time)
        self.gang_tries = defaultdict(Tries)

    def end(self, key, uid):
        if uid:
            self.ended.add((key, uid))

    def take_name(self, key, uid):
        if uid and self.left_out.get(key) != uid:
            self.end(key, self.left_out.get(key))
        if uid:
            self.left_out.pop(key, None)

    def note_finished(self, pod, known):
        """Returns the pods that have to go."""
        self.finished = [each for each in (*self.finished, pod) if each in known]
        oldest = self.finished[: -self.MOST_FINISHED]
        self.expired_successes.update(each.gang for each in oldest if each.succeeded)
        return oldest

    def tries_of(self, pod):
        return self.gang_tries[pod.gang] if pod.gang else pod.tries

    def note_failure(self, pod, now):
        self.failures.append((pod.node, pod, now))
        tries = self.tries_of(pod)
        tries.wasted += tries.preempted
        tries.preempted = False

    def evicts_no_more(self, pod):
        return self.tries_of(pod).wasted >= 3

    def suspects(self, now):
        recent = {(node, pod) for node, pod, time in self.failures if now < time + SUSPECT_SECONDS}
        return {node for node, pods in Counter(node for node, _ in recent).items() if pods >= 3}
