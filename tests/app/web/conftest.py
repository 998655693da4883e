import shutil
import socket
import time
from contextlib import ExitStack

import pytest
from playwright.sync_api import sync_playwright

from tests.gates import run_operator
from tests.pages import expect_summary, open_checked_tab, press_button, sign_in
from tests.sites import SimulatedClock, open_site
from tests.support import ADMIN_KEY, KEY, require_programs


@pytest.fixture(scope="package")
def playwright():
    with sync_playwright() as running:
        yield running


@pytest.fixture(scope="package")
def browser(playwright):
    require_programs("chromium")
    flags = ["--disable-gpu", "--disable-quic"]
    return playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


@pytest.fixture(scope="package")
def folder(tmp_path_factory):
    (made := tmp_path_factory.mktemp("page")).joinpath("profiles").mkdir()
    return made


@pytest.fixture(scope="package")
def webhook_port():
    """Nothing listens here, unless a test does. It is held, so that no other test is given it."""
    with socket.socket() as held:
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture(scope="package")
def shared_service(folder, webhook_port):
    settings = {
        "api_keys": KEY,
        "admin_keys": ADMIN_KEY,
        "profiles": folder / "profiles",
        "max_body_bytes": 5_000_000,
        "webhook_url": f"http://127.0.0.1:{webhook_port}",
        "webhook_secret": "a secret that is long enough",
    }
    with run_operator(folder, **settings) as client:
        client.auth = ("", ADMIN_KEY)
        yield client


@pytest.fixture
def api(shared_service):
    """An admin's client of a site that is empty again after the test."""
    yield (client := shared_service)
    cameras = client.get("/cameras").json()
    for camera in cameras["cameras"] + cameras["not_added"]:
        client.delete(f"/cameras/{camera['id']}", params={"records": True})
    for each in client.get("/lists").json()["lists"]:
        client.delete(f"/lists/{each['name']}")


@pytest.fixture
def record(api, folder):
    """Writes events into the service's database, starting five hours ago."""
    (clock := SimulatedClock()).seconds = time.time() - 5 * 3600
    with open_site(clock, data=folder / "data") as site:
        yield site


@pytest.fixture
def visit(browser, api):
    """Opens a screen in a new browser, and signs in with `key`."""
    with ExitStack() as tabs:

        def open_screen(screen="", key=ADMIN_KEY, **options):
            page = tabs.enter_context(open_checked_tab(browser, api.server.url, **options))
            page.goto(f"{api.server.url}/{screen and '#/'}{screen}")
            if key:
                sign_in(page, key)
            return page

        yield open_screen


@pytest.fixture
def page(visit):
    """The screen for trying a picture, with a sample's result, for an API key."""
    page = visit("try", KEY)
    press_button(page, "Sample: two cars")
    expect_summary(page, "2 plates")
    return page
