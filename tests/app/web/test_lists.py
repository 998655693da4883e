"""Lists of known plates."""

from playwright.sync_api import expect

from tests.pages import (
    HOSTILE,
    choose_file,
    get_alert,
    get_button,
    get_dialog,
    get_field,
    offer_files,
    press_button,
    wait_for_screen,
)


def stored(api):
    return [
        tuple(filter(None, entry.values())) for entry in api.get("/lists/staff").json()["plates"]
    ]


def rows(page):
    return page.locator(".entries li")


def test_a_list_is_made_filled_changed_and_deleted(visit, api):
    page = visit("lists")
    press_button(page, "New list")
    page.keyboard.type("staff\n")
    wait_for_screen(page, "staff")
    press_button(page, "Add a plate")
    get_field(page, "Plate").fill("b-mo 12")
    get_field(page, "Label").fill(HOSTILE)
    get_field(page, "First day").fill("2020-05-02")
    get_field(page, "Last day").fill("2020-05-01")
    press_button(page, "Add")
    expect(get_alert(page)).to_have_text("Last day: it is before the first day.")
    get_field(page, "First day").fill("")
    press_button(page, "Add")
    expect(rows(page)).to_contain_text([HOSTILE])
    expect(rows(page)).to_contain_text(["Expired"])

    press_button(page, "Add a plate")
    page.keyboard.type("BM012\n")  # the same plate, which must not lose its last day unasked
    expect(get_dialog(page)).to_contain_text("BMO12 is on staff already")
    press_button(get_dialog(page), "Cancel")
    expect(page.locator("dialog")).to_have_count(1)
    press_button(get_dialog(page), "Cancel")
    press_button(page, "Edit BMO12")
    get_field(get_dialog(page), "Plate").fill("XY99")
    press_button(page, "Save")
    expect(rows(page)).to_contain_text(["XY99"])
    assert stored(api) == [("XY99", HOSTILE, "2020-05-01")]

    page.get_by_label("Forgive one").check()
    expect(page.get_by_label("Forgive one")).to_be_enabled()
    assert api.get("/lists/staff").json()["forgiving"]
    press_button(page, "Delete this list")
    press_button(page, "Delete the list")
    expect(page.get_by_role("heading", name="No list yet")).to_be_visible()


def test_a_new_list_never_empties_an_old_one(visit, api, record):
    record.put_list("staff", "AA111")
    page = visit("lists")
    press_button(page, "New list")
    page.keyboard.type("staff\n")
    expect(get_alert(page)).to_have_text("Name: another list has this name.")
    assert stored(api) == [("AA111",)]


def test_removing_takes_one_entry_and_can_be_undone(visit, api, record):
    may, june = ({"text": "AA111", "valid_from": f"2030-0{month}-01"} for month in (5, 6))
    record.put_list("staff", may, june, "BB222")
    page = visit("lists/staff")
    get_button(page, "Remove BB222").dblclick()
    expect(page.locator("#notices")).to_contain_text("Removed BB222")
    get_button(page, "Remove AA111").first.click()
    expect(page.locator("#notices")).to_contain_text("Removed AA111")
    assert stored(api) == [("AA111", "2030-05-01")]
    press_button(page, "Undo")
    expect(rows(page)).to_have_count(2)


def test_a_spreadsheet_is_imported_after_a_question_and_can_be_undone(visit, api, record, tmp_path):
    record.put_list("staff", "OLD1")
    page = visit("lists/staff")
    (bad := tmp_path / "bad.csv").write_text("plate,label\nAA111,Van\n--,Car\n")
    choose_file(page, "Import CSV", bad)
    press_button(page, "Replace")
    expect(get_alert(page)).to_contain_text("“bad.csv” was not imported: line 3")

    good = tmp_path / "staff.csv"
    good.write_text("Staff\r\nRegistration;Name;Expiry date\r\nb-1;Zoë;01/02/2030\r\n", "utf-16")
    offer_files(page, "drop", good)
    press_button(page, "Replace")
    page.get_by_label("Dates such as '01/02/2030'").select_option("The day first")
    press_button(page, "Import")
    expect(page.locator("#notices")).to_contain_text("Imported 1 plate.")
    assert stored(api) == [("B1", "Zoë", "2030-02-01")]
    press_button(page, "Undo")
    expect(rows(page)).to_contain_text(["OLD1"])


def test_a_long_list_shows_a_part_and_is_searched_whole(visit, record):
    record.put_list(
        "staff", {"text": "FIRST1", "label": "Gardener"}, *(f"A{n}" for n in range(500))
    )
    page = visit("lists/staff")
    expect(rows(page)).to_have_count(50)
    press_button(page, "Show more")
    expect(rows(page)).to_have_count(100)
    for typed in ("f1r-st", "garden"):
        get_field(page, "Find a plate or a label").fill(typed)
        expect(rows(page)).to_contain_text(["FIRST1"])
        expect(page.get_by_text("1 of 501 plates")).to_be_visible()
