"""What the commands show of numbered devices, pool resources and resource claims."""

import json

from tests.builders import at, queue, thing

GPU = "nvidia.com/gpu"
NUMBERED = {"devices": {"numbered": [GPU]}}


def gpu_node(name, gpus):
    return thing("Node", name, status={"allocatable": {"cpu": 8, GPU: gpus}})


def asking(name, requests, labels=None, **spec):
    return thing("Pod", name, labels or {}, spec={"resources": {"requests": requests}} | spec)


def rows(result):
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


def column(cli, table, name):
    """A JSON column of an SQL table, in the order of its key."""
    key = {"nodes": "node", "pods": "pod", "decisions": "seq"}[table]
    found = cli.sql(f"SELECT CAST({name} AS text) FROM {table} WHERE pool = :pool ORDER BY {key}")
    return [text and json.loads(text) for (text,) in found]


def test_amounts_are_in_devices_whether_or_not_they_are_numbered_at_the_time(either):
    team = {"moorage/queue": "team"}
    either.run(
        at(0, gpu_node("a", 4)),
        queue("team", guarantee={GPU: 2}, limit={GPU: "3500m"}),
        asking("two", {GPU: 2}, team),
        asking("part", {GPU: "250m"}, team),
        at(1, asking("many", {GPU: 3})),
    )

    def amounts():
        pods = {each["pod"]: each["requests"][GPU] for each in either.json("get", "pods")}
        node, team = either.one("get", "nodes"), either.one("get", "queues")
        [miss] = either.one("explain", "many")["now"]["nearestMisses"]
        terms = [team[term].get(GPU) for term in ("guarantee", "limit", "demand", "usage")]
        return pods, node["allocatable"][GPU], node["requested"][GPU], terms, miss["short"]

    pods = {"default/two": 2, "default/part": 1, "default/many": 3}
    assert amounts() == (pods, 4, 3, [2, 4, 3, 3], {GPU: 2})
    either.run(at(2, {"type": "BOOKMARK"}), config=NUMBERED)
    pods["default/part"] = 0.25
    assert amounts() == (pods, 4, 2.25, [2, 3.5, 2.25, 2.25], {GPU: 1.25})
    assert [each[GPU] for each in column(either, "nodes", "requested")] == [2.25]
    assert [each[GPU] for each in column(either, "pods", "requests")] == [3, 0.25, 2]
