import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from scripts.local_services import Unavailable, require
from tests.cli.commands import EXAMPLES
from tests.ui.pages import Log, opened, served

# Chromium is to reach nothing but the page.
OFFLINE = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@pytest.fixture(scope="module")
def browser():
    try:
        found = shutil.which("google-chrome") or require(
            "chromium", apt="chromium", brew="chromium"
        )
    except Unavailable as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"NO CHROMIUM: {error}")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=OFFLINE)


@pytest.fixture
def log(tmp_path):
    return Log(tmp_path / "log.db")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    log = Log(tmp_path_factory.mktemp("demo") / "demo.db")
    log("run", EXAMPLES / "cluster.yaml")
    return log


@pytest.fixture(scope="module")
def demo_address(demo):
    with served(demo) as address:
        yield address


@pytest.fixture
def page(browser, demo_address):
    """At the end of the demo."""
    with opened(browser, demo_address) as page:
        yield page
