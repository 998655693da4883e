"""Calibrating a camera on its recorded scenes, and the proposals that come of it."""

import json

import pytest
from playwright.sync_api import expect

from app.workers.calibration import run_calibration
from plate_locator import Profile, encode
from tests.gates import render_empty_road
from tests.pages import (
    download_file,
    get_alert,
    get_button,
    get_dialog,
    get_field,
    get_zone_rows,
    press_button,
    record_texts,
)
from tests.processes import get_workers, wait_until
from tests.support import make_gate

CALIBRATION = "/cameras/gate/calibration"
CORNER = [[0, 0], [100, 0], [0, 50]]


@pytest.fixture(scope="module")
def scenes():
    gate = make_gate()
    return [encode(gate.draw_snapshot().image) for _ in range(70)]


def fill(record, scenes):
    for scene in scenes:
        record.record_event("gate", "left", "AB123", scene=scene)
        record.clock.seconds += 1


def test_a_camera_is_calibrated_and_keeps_its_own_zones(visit, api, record, scenes):
    own = {"version": 2, "frame": {"width": 640, "height": 360}, "exclude": [CORNER]}
    api.add("gate", profile=own | {"zones": [{"name": "door", "zone": CORNER}]})
    api.push("gate", render_empty_road())
    fill(record, scenes)
    page = visit("cameras/gate")
    progress = record_texts(get_field(page, "Calibration"))
    press_button(page, "Calibrate")
    get_button(page, "See the report").click(timeout=300_000)
    assert "Learning from 70 pictures" in progress()
    report = page.frame_locator("iframe")
    expect(report.get_by_role("heading", level=1)).to_have_text("Calibration of gate")
    expect(report.locator("body")).to_have_js_property("ownerDocument.readyState", "complete")
    expect(report.locator("figure").first).to_have_css("margin", "0px")
    reasons = report.locator("ol li").all_inner_texts()
    assert reasons
    assert reasons[0] in download_file(page, "Download the report").path().read_text("utf-8")

    press_button(get_dialog(page), "Use this profile")
    numbered = [f"{number}Exclude? {reason}" for number, reason in enumerate(reasons, 1)]
    expect(get_zone_rows(page)).to_contain_text(numbered)
    assert not api.get("/cameras/gate").json()["profile"]["lanes"]
    get_zone_rows(page).first.get_by_role("checkbox").check()
    press_button(page, "Drop unticked proposals")
    press_button(page, "Save to camera")
    expect(get_button(page, "Save to camera")).to_be_disabled()
    saved = Profile.model_validate(api.get("/cameras/gate").json()["profile"])
    assert (len(saved.lanes), len(saved.exclude), saved.proposals) == (2, 2, ())
    assert saved.exclude[0] == saved.zones[0].zone == ((0, 0), (200, 0), (0, 100))


def test_too_few_images_are_refused_at_once(visit, api, record, scenes):
    assert api.post(CALIBRATION).status_code == 404
    fill(record, scenes[:5] * 10)
    page = visit("cameras/gate")
    press_button(page, "Calibrate")
    expect(get_alert(page)).to_contain_text("needs 30 of passing vehicles, and the record has 5.")
    get_field(page, "Pictures to learn from").select_option("The last hour")
    press_button(page, "Calibrate")
    expect(get_alert(page)).to_contain_text("the record has 0.")


def test_one_runs_at_a_time_behind_the_workers_and_ends_with_its_request(api, record, scenes):
    fill(record, scenes)
    workers = set(get_workers(api.server))
    with api.stream("POST", CALIBRATION, timeout=300) as reply:
        lines = map(json.loads, reply.iter_lines())
        next(news for news in lines if news["done"])
        (process,) = set(get_workers(api.server)) - workers
        process.suspend()  # so that it cannot finish first
        assert process.nice() == 19
        assert api.post(CALIBRATION).json()["error"]["code"] == "already_calibrating"
    wait_until(lambda: api.post(CALIBRATION, json={"since": "2999-01-01"}).status_code == 422)
    assert not process.is_running()


def test_a_missing_extra_and_frames_without_plates_name_the_next_step(tmp_path, monkeypatch):
    def error():
        with run_calibration([render_empty_road()] * 4, "gate", None) as news:
            return list(news)[-1]["error"]

    assert "Give more frames with passing cars" in error()["message"]
    (tmp_path / "jinja2.py").write_text("raise ImportError('not installed')")
    monkeypatch.syspath_prepend(tmp_path)
    missing = error()
    assert missing["code"] == "missing_extra"
    assert 'pip install ".[calibrate]"' in missing["message"]
