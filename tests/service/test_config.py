"""The configuration through a failover."""

from tests.service.harness import Serve, node, pod

NO_PREEMPTION = """
profiles:
  - plugins: {postFilter: {disabled: [{name: DefaultPreemption}]}}
"""


def changes(serve):
    changed = (each for each in serve.records if each["message"] == "configuration changed")
    return {each["setting"]: (each["from"], each["to"]) for each in changed}


async def test_no_flag_keeps_the_logs_and_an_empty_file_means_the_defaults(
    kafka, postgres, pool, topics, tmp_path
):
    (tmp_path / "ours.yaml").write_text(NO_PREEMPTION)
    (tmp_path / "empty.yaml").touch()
    topics.send(node("n1", cpu="1"), pod("low", "1", nodeName="n1"), pod("high", "1", priority=9))
    async with Serve(kafka, postgres, pool, "--config", str(tmp_path / "ours.yaml")) as first:
        await topics.read(1)
    assert changes(first) == {
        "profiles": ([], ["default-scheduler"]),
        "profiles.default-scheduler.preempts": (True, False),
    }

    topics.send(pod("small", "0"))
    async with Serve(kafka, postgres, pool) as second:
        assert [each["type"] for each in await topics.read(2)] == ["unschedulable", "bind"]
    assert changes(second) == {}

    async with Serve(kafka, postgres, pool, "--config", str(tmp_path / "empty.yaml")) as third:
        assert (await topics.read(3))[-1]["type"] == "preempt"
    assert changes(third)["profiles.default-scheduler.preempts"] == (False, True)
