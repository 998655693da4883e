"""Signing in and out, and what all screens share."""

import json
import re

from playwright.sync_api import expect

from tests.gates import render_empty_road
from tests.pages import (
    HOSTILE,
    PHONE,
    assert_fits_window,
    choose_file,
    draw_zone,
    expect_summary,
    get_alert,
    get_button,
    get_dialog,
    get_field,
    get_zone_rows,
    offer_files,
    open_checked_tab,
    open_screen,
    press_button,
    sign_in,
    wait_for_screen,
)
from tests.processes import run_service
from tests.support import ADMIN_KEY, KEY, STORED_PROFILE, TWO_CARS

STORED = "JSON.stringify([{...localStorage}, {...sessionStorage}, document.cookie])"


def test_a_wrong_key_is_said_plainly_and_selected(visit):
    page = visit(key=None)
    expect(get_field(page, "Key")).to_be_focused()
    page.keyboard.press("Escape")
    page.keyboard.press("Escape")
    get_field(page, "Key").fill("wrong")
    press_button(get_dialog(page), "Sign in")
    expect(get_alert(page)).to_have_text("That key was not accepted.")
    page.keyboard.type(f"{ADMIN_KEY}\n")  # over the wrong one
    expect(page.get_by_role("heading", name="No camera yet")).to_be_visible()


def test_signing_in_survives_a_reload_and_signing_out_leaves_nothing(visit, record):
    record.record_vehicle("entry", "AB123", crop=render_empty_road())
    page = visit("vehicles")
    get_field(page, "Plate").fill("AB123")
    page.reload()
    expect(page.locator(".records img")).to_be_visible()
    assert "AB123" not in page.evaluate(STORED) + page.url
    assert page.evaluate("localStorage.length") == 0  # closing the tab signs out
    press_button(page, "Sign out")
    expect(get_field(page, "Key")).to_be_visible()
    assert json.loads(page.evaluate(STORED)) == [{}, {}, ""]
    page.goto(f"{page.url}#/vehicles")
    expect(page).to_have_title(re.compile("^Vehicles"))
    expect(get_field(page, "Key")).to_be_visible()
    assert "AB123" not in page.content()
    assert not any(ADMIN_KEY in url for url in page.urls)


def test_a_lasting_key_serves_other_tabs_and_signing_out_reaches_them(visit):
    page = visit(key=None)
    get_field(page, "Stay signed in after this tab is closed").check()
    sign_in(page, ADMIN_KEY)
    (other := page.context.new_page()).goto(page.url)
    expect(other.get_by_role("heading", name="No camera yet")).to_be_visible()
    press_button(page, "Sign out")
    for tab in (page, other):
        expect(get_field(tab, "Key")).to_be_visible()
    assert json.loads(other.evaluate(STORED)) == [{}, {}, ""]


def test_signing_out_asks_before_it_forgets_zones(page):
    draw_zone(page, "exclude zone")
    press_button(page, "Sign out")
    press_button(get_dialog(page), "Cancel")
    expect(get_zone_rows(page)).to_have_count(1)
    press_button(page, "Sign out")
    press_button(get_dialog(page), "Sign out")
    sign_in(page, KEY)
    expect_summary(page, "No picture yet")
    expect(get_zone_rows(page)).to_have_count(0)


def test_an_api_key_is_led_to_the_one_screen_that_it_may_use(visit):
    page = visit("vehicles", KEY)
    wait_for_screen(page, "Try a picture")
    expect(page.locator("#notices")).to_contain_text("need an admin key")
    expect(page.get_by_role("link", name="Vehicles")).to_have_count(0)
    page.evaluate("location.hash = '#/lists'")
    expect(get_dialog(page)).to_contain_text("This screen needs an admin key")
    sign_in(page, ADMIN_KEY)
    expect(page.get_by_role("heading", name="No list yet")).to_be_visible()


def test_a_profile_that_is_dropped_on_the_key_form_is_applied_after_it(visit):
    page = visit(key=None)
    expect(get_field(page, "Key")).to_be_visible()
    offer_files(page, "drop", STORED_PROFILE)
    expect(get_dialog(page)).to_contain_text("once you have signed in")
    sign_in(page, ADMIN_KEY)
    expect(page.locator(".stage .lane.zone")).to_have_count(2)


def test_a_profile_that_is_opened_as_the_key_stops_working_is_applied_after_a_new_one(page):
    def without_the_key(route):
        route.continue_(headers=route.request.headers | {"authorization": "Bearer revoked"})

    page.route("**/v1/profiles/check", without_the_key, times=1)
    choose_file(page, "Open profile", STORED_PROFILE)
    sign_in(page, KEY)
    expect(page.locator(".stage .lane.zone")).to_have_count(2)


def test_a_service_with_no_key_needs_no_signing_in_and_its_settings_are_the_pages(
    browser, tmp_path
):
    with (
        run_service(tmp_path, workers=1, preset="fast", regions="de") as server,
        open_checked_tab(browser, server.url) as page,
    ):
        page.goto(server.url)
        expect(get_button(page, "Start the demo")).to_be_visible()
        expect(page.locator("#session")).to_be_hidden()
        offer_files(page, "drop", TWO_CARS)
        expect_summary(page, "2 plates")
        expect(page.locator(".curl")).to_contain_text(re.compile("preset=fast.*regions=de", re.S))
        assert not (tmp_path / "data").exists()


def test_a_screen_says_while_it_is_out_of_date(visit):
    page = visit("cameras")
    page.context.set_offline(True)
    expect(get_alert(page)).to_contain_text("not up to date. The service cannot be reached")
    page.context.set_offline(False)
    expect(get_alert(page)).to_have_count(0)


def test_every_screen_fits_a_phone_and_keeps_text_as_text(visit, api, record):
    camera, name = "W" * 64, "M" * 64
    bay = {"name": HOSTILE, "zone": [[0, 0], [640, 0], [640, 720]], "bay": True}
    profile = {"version": 2, "frame": {"width": 1280, "height": 720}, "zones": [bay]}
    api.add(camera, role="entry", profile=profile)
    api.push(camera, render_empty_road())
    record.put_list(name, {"text": "W" * 12, "label": HOSTILE + "W" * 150})
    record.record_vehicle(camera, "W" * 12)
    page = visit(**PHONE)
    for screen, heading, texts in [
        (f"cameras/{camera}", camera, [HOSTILE]),
        ("cameras", "Cameras", [HOSTILE]),
        ("vehicles", "Vehicles", [HOSTILE]),
        ("occupancy", "Occupancy", [HOSTILE, "At most", "W" * 12]),
        ("lists", "Lists", [name]),
        (f"lists/{name}", name, [HOSTILE]),
        ("delivery", "Delivery", ["Kept for", "Webhook"]),
        ("try", "Try a picture", ["Zones"]),
        (f"cameras/{HOSTILE[:20]}", HOSTILE[:20], ["no such camera"]),
        ("lists/%", "%", ["no such list"]),
    ]:
        page.goto(f"{api.server.url}/#/{screen}")
        wait_for_screen(page, heading)
        for text in texts:
            expect(page.locator("main")).to_contain_text(text)
        assert assert_fits_window(page), screen
        assert page.locator("img[src=x]").count() == 0


def test_the_keyboard_lands_on_each_new_screen(visit):
    page = visit()
    open_screen(page, "Lists")
    expect(page.get_by_role("heading", name="Lists", exact=True)).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.keyboard.type("guests\n")
    expect(page.get_by_role("heading", name="guests")).to_be_focused()


def test_the_api_docs_work_offline_and_their_example_is_a_request(visit, api):
    page = visit()
    page.get_by_role("link", name="API docs").click()
    page.get_by_text("/v1/locate", exact=True).click()
    page.get_by_label("Request content type").select_option("application/json")
    example = page.locator(".opblock-section-request-body code")
    expect(example).to_contain_text('"image"')
    assert api.post("/locate", content=example.inner_text()).json()["plates"] == []
