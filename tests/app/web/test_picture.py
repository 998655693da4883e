"""Trying a picture."""

import json
import os
import re
import shutil
import subprocess
from itertools import combinations

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.pages import (
    HOSTILE,
    PHONE,
    HeldRequests,
    assert_fits_window,
    choose_file,
    download_file,
    expect_summary,
    get_alert,
    get_field,
    offer_files,
    press_button,
    visit_api_docs,
)
from tests.processes import ROOT
from tests.support import KEY, STORED_PROFILE, TWO_CARS, require_programs

THREE_CARS = TWO_CARS.with_name("three-cars.jpg")


def shown_plates(page):
    return json.loads(page.locator(".json").text_content())["plates"]


def test_a_sample_shows_boxes_crops_texts_and_json(page, locator, expected):
    read = locator.locate(TWO_CARS, read=True)
    expect(page.locator(".stage .box")).to_have_count(2)
    expect(page.locator(".found-list img")).to_have_count(2)
    expect(page.locator(".found-list .plate")).to_have_text([p.text for p in read.plates if p.text])
    assert shown_plates(page) == read.to_dict()["plates"]

    get_field(page, "Regions").fill("zz")
    page.keyboard.press("Enter")
    expect(get_alert(page)).to_contain_text("unknown region 'zz'")
    get_field(page, "Read the text").uncheck()
    expect(page.locator(".found-list")).to_contain_text("Score")
    assert shown_plates(page) == expected.to_dict()["plates"]


def test_a_run_of_changes_is_one_upload_and_waits_for_the_one_before(page):
    held, slider = HeldRequests(page, "**/v1/crops"), get_field(page, "Threshold")
    slider.fill("0.5")
    held.wait()
    # The page's timers stand still, so that a loaded machine's slow taps are quick ones.
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 60)
    for _ in range(30):
        slider.press("ArrowLeft")
    page.clock.resume()
    page.wait_for_timeout(600)  # longer than the page waits for a pause
    assert len(held) == 1
    held[0].continue_()
    held.wait(2)
    expect_summary(page, "Searching")  # and not the earlier threshold's result
    held[1].continue_()
    expect(page.locator(".curl")).to_contain_text("min_score=0.2'")
    assert len(held) == 2


def test_a_slow_sample_does_not_replace_a_later_image(page):
    held = HeldRequests(page, "**/samples/night-one-car.jpg")
    press_button(page, "Sample: at night")
    held.wait()
    with page.expect_event("requestfailed"):
        choose_file(page, "Choose a picture", THREE_CARS)
    held.release()
    expect_summary(page, "3 plates")


def test_a_sample_that_is_still_loading_outlives_a_reload(page):
    held = HeldRequests(page, "**/samples/night-one-car.jpg")
    press_button(page, "Sample: at night")
    held.wait()
    held.stop_holding()
    page.reload()
    expect_summary(page, "1 plate ")


def test_the_thresholds_label_is_what_is_used_after_leaving_and_coming_back(page):
    get_field(page, "Threshold").fill("0.95")
    visit_api_docs(page)
    expect(page.locator(".curl")).to_contain_text("min_score=0.95")
    expect(page.locator("output")).to_have_text("0.95")
    expect(get_field(page, "Threshold")).to_have_value("0.95")
    press_button(page, "Reset to the usual score")
    expect_summary(page, "2 plates")
    expect(page.locator(".curl")).not_to_contain_text("min_score")


def test_how_it_was_found_plays_the_run(page):
    page.get_by_text("How it was found").click()
    expect(page.locator(".trace")).to_contain_text(re.compile("Play.*Iteration [1-9]"))
    last = page.locator(".swarm").inner_html()
    get_field(page, "Iteration").fill("0")
    assert page.locator(".swarm").inner_html() != last
    assert page.locator(".curves polyline").count() >= 2
    expect(page.get_by_alt_text("Evidence map")).not_to_have_js_property("naturalWidth", 0)


def test_nothing_of_the_last_image_looks_current(page):
    old = page.locator(".stage .box, .found-list, .json, .curl, .trace img")
    page.get_by_text("How it was found").click()
    expect(page.get_by_alt_text("Evidence map")).to_be_visible()
    held = HeldRequests(page, "**/v1/crops")
    choose_file(page, "Choose a picture", THREE_CARS)
    held.wait()
    expect(old).to_have_count(0)
    page.route("**/v1/explain", lambda route: route.abort(), times=1)
    held.release()
    expect(page.locator(".trace [role=alert]")).to_contain_text("cannot be reached")
    expect_summary(page, "3 plates")  # the failed trace left it
    press_button(page, "Try again")
    expect(page.get_by_alt_text("Evidence map")).to_be_visible()

    choose_file(page, "Choose a picture", ROOT / "pyproject.toml")
    expect(get_alert(page)).to_contain_text("“pyproject.toml” cannot be used: not a JPEG")
    expect(old).to_have_count(0)
    expect(page.locator(".stage img")).to_be_hidden()


def crowd(route):
    """Plates that lie close together at the picture's top right corner, and have long texts."""
    reply = route.fetch().json()
    first = reply["plates"][0]
    boxes = [
        {"x": 1220 - 90 * (n % 3), "y": 90 * (n // 3), "width": 60, "height": 20} for n in range(12)
    ]
    reply["plates"] = [first | {"box": box, "text": "WWWWWWWWWW"} for box in boxes]
    reply["plates"][0] |= {"text": HOSTILE, "alternatives": [{"text": HOSTILE, "score": 0.4}]}
    reply["plates"][1] |= {"text": None, "alternatives": []}
    route.fulfill(json=reply)


def test_labels_stay_in_the_image_and_apart_and_rows_light_their_boxes(page):
    page.route("**/v1/crops", crowd)
    press_button(page, "Sample: two cars")
    rows = page.locator(".found-list li")
    expect(rows).to_contain_text([f"or {HOSTILE}", "Cannot be read"])
    edges = "all => all.map(e => e.getBoundingClientRect()).map(r => r.toJSON())"
    for width, fewest in [(1280, 12), (390, 4)]:
        page.set_viewport_size({"width": width, "height": 900})
        expect(page.locator("html")).to_have_js_property(
            "ownerDocument.defaultView.innerWidth", width
        )
        page.evaluate("new Promise(r => requestAnimationFrame(() => requestAnimationFrame(r)))")
        (stage,) = page.locator(".stage").evaluate_all(edges)
        labels = page.locator(".label:visible").evaluate_all(edges)
        assert len(labels) >= fewest
        assert all(a["right"] <= stage["right"] + 1 and a["top"] >= stage["top"] for a in labels)
        for pair in combinations(labels, 2):
            assert any(
                a["right"] <= b["left"] or a["bottom"] <= b["top"] for a, b in (pair, pair[::-1])
            )
    rows.nth(2).focus()
    expect(page.locator(".stage .lit .box")).to_have_attribute("x", "1040")
    assert page.locator(".found-list").evaluate("list => list.scrollHeight <= list.clientHeight")


def test_on_a_phone_the_result_is_on_the_first_screen(visit):
    page = visit("try", **PHONE)
    press_button(page, "Sample: two cars")
    expect_summary(page, "2 plates")
    row, tabs = (page.locator(each).first.bounding_box() for each in (".found-list li", "nav"))
    assert page.evaluate("scrollY") == 0
    assert row["y"] + row["height"] <= tabs["y"]
    page.get_by_text("How it was found").click()
    expect(page.locator(".curves")).to_be_visible()
    assert assert_fits_window(page)


@pytest.mark.parametrize("origin", ["sample", "file", "paste"])
def test_the_curl_command_works_wherever_the_image_came_from(page, tmp_path, locator, origin):
    require_programs("curl")
    page.context.grant_permissions(["clipboard-read"])
    if origin == "file":
        name = "it's $(touch x); <b>,a.jpg"
        choose_file(page, "Choose a picture", shutil.copy(TWO_CARS, tmp_path / name))
    elif origin == "paste":
        offer_files(page, "paste", TWO_CARS)
    get_field(page, "Preset").select_option("fast")
    get_field(page, "Threshold").fill("0.3")
    expect(page.locator(".curl")).to_contain_text("min_score=0.3")
    page.get_by_text("JSON and curl command").click()
    if origin == "paste":
        picture = download_file(page, "Save the picture")
        picture.save_as(tmp_path / picture.suggested_filename)
    press_button(page, "Copy curl command")
    command = page.evaluate("navigator.clipboard.readText()")
    assert KEY not in command
    done = subprocess.run(
        ["sh", "-c", command], capture_output=True, cwd=tmp_path, env=os.environ | {"KEY": KEY}
    )
    result = locator.locate(TWO_CARS, preset="fast", min_score=0.3, read=True)
    assert json.loads(done.stdout)["plates"] == result.to_dict()["plates"]
    assert not (tmp_path / "x").exists()


def test_turned_files_are_shown_upright(page, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    for name in ["turned.jpg", "turned.tiff", "turned.webp"]:
        Image.open(THREE_CARS).rotate(90, expand=True).save(tmp_path / name, exif=exif)
        choose_file(page, "Choose a picture", tmp_path / name)
        expect(page.locator(".curl")).to_contain_text(name)
        expect_summary(page, "3 plates")
        expect(page.locator(".stage img")).to_have_js_property("naturalWidth", 1280)


def test_a_file_that_is_renamed_after_it_was_chosen_still_works(page, tmp_path):
    choose_file(page, "Choose a picture", path := shutil.copy(THREE_CARS, tmp_path / "a.jpg"))
    expect_summary(page, "3 plates")
    path.rename(tmp_path / "b.jpg")
    get_field(page, "Threshold").fill("0.4")
    expect(page.locator(".curl")).to_contain_text("min_score=0.4")


def test_bad_files_are_explained_in_plain_words(page, tmp_path):
    misspelt = STORED_PROFILE.read_bytes().replace(b'"exclude"', b'"exlude"')
    cases = [
        ("big.jpg", bytes(6_000_000), "“big.jpg” is too large: it has 6 MB, .* up to 5 MB"),
        ("none.jpg", b"", "“none.jpg” is empty"),
        ("cut.json", b'{"version": 1, "fra', "“cut.json” is not a valid profile.*stops short"),
        ("typo.json", misspelt, "exlude: this name is not known"),
    ]
    for name, content, words in cases:
        (tmp_path / name).write_bytes(content)
        choose_file(page, "Choose a picture", tmp_path / name)
        expect(get_alert(page).filter(has_text=re.compile(words))).to_be_visible()


def test_dropping_a_profile_a_second_image_or_a_directory(page, tmp_path):
    def drop_from_disk(*paths):
        files = list(map(str, paths))
        data = {"items": [], "files": files, "dragOperationsMask": 1}
        for kind in ("dragEnter", "dragOver", "drop"):
            devtools.send(
                "Input.dispatchDragEvent", {"type": kind, "x": 300, "y": 300, "data": data}
            )

    devtools = page.context.new_cdp_session(page)
    drop_from_disk(tmp_path)
    expect(get_alert(page)).to_contain_text(f"“{tmp_path.name}” is a folder")
    expect_summary(page, "2 plates")
    drop_from_disk(THREE_CARS, TWO_CARS)
    expect(page.locator("#notices")).to_contain_text("only three-cars.jpg")
    expect_summary(page, "3 plates")
    drop_from_disk(STORED_PROFILE)
    expect(page.locator(".stage .lane.zone")).to_have_count(2)
    expect(page.locator(".stage img")).to_be_visible()
