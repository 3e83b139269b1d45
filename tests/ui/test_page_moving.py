"""Getting about the page, with a pointer and with keys, in a real Chromium."""

import re

from playwright.sync_api import expect

from tests.builders import at, node, pod
from tests.ui.pages import (
    NARROW,
    click_lane,
    find,
    go_to,
    heights,
    lane,
    link,
    opened,
    page_on,
    settled,
)


def test_the_slider_moves_through_the_log_and_says_where_it_is(page):
    slider = page.locator("#slider")
    expect(slider).to_have_attribute("aria-valuetext", "2026-01-05 09:20:00 seq 10")
    slider.press("ArrowLeft")
    expect(slider).to_have_attribute("aria-valuetext", "2026-01-05 09:15:00 seq 9")
    expect(page.locator("#map .node")).to_have_count(3)
    expect(page.locator("#waiting h3")).to_contain_text(["Insufficient cpu", "memory"])
    slider.press("ArrowLeft")
    expect(page.locator("#moment")).to_contain_text("seq 8")
    page.reload()
    expect(page.locator("#moment")).to_contain_text("seq 8")
    page.go_back()
    expect(page.locator("#moment")).to_contain_text("seq 10")


def test_a_click_goes_where_it_is_and_to_a_preemption_only_if_it_is_on_it(page):
    columns = heights(lane(page, "preemptions"))
    start = columns.index(100) / len(columns)
    click_lane(page, "preemptions", start, pixels=-10)
    expect(page.locator("#moment")).to_contain_text("seq 5")
    click_lane(page, "preemptions", start, pixels=2)
    expect(page.locator("#moment")).to_contain_text("seq 6")
    expect(page.locator("#map .node.preempting")).to_contain_text("gpu-1")
    expect(page.locator("#waiting")).to_contain_text("Preempting, with a node reserved")


def test_back_undoes_each_move_and_a_double_click_is_one(page):
    heading = page.locator("#moment")
    link(page.locator("#decisions"), "8").dblclick(delay=150)
    expect(heading).to_contain_text("seq 8")
    go_to(page, "2026-01-05 09:07")
    expect(heading).to_contain_text("seq 5")
    link(page.locator("#decisions"), "default/db").dblclick()
    expect(page.locator("#detail h2")).to_have_text("default/db")
    page.go_back()
    expect(page.locator("#detail")).to_be_hidden()
    for seq in ("seq 8", "seq 10"):
        page.go_back()
        expect(heading).to_contain_text(seq)


def test_an_age_becomes_a_moment_that_lasts(browser, page, demo_address):
    go_to(page, "5m")
    expect(page).to_have_url(re.compile(r"#at=c[0-9]+$"))
    with opened(browser, demo_address, "at=5m&pod=db") as other:
        expect(other).to_have_url(f"{page.url}&pod=db")


def test_a_mistyped_moment_changes_nothing_and_following_is_said(browser, page, demo_address):
    following = page.locator("#following")
    for text, problem in {"soon": "write a seq", "99": "There is no seq 99"}.items():
        go_to(page, text)
        expect(page.locator("#jump-problem")).to_contain_text(problem)
    find(page, "db")
    expect(page).to_have_url(f"{demo_address}#pod=default%2Fdb")
    expect(following).to_have_text("Following the log")
    page.get_by_role("button", name="Pause").click()
    expect(following).to_have_text("Paused")
    page.get_by_role("button", name="Follow").click()
    expect(following).to_have_text("Following the log")

    with opened(browser, demo_address, "at=soon&pod=db") as other:
        expect(other.locator("#notice")).to_contain_text("shows the end of the log instead")
        expect(other.locator("#detail .badge")).to_have_text("bound")
        expect(other).to_have_url(f"{demo_address}#pod=db")


def test_quick_presses_all_count(page):
    press = "(button, times) => { for (let n = 0; n < times; n++) button.click() }"
    page.locator("#previous").evaluate(press, 6)
    expect(page.locator("#moment")).to_contain_text("seq 4")
    link(page.locator("#decisions"), "default/db").click()
    link(page.locator("#detail .story"), "2026-01-05 09:00:00 · seq 1").click()
    page.locator("#next").evaluate(press, 4)
    expect(page.locator("#moment")).to_contain_text("seq 5")


def test_a_node_is_a_link_in_decisions_and_stories(page):
    link(page.locator("#decisions"), "east-2").click()
    expect(page.locator("#detail .bar")).to_have_text("Nodeeast-2")
    find(page, "db")
    link(page.locator("#detail .story"), "east-1").click()
    expect(page.locator("#detail .bar")).to_have_text("Nodeeast-1")


def test_escape_clears_a_search_and_then_closes_the_panel(page):
    find(page, "db")
    page.locator("#search-text").fill("web")
    page.keyboard.press("Escape")
    expect(page.locator("#search-text")).to_have_value("")
    assert "pod=" in page.url
    page.keyboard.press("Escape")
    expect(page.locator("#detail")).to_be_hidden()


def test_every_list_opens_and_every_node_is_reached_by_keys(browser, log):
    nodes = [node(f"n{n}", "1") for n in range(40)]
    with page_on(browser, log.run(*nodes, *(pod(f"p{n}", "2") for n in range(160)))) as page:
        detail, waiting = page.locator("#detail"), page.locator("#waiting")
        for label in ("and 157 more", "and 57 more"):
            waiting.get_by_role("button", name=label).click()
        expect(waiting.locator("a")).to_have_count(160)
        page.locator("#decisions").get_by_role("button", name="and 110 more").click()
        expect(page.locator(".decision")).to_have_count(150)

        link(waiting, "default/p159").click()
        detail.get_by_role("button", name="and 37 more").click()
        expect(detail.locator(".refusal a")).to_have_count(40)

        page.set_viewport_size({"width": 1440, "height": 720})
        assert detail.evaluate("e => { e.scrollTop = 999; return e.scrollTop }") > 0
        link(waiting, "default/p158").click()
        expect(detail.locator("h2")).to_have_text("default/p158")
        assert detail.evaluate("e => e.scrollTop") == 0

        page.keyboard.press("Escape")
        expect(detail).to_be_hidden()
        page.locator("#group").focus()
        for key in ("Tab", "End", "ArrowLeft", "Enter"):
            page.keyboard.press(key)
        expect(detail.locator("h2")).to_have_text("n38")
        expect(detail.locator("h2")).to_be_focused()
        page.keyboard.press("Escape")
        expect(page.locator("[data-node=n38]")).to_be_focused()


def test_a_live_update_keeps_the_focus_and_swallows_no_click(browser, log):
    log.run(node("n", "64"), at(0, pod("first")))
    with page_on(browser, log, "pod=first") as page:
        focused = link(page.locator("#detail .story"), "n")
        focused.focus()
        # The chart has to come now: during the press, the page would stop asking until it is drawn.
        with page.expect_response(lambda each: "overview" in each.url and '"seq":2' in each.text()):
            log.run(at(1, pod("second")))
        expect(page.locator("#moment")).to_contain_text("seq 2")
        settled(page)
        expect(focused).to_be_focused()

        pressed = link(page.locator("#decisions"), "default/second")
        pressed.hover()
        page.mouse.down()
        with page.expect_response(lambda answer: '"seq":3' in answer.text()):
            log.run(at(2, pod("third")))
        page.evaluate("fetch('api/scene')")  # as long as the page's own update would take
        page.mouse.up()
        expect(page.locator("#detail h2")).to_have_text("default/second")
        expect(page.locator("#moment")).to_contain_text("seq 3")


def test_a_narrow_screen(browser, demo_address):
    with opened(browser, demo_address, viewport=NARROW) as page:
        expect(page.locator("#axis span")).to_have_count(3)
        height = page.locator("header").bounding_box()["height"]
        go_to(page, "soon")
        expect(page.locator("#jump-problem")).to_be_in_viewport(ratio=1)
        assert page.locator("header").bounding_box()["height"] == height

        page.locator("[data-node=gpu-1]").click()
        expect(page.locator("#detail h2")).to_be_in_viewport()
        expect(page.locator("#detail h2")).to_be_focused()
        page.locator("#slider").focus()
        page.keyboard.press("Tab")
        expect(page.get_by_label("Close")).to_be_focused()
        assert page.evaluate("document.documentElement.scrollWidth") == NARROW["width"]


def test_an_answer_that_is_cut_short_does_not_freeze_the_panel(page):
    page.route("**/api/pod*", lambda route: route.fulfill(body='{"pod": {'), times=1)
    find(page, "db")
    expect(page.locator("#detail")).to_contain_text("The server failed")
    find(page, "train")
    expect(page.locator("#detail .badge")).to_have_text("bound")
