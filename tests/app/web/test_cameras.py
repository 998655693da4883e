"""The cameras, one camera, and the demo."""

import shutil

from playwright.sync_api import expect

from plate_locator import Profile
from tests.gates import render_cars, render_empty_road
from tests.pages import (
    draw_zone,
    get_alert,
    get_button,
    get_dialog,
    get_field,
    get_zone_rows,
    open_screen,
    press_button,
    wait_for_screen,
)
from tests.processes import wait_until
from tests.support import STORED_PROFILE, FakeAuthenticator, add_credentials, run_http_server

WHOLE = [(0.02, 0.02), (0.98, 0.02), (0.98, 0.98), (0.02, 0.98)]


def test_a_camera_is_tested_added_changed_and_removed(visit, api):
    lock, road = FakeAuthenticator("Basic", "admin", "hunter22"), render_empty_road()

    def snapshot(handler):
        if lock.admit_request(handler):
            handler.reply(200, road, Content_Type="image/jpeg")

    page = visit()
    with run_http_server(snapshot) as url:
        press_button(page, "Add a camera")
        get_field(page, "Name").fill("north/gate")
        for address, words in [
            ("north gate", "Address: "),
            (add_credentials(url, "admin", "wrong"), "password"),
            (add_credentials(url, "admin", "hunter22"), "It works"),
        ]:
            get_field(page, "Address").fill(address)
            press_button(page, "Test")
            expect(page.locator(".trial")).to_contain_text(words)
        expect(page.get_by_alt_text("What the camera sees")).to_be_visible()
        get_field(page, "Entry or exit").select_option("Entry")
        press_button(page, "Add camera")
        expect(get_alert(page)).to_contain_text("Name: start with a letter")
        get_field(page, "Name").fill("north gate")
        press_button(page, "Add camera")
        wait_for_screen(page, "north gate")
        expect(page.get_by_alt_text("The latest picture of north gate")).to_be_visible()
        assert "hunter22" not in page.content()

        draw_zone(page, "exclude zone")
        press_button(page, "Save to camera")
        expect(page.get_by_text("No unsaved changes")).to_be_visible()
        press_button(page, "Settings")
        press_button(page, "Test")  # with *** for the password
        expect(page.locator(".trial")).to_contain_text("It works")
        get_field(page, "Regions").fill("de, pl")
        press_button(page, "Save")
        expect(get_field(page, "State")).to_contain_text("de, pl")
        stored = api.get("/cameras/north gate").json()
        assert (stored["role"], len(stored["profile"]["exclude"])) == ("entry", 1)
        assert stored["status"]["last_error"] is None

    open_screen(page, "Cameras")
    expect(page.locator(".camera")).to_contain_text("Failing")
    page.locator(".camera").click()
    wait_for_screen(page, "north gate")
    press_button(page, "Remove this camera")
    press_button(page, "Remove camera")
    expect(page.get_by_role("heading", name="No camera yet")).to_be_visible()


def test_adding_never_overwrites_another_camera(visit, api):
    api.add("gate", role="exit")
    page = visit()
    press_button(page, "Add a camera")
    get_field(page, "Name").fill("gate")
    get_field(page, "Pictures").select_option("push")
    press_button(page, "Add camera")
    expect(get_alert(page)).to_have_text("Name: another camera has this name.")
    assert api.get("/cameras/gate").json()["role"] == "exit"


def test_a_camera_that_pushes_is_offered_and_then_shown_live(visit, api):
    page, (text, jpeg) = visit(), render_cars()[0]
    api.push("side", render_empty_road())
    expect(page.locator(".newcomer img")).to_be_visible()
    press_button(page, "Add side")
    press_button(page, "Add camera")
    wait_for_screen(page, "side")
    expect(get_field(page, "State")).to_contain_text("/v1/cameras/side/frames/API_KEY")
    open_screen(page, "Cameras")
    expect(page.locator(".camera")).to_contain_text("No vehicle yet")
    api.push("side", render_empty_road())
    expect(picture := page.locator(".camera img")).to_be_visible()
    before = picture.get_attribute("src")
    api.push("side", jpeg)
    expect(page.locator(".camera .plate")).to_have_text(text)
    expect(picture).not_to_have_attribute("src", before)
    expect(page.locator(".newcomer")).to_have_count(0)


def test_a_bay_drawn_on_a_cameras_frame_is_kept_saved_and_used(visit, api):
    text, jpeg = render_cars()[0]
    api.add("yard", regions=["de"])
    api.push("yard", render_empty_road())
    page = visit("cameras/yard")
    draw_zone(page, "bay", WHOLE)
    page.keyboard.type("A1 ")
    page.reload()
    expect(get_field(page, "Name of zone 1")).to_have_value("A1 ")
    assert api.get("/cameras/yard").json()["profile"] is None
    press_button(page, "Save to camera")
    expect(get_button(page, "Save to camera")).to_be_disabled()
    assert api.get("/cameras/yard").json()["regions"] == ["de"]

    open_screen(page, "Occupancy")
    expect(page.locator(".bay")).to_have_text("A1Free")
    bays = "/cameras/yard/zones"
    wait_until(lambda: api.push("yard", jpeg) and api.get(bays).json()["zones"][0]["occupant"])
    expect(page.locator(".bay")).to_contain_text(text)
    expect(page.get_by_text("1 of 1 bay taken")).to_be_visible()


def test_a_cameras_threshold_is_saved_and_used(visit, api):
    api.add("yard")
    assert api.push("yard", jpeg := render_cars()[0][1]).json()["plates"]
    page = visit("cameras/yard")
    get_field(page, "Threshold").fill("1")
    press_button(page, "Save to camera")
    expect(get_button(page, "Save to camera")).to_be_disabled()
    assert api.push("yard", jpeg).json()["plates"] == []


def test_saving_keeps_a_files_lanes_and_asks_before_it_replaces_anothers_zones(visit, api, folder):
    shutil.copy(STORED_PROFILE, folder / "profiles/filed.json")
    filed = Profile.load(STORED_PROFILE)
    api.add("filed")
    api.push("filed", render_empty_road())
    wait_until(lambda: api.get("/cameras/filed/profile").json()["profile"])
    page = visit("cameras/filed")
    draw_zone(page, "named zone")
    rows = get_zone_rows(page).count()
    press_button(page, "Discard changes")
    expect(get_zone_rows(page)).to_have_count(rows - 1)
    press_button(page, "Undo")
    api.add("filed", profile={"version": 2, "frame": dict(filed.frame), "rotation": 90})
    press_button(page, "Save to camera")
    expect(get_dialog(page)).to_contain_text("changed elsewhere")
    press_button(page, "Replace them")
    expect(get_button(page, "Save to camera")).to_be_disabled()
    saved = Profile.model_validate(api.get("/cameras/filed").json()["profile"])
    assert (saved.lanes, len(saved.zones)) == (filed.lanes, 1)


def test_the_demo_starts_with_one_click_and_goes_with_its_records(visit, api):
    page = visit()
    press_button(page, "Start the demo")
    expect(page.locator(".camera .chip", has_text="Demo").filter(has_not_text=":")).to_have_count(3)
    expect(page.locator(".camera .plate").first).to_be_visible(timeout=120_000)
    press_button(page, "Remove the demo")
    press_button(get_dialog(page), "Remove the demo")
    expect(get_button(page, "Start the demo")).to_be_visible()
    assert api.find_events() == api.get("/lists").json()["lists"] == []
