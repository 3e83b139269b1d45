"""What the page tells of pods, nodes, queues and devices, in a real Chromium."""

import urllib.error
import urllib.request

import pytest
from playwright.sync_api import expect

from tests.builders import (
    ZONE,
    api_node,
    at,
    deleted,
    event,
    group,
    member,
    node,
    node_in,
    pod,
    queue,
    queued,
    with_uid,
)
from tests.cli.commands import EXAMPLES, moorage
from tests.ui.pages import MARKUP, find, go_to, heights, lane, link, page_on


def test_from_a_search_to_stories_scores_and_nodes(page):
    detail = page.locator("#detail")
    page.locator("#search-text").fill("REND")
    page.locator("#matches").get_by_text("default/render").click()
    expect(detail.locator(".story li")).to_contain_text(["Arrived", "bound", "victim", "deleted"])
    link(detail.locator(".story .evicted"), "default/fraud-check").click()
    expect(detail.locator("h2")).to_have_text("default/fraud-check")
    page.go_back()
    expect(detail.locator(".bar")).to_contain_text("default/rendergone")

    find(page, "web-0")
    expect(detail.locator(".scores .figure")).to_have_text(["474", "424"])
    bars = detail.locator("[title^=NodeResourcesFit]").all()
    widths = [bar.bounding_box()["width"] for bar in bars]
    assert widths[0] / widths[1] == pytest.approx(84 / 34, rel=0.05)
    page.select_option("#colour", "verdict")
    expect(page.locator("#map .refuses")).to_contain_text("gpu-1")

    page.locator("#map .node", has_text="gpu-1").click()
    expect(detail.locator(".waiter > a")).to_have_text(["default/train", "default/fraud-check"])
    find(page, "nobody")
    expect(detail).to_contain_text("The log has no pod default/nobody")


def test_what_waits_is_in_view_and_its_cause_is_one_click_away(page):
    waiter = page.locator("#waiting .waiter")
    expect(waiter).to_be_in_viewport()
    expect(waiter).to_contain_text("default/yearly-report5m0/4 nodes are available")
    link(waiter, "default/yearly-report").click()
    miss = page.locator("#detail .miss").first
    expect(miss).to_have_text("west-1 lacks memory 18Gi; has too little memory even when empty")
    expect(miss).to_be_in_viewport()
    expect(page.locator("#detail .miss", has_text="gpu-1").first).not_to_contain_text(
        "even when empty"
    )


def test_a_pod_says_which_change_let_it_bind_and_why_it_was_the_victim(page):
    why = page.locator("#detail [data-key=Why]")
    find(page, "daily-report")
    expect(why).to_contain_text("What let it bind at 2026-01-05 09:20:00")
    expect(link(why, "east-2")).to_be_visible()
    link(why, "Go there").click()
    expect(page.locator("#moment")).to_have_text("2026-01-05 09:20:00 event 16")

    find(page, "render")
    expect(why).to_contain_text("default/train stayed")
    link(why, "default/train").click()
    expect(page.locator("#detail h2")).to_have_text("default/train")


def test_a_pod_says_what_its_selector_and_affinity_ask_for(browser, log):
    picky = pod("picky", nodeSelector={"disk": "ssd"}, affinity=node_in("model", ["V100", "T4"]))
    with page_on(browser, log.run(node("a"), picky), "pod=picky") as page:
        asks = page.locator("#detail [data-key='It asks for'] p")
        expect(asks).to_have_text(log.one("explain", "picky")["asks"])
        for word in ("disk=ssd", "V100", "T4"):
            expect(asks.filter(has_text=word)).to_have_count(1)


def test_a_node_tells_its_story_even_once_it_is_gone(browser, log):
    failed = event("BIND_FAILED", pod("web", nodeName="worker-2"), reason="no such image")
    log.run(
        at(0, node("worker-2")),
        *(at(1 + n, each) for n in range(45) for each in (pod(f"p{n}"), deleted(pod(f"p{n - 1}")))),
        at(50, pod("web")),
        at(51, failed),
        at(52, event("DELETED", node("worker-2"), reason="spot reclaimed")),
    )
    with page_on(browser, log) as page:
        detail = page.locator("#detail")
        find(page, "worker-2")
        expect(detail.locator(".bar")).to_have_text("Nodeworker-2gone")
        expect(detail.locator(".remark")).to_contain_text(["spot reclaimed", "no such image"])
        detail.get_by_role("button", name="Tell the whole story").click()
        expect(detail.get_by_role("button", name="Tell the whole story")).to_be_hidden()
        detail.locator("[data-key=story] .more").click()
        whole = log.one("explain", "--node", "worker-2", "--since", "0")["story"]
        expect(detail.locator(".story li")).to_have_count(len(whole))
        link(detail.locator(".story .bound"), "default/p0").click()
        expect(detail.locator(".bar")).to_contain_text("default/p0bound")


def test_queues_show_usage_against_entitlement_and_holds_are_marked(browser, log):
    log("run", EXAMPLES / "sharing.yaml", "--config", EXAMPLES / "sharing-config.yaml")
    with page_on(browser, log, "at=5") as page:
        vision, detail = lane(page, "vision", "#queues"), page.locator("#detail")
        expect(page.locator("#queues .name a")).to_have_text(["lab", "speech", "vision"])
        expect(vision.locator(".now")).to_have_text("12 of 8 borrowing")
        expect(vision.locator(".peak")).to_have_text("peak 12")
        assert heights(vision)[:4] == [0, 33, 67, 100]
        assert heights(vision, ".limit")[:6] == [0, 100, 100, 100, 67, 67]

        go_to(page, "12")
        expect(page.locator("#waiting .cause").first).to_contain_text("2Holding a node")
        expect(page.locator("#map .node.holding .title b")).to_have_text(["a1", "a2"])
        link(page.locator("#waiting"), "a1").click()
        expect(detail.locator(".waiter")).to_contain_text("expects to start by 2026-01-05 10:30:00")
        link(detail, "vision").click()
        expect(detail.locator(".figures div")).to_have_text(
            ["usage4", "entitlement8", "demand12", "guarantee8"]
        )
        expect(detail.locator(".waiter .badge")).to_have_text(["holding", "holding"])

        lane(page, "speech", "#queues").locator(".peak").click()
        expect(page.locator("#moment")).to_contain_text("09:50:00 seq 13")
        expect(lane(page, "speech", "#queues").locator(".now")).to_contain_text("12 of 8")


def test_devices_are_counted_and_a_node_shows_each_with_its_pods(browser, log):
    log("run", EXAMPLES / "devices.yaml", "--config", EXAMPLES / "devices-config.yaml")
    with page_on(browser, log) as page:
        detail = page.locator("#detail")
        expect(page.locator("#devices .stock")).to_contain_text(
            [
                "nvidia.com/gpu4 devices: 2 in full use, 2 partly free",
                "fpga.example.com2 devices: 1 in full use, 1 free",
                "example.com/solver1 waiting; 1 of 1 in use by default/solve-0",
                "allocatedcard-1 for default/encode",
            ]
        )
        expect(lane(page, "example.com/solver")).to_contain_text("1 of 1")
        expect(page.locator("[data-node=gpu-1] .strip i")).to_have_count(4)
        page.locator("[data-node=fpga-1]").click()
        expect(detail.locator(".holders")).to_contain_text(["free", "claim default/encode-card"])
        page.locator("[data-node=gpu-1]").click()
        expect(detail.locator(".holders").nth(2).locator("> span")).to_have_text(
            ["default/embed 0.25", "default/notebook-0 0.6", "0.15 free"]
        )
        link(detail.locator(".holders"), "default/embed").click()
        expect(detail).to_contain_text("It has 0.25 of nvidia.com/gpu #2")
        link(page.locator("#waiting"), "default/infer").click()
        expect(detail).to_contain_text("Free: 0.15 of #2, 0.4 of #3")


def test_a_long_name_is_shown_whole_and_amounts_are_exact_or_marked(browser, log):
    name = "ip-10-0-141-207.eu-central-1.compute.internal.gpu-pool.example.com"
    log.run(node(name, "93661m", "12345677Ki"), node("b", "2"), pod("p", "12345m"))
    log.run(queue(name), *(queued(f"big{n}", name, "99") for n in range(4)))
    with page_on(browser, log, "pod=p") as page:
        expect(page.locator("#queues .name .badge")).to_be_in_viewport(ratio=0.9)
        expect(page.locator("#waiting .waiter")).to_have_count(4)  # and not "and 1 more"
        for card in ("#decisions", "#detail .scores", "#detail .story"):
            shown, around = link(page.locator(card), name), page.locator(card).bounding_box()
            box = shown.bounding_box()
            assert (
                around["x"] <= box["x"] < box["x"] + box["width"] <= around["x"] + around["width"]
            )
            assert shown.evaluate("e => e.scrollWidth <= e.clientWidth")
        expect(page.locator("#detail")).to_contain_text("requests cpu 12345m")
        expect(page.locator("#map .node").first).to_contain_text("0 / 12345677Ki")
        expect(lane(page, "cpu").locator(".now")).to_have_text("≈12.35 of ≈95.66 · 12.9%")
        expect(
            lane(page, "cpu").get_by_title("12345m of 95661m (12.9%)", exact=True)
        ).to_be_visible()


@pytest.mark.parametrize("count", [2, 30], ids=["cards", "squares"])
def test_in_the_dark_a_node_without_gpus_differs_in_shape_from_an_idle_one(browser, log, count):
    plain = [node(f"plain-{n}") for n in range(count)]
    log.run(api_node("idle", {"nvidia.com/gpu": "4"}), *plain)
    with page_on(browser, log, color_scheme="dark") as page:
        page.select_option("#colour", "=nvidia.com/gpu")
        expect(page.locator("#key")).to_contain_text("has none")
        shape = "e => [getComputedStyle(e).backgroundImage, getComputedStyle(e).borderLeftStyle]"
        idle, without = (page.locator(f"[data-node={name}]") for name in ("idle", "plain-0"))
        assert idle.evaluate(shape) != without.evaluate(shape)


def test_users_text_stays_text(browser, log):
    taints = {"spec": {"taints": [{"key": MARKUP, "effect": "NoSchedule"}]}}
    log.run(
        node(MARKUP, "2", labels={MARKUP: MARKUP}),
        node("__proto__", "0") | taints,
        queue("constructor"),
        queue(MARKUP, guarantee={"cpu": 2}),
        at(0, with_uid(queued(MARKUP, "constructor", "2"), MARKUP)),
        at(1, queued("owner", MARKUP, "2", "1h")),
        at(2, queued("large", MARKUP, "2")),
        *(pod("bad", MARKUP), group(3), member("m0"), member("m1")),
        at(20, {"type": "BOOKMARK"}),
        config={"holds": {"after": "10s"}},
    )
    with page_on(browser, log) as page:
        detail, remarks = page.locator("#detail"), page.locator("[data-key=Sharing] .remark")
        page.select_option("#group", f"={MARKUP}")
        expect(page.locator("#waiting")).to_contain_text("Gang default/job: needs 3, 0 bound, 2 wa")
        link(page.locator("#waiting"), "default/large").click()
        expect(detail.locator(".badge")).to_have_text("holding")
        expect(remarks).to_contain_text([f"Queue {MARKUP} uses cpu 2", "by 2026-01-05 11:00:01"])
        expect(detail.locator(".refusal").filter(has_text="taint").first).to_contain_text(
            "__proto__"
        )
        page.locator("#map .marked").hover()
        expect(page.locator("#tip b")).to_have_text(MARKUP)

        find(page, f"default/{MARKUP}")
        expect(remarks.first).to_contain_text(f"of queue {MARKUP} reclaimed its room")
        link(detail.locator(".story .bound"), MARKUP).click()
        expect(detail.locator(".bar")).to_have_text(f"Node{MARKUP}")
        link(page.locator("#queues"), MARKUP).click()
        expect(detail.locator(".bar")).to_have_text(f"Queue{MARKUP}")
        assert page.locator("img").count() == 1  # the logo


def test_five_thousand_nodes_are_all_in_view(browser, log):
    nodes = [node(f"n{n}", "4", labels={ZONE: f"z{n % 3}"}) for n in range(5000)]
    log.run(*nodes, *(pod(f"p{n}", "3") for n in range(500)), pod("big", "5"))
    with page_on(browser, log, "pod=p499") as page:
        expect(page.locator("#detail")).to_contain_text("it fits 4,501 of 5,000 nodes")
        expect(page.locator("#map .node")).to_have_count(5000)
        expect(page.locator("#map .heat-4")).to_have_count(500)
        expect(page.locator("#map .node").last).to_be_in_viewport()
        page.locator("#map .marked").click()
        expect(page.locator("#detail h2")).to_have_text("n499")


def test_the_page_only_reads_and_only_for_its_own_names(demo_address):
    def status(path="", **options):
        request = urllib.request.Request(demo_address + path, **options)
        try:
            return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).status
        except urllib.error.HTTPError as error:
            return error.code

    assert status("api/scene", headers={"Host": "localhost:9"}) == 200
    assert status("api/scene", headers={"Host": "localhost.example"}) == 403
    assert status("api/scene", method="POST") == 405
    for moment in ("c99999999999999999999.1", "c999999999999999999", "event+999999999999999999"):
        assert status(f"api/scene?at={moment}") == 400


def test_a_port_in_use_and_a_missing_log_are_one_line_each(demo, demo_address, log):
    result = moorage("ui", "--db", demo.db, "--port", demo_address.split(":")[2].strip("/"))
    assert (result.returncode, "choose another --port" in result.stderr) == (2, True)
    assert "there is no log in" in log.refusal("ui", "--port", 0)
