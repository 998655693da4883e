"""Helpers that drive the web UI in tests.

A locator that matches several elements fails at once, without waiting, and one that matches the
screen that is going passes too early. So whatever changes the screen waits for the next one.
"""

import base64
from contextlib import contextmanager

from playwright.sync_api import expect

from plate_locator import Profile

HOSTILE = "<img src=x onerror=alert(1)><b>\"'&amp;</b>"
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
LEFT_HALF = [(0.02, 0.03), (0.5, 0.03), (0.5, 0.97), (0.02, 0.97)]
expect.set_options(timeout=40_000)


@contextmanager
def open_checked_tab(browser, url, **options):
    """A tab that fails its test on a script error, injected markup, or a request to another host.

    Its `urls` are all that it has asked for.
    """
    context = browser.new_context(**{"viewport": {"width": 1280, "height": 900}, **options})
    context.set_default_timeout(60_000)
    page, faults = context.new_page(), []
    page.urls = []
    page.on("pageerror", faults.append)
    page.on("request", lambda request: page.urls.append(request.url))
    page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
    try:
        yield page
        assert page.locator("img[src=x], b:has-text('&')").count() == 0
    finally:
        context.close()
    assert faults == []
    assert [each for each in page.urls if not each.startswith((url, "data:", "blob:"))] == []


def get_button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def press_button(scope, name):
    """The page ignores a button until its last action has ended, so this waits for that."""
    get_button(scope, name).and_(scope.locator(":not([aria-busy])")).click()


def get_field(scope, label):
    return scope.get_by_label(label, exact=True)


def get_dialog(page):
    return page.locator("dialog[open]").last


def get_alert(page):
    return page.locator("[role=alert]:visible")


def wait_for_screen(page, heading):
    expect(page.locator("main h1")).to_have_text(heading)


def open_screen(page, screen):
    page.get_by_role("navigation").get_by_role("link", name=screen).click()
    wait_for_screen(page, screen)


def visit_api_docs(page):
    page.get_by_role("link", name="API docs").click()
    expect(page.get_by_text("/v1/locate", exact=True)).to_be_visible()
    page.go_back()


def sign_in(page, key):
    get_field(page, "Key").fill(key)
    page.keyboard.press("Enter")
    expect(page.locator("dialog.sign-in")).to_have_count(0)


def expect_summary(page, summary):
    expect(page.locator("#summary")).to_contain_text(summary)


def choose_file(page, what, *paths):
    """Pick a file with the button that says `what`."""
    get_field(page, f"{what}: file").set_input_files(paths)


def offer_files(page, kind, *paths):
    """Drop or paste files."""
    page.evaluate(
        """([type, files]) => {
            const data = new DataTransfer();
            for (const [name, base64] of files) {
                const bytes = Uint8Array.from(atob(base64), (c) => c.charCodeAt(0));
                data.items.add(new File([bytes], name));
            }
            document.body.dispatchEvent(type === "drop"
                ? new DragEvent(type, {dataTransfer: data, bubbles: true})
                : new ClipboardEvent(type, {clipboardData: data, bubbles: true}));
        }""",
        [kind, [[path.name, base64.b64encode(path.read_bytes()).decode()] for path in paths]],
    )


def to_window_position(page, across, down):
    """Converts fractions of the image's width and height to window coordinates."""
    box = page.locator(".stage").bounding_box()
    return box["x"] + across * box["width"], box["y"] + down * box["height"]


def click_corners(page, corners):
    """As a hand does: the mouse moves a pixel between press and release."""
    for corner in corners:
        x, y = to_window_position(page, *corner)
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x + 1, y)
        page.mouse.up()


def draw_zone(page, kind, corners=LEFT_HALF, finish=True):
    press_button(page, f"Draw {kind}")
    click_corners(page, corners)
    if finish:
        press_button(page, "Finish zone")


def get_zone_rows(page):
    return page.locator(".zone-list li")


def download_file(page, name):
    with page.expect_download() as download:
        press_button(page, name)
    return download.value


def download_profile(page):
    return Profile.load(download_file(page, "Download profile").path())


class HeldRequests(list):
    """Requests that wait, as on a slow link, until they are let go."""

    def __init__(self, page, pattern):
        self._page, self._is_holding = page, True
        page.route(pattern, lambda r: self.append(r) if self._is_holding else r.continue_())

    def wait(self, count=1):
        for _ in range(1200):
            if len(self) >= count:
                return
            self._page.wait_for_timeout(50)
        raise TimeoutError(f"{len(self)} of {count} requests came")

    def stop_holding(self):
        self._is_holding = False

    def release(self):
        self.stop_holding()
        for route in self:
            route.continue_()


def record_texts(element):
    """Gives a function that returns all that it has shown since, however briefly."""
    seen = element.evaluate_handle(
        """element => {
            const seen = [];
            new MutationObserver(() => seen.push(element.textContent))
                .observe(element, {subtree: true, childList: true});
            return seen;
        }"""
    )
    return lambda: "\n".join(seen.json_value())


def assert_fits_window(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
