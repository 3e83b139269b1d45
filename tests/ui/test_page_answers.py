"""That the page's figures and links are the right ones, in a real Chromium."""

import asyncio
from pathlib import Path

import pytest
from playwright.sync_api import expect

from moorage.log.schema import metadata
from moorage.replay.explain import explain
from moorage.server import offline
from moorage.ui import panels
from tests.builders import api_node, api_pod, at, deleted, node, pod, thing, with_uid
from tests.ui.pages import (
    Log,
    click_lane,
    find,
    go_to,
    heights,
    lane,
    link,
    opened,
    page_on,
    served,
    settled,
)


@pytest.fixture(scope="module")
def long_address(tmp_path_factory):
    """A large pool that is nearly idle. Its peak and its one wait each last for one cycle."""
    events = [node("n", "100000")]
    for n in range(1200):
        events += [at(n, pod(f"p{n}")), deleted(pod(f"p{n - 1}"))]
        events += {
            300: [pod("surge", "700")],
            301: [deleted(pod("surge"))],
            600: [pod("waiter", "200000")],
            601: [deleted(pod("waiter"))],
        }.get(n, [])
    log = Log(tmp_path_factory.mktemp("long") / "log.db")
    with served(log.run(*events, at(1200, deleted(pod("p1199"))))) as address:
        yield address


@pytest.fixture
def long_page(browser, long_address):
    with opened(browser, long_address) as page:
        yield page


def test_a_brief_peak_is_visible_with_its_amount_and_can_be_gone_to(long_page):
    cpu = lane(long_page, "cpu")
    expect(cpu.locator(".peak")).to_have_text("peak 701 · 0.7%")
    assert heights(cpu).count(100) == 1
    cpu.locator(".peak").click()
    expect(long_page.locator("#moment")).to_contain_text("10:05:00")
    expect(cpu.locator(".now")).to_have_text("701 of 100,000 · 0.7%")


def test_a_click_on_a_spike_of_waiting_shows_the_pod_that_waited(long_page):
    columns = heights(lane(long_page, "waiting"))
    click_lane(long_page, "waiting", (columns.index(100) + 0.5) / len(columns), pixels=3)
    expect(long_page.locator("#waiting a")).to_have_text(["default/waiter"])


def test_the_heading_names_one_moment_and_can_be_typed_as_it_is_printed(long_page):
    page, heading = long_page, long_page.locator("#moment")
    at_the_end = heading.inner_text()
    assert at_the_end == "2026-01-05 10:20:00 event 2,406"
    expect(page.locator("#totals")).to_contain_text("0 pods")
    for typed in ("1,202", "seq 1,202"):
        go_to(page, typed)
        expect(heading).to_have_text("2026-01-05 10:19:59 seq 1,202")
        expect(page.locator("#totals")).to_contain_text("1 pod on")
        go_to(page, at_the_end)
        expect(heading).to_have_text(at_the_end)
        expect(page.locator("#totals")).to_contain_text("0 pods")
    page.locator("#previous").click()
    expect(heading).to_contain_text("seq 1,202")


def test_pods_that_are_bound_at_once_never_count_as_waiting(page):
    assert heights(lane(page, "waiting")) == [0, 0, 0, 0, 0, 0, 50, 0, 50, 100, 50]
    go_to(page, "1")
    expect(page.locator("#waiting .cause h3")).to_have_text(["2Not tried yet"])
    expect(lane(page, "waiting").locator(".now")).to_have_text("0")


def test_nor_do_those_of_a_burst_that_takes_many_cycles(browser, log, monkeypatch):
    monkeypatch.setattr(offline, "INPUTS_PER_ROW", 10)
    log.run(node("n", "50"), *(pod(f"p{n}") for n in range(53)))
    with page_on(browser, log) as page:
        expect(lane(page, "waiting").locator(".peak")).to_have_text("peak 3")


def test_no_resource_is_left_out(browser, log):
    amounts = {"cpu": "4", "memory": "8Gi", "ephemeral-storage": "9Gi", "hugepages-2Mi": "1Gi"}
    amounts |= {"hugepages-1Gi": "2Gi", "nvidia.com/gpu": "4"}
    with page_on(browser, log.run(api_node("n", amounts), api_pod("p", amounts))) as page:
        for name, amount in amounts.items():
            expect(lane(page, name).locator(".now")).to_have_text(f"{amount} of {amount} · 100%")
            assert max(heights(lane(page, name))) == 100
            expect(lane(page, name)).to_be_in_viewport()
            expect(page.locator("#map .node")).to_contain_text(f"{name}{amount} / {amount}")


@pytest.mark.parametrize("uids", [("first", "second"), ("", "")], ids=["uids", "no uids"])
def test_a_link_to_a_victim_leads_to_it_and_not_to_its_replacement(browser, log, uids):
    victim, replacement = (with_uid(pod("job", "2"), uid) for uid in uids)
    log.run(at(0, node("n", "2")), victim, at(1, pod("vip", "2", priority=9)), at(2, replacement))
    with page_on(browser, log, "pod=vip") as page:
        story = page.locator("#detail .story")
        link(story.locator(".preempted"), "default/job").click()
        expect(story).to_contain_text("Was named a victim of default/vip")
        page.go_back()
        link(page.locator("#decisions [data-key='4']"), "default/job").click()
        expect(story.locator("li")).to_contain_text(["Arrived", "Had to wait"])
        link(page.locator("#decisions [data-key='1']"), "default/job").click()
        expect(story).to_contain_text("Was named a victim of default/vip")


def test_enter_opens_the_exact_name(browser, log):
    def named(namespace, name):
        return thing("Pod", name) | {"metadata": {"name": name, "namespace": namespace}}

    pods = [named("qa", "api-2"), pod("api"), named("production", "web"), named("a", "web1")]
    log.run(node("n-1"), node("n-10"), *pods, pod("n"))
    with page_on(browser, log) as page:
        for typed, name in {"api": "default/api", "web": "production/web", "n-1": "n-1"}.items():
            find(page, typed)
            expect(page.locator("#detail h2")).to_have_text(name)
        page.locator("#search-text").fill("api")
        expect(page.locator("#matches li")).to_contain_text(["default/api", "qa/api-2"])
        page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")
        expect(page.locator("#detail h2")).to_have_text("qa/api-2")


def test_a_node_under_a_past_decision_opens_as_it_was_then(page):
    find(page, "web-1")
    verdicts = page.locator("#detail .verdicts", has_text="Just before seq 3")
    link(verdicts, "east-1").click()
    expect(page.locator("#detail .waiter > a")).to_have_text(["default/db"])
    expect(page.locator("#moment")).to_contain_text("seq 2")


def test_a_log_that_is_deleted_and_made_anew_is_the_one_shown(browser, db, pool):
    log = Log(db, pool).run(node("old"), pod("a"), pod("b"))
    with page_on(browser, log, "at=2") as page:
        if Path(db).is_file():
            for file in Path(db).parent.iterdir():
                file.unlink()
        else:
            for table in reversed(metadata.sorted_tables):
                log.sql(f"DELETE FROM {table.name} WHERE pool = :pool")
        expect(page.locator("#notice")).to_contain_text("The log has gone")
        log.run(node("new"), pod("c"))
        expect(page.locator("#notice")).to_have_text(
            "The log has been replaced, and this is the new one"
        )
        settled(page)
        expect(page.locator("#map .title b")).to_have_text(["new"])
        expect(lane(page, "cpu").locator(".peak")).to_have_text("peak 1 · 25%")


def test_a_prune_under_an_open_page_gives_way_to_what_is_left(browser, log, monkeypatch):
    async def overtaken(*args, **options):
        monkeypatch.setattr(panels, "explain", explain)
        await asyncio.to_thread(log.prune, 3)
        return await explain(*args, **options)

    log.run(node("n"), *(at(n, pod(f"p{n}", "100m")) for n in range(9)))
    with page_on(browser, log, "at=6") as page:
        monkeypatch.setattr(panels, "explain", overtaken)
        with page.expect_response("**/api/pod*") as first:
            find(page, "p0")
        assert first.value.ok
        expect(page.locator("#detail .story")).to_contain_text("the rest was pruned")

        log.prune(6)
        expect(page.locator("#notice")).to_contain_text("no history before seq 7")
        expect(page.locator("#decisions .seq")).to_have_text(["9", "8"])
        page.locator("#previous").evaluate("e => { for (let n = 0; n < 5; n++) e.click() }")
        expect(page.locator("#moment")).to_contain_text("seq 7")
        expect(page.locator("#notice")).to_be_hidden()
