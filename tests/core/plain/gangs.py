"""A gang at one moment: its queue, who counts toward its minimum, and how many it lacks."""

from .membership import NO_QUEUE, OUTSIDE
from .reading import annotation, dig, minimum_of

STAND_INS = ("moorage/required-topology", "moorage/preferred-topology")


def group_of(key, present, objects):
    """The PodGroup, or one made from the annotations of the bound and waiting members."""
    if key in objects["PodGroup"]:
        return objects["PodGroup"][key]
    stated = [
        (int(size), *(annotation(pod.obj, name) or "" for name in STAND_INS))
        for pod in present
        if (size := annotation(pod.obj, "moorage/pod-group-size"))
    ]
    if not stated:
        return None
    size, required, preferred = max(stated)
    return {"spec": {"minMember": size, "topology": {"required": required, "preferred": preferred}}}


class Gang:
    def __init__(self, group, succeeded, bound, waiting, own_leaves):
        """`bound` are those on known nodes, in order of binding; `waiting` go by arrival."""
        staying = [pod for pod in bound if not pod.terminating]
        unmarked = [pod for pod in staying if not pod.marked]
        self.first = next(iter(unmarked + waiting), None)
        self.leaf = own_leaves.get(self.first) or OUTSIDE
        mode = dig(group, "spec", "disruptionMode", default={})
        self.is_indivisible = "all" in mode or bool(self.leaf and "single" not in mode)
        self.is_strict = self.is_indivisible or bool(self.leaf)
        self.topology = dig(group, "spec", "topology", default={})

        self.counting = unmarked if self.is_strict else staying
        to_run = max(0, minimum_of(group) - succeeded)
        self.needed = max(0, to_run - len(self.counting))
        at_home = [pod for pod in self.counting if own_leaves[pod] == self.leaf]
        is_whole = self.is_indivisible and to_run
        self.minimum, self.further = (at_home[:to_run], at_home[to_run:]) if is_whole else ([], [])

        self.strays = [
            pod for pod in waiting if own_leaves[pod] is NO_QUEUE or own_leaves[pod] != self.leaf
        ]
        self.able = [pod for pod in waiting if pod not in self.strays and self.suits(pod)]
        self.is_short = len(self.able) < self.needed

    def suits(self, pod):
        return not self.is_indivisible or pod.is_protected == (self.first or pod).is_protected
