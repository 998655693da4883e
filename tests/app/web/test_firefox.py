"""The page's main paths in Debian's Firefox, which Playwright cannot drive."""

import shutil
from contextlib import suppress

import pytest
from selenium.common.exceptions import NoSuchElementException, StaleElementReferenceException
from selenium.webdriver import ActionChains, Firefox, FirefoxOptions, FirefoxService, Keys
from selenium.webdriver.common.by import By

from plate_locator import Profile
from tests.gates import render_cars, render_empty_road
from tests.pages import HOSTILE, LEFT_HALF
from tests.processes import wait_until
from tests.support import ADMIN_KEY, STORED_PROFILE, TWO_CARS, require_programs

TRIANGLE = [(0.6, 0.1), (0.9, 0.1), (0.9, 0.3)]


class Tab(Firefox):
    def all(self, selector):
        return self.find_elements(By.CSS_SELECTOR, selector)

    def one(self, selector, text=""):
        """Waits for a visible element with that text in it."""
        found = []

        def is_there():
            # An element may go, or its whole page, while it is looked at.
            with suppress(StaleElementReferenceException, NoSuchElementException):
                found[:] = [e for e in self.all(selector) if e.is_displayed() and text in e.text]
            return found

        wait_until(is_there)
        return found[-1]

    def press(self, name):
        self.one("button:enabled:not([aria-busy])", name).click()

    def go(self, screen):
        self.one("nav a", screen).click()
        self.one("main h1", screen)

    def type(self, *keys):
        ActionChains(self).send_keys(*keys).perform()

    def pointing_at(self, across, down):
        """Actions that begin at shares of the picture's width and height."""
        stage = self.one(".stage")
        x, y = (across - 0.5) * stage.size["width"], (down - 0.5) * stage.size["height"]
        return ActionChains(self, duration=0).move_to_element_with_offset(stage, x, y)

    def draw(self, kind, corners):
        """As a hand does: the mouse moves a pixel between press and release."""
        self.press(kind)
        for corner in corners:
            self.pointing_at(*corner).click_and_hold().move_by_offset(1, 0).release().perform()

    def double_click(self, element):
        ActionChains(self, duration=0).double_click(element).perform()


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def firefox(downloads):
    require_programs("firefox-esr", "geckodriver")
    options = FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr")
    for argument in ("--headless", "--width=1280", "--height=1100"):
        options.add_argument(argument)
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(downloads))
    with Tab(options, FirefoxService(shutil.which("geckodriver"))) as driver:
        yield driver


@pytest.fixture
def tab(firefox, api):
    """Signed in, after a wrong key that must be selected to be typed over, and then signed out."""
    firefox.get(api.server.url)
    firefox.one("[type=password]").send_keys("wrong", Keys.ENTER)
    firefox.one("[role=alert]", "not accepted")
    firefox.type(ADMIN_KEY, Keys.ENTER)
    firefox.one("h2", "No camera yet")
    yield firefox
    firefox.execute_script("localStorage.clear(); sessionStorage.clear()")
    firefox.get("about:blank")


def try_sample(tab):
    tab.go("Try a picture")
    tab.one("[alt='Sample: two cars']").click()
    tab.one("#summary", "2 plates")


def test_zones_are_drawn_dragged_removed_once_and_downloaded(tab, downloads):
    try_sample(tab)
    tab.draw("Exclude", TRIANGLE[:2])
    tab.press("Finish zone")
    tab.one("[role=alert]", "at least three corners")
    tab.type(Keys.BACKSPACE)
    assert len(tab.all(".corner")) == 1
    tab.type(Keys.ESCAPE)
    for corners in (TRIANGLE, TRIANGLE, LEFT_HALF):
        tab.draw("Exclude", corners)
        tab.double_click(tab.one("button", "Finish zone"))
    tab.pointing_at(*LEFT_HALF[1]).click_and_hold().move_by_offset(-80, 0).release().perform()
    tab.one("#summary", "1 plate ")
    tab.double_click(tab.one("[aria-label='Remove zone 1']"))
    tab.refresh()
    tab.one("#summary", "1 plate ")
    tab.press("Download profile")
    wait_until(lambda: (path := downloads / "zones.json").exists() and path.stat().st_size)
    triangle, half = Profile.load(downloads / "zones.json").exclude
    assert len(triangle) == 3
    assert half[1][0] < half[2][0] - 80


def test_the_threshold_and_its_label_agree_after_going_back(tab):
    try_sample(tab)
    tab.one("[type=range]").send_keys(Keys.END, *[Keys.ARROW_LEFT] * 5)
    tab.one("#top > a").click()
    tab.one(".swagger-ui")
    tab.back()
    tab.one("summary", "JSON and curl").click()
    tab.one(".curl", "min_score=0.95")
    assert (tab.one("output").text, tab.one("[type=range]").get_property("value")) == ("0.95",) * 2


def test_files_are_opened_and_the_run_is_played(tab):
    try_sample(tab)
    picture, profile = tab.all("[type=file]")
    tab.one("summary", "How it was found").click()
    picture.send_keys(str(TWO_CARS.with_name("three-cars.jpg")))
    tab.one("#summary", "3 plates")
    tab.one(".trace .curves")
    profile.send_keys(str(STORED_PROFILE))
    tab.one(".zone-list li", "Searched lane")


def test_a_site_is_run_from_a_first_push_to_signing_out(tab, api):
    text, jpeg = render_cars()[0]
    api.push("side", render_empty_road())
    tab.one(".newcomer button").click()
    tab.one("[name=role]").send_keys("Entry")
    tab.press("Add camera")
    tab.one("h1", "side")
    api.push("side", render_empty_road())
    tab.one(".stage img")
    tab.draw("Named", [(0.02, 0.02), (0.98, 0.02), (0.98, 0.98), (0.02, 0.98)])
    tab.type(Keys.ENTER)
    tab.type(HOSTILE)
    tab.press("Save to camera")
    tab.one(".saving", "No unsaved changes")
    api.push("side", jpeg)

    tab.go("Vehicles")
    tab.one(".records img")
    tab.one(".record", HOSTILE).click()
    tab.one("dialog .stage img")
    tab.press("Add to a list")
    tab.one("[name=name]").send_keys("staff", Keys.ENTER)
    tab.one("dialog", "It is now on staff")
    tab.type(Keys.ESCAPE)
    for screen, shown in [("Occupancy", text), ("Lists", "1 plate"), ("Delivery", "Kept for")]:
        tab.go(screen)
        tab.one("main", shown)
    tab.press("Sign out")
    tab.one("[type=password]")
    tab.back()
    wait_until(lambda: tab.title.startswith("Lists"))
    tab.one("[type=password]")
    assert text not in tab.page_source
