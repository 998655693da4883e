"""The zone editor, on the screen for trying a picture."""

import json

import cv2
import pytest
from playwright.sync_api import expect

from plate_locator import Locator, Profile
from tests.pages import (
    HOSTILE,
    LEFT_HALF,
    PHONE,
    HeldRequests,
    choose_file,
    click_corners,
    download_profile,
    draw_zone,
    expect_summary,
    get_alert,
    get_button,
    get_field,
    get_zone_rows,
    press_button,
    to_window_position,
    visit_api_docs,
)
from tests.support import STORED_PROFILE, TWO_CARS

FRAME = {"width": 1280, "height": 720}
TRIANGLE = [(0.6, 0.1), (0.9, 0.1), (0.9, 0.3)]


def written(path, **content):
    path.write_text(Profile(**{"version": 2, "frame": FRAME, **content}).to_json())
    return path


def drag(page, start, end):
    page.mouse.move(*to_window_position(page, *start))
    page.mouse.down()
    page.mouse.move(*to_window_position(page, *end), steps=3)
    page.mouse.up()


def test_a_zone_drawn_by_an_unsteady_hand_is_one_that_the_locator_takes(page):
    draw_zone(page, "exclude zone")
    expect_summary(page, "1 plate ")
    plates = Locator(profile=download_profile(page)).locate(TWO_CARS).plates
    assert [plate.box.x > 640 for plate in plates] == [True]
    press_button(page, "Remove zone 1")
    expect_summary(page, "2 plates")


def test_corners_are_marked_and_dragged_but_never_across_the_outline(page):
    draw_zone(page, "include zone")
    expect(page.locator(".corner")).to_have_count(4)
    drag(page, LEFT_HALF[1], (0.75, 0.25))
    drag(page, LEFT_HALF[0], (0.9, 0.9))
    expect(get_alert(page)).to_contain_text("may not cross itself")
    get_button(page, "Corner 4").press("ArrowRight")
    first, second, _, last = download_profile(page).include[0]
    assert [*first, *second, *last] == pytest.approx([26, 22, 960, 180, 58, 698], abs=4)


def test_the_keys_still_work_after_a_refused_finish(page):
    draw_zone(page, "exclude zone", LEFT_HALF[:2])
    expect(get_alert(page)).to_have_text("A zone needs at least three corners.")
    page.keyboard.press("Backspace")
    expect(page.locator(".corner")).to_have_count(1)
    page.keyboard.press("Escape")
    expect(page.locator(".corner")).to_have_count(0)
    page.keyboard.press("Control+z")
    expect(page.locator(".corner")).to_have_count(1)


def test_a_zone_by_keyboard_alone(page):
    get_button(page, "Draw include zone").press("Enter")
    for key, times in [("ArrowUp", 5), ("ArrowLeft", 20), ("ArrowDown", 16), ("ArrowRight", 20)]:
        for _ in range(times):
            page.keyboard.press(key)
        page.keyboard.press("Space")
    page.keyboard.press("Enter")
    expect_summary(page, "1 plate ")


def test_a_zone_by_touch_with_an_undo_and_a_drag(visit):
    page = visit("try", **PHONE)
    get_button(page, "Sample: two cars").tap()
    get_button(page, "Draw bay").tap()
    for corner in [*TRIANGLE, (0.1, 0.9)]:
        page.touchscreen.tap(*to_window_position(page, *corner))
    expect(page.locator(".corner")).to_have_count(4)
    get_button(page, "Undo").tap()
    get_button(page, "Corner 1").tap()  # closes the outline
    expect(get_zone_rows(page)).to_have_count(1)
    devtools = page.context.new_cdp_session(page)
    for kind, places in [
        ("Start", [TRIANGLE[2]]),
        ("Move", [(0.9, 0.6)]),
        ("Move", [(0.9, 0.9)]),
        ("End", []),
    ]:
        points = [
            dict(zip("xy", to_window_position(page, *place), strict=True)) for place in places
        ]
        devtools.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    (bay,) = download_profile(page).zones
    assert (bay.name, bay.bay, len(bay.zone)) == ("Bay 1", True, 3)
    assert bay.zone[2] == pytest.approx((1152, 648), abs=8)


def test_zones_outlive_a_reload_the_api_docs_and_any_profile(page, tmp_path):
    draw_zone(page, "exclude zone")
    draw_zone(page, "bay", TRIANGLE[:2], finish=False)
    page.reload()
    visit_api_docs(page)
    expect_summary(page, "1 plate ")
    expect(page.locator(".corner")).to_have_count(2)

    square = {"frame": {"width": 500, "height": 500}, "include": [[[0, 0], [99, 0], [0, 99]]]}
    choose_file(page, "Open profile", written(tmp_path / "square.json", **square))
    expect(get_alert(page)).to_contain_text("another shape. Your zones are as they were")
    expect(get_zone_rows(page)).to_contain_text(["Exclude zone"])
    choose_file(page, "Open profile", STORED_PROFILE)
    expect(page.locator("#notices")).to_contain_text("Undo brings back")
    press_button(page, "Undo")
    expect(get_zone_rows(page)).to_contain_text(["Exclude zone"])
    expect(page.locator(".corner")).to_have_count(2)


def test_zones_are_set_aside_for_an_image_of_another_shape(page):
    draw_zone(page, "exclude zone")
    choose_file(page, "Choose a picture", TWO_CARS.with_name("one-car-portrait.jpg"))
    expect(get_field(page, "Zones")).to_contain_text("set aside")
    expect(page.locator(".stage .zone")).to_have_count(0)
    press_button(page, "Sample: two cars")
    expect(page.locator(".stage .zone")).to_have_count(1)


def test_an_unfinished_zone_is_downloaded_or_stops_the_download(page):
    draw_zone(page, "exclude zone", TRIANGLE[:2], finish=False)
    press_button(page, "Download profile")
    expect(get_alert(page)).to_contain_text("not finished")
    click_corners(page, TRIANGLE[2:])
    assert len(download_profile(page).exclude) == 1


def test_a_double_click_is_one_click_and_a_cancelled_zone_stays_cancelled(page):
    held = HeldRequests(page, "**/v1/**")
    for _ in range(3):
        draw_zone(page, "exclude zone", TRIANGLE, finish=False)
        get_button(page, "Finish zone").dblclick()
        expect(get_button(page, "Finish zone")).to_be_hidden()
    get_button(page, "Remove zone 1").dblclick()
    expect(get_zone_rows(page)).to_have_count(2)
    draw_zone(page, "include zone", finish=False)
    press_button(page, "Cancel")
    held.release()
    profile = download_profile(page)
    assert (len(profile.exclude), profile.include) == (2, ())


def test_a_slow_profile_does_not_replace_a_later_one(page, tmp_path):
    held = HeldRequests(page, "**/v1/profiles/check")
    choose_file(page, "Open profile", STORED_PROFILE)
    held.wait()
    held.stop_holding()
    with page.expect_event("requestfailed"):
        choose_file(page, "Open profile", written(tmp_path / "later.json", preset="fast"))
    expect(get_field(page, "Preset")).to_have_value("fast")
    expect(get_zone_rows(page)).to_have_count(0)


def test_a_profile_with_lanes_gives_the_plates_that_locate_does(page, tmp_path):
    region = {"x": 0, "y": 300, "width": 640, "height": 420}
    path = written(tmp_path / "a.json", lanes=[{"region": region, "min_size": 30, "max_size": 150}])
    choose_file(page, "Open profile", path)
    expect_summary(page, "1 plate ")
    located = Locator(profile=path, read=True)
    shown = json.loads(page.locator(".json").text_content())
    assert shown["plates"] == located.locate(TWO_CARS).to_dict()["plates"]
    expect(page.locator("output")).to_have_text(f"{located.threshold():.2f}")


def test_the_preset_and_threshold_are_saved_with_the_zones(page, tmp_path):
    get_field(page, "Preset").select_option("thorough")
    get_field(page, "Threshold").fill("0.4")
    assert download_profile(page).options == {"preset": "thorough", "min_score": 0.4}
    choose_file(page, "Open profile", written(tmp_path / "a.json", min_score=0.25))
    expect(page.locator("output")).to_have_text("0.25")
    expect(get_field(page, "Preset")).to_have_value("balanced")


def test_a_profile_survives_the_editor(page):
    choose_file(page, "Open profile", STORED_PROFILE)
    expect(page.locator(".stage .lane.zone")).to_have_count(2)
    assert download_profile(page) == Profile.load(STORED_PROFILE)
    page.get_by_label("A sign.").check()
    assert download_profile(page).proposals[0].accepted


def test_zones_are_named_and_each_row_is_tied_to_its_outline(page):
    draw_zone(page, "named zone")
    page.keyboard.type(HOSTILE)
    draw_zone(page, "bay", TRIANGLE)
    page.keyboard.type(HOSTILE)
    press_button(page, "Download profile")
    expect(get_alert(page)).to_contain_text(f"Two zones are named “{HOSTILE}”")
    get_field(page, "Name of zone 2").fill("A1")
    expect(page.locator(".label:not(.found)")).to_have_text([f"1{HOSTILE}", "2A1"])
    get_zone_rows(page).first.hover()
    expect(page.locator(".zone.named.lit")).to_have_count(1)
    click_corners(page, [(0.25, 0.3)])
    expect(get_button(page, "Show zone 1")).to_have_attribute("aria-pressed", "true")
    assert [(z.name, z.bay) for z in download_profile(page).zones] == [
        (HOSTILE, False),
        ("A1", True),
    ]


def test_a_profile_s_rotation_is_applied(page, tmp_path):
    frame = cv2.rotate(cv2.imread(str(TWO_CARS)), cv2.ROTATE_90_CLOCKWISE)
    cv2.imwrite(str(picture := tmp_path / "side.jpg"), frame)
    path = written(tmp_path / "side.json", frame={"width": 720, "height": 1280}, rotation=90)
    choose_file(page, "Open profile", path)
    choose_file(page, "Choose a picture", picture)
    expect(page.locator(".curl")).to_contain_text('"rotation":90')
    expect(page.locator(".curl")).to_contain_text("side.jpg")
    expect_summary(page, "2 plates")
    assert download_profile(page) == Profile.load(path)
