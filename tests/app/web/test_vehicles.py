"""The feed and the search of vehicles, visits, and delivery."""

import csv
import time
from datetime import datetime

from playwright.sync_api import expect

from tests.gates import render_cars, render_empty_road
from tests.pages import (
    HOSTILE,
    download_file,
    get_alert,
    get_button,
    get_dialog,
    get_field,
    press_button,
)
from tests.support import run_webhook_receiver


def plates(page):
    return page.locator(".records .plate")


def exported(page):
    with download_file(page, "Export CSV").path().open(encoding="utf-8-sig") as file:
        return [row["text"] for row in csv.DictReader(file)]


def test_a_vehicle_comes_into_the_feed_once_with_its_images_and_list(visit, api):
    text, jpeg = render_cars()[0]
    api.add("gate")
    api.put("/lists/staff", json={"plates": [{"text": text, "label": HOSTILE}]})
    page = visit("vehicles")
    expect(page.get_by_role("heading", name="No vehicle yet")).to_be_visible()
    api.push("gate", jpeg)
    expect(plates(page)).to_have_text([text])
    expect(page.locator(".records .chip")).to_have_text(f"staff: {HOSTILE}")
    expect(page.locator(".records img")).to_be_visible()
    plates(page).click()
    expect(page.get_by_alt_text("The scene")).to_be_visible()
    expect(page.get_by_alt_text("The plate, straightened")).to_be_visible()
    expect(get_dialog(page).locator(".box")).to_have_count(1)


def test_each_filter_narrows_the_feed_and_its_export(visit, record):
    record.put_list("staff", "BB222")
    for camera, text in [("entry", "AA111"), ("entry", "BB222"), ("exit", "AB123")]:
        record.record_vehicle(camera, text, after=3600)
    record.clock.seconds = time.time() - 120
    record.record_vehicle("exit", "CC333")
    page = visit("vehicles")
    expect(plates(page)).to_have_text(["CC333", "AB123", "BB222", "AA111"])
    for name, choice, found in [
        ("Camera", "entry", ["BB222", "AA111"]),
        ("List", "staff", ["BB222"]),
        ("When", "The last hour", ["CC333"]),
    ]:
        (control := get_field(page, name)).select_option(choice)
        expect(plates(page)).to_have_text(found)
        control.select_option(index=0)
    get_field(page, "When").select_option("Between…")
    for end, hours in [("From", 3.5), ("Until", 1.5)]:
        moment = datetime.fromtimestamp(time.time() - hours * 3600)
        get_field(page, end).fill(moment.isoformat(timespec="minutes"))
    expect(plates(page)).to_have_text(["AB123", "BB222"])
    get_field(page, "Plate").fill("b-1")
    expect(plates(page)).to_have_text(["AB123"])
    assert set(exported(page)) == {"AB123"}
    assert page.url.endswith("#/vehicles")
    get_field(page, "Plate").fill("--")
    expect(get_alert(page)).to_contain_text("letters and digits")


def test_pages_hold_each_vehicle_once_and_a_paused_feed_stands_still(visit, record):
    texts = [f"AB{number}" for number in range(100, 135)]
    for text in texts:
        record.record_vehicle("gate", text)
    record.record_event("gate", "read", "LAST1")  # so that a vehicle's events lie on two pages
    page = visit("vehicles")
    expect(plates(page).first).to_have_text("LAST1")
    first = plates(page).all_text_contents()
    press_button(page, "Older →")
    expect(plates(page).last).to_have_text(texts[0])
    assert first + plates(page).all_text_contents() == ["LAST1", *texts[::-1]]
    press_button(page, "Pause")
    press_button(page, "← Newer")
    expect(plates(page).first).to_have_text("LAST1")
    record.record_vehicle("gate", "NEW1")
    page.wait_for_timeout(2500)  # longer than between two refreshes
    expect(plates(page).first).to_have_text("LAST1")
    press_button(page, "Resume")
    expect(plates(page).first).to_have_text("NEW1")


def test_a_text_is_corrected_listed_and_erased(visit, api, record):
    record.record_vehicle("entry", "KEEP1")
    record.record_vehicle("entry", "A8123", scene=render_empty_road())
    page = visit("vehicles")
    plates(page).first.click()
    press_button(page, "Correct the text")
    page.keyboard.type("ab-123\n")
    expect(get_dialog(page)).to_contain_text("from A8123")
    assert len(api.find_events(text="AB123")) == 3

    press_button(page, "Add to a list")
    get_field(page, "Name of the new list").fill("guests")
    get_field(page, "Label").fill("Van")
    press_button(page, "Add")
    expect(get_dialog(page)).to_contain_text("It is now on guests")
    (entry,) = api.get("/lists/guests").json()["plates"]
    assert (entry["text"], entry["label"]) == ("AB123", "Van")

    press_button(page, "Erase this plate")
    press_button(page, "Erase for good")
    expect(page.locator("#notices")).to_contain_text("Erased 3 events, 1 visit and 1 list entry.")
    expect(plates(page)).to_have_text(["KEEP1"])
    press_button(page, "Erase a plate")
    page.keyboard.type("no/1\n")
    expect(get_alert(page)).to_have_text("Plate: nothing is stored about it.")


def test_who_is_inside_for_how_long_and_how_many_were(visit, api, record):
    for camera, text in [
        ("entry", "AA111"),
        ("entry", "BB222"),
        ("entry", "CC333"),
        ("exit", "BB222"),
    ]:
        record.record_vehicle(camera, text, after=1500)
    page = visit("occupancy")
    expect(page.locator(".count")).to_have_text("2 inside now")
    expect(plates(page)).to_have_text(["CC333", "AA111"])
    expect(page.locator(".records time")).to_contain_text(["3 h 4", "4 h 3"])
    expect(page.get_by_role("img", name="0 at first, 3 at most, and 2 now")).to_be_visible()
    get_field(page, "Time shown").select_option("The last hour")
    expect(page.get_by_role("img", name="2 at first, 2 at most")).to_be_visible()

    plates(page).last.click()
    press_button(page, "Mark as left")
    get_button(get_dialog(page), "Mark as left").dblclick()
    expect(page.locator(".count")).to_have_text("1 inside now")
    get_field(page, "Show").select_option("Left")
    expect(page.locator(".records time")).to_have_text(["50 min"])
    assert exported(page) == ["BB222"]
    plates(page).click()
    press_button(page, "See its exit")
    expect(get_dialog(page)).to_contain_text("Cameraexit")


def test_delivery_shows_a_receiver_that_is_away_and_then_its_return(visit, api, webhook_port):
    api.push("loose", render_empty_road())
    page = visit("delivery")
    expect(get_field(page, "MQTT broker")).to_contain_text("Not set up")
    expect(get_field(page, "Storage")).to_contain_text("30 days")
    webhook = get_field(page, "Webhook")
    expect(webhook).to_contain_text("Not reached")
    expect(webhook).to_contain_text(", since ")
    with run_webhook_receiver(port=webhook_port):
        expect(webhook).to_contain_text("Waiting0 events", timeout=90_000)
        expect(webhook.locator(".chip")).to_have_text("Reached")
