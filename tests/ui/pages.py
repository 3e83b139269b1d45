"""Logs, servers and open pages for the tests of `moorage ui`."""

import asyncio
import contextlib
import json
import queue
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from moorage.runtime.race import race
from moorage.ui.web import serve_page
from tests.cli.commands import PATIENCE_S, running
from tests.replay.logs import Cli

MARKUP = "<img src=x onerror=alert(1)>&amp;#\"'"
WIDE, NARROW = {"width": 1440, "height": 900}, {"width": 420, "height": 800}

# The page looks at the log once a second, which is most of what a live test would take.
_HURRY = "{ const later = setTimeout; setTimeout = (f, ms) => later(f, ms === 1000 ? 200 : ms) }"

expect.set_options(timeout=PATIENCE_S * 500)


def _aside(work, *args, **options):
    """Playwright keeps an event loop running in the tests' own thread."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(work, *args, **options).result()


class Log(Cli):
    def __call__(self, *words, **options):
        return _aside(super().__call__, *words, **options)

    def run(self, *events, **options):
        _aside(super().run, *events, **options)
        return self

    def prune(self, second):
        _aside(super().prune, second)

    def sql(self, statement):
        return _aside(super().sql, statement)


@contextlib.contextmanager
def served(log):
    """The page's address. A thread starts far sooner than the command does."""
    started, stop = queue.Queue(), threading.Event()

    async def serve():
        await race(asyncio.to_thread(stop.wait), serve_page(log.db, log.pool, 0, started.put))

    with ThreadPoolExecutor(1) as thread:
        serving = thread.submit(asyncio.run, serve())
        try:
            yield started.get(timeout=PATIENCE_S)
        finally:
            stop.set()
            serving.result()


@contextlib.contextmanager
def ui_command(log, port=0):
    with running("ui", "--db", log.db, "--pool", log.pool, "--port", port) as server:
        yield server.next_line().split()[1]
        assert server.end_with(signal.SIGINT) == (130, "")


@contextlib.contextmanager
def opened(browser, address, fragment="", **options):
    """Fails if the page had an error, or asked any other server for anything."""
    page, trouble = browser.new_page(**{"viewport": WIDE} | options), []
    page.set_default_timeout(PATIENCE_S * 1000)
    expected = ("status of 400", "ERR_CONNECTION", "ERR_EMPTY_RESPONSE")
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: trouble.append(dialog.message))
    page.on("console", lambda e: any(map(e.text.__contains__, expected)) or trouble.append(e.text))
    page.on("request", lambda each: each.url.startswith(address) or trouble.append(each.url))
    page.add_init_script(_HURRY)
    page.goto(f"{address}#{fragment}")
    try:
        settled(page)
        expect(page.locator("#notice")).not_to_contain_text("Reading the log")
        yield page
    finally:
        page.close()
    assert not trouble


@contextlib.contextmanager
def page_on(browser, log, fragment="", **options):
    with served(log) as address, opened(browser, address, fragment, **options) as page:
        yield page


def settled(page):
    page.locator("body[aria-busy=false] #detail[aria-busy=false]").wait_for(state="attached")


def find(page, text):
    page.locator("#search-text").fill(text)
    page.keyboard.press("Enter")
    expect(page.locator("#search-text")).to_have_value("")
    settled(page)


def go_to(page, text):
    page.locator("#jump-to").fill(text)
    with page.expect_response("**/api/moment*"):
        page.keyboard.press("Enter")


def link(within, name):
    return within.get_by_role("link", name=name, exact=True)


def lane(page, name, card="#lanes"):
    return page.locator(f"{card} .lane[data-key={json.dumps(name)}]")


def click_lane(page, name, share, pixels=0):
    """At that share of the lane's width, and some pixels on."""
    chart = lane(page, name).locator("svg")
    chart.click(position={"x": chart.bounding_box()["width"] * share + pixels, "y": 10})


def heights(chart, path=".area"):
    """Of each column, from 0 to 100."""
    steps = re.findall(r"V([0-9.]+)H[1-9]", chart.locator(path).get_attribute("d"))
    return [round(100 - float(each)) for each in steps]
