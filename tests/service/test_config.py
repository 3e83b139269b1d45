"""The configuration in the log, and through a failover."""

from moorage.log.store import open_log
from moorage.wire.config import Config, parse_config
from tests.builders import at, large_node, node, pod, small_pod
from tests.service.harness import Serve, run_events

NO_PREEMPTION = """
profiles:
  - plugins: {postFilter: {disabled: [{name: DefaultPreemption}]}}
"""


def changes(serve):
    changed = (each for each in serve.records if each["message"] == "configuration changed")
    return {each["setting"]: (each["from"], each["to"]) for each in changed}


async def logged_configs(db, pool):
    async with open_log(db, pool) as log:
        return [row.decode().cycle.config async for row in log.rows()]


async def test_a_new_log_begins_with_the_defaults_and_an_old_one_keeps_its_own(db, pool):
    await run_events(db, pool, [at(1, large_node("n")), at(2, small_pod("a"))])
    assert await logged_configs(db, pool) == [Config(), None]

    strict = parse_config({"preemption": {"budgets": "strict"}})
    await run_events(db, pool, [small_pod("b")], config=strict)
    await run_events(db, pool, [small_pod("c")])
    assert await logged_configs(db, pool) == [Config(), None, strict, None]


async def test_serve_begins_a_log_with_the_defaults_and_reports_no_change(
    kafka, postgres, pool, topics
):
    topics.send(large_node("n"), small_pod("a"))
    async with Serve(kafka, postgres, pool) as serve:
        await topics.read(1)
    assert (await logged_configs(postgres, pool))[0] == Config()
    assert changes(serve) == {}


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
