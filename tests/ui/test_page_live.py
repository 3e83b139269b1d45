"""The `moorage ui` command beside a real leader, and across its own restart."""

import contextlib
import re
import signal
from collections import Counter

from playwright.sync_api import expect

from moorage.wire.quantity import format_amount
from tests.builders import deleted, node, pod, queue, queued
from tests.cli.commands import running
from tests.service.harness import Topics
from tests.ui.pages import Log, go_to, lane, opened, served, ui_command


def expect_the_figures_of_get(page, log, *at):
    nodes, pods, queues = (log.json("get", kind, *at) for kind in ("nodes", "pods", "queues"))
    waiting = [each for each in pods if not each["node"]]
    on_node = Counter(each["node"] for each in pods if each["node"])
    expect(page.locator("#totals")).to_have_text(
        f"{on_node.total()} pods on {len(on_node)} of {len(nodes)} nodes"
    )
    expect(lane(page, "waiting").locator(".now")).to_have_text(str(len(waiting)))
    expect(page.locator("#waiting .waiter")).to_have_count(len(waiting))
    for each in waiting:
        cause = page.locator("#waiting .cause", has_text=each["pod"])
        expect(cause).to_contain_text(each["reason"])
    used, offered = (
        format_amount("cpu", sum(each[field]["cpu"] for each in nodes))
        for field in ("requested", "allocatable")
    )
    expect(lane(page, "cpu").locator(f".now [title^='{used} of {offered} ']")).to_be_visible()
    for each in nodes:
        expect(page.locator(f"[data-node={each['node']}] .figure")).to_have_text(
            [
                f"{format_amount(name, each['requested'][name])} / {format_amount(name, units)}"
                for name, units in each["allocatable"].items()
            ]
        )
    assert queues
    for each in queues:
        used, entitled = (each[field].get("cpu", 0) / 1000 for field in ("usage", "entitlement"))
        now = lane(page, each["queue"], "#queues").locator(".now")
        expect(now).to_have_text(f"{used:g} of {entitled:g}{' borrowing' * (used > entitled)}")
    seqs = [str(each["seq"]) for each in log.json("get", "decisions", *at)]
    expect(page.locator("#decisions .seq")).to_have_text(seqs[::-1])


def test_it_follows_a_real_leader_and_agrees_with_get(browser, kafka, postgres, pool):
    log, where = Log(postgres, pool), ("--kafka", kafka, "--pool", pool)
    send = Topics(kafka, pool).send
    cluster = [node("a", "4"), node("b", "2500m"), queue("red"), queue("blue", minRuntime="1h")]
    with running("serve", *where, "--db", postgres, "--http", "127.0.0.1:0") as leader:
        for line in leader.process.stderr:
            if '"leading"' in line:
                break
        send(*cluster, *(queued(f"b{n}", "blue", "2") for n in range(3)))
        with served(log) as address, opened(browser, address) as page:
            expect(page.locator("#totals")).to_contain_text("3 pods")
            expect(page.locator("#source")).to_contain_text("led by")
            send(queued("r0", "red", "1500m"), pod("huge", "9"))
            expect(page.locator("#moment")).to_contain_text("seq 5")
            expect(lane(page, "blue", "#queues")).to_contain_text("borrowing")
            expect_the_figures_of_get(page, log)
            # No cycle has followed its arrival, and its wait grows all the same.
            expect(page.locator("#waiting [data-key='default/huge'] .line")).to_have_text(
                re.compile(r"huge[0-9]+[sm]")
            )

            send(deleted(pod("b0")))
            expect(page.locator("#moment")).to_contain_text("seq 6")
            expect_the_figures_of_get(page, log)
            expect(lane(page, "waiting").locator(".peak")).to_have_text("peak 2")
            go_to(page, "5")
            expect_the_figures_of_get(page, log, "--at", 5)

            assert leader.end_with(signal.SIGTERM)[0] == 0
            expect(page.locator("#notice")).to_contain_text("The pool has no leader now")


def test_it_says_while_the_command_is_stopped_and_no_longer(browser, log):
    log.run(node("n"), pod("web"))
    with contextlib.ExitStack() as stack:
        with ui_command(log) as address:
            page = stack.enter_context(opened(browser, address, "at=1"))
        expect(page.locator("#notice")).to_have_text("moorage ui has stopped; start it again")
        page.locator("#search-text").fill("web")
        expect(page.locator("#matches")).to_have_text("moorage ui has stopped; start it again")
        page.locator("#previous").click()

        with ui_command(log, address.split(":")[2].strip("/")):
            expect(page.locator("#notice")).to_be_hidden()
            expect(page.locator("#totals")).to_contain_text("0 pods")
            page.locator("#search-text").press("Enter")
            expect(page.locator("#detail h2")).to_have_text("default/web")
